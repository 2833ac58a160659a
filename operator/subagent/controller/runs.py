"""Reconciles one run: gathers its situation, asks the lifecycle, and carries out the decision."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from subagent.api.base import Condition
from subagent.api.identity import account_of
from subagent.api.profile import Profile
from subagent.api.run import Run
from subagent.api.status import RunStatus
from subagent.controller import auditing, lifecycle, metrics
from subagent.controller.admission import Admission
from subagent.controller.budget.reconciler import LedgerReconciler
from subagent.controller.checks import Checks
from subagent.controller.defaults import RunDefaults
from subagent.controller.effects import Effects
from subagent.controller.lifecycle import causes, decision, progress
from subagent.controller.lifecycle.decision import Lookup, Rejection, Situation, own_pod
from subagent.controller.pacing import Pacing
from subagent.controller.pod import Pod
from subagent.controller.pool import best_to_claim
from subagent.controller.predecessor import predecessor_of
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.kube.errors import ApiError, Conflict, KubeError, NotFound
from subagent.sandbox.plan import Plan
from subagent.sandbox.pod import template_hash
from subagent.wire.commands import Command, Start


@dataclass
class _Notes:
    """What is remembered of a run between reconciles. A crash may lose all of it."""

    rejection: Rejection | None = None
    last_write: datetime | None = None
    lookup: Lookup | None = None
    lookup_after: str | None = None  # the UID of the pod after whose end it was made


class RunReconciler:
    def __init__(
        self,
        store: Store,
        streams: Streams,
        effects: Effects,
        admission: Admission,
        checks: Checks,
        ledgers: LedgerReconciler,
        clock: Callable[[], datetime],
        defaults: RunDefaults,
    ) -> None:
        self._store = store
        self._streams = streams
        self._effects = effects
        self._admission = admission
        self._checks = checks
        self._ledgers = ledgers
        self._clock = clock
        self._defaults = defaults
        self._notes: dict[str, _Notes] = {}
        self._pacing = Pacing()
        self._began = clock()
        # Reconciles overlap, so a warm pod counts as taken before the write returns.
        self._pods_being_claimed: set[str] = set()

    async def reconcile(self, namespace: str, name: str) -> datetime | None:
        """Return when to look again. A write changes the store, which asks for the next step itself."""
        if run := self._store.runs.get(namespace, name):
            await self._confirm_absences(run)
        if not (run := self._store.runs.get(namespace, name)):
            return None
        decided = lifecycle.decide(self.situation(run))
        if any(isinstance(each, decision.WriteStatus) and each.status.holds_slot for each in decided.effects):
            self._admission.reserve(run)
        for effect in decided.effects:
            try:
                await self._carry_out(run, effect)
            except ApiError as error:
                if not (rejection := causes.why_rejected(effect, error, self._clock())):
                    raise
                self._notes.setdefault(run.uid, _Notes()).rejection = rejection
                return self._clock()
        return decided.wake_at

    def forget(self, run: Run) -> None:
        self._notes.pop(run.uid, None)
        self._checks.forget(run)
        self._pacing.forget(run.uid)

    def activity_due(self, run: Run) -> datetime:
        """When a change of nothing but its activity can next be written."""
        now, last_write = self._clock(), self._last_write(run)
        interval = max(progress.shortest_interval(run, now), progress.activity_interval(run, now))
        return last_write + interval if last_write else now

    def _last_write(self, run: Run) -> datetime | None:
        """A new leader does not know it, and must not write all of a thousand paced runs at once."""
        if (notes := self._notes.get(run.uid)) and notes.last_write:
            return notes.last_write
        if not (seconds := run.status.activity_interval_seconds):
            return None
        return self._began - timedelta(seconds=hash(run.uid) % seconds)

    def situation(self, run: Run) -> Situation:
        store, notes = self._store, self._notes.get(run.uid) or _Notes()
        profile, pods = store.profiles.get(run.namespace, run.profile_name), store.pods_of(run)
        pod = own_pod(run, pods)
        lost_pod = store.pods.last_seen(run.status.pod_uid)
        is_starting = not (run.is_final or run.status.pod_uid)
        has_slot = bool(is_starting and profile and self._admission.has_slot(run, profile))
        is_due = has_slot and not run.status.effective
        return Situation(
            now=self._clock(),
            run=run,
            profile=profile,
            pods=pods,
            lost_pod=lost_pod if lost_pod and (lost_pod.disruption or not lost_pod.is_usable) else None,
            sandbox=self._streams.sandbox(pod.uid if pod else run.status.pod_uid),
            has_slot=has_slot,
            queue_is_full=bool(is_starting and profile and self._admission.is_queue_full_for(run, profile)),
            over_budget=self._ledgers.refusal(profile, account_of(run)) if is_due and profile else None,
            warm_pod=self._warm_pod(profile) if has_slot and profile and not pod else None,
            predecessor=predecessor_of(run, store) if is_starting else None,
            awaited=run.is_final and bool(store.successors(run)),
            rejection=notes.rejection,
            last_write=self._last_write(run),
            activity_interval_seconds=self._pacing.interval_seconds(self._clock()),
            lookup=notes.lookup if notes.lookup_after == run.status.pod_uid else None,
            check=self._checks.latest(run),
            defaults=self._defaults,
            fresh_key=secrets.token_hex(16) if is_starting and not run.status.archive else "",
        )

    async def _confirm_absences(self, run: Run) -> None:
        """A missing pod or predecessor is given up for good, so the cache's word is not enough."""
        store, status = self._store, run.status
        expects_pod = status.attach_command if run.is_final else status.pod_uid
        if expects_pod and status.pod_name and not own_pod(run, store.pods_of(run)):
            await self._effects.recover_pod(run, status.pod_name)
        earlier = None if status.inherited or run.is_final else run.spec.resume_from
        if earlier and not store.runs.get(run.namespace, earlier):
            await self._effects.recover_run(run.namespace, earlier)

    def _warm_pod(self, profile: Profile) -> Pod | None:
        if not profile.spec.warm_pool.size:
            return None
        wanted = template_hash(profile)
        free = (pod for pod in self._store.pool_of(profile) if pod.uid not in self._pods_being_claimed)
        return best_to_claim((pod for pod in free if pod.template_hash == wanted), self._streams.sandbox)

    async def _carry_out(self, run: Run, effect: decision.Effect) -> None:
        match effect:
            case decision.WriteStatus(status):
                await self._write_status(run, status)
            case decision.AmendFinal(subject, fields):
                await self._effects.amend_status(subject, fields)
                metrics.count_archive_fault(
                    subject, list(map(Condition.model_validate, fields.get("conditions", [])))
                )
            case decision.SaveMcpConfig(plan, proxied):
                await self._effects.save_mcp_config(plan, proxied)
            case decision.CreatePod(plan):
                await self._create_pod(plan)
            case decision.ClaimPod(pod):
                self._pods_being_claimed.add(pod.uid)
                try:
                    await self._effects.claim_pod(run, pod)
                finally:
                    self._pods_being_claimed.discard(pod.uid)
            case decision.AdoptVolume(name):
                await self._effects.adopt_claim(run, name)
            case decision.Send(pod, container, command):
                await self._send(run, pod, container, command)
            case decision.LookUpRecord():
                await self._look_up(run)
            case decision.CheckOutput():
                self._checks.begin(run, effect)
            case decision.AnnotatePod(pod, annotations):
                await self._effects.annotate_pod(pod, annotations)
            case decision.DeletePod(pod):
                await self._effects.delete_pod(pod)
            case decision.DeleteRun():
                await self._effects.delete_run(run)

    async def _send(self, run: Run, pod: Pod, container: str, command: Command) -> None:
        if isinstance(command, Start) and command.inputs:
            command = replace(command, inputs=await self._effects.reads.inputs(run, command.inputs))
            self._notes.get(run.uid, _Notes()).rejection = None
        self._effects.require_leadership()
        await self._streams.send(pod, container, command)

    async def _look_up(self, run: Run) -> None:
        checkpoint, problem = None, None
        try:
            checkpoint = await self._effects.reads.checkpoint(run)
        except KubeError as error:
            problem = f"The archive does not answer: {causes.quoted(str(error))}."
        notes, now = self._notes.setdefault(run.uid, _Notes()), self._clock()
        earlier = notes.lookup if notes.lookup_after == run.status.pod_uid else None
        notes.lookup = Lookup(now, earlier.first_at if earlier else now, checkpoint, problem)
        notes.lookup_after = run.status.pod_uid

    async def _create_pod(self, plan: Plan) -> None:
        try:
            await self._effects.create_run_pod(plan)
        except Conflict:
            await self._effects.recover_pod(plan.run, plan.pod_name)
            raise
        self._notes.get(plan.run.uid, _Notes()).rejection = None

    async def _write_status(self, run: Run, status: RunStatus) -> None:
        self._notes.setdefault(run.uid, _Notes()).last_write = self._clock()
        try:
            await self._effects.write_status(run, status)
        except NotFound as error:
            self._store.runs.forget(run.uid)
            raise Conflict(409, "the run was deleted") from error
        if status.phase.is_final:
            self._pacing.forget(run.uid)
        elif run.status.start_time:
            self._pacing.wrote(run.uid, self._clock())
        metrics.count_change(run, status)
        auditing.record_change(run, status)
        self._effects.events.announce(run, status)
