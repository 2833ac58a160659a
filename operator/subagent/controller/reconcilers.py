"""Joins the reconcilers to the store. The caller supplies the queue, the streams and the clock."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import datetime

from subagent.api.budget import Ledger
from subagent.api.profile import Profile
from subagent.api.run import Run
from subagent.controller import auditing
from subagent.controller.admission import Admission
from subagent.controller.budget.reconciler import LedgerReconciler
from subagent.controller.checks import Checks
from subagent.controller.defaults import RunDefaults
from subagent.controller.effects import Effects
from subagent.controller.profiles import ProfileReconciler
from subagent.controller.queue import Key
from subagent.controller.runs import RunReconciler
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.controller.triggers import Triggers


class Reconcilers:
    def __init__(
        self,
        store: Store,
        streams: Streams,
        effects: Effects,
        enqueue: Callable[[Key], None],
        clock: Callable[[], datetime],
        defaults: RunDefaults,
        new_checks: Callable[[Callable[[Run], None]], Checks] = Checks,
    ) -> None:
        self._store = store
        self._admission = admission = Admission(store, streams.sandbox)
        ledgers = LedgerReconciler(
            store, streams, effects, lambda *key: self.triggers.wake_profile(*key), clock
        )
        self.triggers: Triggers = Triggers(store, admission, streams.sandbox, ledgers.observe, enqueue, clock)
        checks = new_checks(self.triggers.wake_run)
        self._runs = runs = RunReconciler(
            store, streams, effects, admission, checks, ledgers, clock, defaults
        )
        profiles = ProfileReconciler(
            store,
            streams,
            effects,
            admission,
            ledgers,
            runs.situation,
            self.triggers.wake_run,
            clock,
            defaults,
        )
        self._by_kind = {
            Run.KIND: runs.reconcile,
            Profile.KIND: profiles.reconcile,
            Ledger.KIND: ledgers.reconcile,
        }

    async def reconcile(self, key: Key) -> datetime | None:
        """Return when to look again."""
        return await self._by_kind[key.kind](key.namespace, key.name)

    def activity_due(self, run: Run) -> datetime:
        return self._runs.activity_due(run)

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Take up all that the store holds, and every change to it until the block ends."""
        store = self._store
        for run in store.runs:
            self._admission.observe(None, run)
        self.triggers.wake_all()
        with (
            store.runs.listening(self._on_run),
            store.pods.listening(self.triggers.on_pod),
            store.profiles.listening(self.triggers.on_profile),
        ):
            yield

    def _on_run(self, old: Run | None, new: Run | None) -> None:
        self._admission.observe(old, new)
        if old and not new:
            auditing.record_deletion(old)
        if old and (not new or (new.is_final and not new.status.is_being_archived)):
            self._runs.forget(old)
        self.triggers.on_run(old, new)
