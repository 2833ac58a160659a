"""The package is whole: outside the checkout, it installs its CRDs, completes a run and shows it."""

import re
import subprocess
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor

import pytest

from hack.scripted import Bash, Echo
from tests.cluster.harness import free_port
from tests.cluster.harness.install import install_from_git, install_wheel
from tests.direct import direct_opener


@pytest.mark.parametrize("install", [install_wheel, install_from_git])
def test_an_installed_operator_completes_a_run_through_a_kubeconfig(install, unserved, scripted, tmp_path):
    subagent = install(tmp_path) / "subagent"

    crds = subprocess.check_output([subagent, "crds"], cwd=tmp_path, text=True)
    applied = unserved.kubectl("apply", "-f", "-", "--output=name", stdin=crds)
    assert [name.rpartition("/")[2] for name in sorted(applied.split())] == [
        "subagentledgers.subagent.dev",
        "subagentprofiles.subagent.dev",
        "subagentruns.subagent.dev",
    ]

    unserved.operator.command = [subagent]
    unserved.operator.start()
    script = scripted.script(Bash("echo $((6 * 7))"), Echo("tool"))
    command = [subagent, "-n", unserved.namespace]
    assert "42" in subprocess.check_output([*command, "run", script.marker], cwd=tmp_path, text=True)

    dashboard = [*command, "dashboard", "--port", str(free_port())]
    with subprocess.Popen(dashboard, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            browser = direct_opener(HTTPCookieProcessor())
            login = process.stdout.readline().split()[-1]
            page = browser.open(login).read().decode()
            assets = re.findall(r'(?:src|href)="(/[^"]+\.(?:js|css))', page)
            assert script.marker in page
            assert {browser.open(urljoin(login, path)).status for path in assets} == {200}
        finally:
            process.terminate()
