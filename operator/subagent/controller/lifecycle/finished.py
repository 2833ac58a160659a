"""After the final status is stored: make sure that the agent has stopped, then clean up on time."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from subagent.api.fields import RunLimits
from subagent.api.status import ConditionType, Effective, Phase, Reason, RunStatus
from subagent.controller.lifecycle import archiving, progress
from subagent.controller.lifecycle.decision import (
    SILENCE_PATIENCE,
    AmendFinal,
    Decision,
    DeletePod,
    DeleteRun,
    Situation,
    do,
)
from subagent.controller.lifecycle.status import with_archived
from subagent.controller.lifecycle.stopping import is_armed, stop_commands
from subagent.controller.pod import Pod
from subagent.sandbox import settings
from subagent.sandbox.plan import outlives_pod
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER
from subagent.wire.reports import MAX_MESSAGE_BYTES, cut

# Only the sandbox can say that somebody is attached, so that is worth no more than this past keep-alive.
ATTACHED_GRACE = timedelta(minutes=30)
# How long a sandbox stays for a runner that is still counting the changes in its repository.
GIT_PATIENCE = timedelta(seconds=60)
# An answer that neither status nor the archive holds whole stays this long for a caller who is waiting.
ANSWER_PATIENCE = timedelta(seconds=30)
_NOTHING_LEFT = " Its sandbox has since gone and nothing was kept, so there is no log, and nothing to resume."
# The controller may have given these reasons without hearing from the runner.
_MAY_BE_FORCED = (Reason.CANCELLED, Reason.DEADLINE_EXCEEDED, Reason.BUDGET_EXCEEDED, Reason.SANDBOX_FAILED)


def decide(situation: Situation) -> Decision:
    run, pod = situation.run, situation.pod
    keep_alive, ttl = _retention(situation)
    decision = Decision()
    if pod and not pod.is_going:
        decision = _tend_sandbox(situation, pod, _ended(situation) + timedelta(seconds=keep_alive))
    # Conditions are cached only for as long as Archived may change.
    status = with_archived(situation, run.status) if run.status.conditions else run.status
    if corrections := _corrections(situation, status):
        decision = decision.then(AmendFinal(run, corrections))
    if status.is_being_archived:
        return _await_seal(situation, decision)
    if ttl is None:
        return decision
    return _once_unneeded(situation, decision, _ended(situation) + timedelta(seconds=ttl), DeleteRun())


def _await_seal(situation: Situation, decision: Decision) -> Decision:
    pod = situation.pod
    if pod and situation.run.status.pod_uid and not situation.pod_has_ended:
        return decision.waking(pod.metadata.deletion_timestamp or _ended(situation) + archiving.PATIENCE)
    asking = archiving.look_up(situation) or Decision()
    return replace(decision.then(*asking.effects), wake_at=asking.wake_at)


def is_attended(situation: Situation) -> bool:
    return _attended_until(situation) is not None


def _ended(situation: Situation) -> datetime:
    return situation.run.status.completion_time or situation.now


def _effective(situation: Situation) -> Effective | None:
    run = situation.run
    return run.status.effective and settings.follow_edits(run, run.status.effective, situation.profile)


def _corrections(situation: Situation, status: RunStatus) -> dict[str, Any]:
    run, pod, report = situation.run, situation.pod, situation.report
    fields: dict[str, Any] = {}
    if (effective := _effective(situation)) and effective != run.status.effective:
        fields["effective"] = effective.model_dump(mode="json", by_alias=True)  # null removes a field
    if run.status.observed_generation != run.metadata.generation:
        fields["observedGeneration"] = run.metadata.generation
    if run.status.attach_command and (not pod or pod.is_going or pod.state_of(AGENT_CONTAINER).terminated):
        fields["attachCommand"] = None
    if report and report.outcome and report.git and not run.status.git:
        fields["git"] = report.git.to_json()
    if status.conditions != run.status.conditions:
        fields |= status.model_dump(mode="json", by_alias=True, include={"conditions", "archive"})
    if _has_just_lost_everything(situation, status):
        room = MAX_MESSAGE_BYTES - len(_NOTHING_LEFT)
        fields["message"] = cut(status.message, room) + _NOTHING_LEFT
    return fields


def _has_just_lost_everything(situation: Situation, status: RunStatus) -> bool:
    """A failure's cure may name the log or a resume, and must not go on doing so when neither is possible."""
    pod, before = situation.pod, situation.run.status
    was_possible = before.attach_command or before.is_being_archived
    is_possible = (pod and not pod.is_going) or status.is_being_archived or status.resumed_by
    is_kept = outlives_pod(situation.run.model_copy(update={"status": status}))
    is_pod_loss = status.reason in (Reason.POD_LOST, Reason.EVICTED)  # worded when this was already known
    has_cure = status.phase is not Phase.SUCCEEDED and status.reason != Reason.CANCELLED and not is_pod_loss
    return bool(has_cure and was_possible and not (is_possible or is_kept))


