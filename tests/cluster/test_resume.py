import pytest

from hack.scripted import Bash, Echo
from tests.cluster.harness import eventually
from tests.cluster.harness.resuming import assert_continued, reads_the_file, writes_a_file


def test_a_resume_waits_then_continues_in_the_same_sandbox_and_only_one_may(agents, scripted):
    writing, reading = writes_a_file(scripted), reads_the_file(scripted)
    first = agents.run(writing.marker, keepAliveSeconds=0, env=[{"name": "FILE", "value": "note"}])
    rivals = [agents.run(reading.marker, resumeFrom=first.name) for _ in range(2)]
    assert first.name in rivals[0].wait_for("Pending", "Queued").message
    writing.release()
    ended = first.succeeded()

    lost, won = sorted(rivals, key=lambda run: run.finished().phase)
    assert (lost.status.reason, won.name in lost.status.message) == ("ResumeUnavailable", True)
    assert_continued(won.status, ended, reading)
    assert (won.status.pod_uid, reading.stats().openings) == (ended.pod_uid, 1)

    first.delete()
    eventually(lambda: agents.kubectl.get("configmap", ended.config_map_name) is None, "the first run to go")
    different = agents.run("Go on.", resumeFrom=won.name, workingDirectory="/workspace/elsewhere")
    assert "spec.workingDirectory" in different.wait_for("Failed", "InvalidSpec").message
    third = agents.run(
        scripted.script(Bash("cat $FILE"), Echo("tool")).marker,
        resumeFrom=won.name,
        keepAliveSeconds=0,
        env=[],
    )
    assert third.succeeded().summary.strip() == "from the first run"


def test_a_resume_continues_from_the_archive_in_a_warm_pod(agents, scripted):
    writing, reading = writes_a_file(scripted), reads_the_file(scripted)
    writing.release()
    profile = agents.profile(warmPool={"size": 1})
    first = agents.run(writing.marker, profile=profile, keepAliveSeconds=0)
    ended = first.succeeded()
    first.await_pod_gone()
    agents.await_warm_pod(profile)

    second = agents.run(reading.marker, resumeFrom=first.name)
    second.wait(lambda status: status.inherited, "its inheritance")
    first.delete()

    assert_continued(second.succeeded(), ended, reading)
    assert second.status.warm_start


def test_with_no_archive_and_no_volume_a_late_resume_is_refused(scratch):
    first = scratch.run("Hello.", keepAliveSeconds=0)
    first.succeeded()
    first.await_pod_gone()

    too_late = scratch.run("Go on.", resumeFrom=first.name)
    assert "no checkpoint" in too_late.wait_for("Failed", "ResumeUnavailable").message


@pytest.mark.parametrize("volume", ["storage", "claim"])
def test_a_resume_continues_from_the_volume_after_the_pod_has_gone(agents, scripted, volume):
    writing, reading = writes_a_file(scripted), reads_the_file(scripted)
    writing.release()
    if volume == "storage":
        spec = {"profile": agents.profile(storage={"size": "1Gi"})}
    else:
        spec = {"workspace": {"persistentVolumeClaim": {"claimName": agents.claim(), "subPath": "a/b"}}}
    first = agents.run(writing.marker, keepAliveSeconds=0, **spec)
    ended = first.succeeded()
    eventually(lambda: first.pod() is None, "the first sandbox to go")

    second = agents.run(reading.marker, resumeFrom=first.name)
    second.wait(lambda status: status.effective, "its slot")
    first.delete()

    assert_continued(second.succeeded(), ended, reading)
    if volume == "storage":
        assert "deletionTimestamp" not in agents.kubectl.get("pvc", ended.claim_name)["metadata"]
        second.delete()
        eventually(
            lambda: agents.kubectl.get("pvc", ended.claim_name) is None, "the claim to go with its run"
        )
