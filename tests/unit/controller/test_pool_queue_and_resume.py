"""The queue, the warm pool, clean-up and resuming."""

import pytest

from subagent.api import labels
from subagent.kube.resources import CLAIMS, CONFIG_MAPS, NETWORK_POLICIES, PROFILES, RUNS
from tests.unit.controller.simulated import complete
from tests.unit.controller.world import NAMESPACE


def test_the_queue_is_first_in_first_out_within_one_second_and_across_a_restart(stage_with):
    stage, names = stage_with(maxConcurrentRuns=1), ["z", "m", "a", "q"]
    for name in names:
        stage.world.submit(name)
    stage.go()
    stage.edit("m", keepAliveSeconds=99)  # a newer resourceVersion does not send it to the back
    for name in names:
        stage.operator.restart()
        stage.go(1000)  # longer than the start timeout, which does not count here
        assert [each for each in names if stage.status(each).phase == "Running"] == [name]
        stage.answer(name)


def test_a_kept_sandbox_gives_way_unless_somebody_is_attached(stage_with):
    stage = stage_with(maxConcurrentRuns=2)
    for name in ("watched", "unwatched"):
        stage.start(name)
        stage.answer(name)
    stage.report("watched", attached=True)
    stage.start("new")
    assert {pod["metadata"]["name"].split("-")[0] for pod in stage.world.pods} == {"watched", "new"}
    assert stage.status("unwatched").attach_command is None


def test_an_attached_person_outlasts_keep_alive_and_ttl_but_not_the_deadline(stage):
    stage.start(keepAliveSeconds=5, ttlSecondsAfterFinished=10, deadlineSeconds=1000)
    stage.report(attached=True)
    stage.answer()
    stage.go(999)
    assert len(stage.world.pods) == 1
    stage.go(1)
    assert (stage.world.pods, stage.world.runs) == ([], [])


def test_keep_alive_can_be_changed_after_the_end(stage):
    stage.start()
    stage.answer()
    stage.edit(keepAliveSeconds=0)
    assert stage.world.pods == []
    assert stage.status().summary


def test_a_run_that_never_left_the_queue_still_expires(stage_with):
    stage = stage_with(maxConcurrentRuns=0, defaults={"ttlSecondsAfterFinished": 60})
    stage.start(cancel=True)
    stage.go(60)
    assert stage.world.runs == []


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"env": [{"name": "A", "value": "1"}], "mcpServers": ["docs"], "model": "opus"}, None),
        ({"credentialsSecretRef": {"name": "mine"}}, "Secret"),
        ({"envFrom": [{"secretRef": {"name": "mine"}}]}, "own Secret"),
        ({"workspace": {"persistentVolumeClaim": {"claimName": "mine"}}}, "own volume"),
    ],
)
def test_a_run_starts_warm_or_says_why_not(stage_with, spec, why):
    stage = stage_with(warmPool={"size": 1})
    stage.go()
    stage.go(2)
    status = stage.start(**spec)
    assert status.warm_start is (why is None)
    assert why in status.cold_start_reason if why else status.cold_start_reason is None


def pool_size_after(stage, seconds):
    stage.go(seconds)
    return sum(labels.RUN_UID not in pod["metadata"]["labels"] for pod in stage.world.pods)


def test_a_refill_waits_for_the_first_turn_of_a_burst_but_not_of_later_runs(stage_with):
    stage = stage_with(warmPool={"size": 3})
    stage.go()
    assert pool_size_after(stage, 2) == 3
    assert all(stage.start(name).warm_start for name in ("quick", "slow"))
    assert not stage.start("cold", credentialsSecretRef={"name": "mine"}).warm_start
    stage.report("quick", usage={"turns": 1})
    assert pool_size_after(stage, 10) == 1
    assert stage.start("later").warm_start
    stage.report("slow", usage={"turns": 1})
    assert pool_size_after(stage, 2) == 3


def test_a_run_that_gets_no_turn_holds_back_the_refill_only_for_a_while(stage_with):
    stage = stage_with(warmPool={"size": 1})
    stage.go()
    stage.go(2)
    stage.start()
    assert [pool_size_after(stage, seconds) for seconds in (30, 2)] == [0, 1]


def test_a_new_leader_uses_the_pool_before_it_has_connected_to_it(stage_with):
    stage = stage_with(warmPool={"size": 1})
    stage.go()
    stage.go(2)
    stage.world.submit("run")
    stage.operator.restart()
    for _ in range(2):
        stage.operator.reconcile_all()
    stage.go()
    assert stage.status().warm_start


def test_an_edit_of_the_profile_replaces_the_pool_but_a_resize_does_not(stage_with):
    stage = stage_with(warmPool={"size": 1})

    def pool_after(**spec):
        stage.api.patch(PROFILES, "default", {"spec": spec})
        stage.go()
        stage.go(2)
        return {pod["metadata"]["uid"] for pod in stage.world.pods}

    first, larger, other = pool_after(), pool_after(warmPool={"size": 2}), pool_after(image="other")
    assert first < larger
    assert (len(other), other & larger) == (2, set())


