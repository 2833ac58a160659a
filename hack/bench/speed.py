"""Measures of single runs and of a burst."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from statistics import median

from hack.bench import cpu, meter
from hack.bench.contenders import ANSWER, Contender, Jobs, Runs, Timing, is_final, time_many, time_one
from hack.bench.lab import Lab, until
from hack.bench.rows import Row, Sizes, bounded, compare
from hack.scripted import Hold, Say, Script
from subagent.api.status import Phase
from subagent.controller.profiles import STATUS_DELAY

# Lets the operator's delayed writes land on the right side of each reading.
_DELAYED_WRITES_SECONDS = STATUS_DELAY.total_seconds() + 2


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
        compare("Create to result, warm", against_job("warm", "done"), at_most=0.20),
        compare("Create to result, cold", against_job("cold", "done"), at_most=0.55),
        compare("Create to first model request, warm", against_job("warm", "first_request"), at_most=0.50),
        compare("Create to first model request, cold", against_job("cold", "first_request")),
    ]


async def burst(lab: Lab, sizes: Sizes) -> list[Row]:
    count, cold = sizes.burst, await Runs.cold(lab)

    async def all_at_once(contender: Contender) -> tuple[Timing, dict[str, float]]:
        before = cpu.ticks()
        timing = await time_many(lab, contender, count)
        return timing, cpu.seconds_each(cpu.ticks() - before, count)

    jobs = await Jobs.like(cold)
    await lab.settle()
    by_job, job_cpu = await all_at_once(jobs)
    await lab.settle()
    by_cold, cold_cpu = await all_at_once(cold)
    await lab.settle()
    warm = await Runs.pooled(lab, size=count)
    await lab.settle(pool=warm.profile)
    by_warm, _ = await all_at_once(warm)

    def against_jobs(timing: Timing, moment: str) -> dict[str, list[float]]:
        return {"SubAgentRun": [getattr(timing, moment)], "Job": [getattr(by_job, moment)]}

    shares = "; ".join(f"{group} {seconds:.1f} s" for group, seconds in cold_cpu.items())
    totals = f"**{sum(cold_cpu.values()):.1f} s** against {sum(job_cpu.values()):.1f} s (Job)"
    return [
        compare(f"{count} at once, cold, until all are done", against_jobs(by_cold, "done"), at_most=1.50),
        compare(f"{count} at once, warm, until all are done", against_jobs(by_warm, "done"), at_most=0.70),
        compare(
            f"{count} at once, cold, until all have asked the model", against_jobs(by_cold, "first_request")
        ),
        compare(
            f"{count} at once, warm, until all have asked the model", against_jobs(by_warm, "first_request")
        ),
        Row("CPU for each run of the cold burst", f"{totals}: {shares}"),
    ]


async def about_to_answer(runs: Runs) -> Callable[[], Awaitable[float]]:
    """Starts a run whose model holds its answer back. The result releases it, and times it to status."""
    script = runs.lab.model.script(Hold(), Say(ANSWER))
    task = await runs.start(script)
    await task.first(lambda status: status.get("phase") == Phase.RUNNING or is_final(status))
    await held(script, 1)

    async def answer() -> float:
        released = time.time()
        script.release()
        return await runs.finish(task) - released

    return answer


async def last_word(lab: Lab, sizes: Sizes) -> list[Row]:
    cold = await Runs.cold(lab)
    delays = [1000 * await (await about_to_answer(cold))() for _ in range(sizes.samples)]
    detail = f"slowest {max(delays):.0f} ms"
    return [bounded("The agent's last word to status", median(delays), 150, " ms", detail)]


async def writes(lab: Lab, sizes: Sizes) -> list[Row]:
    cold = await Runs.cold(lab)
    await time_one(lab, cold)  # the first run also makes what all runs of a profile share
    await lab.settle()
    async with meter.Meter.installed(lab.kube) as api:
        await asyncio.sleep(_DELAYED_WRITES_SECONDS)
        before = await api.read()
        task = await cold.start(lab.model.script(Say(ANSWER)), keepAliveSeconds=0)
        await cold.finish(task)
        await task.first(lambda status: is_final(status) and "attachCommand" not in status)
        await asyncio.sleep(_DELAYED_WRITES_SECONDS)
        counts = await api.read() - before
    total = 1 + sum(counts[kind] for kind in meter.WRITES)
    detail = (
        f"the user's create, {meter.describe(counts, *meter.WRITES)}; "
        f"beside them {meter.describe(counts, 'event', 'exec', 'get')}"
    )
    return [bounded("API writes for a one-turn cold run, Events aside", total, 10, detail=detail)]
