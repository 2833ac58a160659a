"""The operator does not listen to the proxy of a run that just works, and loses nothing by it."""

import pytest

from subagent.controller.streams import LINGER_SECONDS
from subagent.kube.resources import PODS


@pytest.fixture
def resting(stage_with):
    stage = stage_with(archive=True)
    stage.start()
    stage.go(LINGER_SECONDS)
    assert not stage.operator.sandbox(stage.status().pod_uid).proxy_connected
    return stage


def count(stage, **fields):
    stage.sandbox().proxy = stage.sandbox().proxy.model_copy(update=fields)
    stage.go()


def test_a_refusal_by_the_backstop_is_not_blamed_on_the_model(resting):
    count(resting, exhausted=True)
    resting.report(outcome="ModelError")
    assert resting.state() == ("Failed", "BudgetExceeded")


def test_the_tokens_of_an_evicted_pod_still_count(resting):
    count(resting, tokens=1234)
    resting.world.evict(resting.api.get(PODS, resting.status().pod_name))
    resting.world.run_kubelet()
    resting.operator.deliver(resting.operator.store.pods)
    resting.go(1)
    assert (resting.status().moves, resting.status().former_tokens) == (1, 1234)


def test_an_edited_deadline_reaches_it(resting):
    resting.edit(deadlineSeconds=5000)
    assert resting.sandbox().proxy.deadline_seconds == 5000


def test_an_answer_that_is_heard_late_disarms_it_and_keeps_the_sandbox(resting):
    ended_at = resting.api.now
    resting.go(100)
    resting.report(outcome="Completed", ended_at=ended_at)
    assert resting.state() == ("Succeeded", "Completed")
    assert not resting.sandbox().proxy.armed
    assert resting.status().attach_command


def test_it_is_closed_before_the_run_is_final(resting):
    resting.sandbox().answer()
    while not resting.status().phase.is_final:
        resting.operator.listen()
        resting.operator.work()
    assert not resting.sandbox().proxy.armed
