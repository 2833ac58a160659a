"""Runs go through crashes of the operator and the API server. What counts is what the model server saw.

CHAOS_RUNS=50 gives the long form.
"""

import os
import random
import signal
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from hack.scripted import Bash, Say, Stall
from subagent.api import labels
from tests.cluster.harness import LocalOperator, eventually, free_port

CHAOS_RUNS = int(os.environ.get("CHAOS_RUNS", 10))
CAP = 4


def burst(space, scripted, count):
    profile = space.profile(maxConcurrentRuns=CAP, warmPool={"size": 1}, defaults={"keepAliveSeconds": 0})
    script = scripted.script(Bash("true"), Stall(1), Say("done"))
    return script, [space.run(script.marker, profile=profile) for _ in range(count)]


def assert_each_ran_once(space, script, runs):
    assert [run.finished().summary for run in runs] == ["done"] * len(runs)
    assert {run.status.phase for run in runs} == {"Succeeded"}
    stats = script.stats()
    assert (stats.sessions, stats.openings) == (len(runs), len(runs))
    assert stats.peak_concurrent <= CAP
    eventually(lambda: not space.kubectl.list("pod", labels.RUN_UID), "every run's pod to go")


def metric(operator, name):
    families = text_string_to_metric_families(operator.get("/metrics").data.decode())
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def lease_renewal(space):
    return (space.kubectl.get("lease", "subagent-operator") or {}).get("spec", {}).get("renewTime")


def node_ready_since(space):
    return space.kubectl("get", "nodes", "-ojsonpath={..conditions[?(@.type=='Ready')].lastTransitionTime}")


@pytest.mark.disruptive
@pytest.mark.timeout(300 + 15 * CHAOS_RUNS)
def test_no_run_starts_twice_or_loses_its_answer_through_crashes(unserved, scripted, cluster):
    space, operator, pauses = unserved, unserved.operator, random.Random(0)
    port = str(free_port())  # the same identity each time, as for a restarted container
    script, runs = burst(space, scripted, CHAOS_RUNS)
    kills, api_restarted, ready_since = 0, False, node_ready_since(space)
    while script.stats().finished < len(runs):
        renewal = lease_renewal(space)
        operator.start("--port", port, wait=False)
        eventually(lambda before=renewal: lease_renewal(space) != before, "the operator to lead")
        time.sleep(pauses.uniform(0.05, 1.5))  # where the crash falls
        if not api_restarted and script.stats().sessions >= len(runs) // 2:
            cluster.restart_api_server(outage_seconds=12)  # longer than the leader may go without renewing
            api_restarted, seen = True, script.stats().sessions
            script.wait(lambda stats, seen=seen: stats.sessions > seen or stats.sessions == len(runs))
            assert operator.running
        operator.kill()
        kills += 1
    operator.start("--port", port, wait=False)

    assert_each_ran_once(space, script, runs)
    assert api_restarted and kills >= 3
    assert node_ready_since(space) == ready_since, "the outage made the cluster give up on its node"
    print(f"{len(runs)} runs, {kills} kills")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_standby_takes_over_mid_burst(scratch, scripted, tmp_path, request, blow):
    leader, standby = scratch.operator, LocalOperator(scratch.namespace, tmp_path)
    request.addfinalizer(standby.kill)
    eventually(lambda: metric(leader, "subagent_leader"), "a leader")
    standby.start()
    assert metric(standby, "subagent_leader") == 0
    assert 'phase="Failed",reason="ModelError"} 0.0' in standby.get("/metrics").data.decode()
    script, runs = burst(scratch, scripted, CAP + 2)
    script.wait(lambda stats: stats.sessions)

    leader.process.send_signal(blow)
    eventually(lambda: metric(standby, "subagent_leader"), "the standby to lead")
    if blow == signal.SIGSTOP:
        leader.process.send_signal(signal.SIGCONT)
        eventually(lambda: not metric(leader, "subagent_leader"), "the old leader to step down")

    assert_each_ran_once(scratch, script, runs)
    assert metric(standby, "subagent_runs") == len(runs)
    assert metric(standby, "subagent_tokens_total") > 0
    assert metric(standby, "subagent_api_requests_total") > 0


def test_a_graceful_stop_frees_the_lease(scratch):
    eventually(lambda: lease_renewal(scratch), "a leader")
    assert scratch.operator.get("/healthz").status == 200
    scratch.operator.stop()
    assert scratch.operator.process.returncode == 0
    assert not scratch.kubectl.get("lease", "subagent-operator")["spec"].get("holderIdentity")
