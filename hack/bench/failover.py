"""How long no run can start when the leader goes."""

import time
from collections.abc import Awaitable, Callable
from functools import partial

from hack.bench import replicas
from hack.bench.contenders import ANSWER, Runs, is_final
from hack.bench.lab import Lab
from hack.bench.rows import Row, Sizes, bounded
from hack.scripted import Say
from subagent.kube.client import Json


async def failover(lab: Lab, sizes: Sizes) -> list[Row]:
    runs = Runs(lab, (await Runs.pooled(lab)).profile, warm=None)

    async def outage(measure: str, end: Callable[[Json], Awaitable[None]], at_most: float) -> Row:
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
        _, status = await task.first(is_final)
        detail = f"it started {'warm' if status.get('warmStart') else 'cold'}"
        return bounded(measure, script.requests()[0].time - began, at_most, " s", detail)

    # The kubelet restarts a killed leader, which takes its own Lease back. A frozen one must be waited out.
    freeze = partial(replicas.kill, signal="SIGSTOP")
    await replicas.all_ready(lab.kube)
    return [
        await outage("Leader killed, until the next run starts", replicas.kill, 20),
        await outage("The same with the leader frozen, as if its node were lost", freeze, 20),
        await outage("The same on a graceful stop", partial(replicas.delete, lab.kube), 3),
    ]