def _retention(situation: Situation) -> tuple[int, int | None]:
    if effective := _effective(situation):
        return effective.keep_alive_seconds, effective.ttl_seconds_after_finished
    # The run ended before it left the queue.
    layers = [situation.run.spec, situation.profile.spec.defaults if situation.profile else RunLimits()]
    keep_alive = (each.keep_alive_seconds for each in layers if each.keep_alive_seconds is not None)
    ttl = (each.ttl_seconds_after_finished for each in layers if each.ttl_seconds_after_finished is not None)
    return next(keep_alive, settings.DEFAULT_KEEP_ALIVE_SECONDS), next(ttl, None)


def _tend_sandbox(situation: Situation, pod: Pod, expires: datetime) -> Decision:
    status, report, sandbox = situation.run.status, situation.report, situation.sandbox
    # A pod that could still come up holds nothing. One that broke has a log worth reading.
    if not (status.pod_uid or (status.inherited and not status.moves) or pod.is_broken):
        return do(DeletePod(pod))
    sends = stop_commands(situation, pod, status.reason, status.message) if status.pod_uid else []
    decision = do(*(send for send in sends if report or send.container == PROXY_CONTAINER))
    never_heard = status.pod_uid and not sandbox.runner and status.reason in _MAY_BE_FORCED
    may_be_working = not report.outcome if report else never_heard
    if may_be_working and not pod.state_of(AGENT_CONTAINER).terminated:
        # The runner does not obey, or cannot be reached.
        return _delete_at(situation, decision, pod, situation.patience_ends)
    if is_armed(situation) and not (sandbox.proxy_connected or pod.state_of(PROXY_CONTAINER).terminated):
        silent_since = sandbox.proxy_called_at or _ended(situation)
        return _delete_at(situation, decision, pod, silent_since + SILENCE_PATIENCE)
    if report and report.git_pending and sandbox.runner_connected:
        expires = max(expires, _ended(situation) + GIT_PATIENCE)
    return _once_unneeded(situation, decision, expires, DeletePod(pod))


def _delete_at(situation: Situation, decision: Decision, pod: Pod, due: datetime) -> Decision:
    return decision.then(DeletePod(pod)) if situation.now >= due else decision.waking(due)


def _once_unneeded(
    situation: Situation, decision: Decision, due: datetime, effect: DeletePod | DeleteRun
) -> Decision:
    status = situation.run.status
    if status.summary_truncated and status.conditions and not status.holds(ConditionType.ARCHIVED):
        due = max(due, _ended(situation) + ANSWER_PATIENCE)
    if situation.now < due:
        return decision.waking(due)
    if until := archiving.holds_pod_until(situation) or _attended_until(situation):
        return decision.waking(until)
    return decision if situation.awaited else decision.then(effect)


def _attended_until(situation: Situation) -> datetime | None:
    """An attached person keeps the sandbox for a while longer. So does not knowing, briefly."""
    run, pod, sandbox = situation.run, situation.pod, situation.sandbox
    is_running = pod and not pod.is_going and pod.state_of(AGENT_CONTAINER).running is not None
    if not is_running or run.spec.cancel or not (deadline := progress.deadline_at(run.status)):
        return None
    if sandbox.runner_connected and not (sandbox.runner and sandbox.runner.attached):
        return None
    keep_alive = timedelta(seconds=_retention(situation)[0])
    longest = keep_alive + ATTACHED_GRACE
    if situation.profile and (ceiling := situation.profile.spec.limits.keep_alive_seconds) is not None:
        longest = min(longest, max(keep_alive, timedelta(seconds=ceiling)))
    until = min(deadline, _ended(situation) + longest)
    if not sandbox.runner_connected:
        until = min(until, situation.patience_ends)
    return until if until > situation.now else None
