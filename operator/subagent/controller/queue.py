"""A work queue: one reconcile for a key at a time, however many events asked for it.

Each priority has workers of its own, so a backlog at one delays nothing at another.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import NamedTuple

from subagent.controller import metrics
from subagent.kube.backoff import Backoff
from subagent.kube.errors import Conflict, KubeError

log = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 15
_TIMER_SLACK_SECONDS = 0.01  # so that asking again for the same moment keeps its timer


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str


class _Timer(NamedTuple):
    when: float
    handle: asyncio.Handle


class Priority(IntEnum):
    LOW = 0
    ROUTINE = 1
    NORMAL = 2
    HIGH = 3


# Few for those that come by the thousand, which would otherwise crowd the others out of the API server.
_WORKERS = {Priority.LOW: 2, Priority.ROUTINE: 4, Priority.NORMAL: 32, Priority.HIGH: 32}

Reconcile = Callable[[Key], Awaitable[float | None]]


class WorkQueue:
    """`reconcile` returns the seconds after which it wants to run again, if it does."""

    def __init__(self, reconcile: Reconcile, priority_of: Callable[[Key], Priority]) -> None:
        self._reconcile = reconcile
        self._priority_of = priority_of
        self._ready: dict[Priority, asyncio.Queue[Key]] = {each: asyncio.Queue() for each in Priority}
        self._wanted: dict[Key, Priority] = {}
        self._active: set[Key] = set()
        self._timers: dict[Key, _Timer] = {}
        self._backoffs: dict[Key, Backoff] = {}

    def __len__(self) -> int:
        return len(self._wanted)

    def add(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.handle.cancel()
        priority = self._priority_of(key)
        if key not in self._wanted or priority > self._wanted[key]:
            self._wanted[key] = priority
            if key not in self._active:
                self._ready[priority].put_nowait(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Unless it is due sooner."""
        loop = asyncio.get_running_loop()
        when, timer = loop.time() + seconds, self._timers.get(key)
        if key in self._wanted or (timer and timer.when <= when + _TIMER_SLACK_SECONDS):
            return
        if timer:
            timer.handle.cancel()
        self._timers[key] = _Timer(when, loop.call_later(seconds, self.add, key))

    async def serve(self, prepare: Callable[[], Awaitable[object]]) -> None:
        """Only HIGH does not wait for `prepare`."""
        try:
            async with asyncio.TaskGroup() as group:
                self._staff(group, Priority.HIGH)
                await prepare()
                self._staff(group, Priority.NORMAL, Priority.ROUTINE, Priority.LOW)
        finally:
            for timer in self._timers.values():
                timer.handle.cancel()

    def _staff(self, group: asyncio.TaskGroup, *priorities: Priority) -> None:
        for priority in priorities:
            for _ in range(_WORKERS[priority]):
                group.create_task(self._work(priority))

    async def _work(self, priority: Priority) -> None:
        while True:
            key = await self._ready[priority].get()
            if self._wanted.get(key) != priority or key in self._active:
                continue  # it has since been queued at a higher priority
            del self._wanted[key]
            self._active.add(key)
            delay = await self._attempt(key)
            self._active.remove(key)
            if key in self._wanted:
                self._ready[self._wanted[key]].put_nowait(key)
            elif delay is not None:
                self.add_after(key, delay)
            await asyncio.sleep(0)  # a reconcile with nothing to do never yields to the other tasks

    async def _attempt(self, key: Key) -> float | None:
        context = {"kind": key.kind, "namespace": key.namespace, "object": key.name}
        try:
            with metrics.RECONCILE_SECONDS.labels(key.kind).time():
                delay = await self._reconcile(key)
        except Conflict:
            log.debug("The cache was behind", extra=context)
        except Exception as error:
            metrics.RECONCILE_ERRORS.labels(key.kind).inc()
            log.warning("Will retry: %s", error, extra=context, exc_info=not isinstance(error, KubeError))
        else:
            self._backoffs.pop(key, None)
            return delay
        return self._backoffs.setdefault(key, Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)).pause()
