from hack.scripted import Hold, Say
from subagent.api import labels
from tests.cluster.harness import eventually, unique
from tests.cluster.harness.conversation import await_report


def left_by(space, uid):
    return [
        each
        for kind in ("pod", "configmap", "pvc")
        for each in space.kubectl.list(kind, f"{labels.RUN_UID}={uid}")
    ]


def test_the_sandbox_goes_after_keep_alive_and_the_run_after_its_ttl(agents):
    name = unique("dots.in.it") + "x" * 234
    run = agents.run("Hello.", name=name, keepAliveSeconds=2)
    summary, uid = run.succeeded().summary, run.get().uid
    assert len(name) == 253

    eventually(lambda: run.pod() is None, "the pod to go")
    status = run.wait(lambda status: not status.attach_command, "no attach command", past_the_end=True)
    assert status.summary == summary
    assert "mcp.json" in agents.kubectl.get("configmap", status.config_map_name)["data"]

    run.patch(ttlSecondsAfterFinished=1)
    eventually(lambda: run.get() is None and not left_by(agents, uid), "the run and its ConfigMap to go")


def test_an_attached_person_is_not_cut_off(agents, scripted):
    script = scripted.script(Hold(), Say("Read this at leisure."))
    watched, unwatched = (
        agents.run(script.marker, keepAliveSeconds=0, ttlSecondsAfterFinished=ttl) for ttl in (0, 5)
    )
    watched.wait_for("Running")
    terminal = watched.attach()
    terminal.wait_for(script.marker)
    await_report(watched, "attached", True)
    script.release()
    watched.succeeded()

    eventually(lambda: unwatched.get() is None, "the run with the longer TTL to go")
    terminal.wait_for("Read this at leisure.")
    assert "deletionTimestamp" not in watched.pod()["metadata"]

    terminal.detach()
    eventually(lambda: watched.get() is None, "the run to go")


def test_a_run_can_be_replaced_at_once_by_one_of_the_same_name(agents, scripted):
    held = scripted.script(Hold(), Say("first"))
    first = agents.run(held.marker)
    first.wait_for("Running")
    uid = first.get().uid

    first.delete()
    second = agents.run(scripted.script(Say("second")).marker, name=first.name)

    assert second.succeeded().summary == "second"
    eventually(lambda: not left_by(agents, uid), "the first run's objects to go")
