"""`make demo` after its `make up`: the chart's operator, the default profile and the real Claude Code."""

import re

from hack import demo, settings
from hack.scripted.demo import FIX
from tests.cluster.harness import Kubectl, RunHandle


def test_the_demo_fixes_a_failing_test_and_says_what_is_scripted(capsys):
    demo.perform(model=None)
    printed = capsys.readouterr()
    run = RunHandle(Kubectl(settings.NAMESPACE), re.search(r"demo-\w+", printed.err)[0])
    try:
        summary = printed.out.partition("status.summary:")[2]
        assert "Before: AssertionError: 6.0 != 4" in summary
        assert re.search(r"After: Ran 1 test in .*, OK", summary)
        assert run.status.attach_command in summary
        assert "The model was scripted" in summary
        assert FIX in run.exec("cat stats.py")
        assert run.status.git.files_changed == 1
    finally:
        run.delete()
