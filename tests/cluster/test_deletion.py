"""Deleting a run removes all that it owns, with or without the operator."""

from hack.scripted import Hold
from subagent.api.labels import RUN_UID
from tests.cluster.harness import eventually


def working_run(space, scripted):
    """Returns the run, and a function that names what is left of it."""
    script = scripted.script(Hold())
    run = space.run(f"Work on and on. {script.marker}")
    script.wait(lambda stats: stats.waiting)
    status = run.wait_for("Running")
    selector = f"{RUN_UID}={run.get().uid}"

    def remains():
        owned = space.kubectl.list("pod", selector) + space.kubectl.list("configmap", selector)
        return [each["metadata"]["name"] for each in owned] + ([run.name] if run.get() else [])

    assert remains() == [status.pod_name, status.config_map_name, run.name]
    return run, remains


def test_deleting_a_run_removes_its_pod_and_config_map(agents, scripted):
    run, remains = working_run(agents, scripted)
    run.delete()
    eventually(lambda: not remains(), "the run, its pod and its ConfigMap to go")


def test_deleting_needs_no_operator(scratch, scripted):
    run, remains = working_run(scratch, scripted)
    scratch.operator.kill()
    run.delete()
    eventually(lambda: not remains(), "the run, its pod and its ConfigMap to go")
