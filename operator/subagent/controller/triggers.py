"""Which reconciles a change asks for, and how urgent each one is."""

from collections.abc import Callable
from datetime import datetime

from subagent.api.budget import Ledger
from subagent.api.profile import Profile
from subagent.api.run import Run
from subagent.api.status import Reason
from subagent.controller.admission import Admission
from subagent.controller.pod import Pod
from subagent.controller.queue import Key, Priority
from subagent.controller.report import SandboxStatus
from subagent.controller.store import Store


class Triggers:
    def __init__(
        self,
        store: Store,
        admission: Admission,
        sandbox: Callable[[str], SandboxStatus],
        charged_to: Callable[[Pod], list[str]],
        enqueue: Callable[[Key], None],
        clock: Callable[[], datetime],
    ) -> None:
        self._store = store
        self._admission = admission
        self._sandbox = sandbox
        self._charged_to = charged_to
        self._enqueue = enqueue
        self._clock = clock

    def priority_of(self, key: Key) -> Priority:
        """Answers and cancels come first, then starts and clean-ups, then further work, and last waiting."""
        if key.kind != Run.KIND:
            return Priority.HIGH if key.kind == Ledger.KIND else Priority.NORMAL
        if not (run := self._store.runs.get(key.namespace, key.name)):
            return Priority.LOW
        if run.is_final:
            return Priority.NORMAL if self._store.pods_of(run) else Priority.LOW
        if self._just_works(run):
            return Priority.ROUTINE
        if run.status.pod_uid or (run.spec.cancel and run.status.effective):
            return Priority.HIGH
        profile = self._store.profiles.get(run.namespace, run.profile_name)
        has_slot = profile and self._admission.has_slot(run, profile)
        takes_over = run.spec.resume_from and not run.status.inherited
        return Priority.NORMAL if has_slot or takes_over or run.spec.cancel else Priority.LOW

    def _just_works(self, run: Run) -> bool:
        """Nobody is waiting for what a reconcile would find."""
        status, pod = run.status, self._store.pods.by_uid(run.status.pod_uid)
        if not (pod and pod.is_usable and status.reason in (Reason.WORKING, Reason.STILL_RUNNING)):
            return False
        is_edited = run.metadata.generation != status.observed_generation
        report = self._sandbox(pod.uid).report_on(run.uid)
        has_news = report and (report.outcome or report.question or report.candidate)
        return not (is_edited or has_news or run.undelivered or run.is_followed_at(self._clock()))

    def wake_all(self) -> None:
        for profile in self._store.profiles:
            self._wake_budget(profile)
        for run in sorted(self._store.runs, key=lambda run: run.is_final):
            self.wake_run(run)
        for profile in self._store.profiles:
            self.wake_profile(profile.namespace, profile.name)

    def wake_run(self, run: Run) -> None:
        self._enqueue(Key(Run.KIND, run.namespace, run.name))

    def on_run(self, old: Run | None, new: Run | None) -> None:
        run = new or old
        assert run
        self.wake_run(run)
        if not new or new.is_final:
            for successor in self._store.successors(run):
                self.wake_run(successor)
        if run.spec.resume_from and (earlier := self._store.runs.get(run.namespace, run.spec.resume_from)):
            self.wake_run(earlier)
        if not (old and new) or _admission_state(old) != _admission_state(new):
            for each in filter(None, (old, new)):  # a resuming run inherits its profile
                self.wake_profile(each.namespace, each.profile_name)

    def on_pod(self, old: Pod | None, new: Pod | None) -> None:
        for pod in filter(None, (old, new)):
            self._wake_owner(pod)

    def on_profile(self, old: Profile | None, new: Profile | None) -> None:
        profile = new or old
        assert profile
        self.wake_profile(profile.namespace, profile.name)
        if not (old and new) or old.metadata.generation != new.metadata.generation:
            for each in filter(None, (old, new)):
                self._wake_budget(each)
            for run in self._store.unfinished(profile.namespace):
                # A run that waits for a slot meets the edit when its turn comes.
                can_wait = old and new and run.status.reason == Reason.QUEUED and not run.spec.resume_from
                if run.profile_name == profile.name and not can_wait:
                    self.wake_run(run)

    def on_report(self, pod_uid: str) -> None:
        if pod := self._store.pods.by_uid(pod_uid):
            self._wake_owner(pod)

    def _wake_budget(self, profile: Profile) -> None:
        if profile.spec.budget:
            self._enqueue(Key(Ledger.KIND, profile.namespace, profile.name))

    def _wake_owner(self, pod: Pod) -> None:
        for profile in self._charged_to(pod):
            self._enqueue(Key(Ledger.KIND, pod.namespace, profile))
        if run := self._store.runs.by_uid(pod.run_uid):
            for each in (run, *(self._store.successors(run) if run.is_final else ())):
                self.wake_run(each)
            if run.is_final or not run.status.pod_uid:  # it may now make room, or need some
                self.wake_profile(run.namespace, run.profile_name)
        elif deleted := self._store.runs.last_seen(pod.run_uid):  # its slot may now be free
            self.wake_profile(deleted.namespace, deleted.profile_name)
        for owner in pod.metadata.owner_references:
            if owner.kind == Profile.KIND:
                self.wake_profile(pod.namespace, owner.name)

    def wake_profile(self, namespace: str, name: str) -> None:
        self._enqueue(Key(Profile.KIND, namespace, name))


def _admission_state(run: Run) -> tuple[object, ...]:
    """All that a profile's queue and pool depend on."""
    status = run.status
    if not (status.effective or run.is_final):
        return bool(status.inherited), run.spec.cancel, run.metadata.deletion_timestamp, run.unreadable
    if status.suspension:
        return status.suspension, run.spec.cancel
    if run.is_final:
        return True, status.is_being_archived
    return (False,) if status.start_time and status.pod_uid else (status.phase, status.reason, status.message)
