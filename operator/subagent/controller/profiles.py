"""Reconciles one profile: admits runs, evicts idle sandboxes, fills its warm pool and writes its counts."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from subagent.api.profile import Profile, ProfileStatus
from subagent.api.run import Run
from subagent.controller import pool
from subagent.controller.admission import Admission, Load
from subagent.controller.budget.reconciler import LedgerReconciler
from subagent.controller.defaults import RunDefaults
from subagent.controller.effects import Effects
from subagent.controller.lifecycle import Situation, archiving, causes, finished
from subagent.controller.lifecycle.status import with_condition
from subagent.controller.pod import Pod
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.controller.waiting import arrival_order
from subagent.kube.errors import ApiError

# A pool is refilled this long after a claim. While starting runs delay that, it is retried as often.
REFILL_DELAY = timedelta(seconds=2)
REFUSED_REFILL_DELAY = timedelta(seconds=20)
# Long enough for a starved run to use the room that one sandbox made, before the next is evicted.
EVICTION_INTERVAL = timedelta(seconds=15)
# Counts that change back within this time cost no write.
STATUS_DELAY = timedelta(seconds=5)


@dataclass
class _Timers:
    refill_due: datetime | None = None
    refill_at: datetime | None = None  # the next attempt
    evict_at: datetime | None = None
    status_at: datetime | None = None
    obstacle: str | None = None  # why the last refill did not happen


def _is_needed(situation: Situation) -> bool:
    is_sealing = situation.run.status.is_being_archived or archiving.holds_pod_until(situation)
    return situation.awaited or bool(is_sealing)


class ProfileReconciler:
    def __init__(
        self,
        store: Store,
        streams: Streams,
        effects: Effects,
        admission: Admission,
        ledgers: LedgerReconciler,
        situation: Callable[[Run], Situation],
        wake: Callable[[Run], None],
        clock: Callable[[], datetime],
        defaults: RunDefaults,
    ) -> None:
        self._store = store
        self._streams = streams
        self._effects = effects
        self._admission = admission
        self._ledgers = ledgers
        self._situation = situation
        self._wake = wake
        self._clock = clock
        self._defaults = defaults
        self._timers: dict[tuple[str, str], _Timers] = {}

    async def reconcile(self, namespace: str, name: str) -> datetime | None:
        if not (profile := self._store.profiles.get(namespace, name)) or profile.metadata.deletion_timestamp:
            self._timers.pop((namespace, name), None)
            return None
        timers, load = self._timers.setdefault((namespace, name), _Timers()), self._admission.load(profile)
        for run in load.next_up:
            self._wake(run)
        await self._make_room(profile, load, timers)
        pods = self._store.pool_of(profile)
        state = pool.assess(profile, pods, self._streams.sandbox, self._clock())
        await self._tend_pool(profile, state, timers)
        await self._write_status(profile, state, load, timers)
        replacements = [
            pod.created + pool.BROKEN_POD_PAUSE for pod in pods if pod.is_broken and not pod.is_going
        ]
        return min(
            filter(None, [timers.refill_at, timers.evict_at, timers.status_at, *replacements]),
            default=None,
        )

    async def _make_room(self, profile: Profile, load: Load, timers: _Timers) -> None:
        kept = self._kept_alive(profile.namespace)
        ours = [(run, pod) for run, pod in kept if run.profile_name == profile.name]
        victims = []
        if excess := pool.over_capacity(profile, load, len(ours)):
            # Only a sandbox says that somebody is attached, so that puts it last but cannot lift the cap.
            victims = [*self._evictable(ours, attended=False), *self._evictable(ours, attended=True)][:excess]
        if timers.evict_at and self._clock() >= timers.evict_at:
            timers.evict_at = None
        if not (victims or timers.evict_at) and (starved := len(self._starved(profile))):
            # Quotas and nodes are shared, so a sandbox of any profile in the namespace will do.
            warm = self._warm(profile.namespace)
            idle = [*self._evictable(kept, attended=False), *(pod for pod in warm if pod.spec.node_name)]
            # Warm pods that wait for a node themselves would take the room that this makes.
            victims = [*(pod for pod in warm if not pod.spec.node_name), *idle[:starved]]
            timers.evict_at = self._clock() + EVICTION_INTERVAL
        for pod in victims:
            await self._effects.delete_pod(pod)

    def _starved(self, profile: Profile) -> list[Run]:
        return list(filter(self._is_starved, self._admission.unbound(profile)))

    def _is_starved(self, run: Run) -> bool:
        pods = self._store.pods_of(run)  # most have one that fits, which spares building the situation
        return (not pods or any(pod.lacks_room for pod in pods)) and pool.is_starved(self._situation(run))

    def _evictable(self, kept: list[tuple[Run, Pod]], *, attended: bool) -> list[Pod]:
        situations = ((self._situation(run), pod) for run, pod in kept)
        unneeded = ((each, pod) for each, pod in situations if not _is_needed(each))
        return [pod for each, pod in unneeded if finished.is_attended(each) == attended]

    def _warm(self, namespace: str) -> list[Pod]:
        pools = (self._store.pool_of(profile) for profile in self._store.profiles.within(namespace))
        return [pod for pods in pools for pod in pods if pod.is_usable]

    def _kept_alive(self, namespace: str) -> list[tuple[Run, Pod]]:
        """Sandboxes of final runs, the longest finished first."""
        runs = self._store.finished_with_pods(namespace)
        pods = ((run, pod) for run in runs for pod in self._store.pods_of(run))
        kept = [(run, pod) for run, pod in pods if not (pod.is_going or pod.has_ended)]
        return sorted(kept, key=lambda each: each[0].status.completion_time or each[1].created)

    async def _tend_pool(self, profile: Profile, state: pool.Pool, timers: _Timers) -> None:
        for pod in state.surplus:
            await self._effects.delete_pod(pod)
        if not state.missing:
            timers.refill_due = timers.refill_at = timers.obstacle = None
            return
        due = timers.refill_due = timers.refill_due or self._clock() + REFILL_DELAY
        timers.refill_at = timers.refill_at or due
        if self._clock() < timers.refill_at:
            return
        profiles = self._store.profiles.within(profile.namespace)
        starved = min(
            (run for each in profiles for run in self._starved(each)), key=arrival_order, default=None
        )
        timers.obstacle = f"No refill while run {starved.name} waits for room." if starved else None
        coming_up = (run for run in self._admission.admitted(profile) if not self._is_up(run))
        if starved or any(pool.holds_back_refill(self._situation(run), due) for run in coming_up):
            timers.refill_at = self._clock() + REFILL_DELAY
            return
        try:
            for _ in range(state.missing):
                await self._effects.create_warm_pod(profile)
            timers.refill_due = timers.refill_at = timers.obstacle = None
        except ApiError as error:
            timers.obstacle = f"Kubernetes refused a warm sandbox: {causes.quoted(str(error))}."
            timers.refill_at = self._clock() + REFUSED_REFILL_DELAY

    def _is_up(self, run: Run) -> bool:
        report = self._streams.sandbox(run.status.pod_uid).report_on(run.uid)
        return bool(report and report.has_taken_prompt)

    async def _write_status(self, profile: Profile, state: pool.Pool, load: Load, timers: _Timers) -> None:
        now, size, conditions = self._clock(), profile.spec.warm_pool.size, []
        if size:
            trouble = timers.obstacle or state.trouble
            reason = "Ready" if state.ready >= size else "Blocked" if trouble else "Filling"
            verdict = state.ready >= size, reason, trouble or ""
            conditions = with_condition(profile.status.conditions, now, "WarmPoolReady", *verdict)
        status = ProfileStatus(
            ready=state.ready,
            running=load.running,
            queued=load.queued,
            archive=self._defaults.archive,
            budget=self._ledgers.status(profile),
            observed_generation=profile.metadata.generation,
            conditions=conditions,
        )
        if status == profile.status:
            timers.status_at = None
            return
        timers.status_at = timers.status_at or now + STATUS_DELAY
        if now >= timers.status_at or status.observed_generation != profile.status.observed_generation:
            await self._effects.write_profile_status(profile, status)
            timers.status_at = None
