"""One term as the leader: runs the work queue and the sweep. Nothing of it outlives the term."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from subagent.api.run import Run
from subagent.controller import metrics
from subagent.controller.defaults import RunDefaults
from subagent.controller.effects import Effects
from subagent.controller.hearing import Listener
from subagent.controller.queue import Key, WorkQueue
from subagent.controller.reconcilers import Reconcilers
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.kube.client import Kube
from subagent.kube.dns import ClusterDns
from subagent.kube.errors import KubeError

log = logging.getLogger(__name__)


def _now() -> datetime:
    return datetime.now(UTC)


class Leader:
    def __init__(
        self,
        kube: Kube,
        store: Store,
        streams: Streams,
        is_leading: Callable[[], bool],
        defaults: RunDefaults,
    ) -> None:
        self._store = store
        self._queue = WorkQueue(self._reconcile, lambda key: triggers.priority_of(key))
        self._streams = streams
        self._is_caught_up = False
        self._effects = Effects(kube, store, is_leading, ClusterDns(), defaults)
        self._reconcilers: Reconcilers = Reconcilers(
            store, self._streams, self._effects, self._queue.add, _now, defaults
        )
        triggers = self._reconcilers.triggers

    async def serve(
        self,
        catch_up: Callable[[], Awaitable[object]],
        namespaces: Sequence[str | None],
        sweep_seconds: float,
    ) -> None:
        """The last leader's final writes may not have reached our watches, so work waits for `catch_up`.

        That lists everything, which takes long with thousands. An answer goes ahead on a read of its run.
        """

        async def prepare() -> None:
            await catch_up()
            self._is_caught_up = True

        metrics.QUEUE_DEPTH.set_function(lambda: len(self._queue))
        listener = Listener(self._reconcilers.triggers.on_report, self._on_activity)
        try:
            async with self._streams.leading(listener):
                log.info("Leading")
                with self._reconcilers.following():
                    async with asyncio.TaskGroup() as group:
                        group.create_task(self._queue.serve(prepare))
                        group.create_task(self._effects.events.serve())
                        group.create_task(self._sweep(namespaces, sweep_seconds))
        finally:
            metrics.QUEUE_DEPTH.set_function(lambda: 0)

    async def _reconcile(self, key: Key) -> float | None:
        if not self._is_caught_up and key.kind == Run.KIND and await self._was_behind(key):
            return None  # the change has queued it again, perhaps at a priority that waits
        again = await self._reconcilers.reconcile(key)
        return max(0, (again - _now()).total_seconds()) if again else None

    async def _was_behind(self, key: Key) -> bool:
        known = self._store.runs.get(key.namespace, key.name)
        await self._effects.recover_run(key.namespace, key.name)
        return self._store.runs.get(key.namespace, key.name) is not known

    def _on_activity(self, pod_uid: str) -> None:
        """Most reports are these, and a reconcile for each would mostly find that it is too soon."""
        pod = self._store.pods.by_uid(pod_uid)
        if pod and (run := self._store.runs.by_uid(pod.run_uid)):
            seconds = (self._reconcilers.activity_due(run) - _now()).total_seconds()
            self._queue.add_after(Key(Run.KIND, run.namespace, run.name), seconds)

    async def _sweep(self, namespaces: Sequence[str | None], seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            for namespace in namespaces:
                try:
                    await self._effects.shared.sweep(namespace)
                except KubeError as error:
                    log.warning("Cannot remove unused policies and bundles: %s", error)
