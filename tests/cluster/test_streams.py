"""A run that has worked for a while has one stream from each replica, and loses nothing by it."""

from hack.scripted import Bash, Hold, Say, Usage
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER
from tests.cluster.harness import LocalOperator, eventually

_RELAYS = """
for process in /proc/[0-9]*; do
  command=$(tr '\\0' ' ' < $process/cmdline 2>/dev/null) || continue
  case $command in *"sandbox.pyz relay ") echo "${process#/proc/} ${command%% *}";; esac
done
"""
COSTLY = Usage(input_tokens=10, output_tokens=990_000)  # more than a request reserves


def relays(run, container=AGENT_CONTAINER):
    """The program that each is running, by process id: `sh` while it is parked."""
    return dict(line.split() for line in run.exec(_RELAYS, container).splitlines())


def await_rest(run):
    eventually(lambda: not relays(run, PROXY_CONTAINER), "the leader to hang up on the proxy")


def test_a_standby_hears_an_answer_through_the_stream_that_it_had_parked(
    scratch, scripted, tmp_path, request
):
    script = scripted.script(Hold(), Say("Done."))
    run = scratch.run(script.marker)
    script.wait(lambda stats: stats.waiting)
    standby = LocalOperator(scratch.namespace, tmp_path)
    request.addfinalizer(standby.kill)
    standby.start()
    await_rest(run)
    eventually(lambda: "sh" in relays(run).values(), "the standby's stream")
    [parked] = (pid for pid, program in relays(run).items() if program == "sh")

    scratch.operator.kill()
    script.release()

    assert run.succeeded().summary == "Done."
    assert relays(run) == {parked: "python3"}


def test_the_backstop_counts_what_a_proxy_saw_while_nobody_listened(agents, scripted):
    script = scripted.script(Hold(), Bash("true", usage=COSTLY), Hold("end"), Say("Done."))
    stopped, evicted = agents.run(script.marker, maxTokens=5000), agents.run(script.marker)
    script.wait(lambda stats: stats.waiting == 2)
    for run in (stopped, evicted):
        await_rest(run)

    script.release()

    assert "maxTokens" in stopped.wait_for("Failed", "BudgetExceeded").message
    script.wait(lambda stats: stats.requests == 3)
    evicted.evict()
    assert evicted.wait(lambda status: status.moves, "the move").former_tokens >= 990_000
