"""Messages, questions, checked output and suspension, from the command line and the Python client."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from hack.scripted import Bash, Call, Echo, Fail, Hold, Say
from subagent.client import Client, QuestionClosed, RunSpec, is_delivered, needs_caller
from tests.cluster.harness import Terminal, unique
from tests.cluster.harness.conversation import await_report
from tests.cluster.harness.waiting import CEILING_SECONDS

ASK = Call("mcp__caller__ask", {"question": "Which database?", "options": ["Postgres", "MySQL"]})
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count", "note"]}
OUTPUT = {"count": 3, "note": None, "names": ["é", None, {"a": None}]}


@pytest.fixture
def command(agents, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [sys.executable, "-m", "subagent", "-n", agents.namespace]


@pytest.fixture
def subagent(command):
    def call(*words, code=0, stdin=""):
        __tracebackhide__ = True
        options = {"capture_output": True, "encoding": "utf-8", "timeout": 2 * CEILING_SECONDS}
        done = subprocess.run([*command, *words], input=stdin, **options)
        assert done.returncode == code, done.stderr + done.stdout
        return done

    return call


def offered(done):
    """The arguments of the command that the output ends with."""
    return shlex.split(done.stderr.rpartition("\n  subagent ")[2])


def test_a_script_gets_the_question_reads_the_suspended_run_and_answers(agents, scripted, command, subagent):
    script = scripted.script(Bash("echo new > app.py"), ASK, Bash("cat app.py"), Echo("tool", "It holds: "))
    run, url = agents.adopt(unique("cli")), scripted.repository({"app.py": "old\n"}).url
    flags = ["--name", run.name, "--profile", agents.profile(suspendAfterSeconds=1), "--git", url]

    asked = subagent("run", f"Choose. {script.marker}", "--can-ask", *flags, code=4)
    assert (asked.stdout, "> Which database?\n>   - Postgres" in asked.stderr) == ("", True)
    with (
        Path("followed").open("wb") as file,
        subprocess.Popen([*command, "logs", "-f", run.name], stdout=file) as logs,
    ):
        try:
            run.wait_for("Running", "Suspended")
            run.await_pod_gone()
            assert "Which database?" in subagent("logs", run.name).stdout
            assert "-old\n+new\n" in subagent("diff", run.name).stdout
            assert subagent("cp", f"{run.name}:app.py", "-").stdout == "new\n"
            result = json.loads(subagent("result", run.name, "-o", "json", code=4).stdout)
            assert (result["question"]["text"], result["files"][0]["path"]) == ("Which database?", "app.py")
            assert offered(subagent("wait", run.name, code=4)) == offered(asked)

            send = [word.replace("YOUR ANSWER", "SQLite, s'il te plaît") for word in offered(asked)]
            for _ in range(2):
                assert "m1 was delivered" in subagent(*send, "--id", "m1", "--timeout", "3m").stdout
            assert subagent("wait", run.name).stdout == "It holds: new\n"
            assert logs.wait(CEILING_SECONDS) == 0
        finally:
            logs.kill()
    assert Path("followed").read_text() == subagent("logs", run.name).stdout
    assert "".join(script.requests()[-1].user_texts).count("SQLite, s'il te plaît") == 1
    page = subagent("status", run.name).stdout
    assert ("Suspensions: 1 of" in page, "Moves:" in page) == (True, False)


def test_a_person_answers_leaves_comes_back_and_is_overtaken(agents, scripted, command, subagent):
    script = scripted.script(ASK, Call(ASK.tool, {"question": "Which port?"}), Echo("user", "Port "))
    run = agents.adopt(unique("cli"))

    with Terminal(*command, "run", f"Choose. {script.marker}", "--can-ask", "--name", run.name) as terminal:
        assert "2. MySQL" in terminal.wait_for("Your answer, or a number:")
        terminal.send("2\r")
        terminal.wait_for("Your answer:")
        terminal.send("54\x03")
        assert terminal.wait_for_exit() == 130
        assert f"subagent send {run.name} 'YOUR ANSWER'" in terminal.text
    with Terminal(*command, "wait", run.name) as terminal:
        assert "Which port?" in terminal.wait_for("Your answer:")
        subagent("send", run.name, "-", stdin="3306\n")
        assert terminal.wait_for_exit() == 0
        assert "answered from elsewhere" in terminal.text
    assert run.status.summary.endswith("3306")
    assert [message.text for message in run.get().spec.messages] == ["MySQL", "3306"]


def test_attach_names_the_message_that_wakes_a_rate_limited_run(agents, scripted, command, subagent):
    limited = Fail(429, headers={"retry-after": "3000"})
    script = scripted.script(Bash("true"), limited, Bash("true", text="Awake again."), Hold())
    run = agents.run(f"Work. {script.marker}", profile=agents.profile(suspendAfterSeconds=1))
    run.wait_for("Running", "Suspended")

    with Terminal(*command, "attach", run.name, "--read-only") as terminal:
        terminal.wait_for(f"subagent send {run.name} Continue")
        subagent("send", run.name, "Continue", "--timeout", "0")
        terminal.wait_for("Awake again.")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


def test_a_message_waits_for_the_next_step_and_a_late_one_is_resumed_with(agents, scripted, subagent):
    script = scripted.script(Hold(), Bash("true"), Say("Done."))
    run = agents.run(f"Work. {script.marker}")
    script.wait(lambda stats: stats.waiting)

    assert "is waiting" in subagent("send", run.name, "Use tabs.", "--id", "tabs", "--timeout", "1s").stdout
    assert "Undelivered: tabs: Use tabs." in subagent("status", run.name).stdout
    await_report(run, "messages_received", 1)
    script.release()
    assert subagent("wait", run.name).stdout == "Done.\n"
    assert "was delivered" in subagent("send", run.name, "Use tabs.", "--id", "tabs").stdout

    late = "- it's  $(late)\n- and long"
    verb, *words = offered(subagent("send", run.name, "--", late, code=1))
    follow_up = agents.adopt(unique("cli"))
    assert subagent(verb, "--name", follow_up.name, *words).stdout.endswith(f"{late}\n")
    assert "Work." in script.requests()[-1].user_texts[0]


def test_only_checked_json_reaches_the_pipe(agents, scripted, subagent):
    Path("schema.json").write_text(json.dumps(SCHEMA, indent=2), "utf-16", newline="\r\n")
    fenced = f"Here it is:\n```json\n{json.dumps(OUTPUT)}\n```"
    scripts = scripted.script(Say('{"count": "3"}'), Say(fenced)), scripted.script(Say("Three.", times=3))
    names = good, bad = [agents.adopt(unique("cli")).name for _ in scripts]
    for name, script in zip(names, scripts, strict=True):
        subagent("run", f"Count. {script.marker}", "--output-schema", "schema.json", "--name", name, "-d")

    rows = [line.split()[:3] for line in subagent("wait", *names, code=1).stdout.splitlines()[1:]]
    assert rows == [[good, "Succeeded", "Completed"], [bad, "Failed", "InvalidOutput"]]
    assert json.loads(subagent("wait", good).stdout) == OUTPUT
    assert json.loads(subagent("result", good, "-o", "json").stdout)["output"] == OUTPUT
    assert subagent("result", bad, code=1).stdout == ""


async def test_a_program_answers_a_question_and_gets_checked_output(agents, scripted):
    script = scripted.script(ASK, Say(json.dumps(OUTPUT)))
    spec = RunSpec(prompt=f"Count. {script.marker}", can_ask=True, output_schema=SCHEMA)
    async with await Client.connect(agents.namespace) as client:
        name = agents.adopt((await client.submit(spec)).name).name
        asking = await client.wait(name, until=needs_caller, timeout=CEILING_SECONDS)
        (answer,) = (await client.answer(asking, asking.open_question.options[0])).spec.messages
        with pytest.raises(QuestionClosed):
            await client.answer(asking, "MySQL")
        run = await client.wait(name, until=needs_caller, timeout=CEILING_SECONDS)

    assert (run.status.output, is_delivered(run, answer.id)) == (OUTPUT, True)
    assert script.requests()[-1].user_texts[-1].endswith("Postgres")
