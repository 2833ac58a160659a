"""Messages, questions, suspension and checked answers, with the real Claude Code."""

import json

import pytest

from hack.scripted import Bash, Call, Echo, Fail, Hold, Say
from tests.cluster.harness.conversation import ASK, HOSTILE, SCHEMA, await_report, heard, send


@pytest.mark.parametrize(
    ("reply", "requests"),
    [([], 2), ([Fail(529, headers={"x-should-retry": "false"})], 2), ([Bash("true")], 3)],
    ids=["before the model replies to them", "after it has refused them", "after it has replied"],
)
def test_messages_reach_a_working_agent_once_and_in_order_across_a_move(agents, scripted, reply, requests):
    before = (Hold("one"), Bash("true"), *reply)
    script = scripted.script(*before, Hold("two"), Hold("two"), Bash("true"), Say("Done."))
    run = agents.run(script.marker, messages=[{"id": "early", "text": "text-0"}])
    script.wait(lambda stats: stats.waiting)
    send(run, "text-1", f"text-2 {HOSTILE}")
    await_report(run, "messages_received", 3)
    script.release("one")
    # After a refusal, the eviction mostly falls into the second for which the agent pauses.
    script.wait(lambda stats: stats.requests >= requests)

    run.evict()
    send(run, "text-3")
    run.wait(lambda status: status.moves, "the move")
    script.release("two")

    status, conversation = run.succeeded(), heard(script.requests()[-1])
    assert (status.messages_delivered, status.moves, status.holds("TakenOver")) == (4, 1, False)
    assert [conversation.count(f"text-{number}") for number in range(4)] == [1] * 4
    assert sorted(range(4), key=lambda number: conversation.index(f"text-{number}")) == [0, 1, 2, 3]
    assert json.dumps(HOSTILE, ensure_ascii=False)[1:-1] in conversation
    assert run.subagent("logs").count("text-1") == 1


@pytest.mark.parametrize("step", [Bash("echo once >> calls"), Say("Too soon.")], ids=["a tool", "an answer"])
def test_a_long_message_arrives_whole_whatever_the_next_step_is(agents, scripted, step):
    script, text = scripted.script(Hold(), step, Echo("user")), f"{HOSTILE} {'é' * 12_000} end"
    run = agents.run(script.marker)
    script.wait(lambda stats: stats.waiting)
    send(run, text)
    await_report(run, "messages_received", 1)
    script.release()

    assert run.succeeded().summary.endswith(text)
    assert "mcp__caller__ask" not in script.requests()[0].tools


def test_a_question_is_answered_in_the_same_pod_and_other_servers_stay(agents, scripted):
    server = scripted.mcp()
    profile = agents.profile(mcp={"servers": {server.name: {"url": server.url}}})
    script = scripted.script(ASK, Call(server.tool, {"text": "hi"}), Echo("tool"))
    run = agents.run(script.marker, profile=profile, canAsk=True, mcpServers=[server.name])

    asked = run.wait_for("Running", "NeedsInput")
    assert (asked.question.options, script.stats().requests) == (["Postgres", "MySQL"], 1)
    send(run, "Postgres")

    status = run.succeeded()
    assert (status.summary, status.pod_uid, status.question) == (
        f"{server.name} echoes: hi",
        asked.pod_uid,
        None,
    )
    assert (script.requests()[1].user_texts[-1], status.usage.turns) == ("Postgres", 3)


def test_a_run_sleeps_twice_without_a_pod_and_finishes_with_its_files(agents, scripted):
    profile = agents.profile(suspendAfterSeconds=1, warmPool={"size": 1})
    script = scripted.script(Bash("echo kept > note"), ASK, ASK, Bash("cat note"), Echo("tool"))
    run = agents.run(script.marker, profile=profile, canAsk=True)

    for number in (1, 2):
        status = run.wait(lambda status, number=number: status.suspensions == number, "a suspension")
        run.await_pod_gone()
        assert (status.reason, status.holds("NeedsInput")) == ("Suspended", True)
        agents.await_warm_pod(profile)
        send(run, f"answer-{number}")

    status, conversation = run.succeeded(), heard(script.requests()[-1])
    assert (status.summary, status.warm_start, status.usage.turns) == ("kept", True, 5)
    assert [conversation.count(each) for each in (script.marker, "answer-1", "answer-2")] == [1, 1, 1]
    assert run.archived().reason == "Sealed"


