"""Limits, cancel, and a model that fails."""

import pytest

from hack.objects import DEFAULT_MODEL
from hack.scripted import FOREVER, Bash, Echo, Fail, Say, Stall, Usage
from tests.cluster.harness import eventually
from tests.cluster.harness.sandbox import alive, variables

ENDLESS = Bash("echo once >> calls", text="Once more.", times=FOREVER, usage=Usage(10_000, 1000))


def test_each_limit_stops_it_and_a_resume_gives_it_more(agent, scripted):
    profile = agent.profile(prices={DEFAULT_MODEL: {"input": 100, "output": 1000}})
    scripts = [scripted.script(ENDLESS) for _ in range(3)]

    turns = agent.run(scripts[0].marker, profile=profile, maxTurns=3)
    assert turns.wait_for("Failed", "MaxTurns").summary == "Once more."
    tokens = agent.run(scripts[1].marker, resumeFrom=turns.name, maxTokens=20_000)
    assert "maxTokens" in tokens.wait_for("Failed", "BudgetExceeded").message
    dollars = agent.run(scripts[2].marker, resumeFrom=tokens.name, maxTokens=100_000, maxBudgetUSD=3)
    assert dollars.wait_for("Failed", "BudgetExceeded").usage.cost_usd == pytest.approx(4)

    assert [script.stats().requests for script in scripts] == [3, 2, 2]
    assert dollars.exec("wc -l < calls") == "6"  # the call that came with the last dollar did not run


def test_the_deadline_stops_it(agent, scripted):
    script = scripted.script(Stall())
    run = agent.run(script.marker)
    script.wait(lambda stats: stats.waiting)
    run.patch(timeoutSeconds=1, deadlineSeconds=1)

    run.wait_for("Failed", "DeadlineExceeded")
    script.wait(lambda stats: not stats.waiting)
    assert alive(run, agent.name) == ""


def test_cancel_ends_all_that_it_started(agent, scripted):
    detach = "(trap '' TERM HUP; setsid nohup sleep 7001 >/dev/null 2>&1 &); sleep 7002"
    run = agent.run(scripted.script(Bash(detach, text="Starting the servers."), Stall()).marker)
    run.wait_for("Running")
    eventually(lambda: run.exec("pgrep -cf '^sleep 700' || true") == "2", "both children")

    run.patch(cancel=True)
    assert run.wait_for("Cancelled", "Cancelled").summary == "Starting the servers."
    assert alive(run, f"sleep|{agent.name}") == ""


def test_a_refused_key_an_empty_account_and_a_rejected_request_each_name_their_cure(agent, scripted):
    script = scripted.script(Say("Never."), keys=["another-key"])
    run = agent.run(script.marker)
    assert "credentialsSecretRef" in run.wait_for("Failed", "ModelError").message
    assert len(script.requests()) <= 3

    for failure, cure in [
        (Fail(402, "Pay up."), "Add credit"),
        (Fail(400, "No such field.", times=FOREVER), "No such field"),
    ]:
        run = agent.run(scripted.script(failure).marker, resumeFrom=run.name)
        assert cure in run.wait_for("Failed", "ModelError").message


def test_it_outlasts_rate_limits_outages_and_broken_streams(agent, scripted):
    script = scripted.script(
        Bash("echo 1 >> calls"),
        Fail(429, "Slow down.", headers={"retry-after": "20"}),
        Fail(500),
        Stall(),
        Bash("echo never >> calls", text="Next.", broken="drop"),
        Bash("echo 2 >> calls"),
        Say(["Thinking aloud.", "Cut"], broken="error"),
        Bash("cat calls"),
        Echo("tool"),
    )
    run = agent.run(script.marker, env=variables(API_TIMEOUT_MS="3000"))

    assert "rate limited" in run.wait_for("Running", "WaitingForModel").message
    status = run.succeeded()
    assert (status.summary.split(), status.holds("TakenOver")) == (["1", "2"], False)
    _, refused, retried, *_ = script.requests()
    assert retried.time - refused.time >= 20


def test_it_compacts_within_the_stated_window(agent, scripted):
    afterwards = scripted.script(Say("After a compaction."))
    summary = f"<summary>The story so far. {afterwards.marker}</summary>"
    script = scripted.script(Bash("true"), Bash("true", usage=Usage(62_000)), Say(summary))
    profile = agent.profile(contextWindows={DEFAULT_MODEL: 65_536})

    status = agent.run(script.marker, profile=profile).succeeded()
    assert (status.summary, status.holds("TakenOver")) == ("After a compaction.", False)


def test_an_agent_that_is_killed_says_so(agent, scripted):
    script = scripted.script(Stall())
    run = agent.run(script.marker)
    script.wait(lambda stats: stats.waiting)
    run.exec("kill -KILL $(tmux display -p -t agent '#{pane_pid}')")

    assert "signal 9" in run.wait_for("Failed", "AgentExited").message
