"""Cancel, and the limits that the runner enforces by itself."""

import shlex

import pytest

from hack.scripted import FOREVER, Bash, Hold, Say, Stall, Usage
from subagent.wire import commands
from subagent.wire.layout import BUNDLE_COMMAND, PROXY_CONTAINER
from tests.cluster.harness import eventually
from tests.cluster.harness.sandbox import alive

ENDLESS = Bash("true", text="Once more.", times=FOREVER, usage=Usage(100_000, 10_000))


def test_cancel_ends_detached_children_and_keeps_the_latest_text(agents, scripted):
    detach = "(trap '' TERM HUP; setsid nohup sleep 7001 >/dev/null 2>&1 &); sleep 7002"
    run = agents.run(scripted.script(Bash(detach, text="Starting the servers.")).marker)
    run.wait_for("Running")
    eventually(lambda: run.exec("pgrep -cx sleep || true") == "2", "both children")
    eventually(lambda: "Starting the servers." in run.logs(), "the text")

    run.patch(cancel=True)
    assert run.wait_for("Cancelled", "Cancelled").summary == "Starting the servers."
    assert alive(run, "sleep|claude") == ""
    assert "Starting the servers." in run.exec("tmux capture-pane -p -S - -t agent")


def test_a_cancel_that_reached_only_the_proxy_still_cancels(scratch, scripted):
    script = scripted.script(Bash("setsid nohup sleep 7001 >/dev/null 2>&1 &"), Hold())
    run = scratch.run(script.marker)
    script.wait(lambda stats: stats.waiting)
    run.wait_for("Running")

    # As if the operator had died between its two commands.
    scratch.operator.kill()
    run.patch(cancel=True)
    stop = commands.encode(commands.Stop(run.get().metadata.uid, "Cancelled", ""))
    run.exec(shlex.join([*BUNDLE_COMMAND, "relay"]), PROXY_CONTAINER, stdin=stop.decode())
    eventually(lambda: run.report().get("outcome"), "Claude Code to give up")

    scratch.operator.start()
    status = run.finished()
    assert (status.phase, status.reason, alive(run, "sleep|claude")) == ("Cancelled", "Cancelled", "")


def test_max_turns_counts_model_requests(agents, scripted):
    script = scripted.script(ENDLESS)
    status = agents.run(script.marker, maxTurns=3).wait_for("Failed", "MaxTurns")

    assert script.stats().requests == status.usage.turns == 3
    assert status.summary == "Once more."
    assert status.usage.cost_usd > 0  # Claude Code knows the price of its own sonnet
    assert [action.text for action in status.recent_actions] == ["Bash: true"] * 3


def test_a_budget_uses_stated_prices_and_calls_a_guess_an_estimate(agents, scripted):
    profile = agents.profile(models={"sonnet": "priced"}, prices={"sonnet": {"input": 10, "output": 100}})
    priced = agents.run(scripted.script(ENDLESS).marker, profile=profile, maxBudgetUSD=3)
    status = priced.wait_for("Failed", "BudgetExceeded")
    assert (status.usage.turns, status.usage.cost_usd) == (2, pytest.approx(4))
    assert "estimate" not in status.message

    script = scripted.script(ENDLESS)
    guessed = agents.run(script.marker, resumeFrom=priced.name, model="unpriced", maxBudgetUSD=0.01)
    status = guessed.wait_for("Failed", "BudgetExceeded")
    assert (status.usage.turns, status.usage.cost_usd) == (1, None)
    assert "an estimated $" in status.message

    counted = agents.run(scripted.script(ENDLESS).marker, resumeFrom=guessed.name, maxTokens=200_000)
    assert "maxTokens" in counted.wait_for("Failed", "BudgetExceeded").message


def test_limits_hold_with_the_operator_down(scratch, scripted):
    looping, stalling = scripted.script(Hold(), ENDLESS), scripted.script(Stall())
    turns = scratch.run(looping.marker, maxTurns=2)
    clock = scratch.run(stalling.marker, timeoutSeconds=1, deadlineSeconds=15)
    turns.wait_for("Running")
    clock.wait(lambda status: status.start_time, "the start")
    scratch.operator.kill()

    looping.release()
    eventually(lambda: turns.report().get("outcome") == "MaxTurns", "the runner to count")
    eventually(lambda: clock.report().get("outcome") == "DeadlineExceeded", "the runner's own clock")
    assert looping.stats().requests == 2
    assert alive(clock, "claude") == ""

    scratch.operator.start()
    turns.wait_for("Failed", "MaxTurns")
    assert "deadlineSeconds" in clock.wait_for("Failed", "DeadlineExceeded").message


def test_a_live_run_outlasts_the_limits_that_were_raised(agents, scripted):
    first_deadline = 30
    script = scripted.script(Hold(), Bash(f"sleep {first_deadline}"), Say("In time after all."))
    run = agents.run(script.marker, timeoutSeconds=1, deadlineSeconds=first_deadline)
    run.wait_for("TimedOut")

    run.patch(timeoutSeconds=600, deadlineSeconds=600)
    run.wait_for("Running", "Working")
    script.release()
    assert run.succeeded().summary == "In time after all."
