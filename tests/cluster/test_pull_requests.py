"""From a private repository on a real Gitea to one pull request, with no token in the agent's container."""

import base64
import io
import os
import sys
import zipfile

import pytest

from hack.scripted import Bash, Call, Echo, Hold, Say
from hack.shell import run as execute
from subagent.wire.layout import PROXY_PULL_REQUEST_PATH, PROXY_URL
from tests.cluster.harness import eventually
from tests.cluster.harness.sandbox import PRY
from tests.gitea import LFS, Submodule

WEIGHTS = os.urandom(200_000)
SETUP = """\
python -m venv .venv
.venv/bin/pip install --no-index --find-links wheels -r requirements.txt
echo "PATH=$PWD/.venv/bin:$PATH" >> "$SETUP_ENV"
"""


def wheel():
    files = {
        "greeting.py": "WORD = 'hello'\n",
        "greeting-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n",
        "greeting-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greeting-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def owner(gitea):
    return gitea.user()


def profile_for(space, owner):
    secret = {"name": space.secret(token=owner.token)}
    credential = {"urlPrefix": f"{owner.gitea.url}/{owner.name}", "secretRef": secret, "host": "Gitea"}
    return space.profile(git={"push": "Branch", "credentials": [credential]})


@pytest.fixture
def repository(owner):
    return owner.repository({"a.txt": "a\n"}, branches={"release": {"r.txt": "r\n"}})


def start(space, repository, script, **spec):
    workspace = {"git": {"url": repository.url, "branch": "work"}}
    return space.run(script.marker, profile=profile_for(space, repository.owner), workspace=workspace, **spec)


def test_a_whole_project_goes_from_one_command_to_a_pull_request(agents, scripted, owner, tmp_path):
    project = owner.repository(
        {
            "lib": Submodule(owner.repository({"name.txt": "world"})),
            "model.bin": LFS(WEIGHTS),
            ".claude/skills/house-style/SKILL.md": "---\ndescription: Our style\n---\nEnd with a full stop.",
            "requirements.txt": "greeting==1\n",
            "wheels/greeting-1-py3-none-any.whl": wheel(),
        }
    )
    script = scripted.script(
        Call("Skill", {"skill": "house-style"}),
        Bash("""python -c "import greeting; print(greeting.WORD, open('lib/name.txt').read())" > out.txt"""),
        Bash("echo trained >> model.bin; mkdir many; cd many; seq 3000 | xargs touch 'a b' café"),
        Bash(PRY),
        Say("Greeted the world. <script> @everyone"),
    )
    (tmp_path / "setup.sh").write_text(SETUP)
    flags = (
        "--git",
        project.url,
        "--pr",
        "--setup",
        tmp_path / "setup.sh",
        "--profile",
        profile_for(agents, owner),
    )
    run = agents.adopt(f"job-{owner.name}")

    execute(
        sys.executable,
        "-m",
        "subagent",
        "-n",
        agents.namespace,
        "run",
        "--name",
        run.name,
        *flags,
        script.marker,
    )

    status, [pull] = run.status, project.pull_requests()
    assert (status.pull_request.url, status.pull_request.number) == (pull["html_url"], pull["number"])
    assert (pull["state"], pull["base"]["ref"], pull["head"]["sha"]) == ("open", "main", status.git.commit)
    assert ("Greeted the world." in pull["body"], run.name in pull["body"]) == (True, True)
    assert (status.git.pushed, status.git.files_changed) == (True, 3004)
    assert (status.holds("Delivered"), status.holds("WorkspaceComplete")) == (True, True)
    assert project.read("out.txt", status.git.branch) == b"hello world\n"
    assert project.read("model.bin", status.git.branch) == WEIGHTS + b"trained\n"
    assert "End with a full stop." in script.requests()[-1].body
    assert pull["html_url"] in run.subagent("status")

    seen = run.exec("cat /tmp/found") + run.subagent("logs") + run.get().model_dump_json()
    assert "hello world" in seen
    assert owner.token not in seen
    assert base64.b64encode(f"x-access-token:{owner.token}".encode()).decode() not in seen


def test_under_branch_the_remote_stays_as_it_is_and_status_says_that_nothing_was_pushed(
    agents, scripted, repository
):
    pushes = [
        "-f origin HEAD:main",
        "origin :release",
        "origin v1",
        "origin HEAD:refs/for/main",
        "origin work work:b",
    ]
    script = scripted.script(
        Bash("echo b > b.txt; git add .; git commit -q --amend -m Work; git tag v1"),
        *(Bash(f"git push {each} 2>&1") for each in pushes),
        Say("Pushed!"),
    )
    before, run = repository.refs(), start(agents, repository, script)

    assert (run.git_state().pushed, repository.refs()) == (False, before)
    assert all("only its own branch, work" in each for each in script.requests()[-1].tool_results[1:])
    assert "not pushed" in run.subagent("status").lower()


def test_no_change_means_no_pull_request(agents, scripted, repository):
    run = start(agents, repository, scripted.script(Say("All is well.")), pullRequest={})

    run.succeeded()
    assert (run.condition("Delivered").reason, repository.pull_requests()) == ("NoChanges", [])
    assert "refs/heads/work" not in repository.refs()


def test_refused_work_is_delivered_by_a_resume_and_a_review_by_the_next(agents, scripted, repository):
    repository.protect("work")
    script = scripted.script(Bash("echo b > b.txt"), Say("Added b."))
    first = start(agents, repository, script, pullRequest={"title": "Add b"}, keepAliveSeconds=0)
    assert "protected branch" in first.wait_for("Failed", "DeliveryFailed").message
    first.await_pod_gone()
    assert "+++ b/b.txt" in first.subagent("diff")

    repository.api("DELETE", "/branch_protections/work")
    second = agents.run(scripted.script(Say("Ready.")).marker, resumeFrom=first.name)
    number = second.succeeded().pull_request.number
    repository.review(number, "Nearly.", comments=[("b.txt", 1, "Make it a capital.")])
    repository.set_status(second.status.git.commit, "failure", "lint", "Too small")

    script = scripted.script(
        Bash(f"curl -s {PROXY_URL}{PROXY_PULL_REQUEST_PATH}; echo B > b.txt"), Echo("tool")
    )
    status = agents.run(script.marker, resumeFrom=second.name).succeeded()
    assert [each in status.summary for each in ("Make it a capital.", "b.txt:1", "Too small")] == [True] * 3
    assert [(each["number"], each["title"]) for each in repository.pull_requests()] == [(number, "Add b")]
    assert (status.pull_request.number, repository.read("b.txt", "work")) == (number, b"B\n")


def test_an_evicted_run_delivers_from_its_new_pod(agents, scripted, repository):
    script = scripted.script(Bash("echo b > b.txt"), Hold(), Hold(), Say("Added b."))
    run = start(agents, repository, script, pullRequest={})
    script.wait(lambda stats: stats.waiting)
    run.evict()
    run.wait(lambda status: status.moves and status.reason == "Working", "the move's end")
    script.release()

    assert run.git_state().pushed
    assert (len(repository.pull_requests()), repository.read("b.txt", "work")) == (1, b"b\n")


def test_an_operator_that_dies_on_the_way_opens_one_pull_request(scratch, scripted, repository):
    script = scripted.script(Bash("echo b > b.txt"), Hold(), Say("Added b."))
    run = start(scratch, repository, script, pullRequest={"draft": True})
    script.wait(lambda stats: stats.waiting)
    scratch.operator.kill()
    script.release()
    eventually(lambda: "refs/heads/work" in repository.refs(), "the push")
    scratch.operator.start()
    eventually(repository.pull_requests, "the pull request")
    scratch.operator.kill()
    scratch.operator.start()

    assert [(each["number"], each["draft"]) for each in repository.pull_requests()] == [
        (run.succeeded().pull_request.number, True)
    ]
