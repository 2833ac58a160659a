"""Files in, and work out, through the command line: the same bytes with the pod and without it."""

import contextlib
import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hack.scripted import Bash, Hold, Say
from tests.cluster.harness import eventually, unique
from tests.cluster.harness.waiting import CEILING_SECONDS

ANSWER = "Une réponse. " * 4000 + "Fin."
TABLE = "\ufeffville;café \r\n日本;1,5\r\n".encode()
BINARY = random.Random(0).randbytes(9 * 2**20)  # more than one part of an upload


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(agents):
    """Starts a command whose stdout is the file `out`, so that it can be read at any time."""
    with contextlib.ExitStack() as stack:

        def start(*words, out):
            command = [sys.executable, "-m", "subagent", "-n", agents.namespace, *words]
            streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
            with Path(out).open("wb") as file:
                process = stack.enter_context(subprocess.Popen(command, stdout=file, text=True, **streams))
            stack.callback(process.kill)
            return process

        yield start


def ended(process, code=0):
    __tracebackhide__ = True
    err = process.communicate(timeout=2 * CEILING_SECONDS)[1]
    assert process.returncode == code, err
    return err


@pytest.fixture
def subagent(start):
    def call(*words):
        ended(start(*words, out="stdout"))
        return Path("stdout").read_bytes()

    return call


def files_in(folder):
    found = Path(folder).rglob("*")
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in found}


def test_inputs_arrive_and_work_reads_the_same_after_the_pod_has_gone(agents, scripted, start, subagent):
    Path("données/vide").mkdir(parents=True)
    Path("données/old: 1.txt").write_bytes("café\r".encode("utf-16"))
    Path("à 10:30.csv").write_bytes(TABLE)
    Path("shot.png").write_bytes(BINARY)
    Path("empty").touch()
    inputs = [f"--input={text}" for text in ("à 10:30.csv", "shot.png:in/", "données:data", "empty")]
    script = scripted.script(
        Bash(r"printf 'caf\351\r\n' > app.py; head -c 999 in/shot.png > made.bin"), Say(ANSWER)
    )
    run, repository = agents.adopt(unique("cli")), scripted.repository({"app.py": "old\n"})

    flags = ["--name", run.name, "--git", repository.url, "--keep-alive=10m"]
    assert subagent("run", f"Go. {script.marker}", *flags, *inputs) == f"{ANSWER}\n".encode()
    run.archived()
    requests = len(script.requests())

    def read(folder):
        subagent("cp", run.name, folder)
        commands = ("result", "result -o json", "diff", "logs", "logs --tail 2", "logs -o json")
        printed = {command: subagent(*command.split(), run.name) for command in commands}
        assert subagent("cp", f"{run.name}:in/shot.png", "-") == BINARY
        assert "data is a folder" in ended(start("cp", f"{run.name}:data", "-", out="stdout"), code=1)
        return printed, files_in(folder)

    before = printed, files = read("before")
    assert files == {
        "app.py": b"caf\xe9\r\n",
        "made.bin": BINARY[:999],
        "à 10:30.csv": TABLE,
        "empty": b"",
        "in": False,
        "in/shot.png": BINARY,
        "data": False,
        **{f"data/{path}": content for path, content in files_in("données").items()},
    }
    result = json.loads(printed["result -o json"])
    assert (result["answer"], result["usage"]["turns"], result["git"]["filesChanged"]) == (ANSWER, 2, 2)
    assert [file["path"] for file in result["files"]] == ["app.py", "made.bin"]
    assert b"-old\n+caf\xe9\r\n" in printed["diff"]
    assert printed["logs"].decode().strip() == run.logs().strip()
    events = [json.loads(line) for line in printed["logs -o json"].splitlines()]
    kinds = [event["type"] for event in events if event["type"] != "usage"]
    assert kinds == ["start", "message", "toolCall", "toolResult", "message", "end"]

    run.patch(keepAliveSeconds=0)
    run.await_pod_gone()
    assert read("after") == before
    assert len(script.requests()) == requests
    assert b"Archived:    yes (Sealed)" in subagent("status", run.name)

    later = agents.adopt(unique("cli"))
    subagent("resume", run.name, "And this one.", "--name", later.name, "--input=shot.png:again.png")
    assert subagent("cp", f"{later.name}:again.png", "-") == BINARY
    assert subagent("cp", f"{later.name}:made.bin", "-") == BINARY[:999]


