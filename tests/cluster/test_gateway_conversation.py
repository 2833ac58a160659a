"""A chat model talks with its agent, and finds it again after a broken call."""

import json
import re

import pytest

from hack.scripted import Bash, Call, Hold, Say
from tests.cluster.chat.clients import Chat
from tests.cluster.chat.gateways import local_gateway
from tests.cluster.harness import unique
from tests.cluster.harness.conversation import await_report

ASK = Call("mcp__caller__ask", {"question": "Postgres or MySQL?", "options": ["Postgres", "MySQL"]})


@pytest.fixture
def identity():
    return f"X-User-Email: {unique('ada')}@example.com", "X-Chat-Id: c1"


@pytest.fixture
def chat(front_ends, agents, identity):
    return Chat(front_ends["SUBAGENT_MCP_URL"], front_ends["SUBAGENT_MCP_TOKEN"], agents).sending(*identity)


def test_a_question_outlasts_the_pod_and_the_same_run_finishes_with_its_files(agents, scripted, tmp_path):
    script = scripted.script(
        Bash("echo before > notes.txt"), ASK, Bash("echo after >> notes.txt"), Say("Set it up.")
    )

    with local_gateway(agents, tmp_path, f"--profile={agents.profile(suspendAfterSeconds=2)}") as chat:
        asked = chat.call(prompt=f"Set up a database. {script.marker}", can_ask=True)
        assert asked.data["question"] == {"text": "Postgres or MySQL?", "options": ["Postgres", "MySQL"]}
        (name,) = re.findall(r'sub_agent_send\(run="(.+)", text=', asked.text)
        run = chat.run(asked)
        run.wait_for("Running", "Suspended")
        run.await_pod_gone()

        suspended = chat.call("sub_agent_status", run=name, wait_seconds=50)
        assert (suspended.data["reason"], suspended.data["question"]) == ("Suspended", asked.data["question"])
        assert "Postgres or MySQL?" in chat.call("sub_agent_list").text
        assert chat.call("sub_agent_read", run=name, path="notes.txt").data["content"] == "before\n"
        stranger = chat.sending("X-User-Email: bob@example.com")
        assert stranger.call("sub_agent_send", run=name, text="MySQL.").text.startswith("You have no run")

        done = chat.call("sub_agent_send", run=name, text="Take the elephant.")

        assert (done.is_error, done.data["run"], done.data["summary"]) == (False, run.name, "Set it up.")
        run.archived()
        assert chat.call("sub_agent_read", run=name, path="notes.txt").data["content"] == "before\nafter\n"
        assert [each["path"] for each in chat.call("sub_agent_status", run=name).data["files"]] == [
            "notes.txt"
        ]
    assert (run.status.suspensions, run.status.messages_delivered, script.stats().sessions) == (1, 1, 1)
    assert json.dumps(script.requests()[-1].messages).count("Take the elephant.") == 1


def test_a_correction_reaches_the_agent_and_a_late_one_is_resumed_by_the_runs_name(chat, scripted):
    script = scripted.script(Hold(), Bash("true"), Say("Done."))
    run = chat.run(chat.call(prompt=f"Work. {script.marker}", wait=False))
    script.wait(lambda stats: stats.waiting)

    sending = chat.open_call("sub_agent_send", run=run.name, text="Use tabs.")
    next(sending)
    await_report(run, "messages_received", 1)
    script.release()

    assert chat.finish_call(sending).data["phase"] == "Succeeded"
    assert json.dumps(script.requests()[-1].messages).count("Use tabs.") == 1
    late = chat.call("sub_agent_send", run=run.name, text="And spaces.")
    assert (late.is_error, "Not delivered" in late.text) == (True, True)
    (session,) = re.findall(r'resume_session_id="(.+?)"', late.text)
    resumed = chat.call(prompt="And spaces.", resume_session_id=session)
    assert (session, resumed.data["summary"]) == (run.name, "You said: And spaces.")


def test_the_answer_is_checked_against_a_schema_and_a_bad_schema_asks_no_model(chat, scripted):
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    script, unused = scripted.script(Say('{"count": "two"}'), Say('{"count": 2}')), scripted.script()

    reply = chat.call(prompt=f"Count. {script.marker}", output_schema=json.dumps(schema))
    refused = chat.call(prompt=f"Count. {unused.marker}", output_schema={"type": "whole number"})

    assert (reply.data["output"], '**Output:** {"count": 2}' in reply.text) == ({"count": 2}, True)
    assert (refused.is_error, refused.data["reason"], unused.requests()) == (True, "InvalidSpec", [])


def test_a_retry_joins_its_run_after_a_replica_was_killed_but_not_while_it_waits(
    agents, scripted, identity, tmp_path
):
    script = scripted.script(Hold(), Say("Done."))
    task, flag = {"prompt": f"Work. {script.marker}"}, f"--profile={agents.profile()}"

    def names(gateway):
        return {each["run"] for each in gateway.sending(*identity).call("sub_agent_list").data["runs"]}

    def waiting_call(gateway):
        stream = gateway.sending(*identity).open_call(**task)
        return stream, next(stream)["params"]["message"].rpartition(" | ")[2]

    with local_gateway(agents, tmp_path, flag) as survivor:
        (tmp_path / "other").mkdir()
        with local_gateway(agents, tmp_path / "other", flag) as killed:
            broken, first = waiting_call(killed)
            agents.adopt(first)
            parallel, second = waiting_call(survivor)
            agents.adopt(second)
        broken.close()

        retry, joined = waiting_call(survivor)
        script.release()

        replies = [survivor.finish_call(each) for each in (retry, parallel)]
        assert (joined, names(survivor)) == (first, {first, second})
    assert [(each.data["summary"], "joined that run" in each.text) for each in replies] == [
        ("Done.", True),
        ("Done.", False),
    ]
    assert script.stats().sessions == 2
