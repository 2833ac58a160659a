"""Measures with thousands of finished runs in the cluster, and then with many live ones as well."""

import asyncio
import time

from hack.bench import meter, replicas
from hack.bench.contenders import ANSWER, Runs, is_final, time_one
from hack.bench.lab import NAMESPACE, STORED_LABELS, Lab, Tracked, new_name
from hack.bench.rows import Row, Sizes, bounded, compare
from hack.bench.speed import held
from hack.scripted import Hold, Say
from hack.shell import say
from subagent.api.base import API_VERSION
from subagent.api.run import Run
from subagent.kube.client import Json
from subagent.kube.resources import RUNS

_STORED_PROMPT = "Fix the failing tests, and say what was wrong with each of them. " * 63  # 4 KB
_WRITERS = 16
# All at once would starve the one node's own API server of CPU.
_STARTING_AT_ONCE = 4
PATIENT = [
    {"name": "API_TIMEOUT_MS", "value": "3600000"},
    {"name": "API_FORCE_IDLE_TIMEOUT", "value": "0"},
]


async def scale(lab: Lab, sizes: Sizes) -> list[Row]:
    finished = await _real_final_status(lab)
    few = sizes.stored // 10
    latencies = {}
    for total, more in ((few, few), (sizes.stored, sizes.stored - few)):
        say(f"Storing {total:,} finished runs")
        await _store(lab, more, finished)
        latencies[f"{total:,} stored"] = await _warm_latencies(lab, sizes.samples)
    measure = f"Warm latency with {sizes.stored:,} stored runs against {few:,}"
    return [compare(measure, dict(reversed(latencies.items())), at_most=1.2), *await _live(lab, sizes)]


async def _real_final_status(lab: Lab) -> Json:
    cold = await Runs.cold(lab)
    task = await cold.start(lab.model.script(Say(ANSWER)), keepAliveSeconds=0)
    await cold.finish(task)
    return (await task.first(lambda status: is_final(status) and "attachCommand" not in status))[1]


async def _store(lab: Lab, count: int, status: Json) -> None:
    remaining = iter(range(count))

    async def write() -> None:
        for _ in remaining:
            name = new_name()
            metadata = {"name": name, "labels": STORED_LABELS}
            body = {"apiVersion": API_VERSION, "kind": Run.KIND, "metadata": metadata}
            run = await lab.kube.create(RUNS, NAMESPACE, body | {"spec": {"prompt": _STORED_PROMPT}})
            await lab.kube.replace_status(RUNS, NAMESPACE, name, status, run["metadata"]["resourceVersion"])

    # A run is created without a status, so a running operator would start it.
    async with replicas.stopped(lab.kube):
        await asyncio.gather(*(write() for _ in range(_WRITERS)))


async def _warm_latencies(lab: Lab, samples: int) -> list[float]:
    warm = await Runs.pooled(lab)
    latencies = []
    for _ in range(samples):
        await lab.settle(pool=warm.profile)
        latencies.append((await time_one(lab, warm)).done)
    await lab.reset()
    return latencies


async def _live(lab: Lab, sizes: Sizes) -> list[Row]:
    say(f"Starting {sizes.live} live runs")
    cold = await Runs.cold(lab)
    # Claude Code gives up on a silent request after about five minutes, and its retry must wait too.
    script = lab.model.script(*[Hold()] * 4, Say(ANSWER))
    starting = asyncio.Semaphore(_STARTING_AT_ONCE)

    async def start() -> Tracked:
        async with starting:
            task = await cold.start(script, env=PATIENT)
            await task.first(lambda status: "startTime" in status or is_final(status))
            return task

    tasks = await asyncio.gather(*(start() for _ in range(sizes.live)))
    await held(script, sizes.live)
    rows = await _quiet(lab, sizes)

    one_more = await time_one(lab, cold)
    script.release()
    await asyncio.gather(*map(cold.finish, tasks))
    result = f"answered in {one_more.done:.1f} s, and then all {sizes.live} others were"
    return [*rows, Row(f"One more run beside {sizes.live} live ones", result)]


async def _quiet(lab: Lab, sizes: Sizes) -> list[Row]:
    say(f"Watching them for {sizes.quiet_seconds} s")
    leader = await replicas.leader(lab.kube)
    async with meter.Meter.installed(lab.kube) as api:
        await replicas.await_rest(lab.kube, sizes.live)
        requests_before, before = await api.read(), await replicas.usage(lab.kube, leader)
        began = time.monotonic()
        memory = [before.memory_mib]
        while time.monotonic() - began < sizes.quiet_seconds:
            await asyncio.sleep(sizes.quiet_seconds / 12)
            after = await replicas.usage(lab.kube, leader)
            memory.append(after.memory_mib)
        elapsed = time.monotonic() - began
        counts = await api.read() - requests_before

    caused = (*meter.WRITES, "get", "exec", "event")
    detail = f"in {elapsed:.0f} s; the periodic ones were {meter.describe(counts, 'lease', 'watch', 'list')}"
    if total := sum(counts[kind] for kind in caused):
        detail = f"{meter.describe(counts, *caused)} {detail}"
    cpu = 100 * (after.cpu_seconds - before.cpu_seconds) / elapsed
    load = f"{sizes.live} live and {sizes.stored:,} finished runs"
    return [
        bounded(f"API requests caused by {sizes.live} live but quiet runs", total, 0, detail=detail),
        bounded(f"Operator memory with {load}", max(memory), 250, " MiB"),
        bounded("Operator CPU with the same, when quiet", cpu, 5, "% of a core"),
    ]