def test_a_run_that_is_deleted_at_its_end_gives_all_who_wait_everything(agents, scripted, start):
    script, run = scripted.script(Hold(), Say(ANSWER)), agents.adopt(unique("cli"))
    running = start(
        "run", f"Go. {script.marker}", "--name", run.name, "--ttl=0", "--keep-alive=0", out="answer"
    )
    eventually(run.get, "the run")
    followers = [
        start("logs", "-f", run.name, out="log"),
        start("logs", "-f", "-ojson", run.name, out="events"),
    ]
    eventually(
        lambda: all(script.marker in Path(name).read_text() for name in ("log", "events")), "the prompt"
    )
    script.release()

    for process in (running, *followers):
        ended(process)
    assert Path("answer").read_text() == f"{ANSWER}\n"
    assert Path("log").read_text().count(ANSWER) == 1
    assert json.loads(Path("events").read_text().splitlines()[-1])["reason"] == "Completed"
    eventually(lambda: not run.get(), "the run to go")


def test_followers_go_on_across_a_move_and_print_nothing_twice(agents, scripted, start, subagent):
    holds = Hold(), Hold()  # one for each pod
    script = scripted.script(Bash("echo one", text="Before the move."), *holds, Say("After the move."))
    run = agents.run(f"Go. {script.marker}")
    waiting = start("wait", run.name, out="answer")
    followers = [
        start("logs", "-f", run.name, out="log"),
        start("logs", "-f", "-ojson", run.name, out="events"),
    ]
    eventually(lambda: "Output: one" in Path("log").read_text(), "the command's output")
    eventually(lambda: "toolResult" in Path("events").read_text(), "the command's result")
    run.evict()
    eventually(lambda: "moved to a new pod" in Path("log").read_text(), "the new pod's log")
    run.wait(lambda status: status.moves and status.reason == "Working", "the move's end")
    script.release()

    progress = ended(waiting)
    assert [ended(process) for process in followers] == ["", ""]
    assert Path("log").read_bytes() == subagent("logs", run.name)
    assert Path("events").read_bytes() == subagent("logs", "-ojson", run.name)
    assert Path("log").read_text().count("Before the move.") == progress.count("echo one") == 1
    assert "Moving: " in progress
    assert "(move 1 of at most 10)" in progress
    assert b"Moves:       1 of" in subagent("status", run.name)


def test_a_copy_names_what_the_record_lacks(agents, scripted, start):
    script = scripted.script(Bash("echo a > kept; echo b > locked; chmod 0 locked"), Say("Done."))
    run = agents.run(f"Go. {script.marker}", keepAliveSeconds=0)
    assert run.archived().reason == "Partial"
    run.await_pod_gone()

    assert "The archive lacks /workspace/locked" in ended(start("cp", run.name, "copy", out="stdout"))
    assert files_in("copy") == {"kept": b"a\n"}


def test_ctrl_c_during_an_upload_leaves_no_run_waiting_for_it(agents, start):
    with Path("large").open("wb") as file:
        file.truncate(400 * 2**20)
    run, held = agents.adopt(unique("cli")), agents.profile(maxConcurrentRuns=0)
    process = start("run", "Go.", "--name", run.name, "--profile", held, "--input=large", out="stdout")
    eventually(run.get, "the run")
    process.send_signal(signal.SIGINT)

    assert f"Run {run.name} is cancelled" in ended(process, code=130)
    run.wait_for("Cancelled")
