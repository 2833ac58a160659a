"""The queue, and what goes after a run has ended."""

import cProfile
import pstats

import pytest

from subagent.controller.queue import Key
from subagent.kube.resources import PROFILES, RUNS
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


def crowd(stage, runs):
    for number in range(runs):
        stage.world.submit(f"run-{number}")
    stage.go()
    return stage


def calls_for_news_of(table, stage, reconciles):
    with cProfile.Profile() as profiler:
        stage.operator.deliver(table)
        assert stage.operator.work() == reconciles
    return pstats.Stats(profiler).total_calls


def test_the_work_for_a_profile_edit_grows_with_the_queue_and_no_faster(stage_with):
    def calls_for_an_edit(queued):
        stage = crowd(stage_with(maxConcurrentRuns=0), queued)
        stage.api.patch(PROFILES, "default", {"spec": {"image": "other"}})
        return calls_for_news_of(stage.operator.store.profiles, stage, reconciles=1)  # none of its queue

    assert calls_for_an_edit(400) < 5 * calls_for_an_edit(100)


def test_the_work_for_a_start_does_not_grow_with_the_working_runs(stage_with):
    def calls_for_a_start(working):
        stage = crowd(stage_with(maxConcurrentRuns=1000), working)
        stage.operator.skip_events(stage.operator.store.runs)
        stage.world.submit("one-more")
        return calls_for_news_of(stage.operator.store.runs, stage, reconciles=2)  # the run and its profile

    assert calls_for_a_start(40) <= calls_for_a_start(4)


def test_answers_go_first_then_cancels_then_further_work_and_last_the_runs_that_only_wait(stage_with):
    stage = stage_with(maxConcurrentRuns=2)
    names = ("answered", "working", "queued", "cancelled")
    for name in names:
        stage.start(name)
    stage.api.patch(RUNS, "cancelled", {"spec": {"cancel": True}})
    stage.sandbox("answered").answer()
    stage.operator.resync()
    stage.operator.listen()
    priority_of = stage.operator.reconcilers.triggers.priority_of
    answered, working, queued, cancelled = (
        priority_of(Key("SubAgentRun", NAMESPACE, name)) for name in names
    )
    assert answered > cancelled > working > queued


def test_a_deleted_run_keeps_its_slot_until_its_agent_has_stopped(stage_with):
    stage = stage_with(maxConcurrentRuns=1)
    stage.start("deleted")
    stage.start("next")
    stage.api.delete(RUNS, "deleted")
    stage.operator.deliver(stage.operator.store.runs)
    stage.operator.work()  # the garbage collector has not yet had its turn
    stage.operator.work()
    assert stage.status("next").reason == "Queued"
    stage.go()
    assert stage.status("next").phase == "Running"


def test_a_kept_sandbox_is_evicted_unless_somebody_is_attached(stage_with):
    stage = stage_with(maxConcurrentRuns=2)
    for name in ("watched", "unwatched"):
        stage.start(name)
        stage.answer(name)
    stage.report("watched", attached=True)
    stage.start("new")
    assert {pod["metadata"]["name"].split("-")[0] for pod in stage.world.pods} == {"watched", "new"}
    assert stage.status("unwatched").attach_command is None


@pytest.mark.parametrize(
    ("profile", "spec", "seconds"),
    [({}, {"deadlineSeconds": 1000}, 1000), ({}, {}, 1805), ({"limits": {"keepAliveSeconds": 60}}, {}, 60)],
    ids=["deadline", "grace", "ceiling"],
)
def test_being_attached_outlasts_keep_alive_and_ttl_only_for_a_while(stage_with, profile, spec, seconds):
    stage = stage_with(**profile)
    stage.start(keepAliveSeconds=5, ttlSecondsAfterFinished=10, **spec)
    stage.report(attached=True)
    stage.answer()
    stage.go(seconds - 1)
    assert len(stage.world.pods) == 1
    stage.go(1)
    assert (stage.world.pods, stage.world.runs) == ([], [])


def test_sandboxes_that_all_claim_to_be_attached_stay_within_the_cap(stage_with):
    stage = stage_with(maxConcurrentRuns=2)
    for name in "abcd":
        stage.start(name)
        stage.report(name, attached=True)
        stage.answer(name)
        stage.go(1)
    assert sorted(pod["metadata"]["name"][0] for pod in stage.world.pods) == ["c", "d"]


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
    stage.go(100)
    assert stage.world.pods == []
    assert stage.operator.work() == 0


@pytest.mark.parametrize(
    ("order", "slots", "expected"),
    [
        ("Arrival", 1, "a0 a1 a2 a3 b0 b1 c0"),
        ("Fair", 1, "a0 b0 c0 a1 b1 a2 a3"),
        ("Fair", 3, "a0 b0 c0 a1 b1 a2 a3"),
    ],
)
def test_a_fair_queue_lets_requesters_take_turns(stage_with, order, slots, expected):
    stage, started = stage_with(maxConcurrentRuns=0, queueOrder=order), []
    names = sorted(expected.split())
    for name in names:
        stage.start(name, requester={"user": name[0]})
    stage.api.patch(PROFILES, "default", {"spec": {"maxConcurrentRuns": slots}})
    stage.go()
    for finished in range(len(names)):
        started += [name for name in names if stage.status(name).start_time and name not in started]
        stage.answer(started[finished])
    assert started == expected.split()


def test_a_stream_of_newcomers_starves_nobody_in_a_fair_queue(stage_with):
    stage = stage_with(maxConcurrentRuns=1, queueOrder="Fair")
    for name in ("a0", "a1", "b0"):
        stage.start(name, requester={"user": name[0]})
    stage.answer("a0")
    assert stage.state("a1")[0] == "Running"
    stage.start("c0", requester={"user": "c"})
    stage.answer("a1")
    assert stage.state("b0")[0] == "Running"


def test_a_full_queue_refuses_only_newcomers(stage_with):
    stage = stage_with(maxConcurrentRuns=1, maxQueuedRuns=2)
    for name in "abcd":
        stage.world.submit(name)
    stage.go()
    assert [stage.status(name).reason for name in "abcd"] == ["Working", "Queued", "Queued", "QueueFull"]

    stage.answer("a")
    stage.operator.restart()
    stage.go(5)
    assert [stage.start(name).reason for name in "ef"] == ["Queued", "QueueFull"]
