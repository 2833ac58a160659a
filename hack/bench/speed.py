"""Measures of single runs and of a burst."""

import asyncio
import time
from statistics import median

from hack.bench import meter
from hack.bench.contenders import ANSWER, Contender, Jobs, Runs, Timing, is_final, time_many, time_one
from hack.bench.lab import Lab, until
from hack.bench.rows import Row, Sizes, bounded, compare
from hack.scripted import Hold, Say, Script
from subagent.api.status import Phase


async def held(script: Script, count: int) -> None:
    """Waits until that many agents are waiting for the model."""

    async def all_waiting() -> bool:
        return (await asyncio.to_thread(script.stats)).waiting >= count

    await until(f"{count} agents to reach the model", all_waiting, interval=0.5)


async def latency(lab: Lab, sizes: Sizes) -> list[Row]:
    cold, warm = await Runs.cold(lab), await Runs.pooled(lab)
    contenders: dict[str, Contender] = {"Job": await Jobs.like(cold), "cold": cold, "warm": warm}
    timings: dict[str, list[Timing]] = {name: [] for name in contenders}
    for _ in range(sizes.samples):
        for name, contender in contenders.items():
            await lab.settle(pool=warm.profile)
            timings[name].append(await time_one(lab, contender))

    def against_job(name: str, moment: str) -> dict[str, list[float]]:
        ours, jobs = ([getattr(each, moment) for each in timings[who]] for who in (name, "Job"))
        return {"SubAgentRun": ours, "Job": jobs}

    return [
        compare("Create to result, warm", against_job("warm", "done"), at_most=0.30),
        compare("Create to result, cold", against_job("cold", "done"), at_most=0.80),
        compare("Create to first model request, warm", against_job("warm", "first_request")),
        compare("Create to first model request, cold", against_job("cold", "first_request")),
    ]


async def burst(lab: Lab, sizes: Sizes) -> list[Row]:
    cold = await Runs.cold(lab)
    timings = {}
    for name, contender in (("SubAgentRun", cold), ("Job", await Jobs.like(cold))):
        await lab.settle()
        timings[name] = await time_many(lab, contender, sizes.burst)
    done = {name: [timing.done] for name, timing in timings.items()}
    asked = {name: [timing.first_request] for name, timing in timings.items()}
    return [
        compare(f"{sizes.burst} at once, until all are done", done, at_most=1.0),
        compare(f"{sizes.burst} at once, until all have asked the model", asked),
    ]


async def last_word(lab: Lab, sizes: Sizes) -> list[Row]:
    cold = await Runs.cold(lab)
    delays = []
    for _ in range(sizes.samples):
        script = lab.model.script(Hold(), Say(ANSWER))
        task = await cold.start(script)
        await task.first(lambda status: status.get("phase") == Phase.RUNNING or is_final(status))
        await held(script, 1)
        released = time.time()
        script.release()
        delays.append((await cold.finish(task) - released) * 1000)
    detail = f"slowest {max(delays):.0f} ms"
    return [bounded("The agent's last word to status", median(delays), 150, " ms", detail)]


async def writes(lab: Lab, sizes: Sizes) -> list[Row]:
    cold = await Runs.cold(lab)
    await time_one(lab, cold)  # the first run also makes what all runs of a profile share
    await lab.settle()
    async with meter.Meter.installed(lab.kube) as api:
        await asyncio.sleep(3)  # lets the operator's delayed writes land on the right side of each reading
        before = await api.read()
        task = await cold.start(lab.model.script(Say(ANSWER)), keepAliveSeconds=0)
        await cold.finish(task)
        await task.first(lambda status: is_final(status) and "attachCommand" not in status)
        await asyncio.sleep(3)
        counts = await api.read() - before
    total = 1 + sum(counts[kind] for kind in meter.WRITES)
    detail = (
        f"the user's create, {meter.describe(counts, *meter.WRITES)}; "
        f"beside them {meter.describe(counts, 'event', 'exec', 'get')}"
    )
    return [bounded("API writes for a one-turn cold run, Events aside", total, 10, detail=detail)]
