"""Holds a small part of every run in memory, so that a server's requests need not each list them all."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from typing import Generic, TypeVar

from subagent.api.run import Run
from subagent.client.changes import Change, Deleted, Disconnected, Synced, Updated
from subagent.client.errors import SubagentError

logger = logging.getLogger(__name__)

Kept = TypeVar("Kept")
# Is given a run's old and new part, or nothing when `trouble` has changed.
Listener = Callable[[list[Kept]], None]


class RunCache(Generic[Kept]):
    """It lists once, at its first use, and watches from then on. So it lags a moment behind the cluster."""

    def __init__(
        self,
        changes: Callable[[], AsyncGenerator[Change]],
        keep: Callable[[Run], Kept | None],
        index_by: Callable[[Kept], str] | None = None,
    ) -> None:
        self.by_uid: dict[str, Kept] = {}
        self.trouble: SubagentError | None = None
        self._changes = changes
        self._keep = keep
        self._index_by = index_by
        self._index: dict[str, dict[str, Kept]] = {}
        self._listeners: set[Listener[Kept]] = set()
        self._task: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()  # the first list has arrived or failed

    async def fill(self) -> None:
        """Raises if the first list fails. The next use tries again."""
        task = self._start()
        await self._settled.wait()
        if task.done():
            raise self.trouble or SubagentError("The watch of the runs has ended: try again.")

    def indexed(self, key: str) -> Iterable[Kept]:
        """The parts for which `index_by` gives this key, found without a walk over the others."""
        return self._index.get(key, {}).values()

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    @contextlib.contextmanager
    def listening(self, listener: Listener[Kept]) -> Iterator[None]:
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def _start(self) -> asyncio.Task[None]:
        if not self._task or self._task.done():
            self.by_uid, self._index, self._settled = {}, {}, asyncio.Event()
            self._task = asyncio.create_task(self._follow())
        return self._task

    async def _follow(self) -> None:
        try:
            async with contextlib.aclosing(self._changes()) as changes:
                async for change in changes:
                    self._apply(change)
        except SubagentError as error:
            self._apply(Disconnected(error))
        except Exception:
            logger.exception("The cache of the runs failed")
            self._apply(Disconnected(SubagentError("The runs cannot be read: see the server's log.")))
        finally:
            self._settled.set()

    def _apply(self, change: Change) -> None:
        match change:
            case Updated(run):
                self._replace(run.uid, self._keep(run))
            case Deleted(uid=uid):
                self._replace(uid, None)
            case Synced():
                self.trouble = None
                self._settled.set()
                self._announce([])
            case Disconnected(error):
                self.trouble = error
                self._announce([])

    def _replace(self, uid: str, new: Kept | None) -> None:
        old = self.by_uid.pop(uid, None)
        if new is not None:
            self.by_uid[uid] = new
        if old != new:
            self._reindex(uid, old, new)
            self._announce([each for each in (old, new) if each is not None])

    def _reindex(self, uid: str, old: Kept | None, new: Kept | None) -> None:
        if not self._index_by:
            return
        if old is not None:
            key = self._index_by(old)
            del self._index[key][uid]
            if not self._index[key]:
                del self._index[key]
        if new is not None:
            self._index.setdefault(self._index_by(new), {})[uid] = new

    def _announce(self, parts: list[Kept]) -> None:
        for listener in self._listeners:
            listener(parts)
