"""Live runs on simulated nodes: starts them, ends them, and reads what they cost."""

import asyncio
import contextlib
import math
import random
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import NamedTuple

from hack import simulated
from hack.bench import cpu, replicas
from hack.bench.contenders import is_final
from hack.bench.lab import NAMESPACE, Lab, Tracked
from hack.cluster.embedded import Embedded
from hack.shell import Failure, say
from subagent.api.run import Run
from subagent.client import Client
from subagent.kube.client import Json
from subagent.kube.resources import RUNS

PROMPT = "Fix the failing tests, and say what was wrong with each of them. " * 16  # 1 KB
_STARTING_AT_ONCE = 16
_THINKING_SECONDS = 3  # so that the answer does not queue behind the write of the message's delivery


class Cost(NamedTuple):
    memory_mib: float
    cores: float


@dataclass(frozen=True)
class Load:
    """With some number of live runs."""

    leader: Cost
    standby: Cost
    machine: dict[str, float]
    writes_per_minute: float  # of a busy run


class Fleet:
    def __init__(self, lab: Lab, profile: str) -> None:
        self.lab = lab
        self.client = Client(lab.kube, NAMESPACE)
        self.quiet: list[Tracked] = []
        self.busy: list[Tracked] = []
        self._profile = profile

    def __len__(self) -> int:
        return len(self.quiet) + len(self.busy)

    async def grow_to(self, size: int, busy_share: float = 0.1) -> None:
        """The busy ones start last, so that they do not slow the others' starts."""
        say(f"Growing to {size:,} live runs")
        busy = math.ceil(size * busy_share)
        for tasks, count, word in ((self.quiet, size - busy, ""), (self.busy, busy, simulated.BUSY)):
            spec = {"prompt": word + PROMPT, "profile": self._profile, "keepAliveSeconds": 0}
            tasks.extend(await start_runs(self.lab, spec, count - len(tasks), _STARTING_AT_ONCE))

    async def end_busy(self) -> None:
        """Their writes would leave a small API server little time for further starts."""
        while self.busy:
            await self.client.delete(self.busy.pop().name)

    async def load(self, seconds: float) -> Load:
        kube = self.lab.kube
        await replicas.await_rest(kube, len(self))
        pods = await replicas.leader(kube), await replicas.standby(kube)
        began, ticks = time.time(), cpu.ticks()
        before = [await replicas.usage(kube, pod) for pod in pods]
        await asyncio.sleep(seconds)
        after, elapsed = [await replicas.usage(kube, pod) for pod in pods], time.time() - began
        writes = sum(task.changes_since(began) for task in self.busy) / max(len(self.busy), 1)
        machine = {group: used / elapsed for group, used in cpu.seconds_each(cpu.ticks() - ticks, 1).items()}
        leader, standby = (
            Cost(end.memory_mib, (end.cpu_seconds - start.cpu_seconds) / elapsed)
            for start, end in zip(before, after, strict=True)
        )
        return Load(leader, standby, machine, 60 * writes / elapsed)

    async def wind_up(self, seconds: int) -> Tracked:
        """Returns a quiet run that has been told to answer after that long."""
        task = self.quiet.pop(random.randrange(len(self.quiet)))
        await self.client.send(task.name, str(seconds))
        await task.first(lambda status: status.get("messagesDelivered"))
        return task

    async def last_words(self, count: int) -> list[float]:
        async def delay(turn: int) -> float:
            await asyncio.sleep(turn / 2)
            said, seen = await answer_of(await self.wind_up(_THINKING_SECONDS))
            return seen - said

        return await asyncio.gather(*map(delay, range(count)))

    async def follow(self, actions: int) -> list[float]:
        """How late a follower sees each of a busy run's actions."""
        began, delays = time.time(), dict[str, float]()
        async with contextlib.aclosing(self.client.follow(random.choice(self.busy).name)) as states:
            async for run in states:
                for action in run.status.recent_actions or []:
                    if (said := _said_at(action.text)) > began:
                        delays.setdefault(action.text, time.time() - said)
                if len(delays) >= actions:
                    break
        return list(delays.values())


async def answer_of(task: Tracked) -> tuple[float, float]:
    """When its last word was said, and when that was in status."""
    seen, status = await task.first(is_final)
    if status["reason"] != "Completed":
        raise Failure(f"run {task.name} ended as {status['reason']}: {status.get('message')}")
    return _said_at(status["summary"]), seen


def _said_at(text: str) -> float:
    return float(text.partition(" ")[0])


async def start_runs(lab: Lab, spec: Json, count: int, at_once: int) -> list[Tracked]:
    starting = asyncio.Semaphore(at_once)

    async def start() -> Tracked:
        async with starting:
            task = await lab.create(RUNS, Run.KIND, spec)
            _, status = await task.first(lambda status: "startTime" in status or is_final(status))
        if is_final(status):
            raise Failure(f"run {task.name} ended as {status['reason']}: {status.get('message')}")
        return task

    return await asyncio.gather(*(start() for _ in range(count)))


@contextlib.asynccontextmanager
async def simulated_fleet(lab: Lab, cluster: Embedded, pods: int) -> AsyncIterator[Fleet]:
    with cluster.simulating(math.ceil(pods / simulated.PODS_PER_NODE)):
        try:
            yield Fleet(lab, await lab.profile(**simulated.PLACEMENT))
        finally:
            async with replicas.stopped(lab.kube):  # which also leaves the next measure a new process
                await lab.discard()
