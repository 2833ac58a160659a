"""More busy runs than may all write at full rate, on simulated nodes, through a change of leader."""

import asyncio

import pytest

from hack.bench import replicas
from hack.bench.fleet import answer_of, simulated_fleet
from hack.bench.lab import Lab
from hack.cluster.embedded import Embedded
from subagent.api.labels import FOLLOWED_UNTIL


def is_paced(run):
    return bool(run.status.activity_interval_seconds)


@pytest.mark.disruptive
async def test_busy_runs_are_paced_can_be_followed_and_answer_to_a_new_leader(cluster):
    if not isinstance(cluster, Embedded):
        pytest.skip("simulated nodes need the embedded cluster")
    async with Lab.open() as lab, simulated_fleet(lab, cluster, pods=60) as fleet:
        await fleet.grow_to(60, busy_share=0.9)
        paced = [await fleet.client.wait(task.name, until=is_paced, timeout=120) for task in fleet.busy[:3]]
        assert all(map(is_paced, paced))

        await fleet.follow(actions=4)
        runs = await fleet.client.list()
        assert sum(FOLLOWED_UNTIL in run.metadata.annotations for run in runs) == 1

        await replicas.delete(lab.kube, await replicas.leader(lab.kube))
        await asyncio.gather(*[answer_of(await fleet.wind_up(1)) for _ in range(6)])
        await replicas.all_ready(lab.kube)
        ours = {task.name for task in fleet.busy}
        assert {run.status.reason for run in await fleet.client.list() if run.name in ours} == {"Working"}
