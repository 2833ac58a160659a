"""The requester and a person at the terminal."""

from contextlib import suppress

from hack.scripted import Bash, Echo, Hold, Say, Stall
from tests.cluster.harness.conversation import ASK, HOSTILE, SCHEMA, await_report, heard, send
from tests.cluster.harness.terminal import ESCAPE


def interrupt(terminal, script):
    """To one program a second Esc means something else. Another wants two in 5 s, and a stall parts them."""
    for _ in range(3):
        terminal.send(ESCAPE)
        with suppress(TimeoutError):
            script.wait(lambda stats: not stats.waiting, timeout=3)
            return
    script.wait(lambda stats: not stats.waiting)


def test_a_timed_out_run_can_be_watched_and_answers_late(agent, scripted):
    script = scripted.script(Bash("true", text="On my way."), Hold(), Say("Late, but done."))
    run = agent.run(f"Take your time. {script.marker}", timeoutSeconds=1)
    run.wait_for("TimedOut", "StillRunning")
    terminal = run.attach()
    terminal.wait_for("On my way.")

    script.release()
    status = run.succeeded()
    assert (status.summary, status.timed_out, status.holds("TakenOver")) == ("Late, but done.", True, False)

    terminal.wait_for("Late, but done.")
    terminal.say("One more thing")
    terminal.wait_for("This run has ended")
    assert script.stats().requests == 2


def test_a_person_interrupts_redirects_and_exits(agent, scripted):
    script = scripted.script(Bash("true", text="On my way."), Stall(), Say("Stopped as asked."))
    run = agent.run(script.marker)
    script.wait(lambda stats: stats.waiting)
    terminal = run.attach()
    terminal.wait_for("On my way.")

    interrupt(terminal, script)
    run.wait_for("Running", "TakenOver")
    terminal.say("Use the blue one")
    terminal.wait_for("Stopped as asked.")
    assert run.status.phase == "Running"
    terminal.say("/exit")

    assert run.succeeded().summary == "Stopped as asked."
    assert script.requests()[-1].user_texts[-1] == "Use the blue one"
    assert "Person: Use the blue one" in run.subagent("logs")


def test_a_person_types_while_it_works_and_leaves(agent, scripted):
    script = scripted.script(Hold(), Stall(5), Say("The first answer."))  # time for Enter to arrive
    run = agent.run(f"Take your time. {script.marker}")
    script.wait(lambda stats: stats.waiting)
    terminal = run.attach()
    terminal.wait_for("Take your time.")

    terminal.say("Use the blue one")
    script.release()
    terminal.wait_for("You said: Use the blue one")
    terminal.detach()

    assert run.succeeded().summary.endswith("You said: Use the blue one")


def test_a_message_a_question_and_an_output_schema(agent, scripted):
    script = scripted.script(Hold(), Bash("true"), ASK, Say("Three."), Say('{"count": 3}'), Echo())
    run = agent.run(script.marker, canAsk=True, outputSchema=SCHEMA)
    script.wait(lambda stats: stats.waiting)
    send(run, f"text-1 {HOSTILE}")
    await_report(run, "messages_received", 1)
    script.release()

    assert run.wait_for("Running", "NeedsInput").question.options == ["Postgres", "MySQL"]
    send(run, "text-2")

    status = run.succeeded()
    assert (status.output, status.messages_delivered, status.holds("TakenOver")) == ({"count": 3}, 2, False)
    _, told, answered, corrected = map(heard, script.requests())
    assert ("text-1" in told, "text-2" in answered, "does not fit" in corrected) == (True, True, True)
    assert [corrected.count(each) for each in (script.marker, "text-1", "text-2")] == [1, 1, 1]
