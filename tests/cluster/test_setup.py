"""A set-up script prepares the workspace, and its result is cached where no branch or agent can shape it."""

import pytest

from hack.scripted import Bash, Echo, Hold, Say

# The stamp differs each time that the script really runs.
SCRIPT = """\
mkdir -p deps ~/.local/bin
cat /proc/sys/kernel/random/uuid > deps/stamp
printf '#!/bin/sh\\necho tool' > ~/.local/bin/tool && chmod +x ~/.local/bin/tool
echo "GREETING=hello there" >> "$SETUP_ENV"
setsid sleep 1000 >/dev/null 2>&1 &
echo "Installed $(cat requirements.txt)"
"""
LOOK = 'cat deps/stamp app.py; echo "$(tool) $GREETING"; git status --short; pgrep sleep || true'


@pytest.fixture
def project(agents, scripted, gitea):
    owner = gitea.user()
    repository = owner.repository({"requirements.txt": "left-pad==1\n", "app.py": "one\n"}, private=False)
    profile = agents.profile(setup={"script": SCRIPT, "cacheKeyFiles": ["requirements.txt"]})

    def run(*steps, git=None, **spec):
        script = scripted.script(*steps or (Bash(LOOK), Echo("tool")))
        workspace = {"git": {"url": repository.url, **(git or {})}}
        return agents.run(script.marker, profile=profile, workspace=workspace, keepAliveSeconds=0, **spec)

    repository.run = run
    repository.look = lambda **spec: run(**spec).succeeded().summary.splitlines()
    return repository


def test_a_later_run_gets_the_result_and_the_newest_source_but_nothing_of_the_agent(project):
    first = project.run(
        Bash(f"{LOOK}; echo poison > deps/stamp; echo false > ~/.local/bin/tool"), Echo("tool")
    )
    stamp, *rest = first.succeeded().summary.splitlines()
    assert (rest, first.git_state().files_changed) == (["one", "tool hello there"], 0)
    assert "Installed left-pad==1" in first.subagent("logs")

    project.commit({"app.py": "two\n"})
    assert project.look() == [stamp, "two", "tool hello there"]

    project.commit({"requirements.txt": "left-pad==2\n"})
    assert project.look()[0] != stamp


def test_a_run_on_a_branch_or_with_variables_reads_the_cache_and_never_writes_it(project):
    project.commit({"app.py": "theirs\n"}, "theirs")
    on_branch = project.look(git={"ref": "theirs"})[0]
    with_variables = project.look(env=[{"name": "PIP_INDEX_URL", "value": "http://127.0.0.1:1"}])[0]
    at_default = project.look()[0]

    assert len({on_branch, with_variables, at_default}) == 3
    assert project.look(git={"ref": "theirs"})[:2] == [at_default, "theirs"]


def test_a_moved_run_has_its_tools_again(project, scripted):
    run = project.run(Hold(), Hold(), Bash("tool"), Echo("tool"))
    run.wait(lambda status: status.activity == "Waiting for the model", "the agent")
    run.evict()
    run.wait(lambda status: status.moves and status.reason == "Working", "the move's end")

    assert run.exec("~/.local/bin/tool; git -C /workspace status --short") == "tool"


def test_a_script_that_fails_or_hangs_costs_no_model_request(agents, scripted):
    script, secret = scripted.script(Say("Never.")), agents.secret(token="made-up-registry-token")
    failing = agents.run(
        script.marker,
        setup={"script": '\ufeffseq 5000\r\necho "No such package for $token" >&2\r\nexit 3\r\n'},
        envFrom=[{"secretRef": {"name": secret}}],
    )
    hanging = agents.run(script.marker, setup={"script": "echo Waiting; sleep 1000", "timeoutSeconds": 10})

    hanging.wait_for("Pending", "SettingUp")
    message = failing.wait_for("Failed", "SetupFailed").message
    assert ("status 3" in message, message.endswith("No such package for [masked]")) == (True, True)
    assert "timeoutSeconds of 10" in hanging.wait_for("Failed", "SetupFailed").message
    assert "sleep" not in hanging.exec("ps -eo comm")
    assert script.stats().requests == 0
