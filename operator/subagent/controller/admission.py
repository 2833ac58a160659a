"""Who gets one of a profile's `maxConcurrentRuns` slots. It follows from the runs alone.

The queues are kept in order as runs change, so a question about one run never walks the others.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from subagent.api.profile import Profile
from subagent.api.run import Run
from subagent.controller.pod import Pod
from subagent.controller.report import SandboxStatus
from subagent.controller.store import Store
from subagent.controller.waiting import AdmissionQueue


@dataclass(frozen=True)
class Load:
    running: int
    next_up: list[Run]  # there is a free slot for each of these
    queued: int


class Admission:
    def __init__(self, store: Store, sandbox: Callable[[str], SandboxStatus]) -> None:
        self._store = store
        self._sandbox = sandbox
        self._queues: dict[tuple[str, str] | None, AdmissionQueue] = defaultdict(AdmissionQueue)
        self._reserved: set[str] = set()
        self._deleted: dict[str, Run] = {}  # before their end, and with a pod that may still be there

    def observe(self, old: Run | None, new: Run | None) -> None:
        if old and not (old.is_final or new) and self._store.pods_of(old):
            self._deleted[old.uid] = old
        if (run := new or old) and (not new or new.is_final or new.status.holds_slot):
            self._reserved.discard(run.uid)  # from here on status tells, also when it gives the slot up
        for key in {_key(old), _key(new)} - {None}:  # a resuming run inherits its profile
            queue, here = self._queues[key], new if _key(new) == key else None
            queue.replace(old if _key(old) == key else None, here, bool(here and self._holds_slot(here)))
            if not (queue.admitted or queue.waiting):
                del self._queues[key]

    def reserve(self, run: Run) -> None:
        """Reconciles overlap, so a slot counts as taken before the write that records it returns."""
        self._reserved.add(run.uid)
        self.observe(run, run)

    def has_slot(self, run: Run, profile: Profile) -> bool:
        if self._holds_slot(run):
            return True
        return self._queue(profile).is_next(run, self._free(profile), profile.spec.queue_order == "Fair")

    def is_queue_full_for(self, run: Run, profile: Profile) -> bool:
        """Those ahead of it that are about to get a slot do not count."""
        ahead = self._queue(profile).ahead_of(run) - max(self._free(profile), 0)
        return ahead >= profile.spec.max_queued_runs

    def admitted(self, profile: Profile) -> list[Run]:
        return list(self._queue(profile).admitted.values())

    def unbound(self, profile: Profile) -> list[Run]:
        return list(self._queue(profile).unbound.values())

    def load(self, profile: Profile) -> Load:
        queue, spec = self._queue(profile), profile.spec
        free = self._free(profile)
        next_up = queue.next_up(free, spec.queue_order == "Fair")
        return Load(spec.max_concurrent_runs - free, next_up, len(queue.waiting) - len(next_up))

    def _free(self, profile: Profile) -> int:
        taken = len(self._queue(profile).admitted) + len(self._deleted_but_working(profile))
        return profile.spec.max_concurrent_runs - taken

    def _queue(self, profile: Profile) -> AdmissionQueue:
        return self._queues.get((profile.namespace, profile.name)) or AdmissionQueue()

    def _holds_slot(self, run: Run) -> bool:
        return run.status.holds_slot or run.uid in self._reserved

    def _deleted_but_working(self, profile: Profile) -> list[Run]:
        """A run is gone before its pod is, and keeps its slot for as long as its agent is heard from."""
        self._deleted = {uid: run for uid, run in self._deleted.items() if self._store.pods_of(run)}
        key = profile.namespace, profile.name
        ours = (run for run in self._deleted.values() if (run.namespace, run.profile_name) == key)
        return [run for run in ours if any(self._is_working(run, pod) for pod in self._store.pods_of(run))]

    def _is_working(self, run: Run, pod: Pod) -> bool:
        sandbox = self._sandbox(pod.uid)
        report = sandbox.report_on(run.uid)
        return bool(sandbox.runner_connected and report and not report.outcome)


def _key(run: Run | None) -> tuple[str, str] | None:
    return (run.namespace, run.profile_name) if run and not run.is_final else None
