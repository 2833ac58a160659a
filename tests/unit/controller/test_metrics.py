from collections import Counter

import pytest
from prometheus_client import REGISTRY

from subagent.controller.metrics import StateCollector


def values(families):
    """By the name without its prefix, and the labels' values."""
    return Counter(
        {
            (sample.name.removeprefix("subagent_"), *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
        }
    )


def test_a_run_is_counted_once_from_its_start_to_its_late_answer(stage):
    before = values(REGISTRY.collect())
    stage.world.submit("run", timeoutSeconds=60)
    stage.go(3)
    stage.report(usage={"turns": 1, "inputTokens": 100, "costUSD": 0.25})
    stage.go(70)
    stage.report(usage={"turns": 2, "inputTokens": 150, "outputTokens": 9, "costUSD": 0.5})
    stage.answer()
    stage.operator.restart()
    stage.go(700)

    grown = values(REGISTRY.collect()) - before
    expected = {
        ("run_start_seconds_count", "cold"): 1,
        ("run_start_seconds_sum", "cold"): 3,
        ("run_timeouts_total", "agents"): 1,
        ("runs_finished_total", "agents", "Succeeded", "Completed"): 1,
        ("run_duration_seconds_sum", "Succeeded"): 70,
        ("tokens_total", "agents", "input"): 150,
        ("tokens_total", "agents", "output"): 9,
        ("cost_usd_total", "agents"): 0.5,
    }
    assert {series: grown[series] for series in expected} == pytest.approx(expected)


def test_only_the_leader_reports_runs_the_pool_and_the_queue(stage_with):
    stage = stage_with(maxConcurrentRuns=1, warmPool={"size": 2})
    for name in "abc":
        stage.start(name)
    for seconds in (2, 5):
        stage.go(seconds)
    state = StateCollector(stage.operator.store)
    assert not values(state.collect())

    state.is_leading = True

    assert +values(state.collect()) == {
        ("runs", "agents", "Running", "Working"): 1,
        ("runs", "agents", "Pending", "Queued"): 2,
        ("queued_runs", "agents", "default"): 2,
        ("pool_sandboxes", "agents", "default", "ready"): 2,
        ("pool_sandboxes", "agents", "default", "wanted"): 2,
    }
