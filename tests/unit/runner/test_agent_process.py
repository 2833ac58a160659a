from unittest.mock import Mock

import pytest

from subagent.runner import agent_process, diagnosis
from subagent.runner.causes import RunnerError


def test_an_agent_that_waits_at_a_dialog_before_its_prompt_has_its_screen_quoted(monkeypatch):
    clock = Mock(**{"monotonic.return_value": 1000})
    monkeypatch.setattr(agent_process, "time", clock)
    terminal = Mock(pane_pid=0, **{"screen_tail.return_value": "Try the new model?"})
    process = agent_process.AgentProcess(Mock(), terminal)
    process.launch(Mock(), {}, Mock())

    clock.monotonic.return_value += diagnosis.STARTUP_SECONDS
    assert process.trouble(has_taken_prompt=False) is None
    clock.monotonic.return_value += 1
    assert process.trouble(has_taken_prompt=True) is None
    with pytest.raises(RunnerError, match=r"Its terminal shows: Try the new model\?"):
        process.trouble(has_taken_prompt=False)
