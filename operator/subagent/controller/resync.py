"""Compares the store with the cluster, because Kopf loses deletions that fall into a watch gap.

It lists metadata only, which leaves out summaries and, but for `kubectl apply`'s copy, prompts. It also
tells a watch that has gone silent from a cluster where nothing happens.
"""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any

from subagent.api.labels import MANAGED_SELECTOR
from subagent.controller import metrics
from subagent.controller.store import Store, Table
from subagent.kube.backoff import Backoff
from subagent.kube.client import Json, Kube
from subagent.kube.errors import KubeError
from subagent.kube.resources import PODS

log = logging.getLogger(__name__)

_LONGEST_RETRY_SECONDS = 2
_WATCH_GRACE_SECONDS = 5
_MOST_SINGLE_READS = 20
_UNREADY_AFTER_MISSES = 2
_DEAD_AFTER_MISSES = 3


class Resync:
    def __init__(self, kube: Kube, store: Store, namespaces: Sequence[str | None], seconds: float) -> None:
        self._kube = kube
        self._tables: list[Table[Any]] = [store.profiles, store.pods, store.runs]
        self._namespaces = namespaces
        self._seconds = seconds
        self._error: str | None = "the cache is not yet filled"
        self._misses = 0  # passes in a row that found something the watches had not delivered
        self.is_filled = asyncio.Event()

    @property
    def unready(self) -> str | None:
        return self._error or (self._behind if self._misses >= _UNREADY_AFTER_MISSES else None)

    @property
    def dead(self) -> str | None:
        """An API server that is down is not counted: a restart would not help."""
        return self._behind if self._misses >= _DEAD_AFTER_MISSES else None

    @property
    def _behind(self) -> str:
        return f"the watches missed changes in each of the last {self._misses} checks"

    async def serve(self) -> None:
        await self.catch_up()
        self.is_filled.set()
        while True:
            await asyncio.sleep(self._seconds)
            missed = await self._compare_all(_WATCH_GRACE_SECONDS)
            self._misses = self._misses + 1 if missed else 0
            if missed:
                log.warning("The watches had missed %d changes", missed)

    async def catch_up(self) -> int:
        """Retry until the store is at least as new as this call. Return how many objects were behind.

        It never waits for a periodic check, whose pauses would hold up a new leader.
        """
        return await self._compare_all(grace=0)

    async def _compare_all(self, grace: float) -> int:
        backoff = Backoff(longest=_LONGEST_RETRY_SECONDS)
        while True:
            try:
                missed = [
                    await self._compare(table, each, grace)
                    for each in self._namespaces
                    for table in self._tables
                ]
            except KubeError as error:
                self._error = str(error)
                log.warning("Cannot list runs, profiles and pods: %s", error)
                await backoff.wait(error)
            else:
                self._error = None
                metrics.LAST_RESYNC.set(time.time())
                return sum(missed)

    async def _compare(self, table: Table[Any], namespace: str | None, grace: float) -> int:
        selector = MANAGED_SELECTOR if table.resource == PODS else ""
        # Taken first: whatever was known before the list and is not in it has been deleted.
        gone = {item.uid for item in (table.within(namespace) if namespace else table)}
        behind: list[Json] = []
        async for page in self._kube.pages(table.resource, namespace, labels=selector, metadata_only=True):
            for metadata in (item["metadata"] for item in page["items"] or []):
                gone.discard(metadata["uid"])
                if table.is_behind(metadata):
                    behind.append(
                        {key: metadata[key] for key in ("namespace", "name", "uid", "resourceVersion")}
                    )
        if behind or gone:
            await asyncio.sleep(grace)
        behind = [each for each in behind if table.is_behind(each)]
        gone = {uid for uid in gone if table.by_uid(uid)}
        for uid in gone:
            table.forget(uid)
        if len(behind) > _MOST_SINGLE_READS:
            async for page in self._kube.pages(table.resource, namespace, labels=selector):
                for body in page["items"]:
                    table.put(body)
        else:
            for each in behind:
                if body := await self._kube.find(table.resource, each["namespace"], each["name"]):
                    table.put(body)
        # An object that cannot be parsed stays behind, through no fault of the watch.
        return len(gone) + sum(not table.is_behind(each) for each in behind)
