"""A person at the terminal: watching, typing, interrupting and leaving."""

from hack.scripted import Bash, Hold, Say, Stall
from tests.cluster.harness import eventually
from tests.cluster.harness.terminal import ESCAPE


def stalled_run(agents, scripted, *afterwards):
    script = scripted.script(Bash("true", text="On my way."), Stall(), *afterwards)
    run = agents.run(f"Take your time. {script.marker}")
    script.wait(lambda stats: stats.waiting)
    terminal = run.attach()
    terminal.wait_for("On my way.")
    return run, script, terminal


def test_a_timed_out_run_can_be_watched_and_still_succeeds(agents, scripted):
    script = scripted.script(Bash("true", text="Grüße ✓"), Hold(), Say("Late, but done."))
    run = agents.run(f"Take your time. {script.marker}", timeoutSeconds=1)
    run.wait_for("TimedOut", "StillRunning")

    terminal = run.attach(columns=97, rows=31)
    terminal.wait_for("Grüße ✓")
    assert run.exec("tmux display -p -t agent '#{window_width}'") == "97"
    assert any(cell.fg != "default" for row in terminal.screen.buffer.values() for cell in row.values())

    script.release()
    status = run.succeeded()
    assert (status.summary, status.timed_out) == ("Late, but done.", True)
    assert not status.holds("TakenOver")

    terminal.wait_for("Late, but done.")
    terminal.say("One more thing")
    terminal.wait_for("blocked by hook")
    assert f"subagent resume --attach {run.name}" in terminal.text
    assert not any("One more thing" in request.body for request in script.requests())


def test_typed_words_reach_the_model_and_their_answer_is_the_summary(agents, scripted):
    script = scripted.script(Hold(), Say("The first answer."))
    run = agents.run(f"Take your time. {script.marker}")
    script.wait(lambda stats: stats.waiting)
    terminal = run.attach()
    terminal.wait_for("Take your time.")

    terminal.say("Use the blue one")
    run.wait_for("Running", "TakenOver")
    script.release()
    terminal.wait_for("You said: Use the blue one")
    assert run.status.phase == "Running"
    assert "← for agents" not in terminal.text  # that key would move the session out of the terminal

    terminal.close()  # a dropped connection, which the container runtime does not pass on
    assert run.succeeded().summary == "You said: Use the blue one"
    first, last = script.requests()
    assert last.session == first.session
    assert last.user_texts == [f"Take your time. {script.marker}", "Use the blue one"]
    eventually(lambda: run.exec("tmux list-clients") == "", "the dead client to go")


def test_interrupting_and_detaching_is_interrupted(agents, scripted):
    run, _, terminal = stalled_run(agents, scripted)
    terminal.send(ESCAPE)
    run.wait_for("Running", "TakenOver")
    terminal.detach()

    assert run.wait_for("Cancelled", "Interrupted").summary == "On my way."


def test_exiting_ends_the_run_with_the_latest_answer(agents, scripted):
    run, _, terminal = stalled_run(agents, scripted)
    terminal.send(ESCAPE)
    run.wait_for("Running", "TakenOver")
    terminal.say(f"Stop there {scripted.script(Say('Stopped as asked.')).marker}")
    terminal.wait_for("Stopped as asked.")
    terminal.say("/exit")

    assert run.succeeded().summary == "Stopped as asked."
