"""Measures with thousands of live runs on simulated nodes, a tenth of them busy."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from statistics import median, quantiles

from hack import simulated
from hack.bench import replicas
from hack.bench.fleet import PROMPT, Fleet, answer_of, simulated_fleet, start_runs
from hack.bench.lab import Lab
from hack.bench.rows import Row, Sizes, bounded, compare
from hack.bench.scale import PATIENT
from hack.cluster import local_cluster
from hack.cluster.embedded import Embedded
from hack.scripted import Hold
from hack.shell import Failure, say
from subagent.kube.errors import KubeError

_REAL_AT_ONCE = 4
_SETTLING_SECONDS = 10
_OPERATOR_MEMORY = "3Gi"  # as the operations page advises for this size
_ANSWERS = 100
_ANSWERS_IN_FAILOVER = 20
_THINKING_SECONDS = 10  # long enough to kill the leader first, and less than its Lease lasts
_FOLLOWED_ACTIONS = 10


async def fleet(lab: Lab, sizes: Sizes) -> list[Row]:
    if not isinstance(cluster := local_cluster(), Embedded):
        return [Row("Live runs on simulated nodes", "not measured: they need the embedded cluster")]
    many, few, answers = sizes.fleet, sizes.fleet // 10, min(_ANSWERS, sizes.fleet // 4)
    rows = await _against_real(lab, cluster, sizes.live)
    async with _memory_limit(lab, _OPERATOR_MEMORY), simulated_fleet(lab, cluster, many + few) as runs:
        await runs.grow_to(sizes.samples, busy_share=0)
        idle, alone = await runs.load(sizes.quiet_seconds / 4), await runs.last_words(sizes.samples)
        await runs.grow_to(few)
        small = await runs.load(sizes.quiet_seconds)
        await runs.end_busy()
        await runs.grow_to(many)
        large = await runs.load(sizes.quiet_seconds)
        followed, crowded = await runs.follow(_FOLLOWED_ACTIONS), await runs.last_words(answers)
        await runs.grow_to(many)
        try:
            failover = await _failover(runs)
        except (Failure, KubeError) as error:  # which must not cost the hour's other figures
            failover = [Row("leader killed", f"not measured: {error}", met=False)]

    costs = [1000 * (load.leader.cores - idle.leader.cores) / n for load, n in ((large, many), (small, few))]
    memory = 1024 * (large.leader.memory_mib - idle.leader.memory_mib) / many
    in_all = f"{large.leader.memory_mib:.0f} MiB in all, and the standby {large.standby.memory_mib:.0f} MiB"
    ours = f"the leader **{large.leader.cores:.2f}** and the standby {large.standby.cores:.2f}"
    shares = ", ".join(f"{group} {cores:.2f}" for group, cores in large.machine.items() if cores >= 0.005)
    slowest = {
        f"{many:,} live": [quantiles(crowded, n=100)[-1]],
        "a lone run's median": alone,
    }
    detail = f"{costs[0]:.3f} against {costs[1]:.3f} millicores"
    writes = f"{small.writes_per_minute:.0f} with {few:,} live"
    measured = [
        Row("live runs, a tenth of them busy", f"**{many:,}**", f"{Sizes.fleet:,}", many >= Sizes.fleet),
        bounded(f"leader's CPU for each, against that with {few:,}", costs[0] / costs[1], 1.3, " x", detail),
        Row("cores in use meanwhile", f"{ours}; in all, {shares}"),
        bounded("leader's memory for each", memory, 100, " KiB", in_all),
        compare(f"last word to status, 99th percentile (median {median(crowded):.2f} s)", slowest, 5),
        bounded("status writes of a busy run", large.writes_per_minute, 4, " a minute", writes),
        bounded("an action to its follower", max(followed), 2, " s", f"median {median(followed):.2f} s"),
        *failover,
    ]
    return [*rows, *(replace(row, measure=f"Simulated: {row.measure}") for row in measured)]


@contextlib.asynccontextmanager
async def _memory_limit(lab: Lab, limit: str) -> AsyncIterator[None]:
    usual = (await replicas.container(lab.kube))["resources"]
    await replicas.restart_with(lab.kube, resources=usual | {"limits": {"memory": limit}})
    try:
        yield
    finally:
        await replicas.restart_with(lab.kube, resources=usual)


async def _failover(runs: Fleet) -> list[Row]:
    """Nothing but their sandboxes tells the new leader which runs have answered."""
    kube = runs.lab.kube
    await replicas.await_rest(kube, len(runs))
    lost, leader = await replicas.terms_lost(kube), await replicas.leader(kube)
    tasks = await asyncio.gather(*(runs.wind_up(_THINKING_SECONDS) for _ in range(_ANSWERS_IN_FAILOVER)))
    killed = time.time()
    await replicas.kill(leader)
    answers = [seen for said, seen in await asyncio.gather(*map(answer_of, tasks)) if said > killed]
    restored = await _restoration(runs, killed)
    further = await replicas.terms_lost(kube) - lost - 1
    measure = f"leader killed, until {len(answers)} answers that came afterwards are in status"
    return [
        bounded(measure, max(answers) - killed, 30, " s"),
        Row("the same, until both replicas have one stream to each sandbox again", restored),
        bounded("times that the Lease was lost after the kill", further, 0),
    ]


async def _restoration(runs: Fleet, killed: float) -> str:
    kube = runs.lab.kube
    try:
        await replicas.all_ready(kube)
        await replicas.await_rest(kube, len(runs))
    except Failure:
        return f"not within {time.time() - killed:.0f} s"
    standby = await replicas.usage(kube, await replicas.standby(kube))
    return f"{time.time() - killed:.0f} s, and the new standby takes {standby.memory_mib:.0f} MiB"


async def _against_real(lab: Lab, cluster: Embedded, count: int) -> list[Row]:
    """What the same number of starts costs the leader, on either kind of node."""

    async def cost(profile: str, at_once: int, **spec: object) -> tuple[float, float]:
        leader = await replicas.leader(lab.kube)
        before, began = await replicas.usage(lab.kube, leader), time.time()
        tasks = await start_runs(lab, {"profile": profile, **spec}, count, at_once)
        await asyncio.sleep(_SETTLING_SECONDS)
        after = await replicas.usage(lab.kube, leader)
        writes = sum(task.changes_since(began) - 1 for task in tasks)
        return 1000 * (after.cpu_seconds - before.cpu_seconds) / count, writes / count

    say(f"Starting {count} real sandboxes, and then as many simulated ones")
    script = lab.model.script(*[Hold()] * 4)
    real = await cost(await lab.profile(), _REAL_AT_ONCE, prompt=PROMPT + script.marker, env=PATIENT)
    await lab.reset()
    async with simulated_fleet(lab, cluster, count):
        made_up = await cost(await lab.profile(**simulated.PLACEMENT), _REAL_AT_ONCE, prompt=PROMPT)
    result = (
        f"{made_up[0]:.0f} ms of the leader's CPU against {real[0]:.0f} ms, "
        f"and {made_up[1]:.1f} status writes against {real[1]:.1f}"
    )
    return [Row(f"The start of a simulated run against a real one, {count} of each", result)]