def test_an_answer_survives_an_eviction_that_follows_it_at_once(agents, scripted):
    script = scripted.script(ASK, Hold(), Hold(), Say("Done."))
    run = agents.run(script.marker, canAsk=True)
    run.wait_for("Running", "NeedsInput")
    send(run, "answer-1")
    await_report(run, "messages_delivered", 1)
    run.evict()
    run.wait(lambda status: status.moves, "the move")
    script.release()

    run.succeeded()
    assert heard(script.requests()[-1]).count("answer-1") == 1


def test_a_run_is_not_suspended_under_an_attached_person(agents, scripted):
    script = scripted.script(Hold(), ASK)
    profile = agents.profile(suspendAfterSeconds=1)
    run, witness = (agents.run(script.marker, profile=profile, canAsk=True) for _ in range(2))
    script.wait(lambda stats: stats.waiting == 2)
    terminal = run.attach()
    terminal.wait_for("Ctrl-b d")
    script.release()

    run.wait_for("Running", "NeedsInput")
    witness.wait_for("Running", "Suspended")
    witness.await_pod_gone()
    assert run.status.reason == "NeedsInput"
    terminal.detach()
    run.wait_for("Running", "Suspended")


def test_a_long_rate_limit_is_slept_through(agents, scripted):
    script = scripted.script(
        Bash("echo kept > note"), Fail(429, headers={"retry-after": "45"}), Bash("cat note"), Echo("tool")
    )
    run = agents.run(script.marker, profile=agents.profile(suspendAfterSeconds=1))

    assert run.wait_for("Running", "Suspended").suspension.until
    assert run.succeeded().summary == "kept"
    refused, retried = script.requests()[1:3]
    assert retried.time - refused.time >= 44


@pytest.mark.parametrize("seconds", [1, 600], ids=["suspended", "in its pod"])
def test_an_unanswered_question_is_in_the_runs_last_words_and_a_resume_answers_it(agents, scripted, seconds):
    script = scripted.script(ASK, Echo("user"))
    run = agents.run(script.marker, profile=agents.profile(suspendAfterSeconds=seconds), canAsk=True)
    run.wait(lambda status: status.question and (status.suspension or seconds > 1), "the question")
    run.patch(timeoutSeconds=1, deadlineSeconds=1)

    assert "Postgres or MySQL?" in run.wait_for("Failed", "DeadlineExceeded").message
    assert agents.run("Postgres", resumeFrom=run.name).succeeded().summary.endswith("Postgres")


def test_a_wrong_answer_is_corrected_or_ends_as_invalid(agents, scripted):
    wrong = [Say("Three."), Say('{"count": "3"}')]
    learns = scripted.script(*wrong, Say('Here:\n```json\n{"count": 3, "none": null}\n```'))
    stubborn = scripted.script(*wrong, Say("{}"))
    runs = [agents.run(script.marker, outputSchema=SCHEMA) for script in (learns, stubborn)]

    assert runs[0].succeeded().output == {"count": 3, "none": None}
    assert "$.count: '3' is not of type 'integer'" in learns.requests()[-1].user_texts[-1]
    failed = runs[1].wait_for("Failed", "InvalidOutput")
    assert (failed.summary, stubborn.stats().requests) == ("{}", 3)


def test_no_schema_costs_a_request_or_stalls_the_operator(agents, scripted):
    deep = {}
    for _ in range(900):
        deep = {"not": deep}
    unused, slow = scripted.script(), scripted.script(Say(json.dumps("a" * 60 + "!")))
    refused = [agents.run(unused.marker, outputSchema=each) for each in ({"type": "text"}, deep)]
    backtracking = agents.run(slow.marker, outputSchema={"pattern": "^(a+)+$"})

    assert "Simplify" in backtracking.wait_for("Failed", "InvalidOutput").message
    for run in refused:
        reason = ("get", "subagentrun", run.name, "--output=jsonpath={.status.reason}")
        assert agents.kubectl(*reason) == "InvalidSpec"
    assert unused.stats().requests == 0
