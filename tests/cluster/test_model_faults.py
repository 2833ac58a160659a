"""The model fails as real ones do, and the run outlasts it."""

import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from hack.scripted import FOREVER, Bash, Blocks, Echo, Fail, Say, Stall, Usage
from tests.cluster.harness.sandbox import variables

pytestmark = pytest.mark.long

# Claude Code accepts no less than ten seconds for the second.
IMPATIENT = variables(API_TIMEOUT_MS="3000", CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS="10000")


@pytest.mark.parametrize("mode", ["Proxy", "Env"])
def test_the_agent_goes_on_after_a_broken_stream(agents, scripted, mode):
    script = scripted.script(
        Say(["First.", "Cut"], broken="error"),
        Say(["Second.", "Cut"], broken="drop"),
        Say("The whole answer."),
    )
    status = agents.run(script.marker, profile=agents.profile(credentialsMode=mode)).succeeded()

    assert status.summary == "The whole answer."
    assert not status.holds("TakenOver")
    assert "Go on with the task" in str(script.requests()[1].messages[-2:])


def test_a_subagents_broken_stream_does_not_take_the_place_of_the_agents_own(agents, scripted):
    helper = scripted.script(Fail(400, times=FOREVER))
    call = {"description": "Help", "prompt": helper.marker, "subagent_type": "general-purpose"}
    script = scripted.script(
        Blocks([{"type": "tool_use", "id": "toolu_1", "name": "Agent", "input": call}]),
        Say(["First.", "Cut"], broken="error"),
        Say("Done."),
    )
    assert agents.run(script.marker).succeeded().summary == "Done."


def test_a_long_rate_limit_says_until_when_and_the_timeout_and_cancel_work(agents, scripted):
    script = scripted.script(Fail(429, headers={"retry-after": "18000"}))
    run = agents.run(script.marker)

    run.wait_for("Running", "WaitingForModel")
    # The time comes from the proxy, which the operator may call only now.
    message = run.wait(lambda status: "its model until" in status.message, "the end of the limit").message
    until = datetime.fromisoformat(re.search(r"until (\S+Z): rate limited", message)[1])
    assert timedelta(hours=4.9) < until - datetime.now(UTC) <= timedelta(hours=5)

    run.patch(timeoutSeconds=1)
    assert "waits for its model until" in run.wait_for("TimedOut").message
    run.patch(cancel=True)
    run.wait_for("Cancelled")
    assert script.stats().requests == 1


@pytest.mark.timeout(600)
def test_rate_limits_and_overloads_that_claude_code_would_give_up_on_are_waited_out(agents, scripted):
    scripts = [
        scripted.script(Fail(429, headers={"retry-after": "61"}), Say("Through.")),
        scripted.script(Fail(529, headers={"x-should-retry": "false"}, times=4), Say("Through.")),
        # Its pauses double from half a second. By default it would give up after three minutes.
        scripted.script(Fail(529, times=9), Say("Through.")),
    ]
    runs = [agents.run(script.marker) for script in scripts]

    runs[0].wait_for("Running", "WaitingForModel")
    assert [run.succeeded(timeout=500).summary for run in runs] == ["Through."] * 3
    refused, retried = scripts[0].requests()
    assert retried.time - refused.time >= 61
    assert scripts[2].requests()[-1].time - scripts[2].requests()[0].time > 180


@pytest.mark.parametrize(
    "failure", [Fail(400, "Your credit balance is too low to access the API."), Fail(402, "Pay up.")]
)
def test_an_empty_account_gets_the_billing_cure(agents, scripted, failure):
    message = agents.run(scripted.script(failure).marker).wait_for("Failed", "ModelError").message
    assert "Add credit" in message
    assert "prompt" not in message


def test_after_an_empty_last_message_the_summary_is_the_latest_text(agents, scripted):
    script = scripted.script(Bash("true", text="It is 42."), Blocks([], "end_turn", times=FOREVER))
    assert agents.run(script.marker).succeeded().summary == "It is 42."


def test_a_gateways_model_compacts_within_its_stated_window(agents, scripted):
    afterwards = scripted.script(Say("After a compaction."))
    script = scripted.script(
        Bash("true"),
        Bash("true", usage=Usage(input_tokens=60_000)),
        Say(f"<summary>The story so far. {afterwards.marker}</summary>"),
    )
    profile = agents.profile(models={"sonnet": "team/medium"}, contextWindows={"team/medium": 65_536})

    assert agents.run(script.marker, profile=profile).succeeded().summary == "After a compaction."
    assert script.requests()[0].json["max_tokens"] == 16_384


def test_200_turns_with_random_faults_run_each_tool_call_once(agents, scripted):
    def faults(command):
        return [
            [Fail(429, headers={"retry-after": "1"})],
            [Fail(529), Fail(500)],
            [Stall()],
            [Bash(command, text="Next.", broken="drop")],  # within the call, which must not run
            [Bash(command, text="Next.", broken="error")],
            [Say(["Thinking aloud.", "Cut"], broken="drop")],
        ]

    chance, steps, whole = random.Random(11), [], set()
    for turn in range(200):
        command = f"echo {turn} >> calls"
        if chance.random() < 0.2:
            steps += chance.choice(faults(command))
        if turn == 100:
            steps.append(Say(["Thinking aloud.", "Cut"], broken="stall"))
        # Some streams break just after a whole call. That one may run or be dropped.
        steps.append(Bash(command, broken="drop" if chance.random() < 0.05 else None))
        whole |= set() if steps[-1].broken else {str(turn)}
    script = scripted.script(*steps, Bash("cat calls"), Echo("tool"))

    status = agents.run(script.marker, env=IMPATIENT).succeeded(timeout=500)
    ran = status.summary.split()
    assert len(ran) == len(set(ran))
    assert whole <= set(ran)
    # A model would repeat a call that ran without its knowledge.
    blocks = [
        each for message in script.requests()[-1].messages for each in message["content"] if "type" in each
    ]
    answered = {
        each["tool_use_id"] for each in blocks if each["type"] == "tool_result" and not each.get("is_error")
    }
    known = [each["input"]["command"] for each in blocks if each.get("id") in answered]
    assert known == [*(f"echo {turn} >> calls" for turn in ran), "cat calls"]
    assert script.stats().requests == len(steps) + 2
