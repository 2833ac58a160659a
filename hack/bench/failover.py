"""How long no run can start when the leader goes."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from hack.bench import replicas
from hack.bench.contenders import ANSWER, Runs
from hack.bench.lab import Lab
from hack.bench.rows import Row, Sizes, bounded
from hack.scripted import Say
from subagent.kube.client import Json


async def failover(lab: Lab, sizes: Sizes) -> list[Row]:
    warm = await Runs.pooled(lab)

    async def outage(end: Callable[[Json], Awaitable[None]]) -> float:
        await replicas.all_ready(lab.kube)
        await lab.settle(pool=warm.profile)
        leader = await replicas.leader(lab.kube)
        script = lab.model.script(Say(ANSWER))
        began = time.time()
        try:
            await end(leader)
            await warm.finish(await warm.start(script))
        finally:
            await replicas.replace(lab.kube, leader)
        return script.requests()[0].time - began

    killed = await outage(replicas.kill)
    # The kubelet restarts a killed leader, which takes its own Lease back. A frozen one must be waited out.
    frozen = await outage(partial(replicas.kill, signal="SIGSTOP"))
    stopped = await outage(partial(replicas.delete, lab.kube))
    await replicas.all_ready(lab.kube)
    return [
        bounded("Leader killed, until the next run starts", killed, 20, " s"),
        bounded("The same with the leader frozen, as if its node were lost", frozen, 20, " s"),
        bounded("The same on a graceful stop", stopped, 3, " s"),
    ]
