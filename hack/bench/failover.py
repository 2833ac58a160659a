"""How long no run can start when the leader goes."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median

from hack.bench import replicas
from hack.bench.contenders import ANSWER, Runs
from hack.bench.lab import Lab
from hack.bench.rows import Row, Sizes, bounded
from hack.scripted import Say
from subagent.kube.client import Json

Blow = Callable[[Json], Awaitable[None]]  # given the leader's pod

_MOST_SAMPLES = 3


async def failover(lab: Lab, sizes: Sizes) -> list[Row]:
    runs = Runs(lab, (await Runs.pooled(lab)).profile, warm=None)

    async def outage(end: Blow) -> float:
        await lab.settle(pool=runs.profile)
        leader = await replicas.leader(lab.kube)
        script = lab.model.script(Say(ANSWER))
        began = time.time()
        try:
            await end(leader)
            task = await runs.start(script)
            await runs.finish(task)
        finally:
            await replicas.replace(lab.kube, leader)
        await replicas.all_ready(lab.kube)
        return script.requests()[0].time - began

    async def row(measure: str, end: Blow, at_most: float) -> Row:
        seconds = [await outage(end) for _ in range(min(sizes.samples, _MOST_SAMPLES))]
        detail = f"the slowest of {len(seconds)}; median {median(seconds):.1f} s"
        return bounded(measure, max(seconds), at_most, " s", detail)

    # The kubelet restarts a killed leader, which takes its own Lease back. A frozen one must be waited out.
    freeze = partial(replicas.kill, signal="SIGSTOP")
    await replicas.all_ready(lab.kube)
    return [
        await row("Leader killed, until the next run starts", replicas.kill, 20),
        await row("The same with the leader frozen, as if its node were lost", freeze, 20),
        await row("The same on a graceful stop", partial(replicas.delete, lab.kube), 3),
    ]