def test_a_resume_waits_then_takes_the_pod_even_with_no_keep_alive(stage):
    first = stage.start("first", keepAliveSeconds=0, ttlSecondsAfterFinished=0, model="opus")
    assert stage.start("second", resumeFrom="first").reason == "Queued"
    stage.answer("first")
    stage.go()
    second = stage.status("second")
    assert (second.phase, second.pod_uid, second.session_id) == ("Running", first.pod_uid, first.session_id)
    assert second.effective.model == "opus"
    assert [run["metadata"]["name"] for run in stage.world.runs] == ["second"]


def test_the_volume_moves_to_the_resuming_run(stage_with):
    stage = stage_with(storage={"size": "1Gi"})
    claim = stage.start("first", keepAliveSeconds=0).claim_name
    stage.answer("first")
    assert stage.start("second", resumeFrom="first").claim_name == claim
    stage.api.delete(RUNS, "first")
    stage.go()
    assert list(stage.api.objects[CLAIMS]) == [claim]


def test_a_resume_that_fails_on_its_spec_does_not_use_up_the_earlier_run(stage):
    stage.start("first")
    stage.answer("first")
    refused = stage.start("wrong", resumeFrom="first", workingDirectory="/workspace/other")
    assert (refused.reason, "spec.workingDirectory" in refused.message) == ("InvalidSpec", True)
    assert stage.start("right", resumeFrom="first", profile="default").phase == "Running"


def test_a_resume_that_the_profile_refuses_takes_nothing_with_it(stage_with):
    stage = stage_with(limits={"maxTurns": 100}, storage={"size": "1Gi"})
    first = stage.start("first")
    stage.answer("first")
    assert stage.start("second", resumeFrom="first", maxTurns=500).reason == "InvalidSpec"
    stage.api.delete(RUNS, "second")
    stage.go()
    second = stage.start("second", resumeFrom="first")
    assert (second.phase, second.pod_uid, second.claim_name) == ("Running", first.pod_uid, first.claim_name)


@pytest.mark.parametrize("name", ["b", "d"])
def test_deleting_a_link_of_a_chain_does_not_let_its_conversation_be_shared(stage_with, name):
    stage = stage_with(storage={"size": "1Gi"})
    stage.start("a")
    stage.answer("a")
    stage.start("b", resumeFrom="a")
    stage.answer("b")
    stage.start("c", resumeFrom="b")
    stage.api.delete(RUNS, "b")
    assert "continued by c" in stage.start(name, resumeFrom="a").message


@pytest.mark.parametrize(
    ("storage", "reason"), [({}, "ResumeUnavailable"), ({"storage": {"size": "1Gi"}}, "Working")]
)
def test_a_sandbox_without_the_profiles_new_secret_is_not_resumed(stage_with, storage, reason):
    stage = stage_with(credentialsSecretRef={"name": "old"}, **storage)
    first = stage.start("first")
    stage.answer("first")
    stage.api.patch(PROFILES, "default", {"spec": {"credentialsSecretRef": {"name": "new"}}})
    stage.start("second", resumeFrom="first")
    stage.go()
    assert stage.status("second").reason == reason
    assert stage.status("second").pod_uid != first.pod_uid


@pytest.mark.parametrize(("defaults", "left"), [({}, 1), ({"ttlSecondsAfterFinished": 500}, 0)])
def test_removing_the_ttl_brings_back_the_profiles(stage_with, defaults, left):
    stage = stage_with(defaults=defaults)
    stage.start(ttlSecondsAfterFinished=60)
    stage.answer()
    stage.edit(ttlSecondsAfterFinished=None)
    stage.go(499)
    assert len(stage.world.runs) == 1
    stage.go(1)
    assert len(stage.world.runs) == left


def test_a_sweep_restores_a_needed_policy_and_removes_an_unused_one(stage):
    stage.start()
    (name,) = stage.api.objects[NETWORK_POLICIES]
    stage.api.remove(NETWORK_POLICIES, name)
    stage.api.create(NETWORK_POLICIES, {"metadata": {"name": "unused", "labels": {labels.SHARED: "true"}}})
    complete(stage.operator.effects.sweep_shared(NAMESPACE))
    assert list(stage.api.objects[NETWORK_POLICIES]) == [name]
    assert len(stage.api.objects[CONFIG_MAPS]) == 2


def test_runs_that_resume_each_other_do_not_wait_for_ever(stage):
    stage.world.submit("a", resumeFrom="b")
    stage.start("b", resumeFrom="a")
    assert {stage.state("a"), stage.state("b")} == {
        ("Failed", "InvalidSpec"),
        ("Failed", "ResumeUnavailable"),
    }
