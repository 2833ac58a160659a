"""One watch for each namespace, shared by every reader.

Nothing is cached. A reader lists what it cares about when it joins and after each gap, and in between
holds only the newest unread state of each run. So memory does not grow with the finished runs in the
cluster, and a slow reader skips states instead of holding up the others.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from dataclasses import dataclass

from subagent.api.run import Run, read_run
from subagent.client.errors import AccessDenied, RunNotFound, SubagentError, explain
from subagent.kube import watch
from subagent.kube.backoff import Backoff
from subagent.kube.client import Json, Kube
from subagent.kube.errors import KubeError
from subagent.kube.resources import RUNS

# An API server that is starting briefly denies all requests, so a wait survives this many denials in a row.
_REFUSALS_TO_WAIT_OUT = 10
# Every reader lists when the watch starts, and each request in flight holds a socket.
LISTINGS_AT_ONCE = 16


@dataclass(frozen=True)
class Updated:
    """A run is new to this reader, or has changed."""

    run: Run


@dataclass(frozen=True)
class Deleted:
    namespace: str
    name: str
    uid: str


@dataclass(frozen=True)
class Synced:
    """The changes so far add up to the cluster's present state. It comes again after each gap."""


@dataclass(frozen=True)
class Disconnected:
    """The cluster cannot be watched just now. Synced follows when it can, and nothing is lost."""

    error: SubagentError


Change = Updated | Deleted | Synced | Disconnected


async def states_of(changes: AsyncGenerator[Change], namespace: str, name: str) -> AsyncGenerator[Run]:
    """Takes the changes of one name, and yields the first run of that name up to its final phase."""
    uid = None
    refusals = 0
    async with contextlib.aclosing(changes):
        async for change in changes:
            match change:
                case Updated(run) if uid in (None, run.uid):
                    uid = run.uid
                    yield run
                    if run.is_final:
                        return
                case Deleted():
                    break
                case Synced() if uid is None:
                    break
                case Synced():
                    refusals = 0
                case Disconnected(AccessDenied() as error):
                    refusals += 1
                    if refusals > _REFUSALS_TO_WAIT_OUT:
                        raise error
    raise RunNotFound(namespace, name)


class _Inbox:
    """What one reader has not yet seen."""

    def __init__(self, state: watch.Started | watch.Interrupted | None) -> None:
        self.state = state
        self.changes: dict[tuple[str, bool], watch.Changed] = {}
        self._filled = asyncio.Event()

    def put(self, event: watch.Event) -> None:
        if isinstance(event, watch.Changed):
            # A deletion does not replace the state before it, which may hold the answer.
            key = event.object["metadata"]["uid"], event.deleted
            # Removing the key first moves it to the end, so changes stay in the order in which they happened.
            self.changes.pop(key, None)
            self.changes[key] = event
        else:
            self.state = event
        self._filled.set()

    async def get(self) -> watch.Event:
        while not (self.state or self.changes):
            self._filled.clear()
            await self._filled.wait()
        state, self.state = self.state, None
        return state or self.changes.pop(next(iter(self.changes)))


class _Reader:
    """Turns listings and watch events into changes. Of each run it remembers only the name and version."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, Deleted]] = {}
        self._listed_at = 0

    async def catch_up(self, pages: AsyncIterator[Json]) -> AsyncIterator[Change]:
        missing = set(self._known)
        async for page in pages:
            self._listed_at = watch.version_of(page)
            for document in page["items"] or []:
                missing.discard(document["metadata"]["uid"])
                if update := self._update(document):
                    yield update
        for uid in missing:
            yield self._known.pop(uid)[1]

    def apply(self, event: watch.Changed) -> Change | None:
        # The watch may lag behind the list, which already included any older event.
        if watch.version_of(event.object) <= self._listed_at:
            return None
        if not event.deleted:
            return self._update(event.object)
        known = self._known.pop(event.object["metadata"]["uid"], None)
        return known[1] if known else None

    def _update(self, document: Json) -> Updated | None:
        version = watch.version_of(document)
        known = self._known.get(document["metadata"]["uid"])
        if known and known[0] >= version:
            return None
        run = read_run(document)
        self._known[run.uid] = version, Deleted(run.namespace, run.name, run.uid)
        return Updated(run)


class SharedWatch:
    """Watches while it has readers. With no namespace, it watches all of them."""

    def __init__(self, kube: Kube, namespace: str | None) -> None:
        self._kube = kube
        self._namespace = namespace
        self._inboxes: dict[str | None, set[_Inbox]] = {}
        self._state: watch.Started | watch.Interrupted | None = None
        self._task: asyncio.Task[None] | None = None
        self._listings = asyncio.Semaphore(LISTINGS_AT_ONCE)
        self._closed = False

    async def changes(self, name: str | None) -> AsyncGenerator[Change]:
        """An error before the first Synced is raised. A later one is reported and waited out."""
        reader = _Reader()
        synced = False
        backoff = Backoff()
        with self._inbox(name) as inbox:
            while True:
                event = await inbox.get()
                if self._closed:
                    raise SubagentError("The client was closed during a wait: keep it open until the end.")
                if isinstance(event, watch.Changed):
                    if change := reader.apply(event):
                        yield change
                    continue
                try:
                    if isinstance(event, watch.Interrupted):
                        raise event.error
                    async for change in reader.catch_up(self._pages(name)):
                        yield change
                except KubeError as error:
                    if not synced:
                        raise explain(error) from error
                    yield Disconnected(explain(error))
                    if isinstance(event, watch.Started):
                        # The list failed while the watch is up, so no new Started will come: repeat this one.
                        await backoff.wait(error)
                        inbox.state = inbox.state or event
                else:
                    synced = True
                    yield Synced()

    def close(self) -> None:
        self._closed = True
        self._stop()
        self._post(watch.Started(), list(self._inboxes))  # any event would do, to wake the readers

    def _stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = self._state = None

    async def _pages(self, name: str | None) -> AsyncIterator[Json]:
        # In a field selector's value, a backslash, comma or equals sign must be escaped.
        escaped = re.sub(r"([\\,=])", r"\\\1", name or "")
        fields = f"metadata.name={escaped}" if name is not None else ""
        pages = self._kube.pages(RUNS, self._namespace, fields=fields)
        while True:
            async with self._listings:  # not while the reader has the page: it may be slow
                page = await anext(pages, None)
            if page is None:
                return
            yield page

    @contextlib.contextmanager
    def _inbox(self, name: str | None) -> Iterator[_Inbox]:
        inbox = _Inbox(self._state)
        self._inboxes.setdefault(name, set()).add(inbox)
        self._task = self._task or asyncio.create_task(self._deliver())
        try:
            yield inbox
        finally:
            self._inboxes[name].remove(inbox)
            if not self._inboxes[name]:
                del self._inboxes[name]
            if not self._inboxes:
                self._stop()

    async def _deliver(self) -> None:
        async for event in watch.watch(self._kube, RUNS, self._namespace):
            if isinstance(event, watch.Changed):
                self._post(event, [None, event.object["metadata"]["name"]])
            else:
                self._state = event
                self._post(event, list(self._inboxes))

    def _post(self, event: watch.Event, names: list[str | None]) -> None:
        for name in names:
            for inbox in self._inboxes.get(name, ()):
                inbox.put(event)
