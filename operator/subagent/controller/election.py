"""Holds the Lease from a thread and a connection of its own, so that no amount of work delays a renewal.

A leader whose main loop hangs would hold it for ever. That fails the liveness probe, which ends the process.
"""

import asyncio
import functools
import logging
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any

from subagent.kube.client import Kube
from subagent.kube.lease import Lease

log = logging.getLogger(__name__)

IsLeading = Callable[[], bool]
Lead = Callable[[IsLeading], Coroutine[Any, Any, None]]


class Election:
    def __init__(self, connect: Callable[[], Awaitable[Kube]], lease: Callable[[Kube], Lease]) -> None:
        self._connect = connect
        self._lease = lease
        # A term begins with the check that is true only while it lasts, and ends with None.
        self._changes: asyncio.Queue[IsLeading | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._prepared: Future[None] = Future()
        self._resigned: Future[None] = Future()

    async def serve(self, prepare: Callable[[], Awaitable[None]], lead: Lead) -> None:
        """After `prepare`, run `lead` in each term. When cancelled, end `lead` and then release the Lease."""
        campaign = asyncio.create_task(asyncio.to_thread(asyncio.run, self._campaign()))
        terms = asyncio.create_task(self._serve_terms(prepare, lead))
        try:
            done, _ = await asyncio.wait([campaign, terms], return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()  # neither ends but by an error
        finally:
            terms.cancel()
            await asyncio.wait([terms])
            self._resigned.set_result(None)
            await asyncio.wait([campaign])

    async def _serve_terms(self, prepare: Callable[[], Awaitable[None]], lead: Lead) -> None:
        await prepare()
        self._prepared.set_result(None)
        while is_leading := await self._changes.get():
            async with asyncio.TaskGroup() as term:
                work = term.create_task(lead(is_leading))
                await self._changes.get()
                work.cancel()
            log.warning("Lost the Lease; standing by")

    async def _campaign(self) -> None:
        async with await self._connect() as kube:
            lease = self._lease(kube)
            async with asyncio.TaskGroup() as group:
                holding = group.create_task(self._hold(lease))
                await asyncio.shield(asyncio.wrap_future(self._resigned))
                holding.cancel()
            await lease.release()

    async def _hold(self, lease: Lease) -> None:
        await lease.notice()
        await asyncio.shield(asyncio.wrap_future(self._prepared))
        while True:
            await lease.acquire()
            is_over = threading.Event()
            self._announce(functools.partial(_is_leading, lease, is_over))
            await lease.hold()
            is_over.set()
            self._announce(None)

    def _announce(self, change: IsLeading | None) -> None:
        self._loop.call_soon_threadsafe(self._changes.put_nowait, change)


def _is_leading(lease: Lease, term_is_over: threading.Event) -> bool:
    """The Lease may be ours again before the main loop hears that another replica had it in between."""
    return lease.is_held and not term_is_over.is_set()
