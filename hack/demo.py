"""One run from start to summary: an agent clones a repository whose test fails, and fixes it."""

import json
import textwrap

from hack import objects, settings
from hack.model import Model
from hack.scripted import DEMO_MARKER, Scripted
from hack.scripted.demo import PROJECT
from hack.shell import Failure, run, say, wait_until
from subagent.api.base import API_VERSION
from subagent.api.run import Run
from subagent.api.status import Phase, RunStatus

PROMPT = "The tests fail (python3 -m unittest). Find the cause, fix it, and run them again."
DEADLINE_SECONDS = 900
SCRIPTED_NOTE = """\
Kubernetes, the operator, Claude Code, the tests and the edit were real. The model was scripted.
For a real model:
  make demo MODEL_URL=https://api.anthropic.com MODEL_KEY_FILE=FILE"""


def perform(model: Model | None) -> None:
    name = _submit(PROMPT if model else f"{PROMPT} {DEMO_MARKER}")
    say(f"Created the SubAgentRun {name}: {PROMPT}")
    status = _follow(name)
    if status.start_time:
        _section(f"kubectl logs {status.pod_name}", run("kubectl", "logs", str(status.pod_name)))
    if status.phase != Phase.SUCCEEDED:
        raise Failure(f"the run ended as {status.phase} ({status.reason}): {status.message}")
    _section("status.summary", status.summary or "")
    steps = [
        f". {settings.ENV_FILE.relative_to(settings.ROOT)}",
        "kubectl get subagentruns",
        f"{status.attach_command}   # the agent's terminal; Ctrl-b d leaves it",
        "make down",
    ]
    _section("Next", "\n".join(steps))
    if not model:
        print(f"\n{SCRIPTED_NOTE}")


def _submit(prompt: str) -> str:
    servers = Scripted(settings.loopback_url(settings.SCRIPTED_PORT), objects.SCRIPTED_POD_URL)
    spec = {
        "prompt": prompt,
        "description": "Fix a failing test",
        "workspace": {"git": {"url": servers.repository(PROJECT).url}},
        "maxBudgetUSD": 1,
        "deadlineSeconds": DEADLINE_SECONDS,
        "keepAliveSeconds": 3600,
    }
    manifest = {
        "apiVersion": API_VERSION,
        "kind": Run.KIND,
        "metadata": {"generateName": "demo-"},
        "spec": spec,
    }
    return run("kubectl", "create", "-f-", "--output=jsonpath={.metadata.name}", stdin=json.dumps(manifest))


def _follow(name: str) -> RunStatus:
    shown = ""

    def final_status() -> RunStatus | None:
        nonlocal shown
        status = Run.model_validate_json(run("kubectl", "get", "subagentrun", name, "-ojson")).status
        if (line := f"{status.phase}: {status.activity or status.reason}") != shown:
            print(f"    {line}", flush=True)
            shown = line
        return status if status.phase.is_final else None

    return wait_until(f"{name} to finish", final_status, seconds=2 * DEADLINE_SECONDS, interval=0.5)


def _section(title: str, text: str) -> None:
    print(f"\n{title}:\n{textwrap.indent(text.rstrip(), '  ')}")
