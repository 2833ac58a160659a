"""How a bound run leaves its pod: with the runner's outcome, with the pod's end, or by moving."""

from datetime import datetime, timedelta

from subagent.api.status import Phase, Reason, RunStatus
from subagent.controller.lifecycle import archiving, causes, delivering, moving, progress, suspending
from subagent.controller.lifecycle.decision import STOP_PATIENCE, Decision, Explanation, Situation
from subagent.controller.lifecycle.status import (
    CANCELLED,
    changed,
    enter,
    finish,
    with_archived,
    write,
)
from subagent.controller.lifecycle.stopping import is_armed, stop_commands
from subagent.controller.report import RunnerStatus
from subagent.sandbox.plan import outlives_pod
from subagent.wire.layout import AGENT_CONTAINER, GRACE_SECONDS, PROXY_CONTAINER

_GRACE = timedelta(seconds=GRACE_SECONDS)


def decide(situation: Situation, status: RunStatus, report: RunnerStatus | None) -> Decision | None:
    """None while the run goes on in its pod."""
    pod = situation.pod
    if not (report and report.outcome) and (due := _kubelets_reason_due(situation)):
        return Decision(wake_at=due)
    if report and report.outcome and (due := _proxy_due(situation)):
        return Decision(wake_at=due)
    if report and delivering.is_due(situation, report):
        return _deliver(situation, status, report)
    if situation.pod_has_ended and (asking := _ask_archive(situation, status, report)):
        return asking
    if report and report.outcome:
        return end(situation, status, report, _outcome(situation, report, report.outcome))
    if not pod or situation.pod_has_ended:
        so_far = progress.with_last_text(situation, status, report) if report else status
        return moving.leave(situation, so_far) or end(situation, status, report, _why_lost(situation, status))
    if pod.metadata.deletion_timestamp:
        # The runner is about to exit, and its termination message may hold an answer.
        is_evicted = moving.may_move(situation) and not suspending.reported(situation)
        leaving = _announce_move(situation) if is_evicted else Decision()
        return leaving.waking(pod.metadata.deletion_timestamp)
    return None


def _deliver(situation: Situation, status: RunStatus, report: RunnerStatus) -> Decision:
    result = delivering.outcome(situation, status, report)
    is_unfinished = not result or result.why.reason is Reason.DELIVERY_FAILED
    if is_unfinished and moving.may_move(situation) and (leaving := _leave_to_deliver(situation, status)):
        return leaving
    if situation.pod_has_ended and (asking := _ask_archive(situation, status, report)):
        return asking
    if not (result := result or delivering.interruption(situation, status)):
        return delivering.go_on(situation, status, report)
    return end(situation, result.status, report.model_copy(update={"ended_at": None}), result.why)


def _leave_to_deliver(situation: Situation, status: RunStatus) -> Decision | None:
    """An eviction has cut the delivery off. In a new pod the agent answers again, and that is delivered."""
    if situation.pod and not situation.pod_has_ended:
        return Decision(wake_at=situation.pod.metadata.deletion_timestamp or situation.now + STOP_PATIENCE)
    return archiving.look_up(situation) or moving.leave(situation, status)


def _kubelets_reason_due(situation: Situation) -> datetime | None:
    """Both containers exit with 0 on SIGTERM. A kubelet that sent it says why only once both have ended."""
    pod = situation.pod
    if not pod or pod.is_going or pod.has_ended:
        return None
    for container, patience in ((AGENT_CONTAINER, STOP_PATIENCE), (PROXY_CONTAINER, _GRACE)):
        if end := pod.state_of(container).terminated:
            due = end.finished_at and end.finished_at + patience
            return due if due and not end.exit_code and situation.now < due else None
    return None


def _proxy_due(situation: Situation) -> datetime | None:
    """It may not have been heard for hours. It must be closed before the run is final, and can know why."""
    called, pod = situation.sandbox.proxy_called_at, situation.pod
    if not (called and pod and pod.is_usable):
        return None
    due = called + STOP_PATIENCE
    return due if situation.now < due else None


def best_report(situation: Situation) -> RunnerStatus | None:
    """The termination log is newer than the stream's last report, but cut to 4 KiB. A seal has all of it."""
    live, last = situation.report, causes.last_report(situation)
    if live and live.outcome:
        return live
    stored = situation.lookup and situation.lookup.checkpoint
    if stored and stored.report and stored.report.run_uid == situation.run.uid:
        is_last_word = stored.sealed and stored.epoch == (situation.run.status.moves or 0)
        if is_last_word or not (live or last or situation.run.status.moving_since):
            return stored.report
    if not last:
        return live
    return live if live and not last.outcome and live.summary.startswith(last.summary) else last


def _ask_archive(situation: Situation, status: RunStatus, report: RunnerStatus | None) -> Decision | None:
    """The archive may hold an answer that nobody has seen, or the seal that lets the run move."""
    has_whole_answer = (
        report and report.outcome and (report is situation.report or not report.summary_truncated)
    )
    if has_whole_answer or not status.has_writer:
        return None
    lookup, seen = situation.lookup, situation.pod or situation.lost_pod
    if not (lookup and lookup.error):
        return archiving.look_up(situation)
    is_worth_waiting = moving.may_move(situation) or not (seen or situation.run.spec.cancel)
    if not is_worth_waiting or (report and report.outcome) or not (asking := archiving.look_up(situation)):
        return None
    why = Explanation(Reason.STARTING, f"Its pod has ended, and it waits for the archive. {lookup.error}")
    waiting = write(situation, enter(situation, changed(status, attach_command=None), Phase.PENDING, why))
    return asking.first(*waiting.effects)


def _announce_move(situation: Situation) -> Decision:
    why = Explanation(Reason.STARTING, f"Pod {situation.run.status.pod_name} is being evicted.")
    # The stored status, so that a sandbox cannot cause further writes from here on.
    return write(situation, enter(situation, situation.run.status, Phase.PENDING, why))


def _why_lost(situation: Situation, status: RunStatus) -> Explanation:
    was_leaving = situation.run.status.reason == Reason.MOVING or suspending.reported(situation)
    if situation.run.spec.cancel and was_leaving:
        return CANCELLED
    kept = situation.run.model_copy(update={"status": with_archived(situation, status)})
    return causes.why_lost(situation, can_be_resumed=bool(status.session_id) and outlives_pod(kept))


def end(situation: Situation, status: RunStatus, report: RunnerStatus | None, why: Explanation) -> Decision:
    if report:
        status = progress.with_last_text(situation, status, report)
    status = progress.with_timeout(status, situation.now)
    pod = situation.pod
    if not pod or pod.is_going or situation.pod_has_ended:
        return finish(situation, why, changed(status, attach_command=None))
    return finish(situation, why, status).first(*stop_commands(situation, pod, why.reason.value, why.message))


def _outcome(situation: Situation, report: RunnerStatus, reason: Reason) -> Explanation:
    # To the agent, a proxy that refuses or is dead looks like a failing model.
    if reason == Reason.MODEL_ERROR:
        was_stopped = situation.sandbox.stop_wanted_at or not is_armed(situation)
        if situation.run.spec.cancel and was_stopped:
            return CANCELLED
        if problem := proxy_trouble(situation):
            return problem
    message = report.message or ("The agent finished." if reason == Reason.COMPLETED else reason.value)
    return Explanation(reason, message)


def proxy_trouble(situation: Situation) -> Explanation | None:
    proxy, effective = situation.sandbox.proxy, situation.run.status.effective
    if proxy and proxy.exhausted and proxy.run_uid == situation.run.uid and effective:
        message = f"The run used up its backstop of {effective.max_tokens:,} tokens. Raise spec.maxTokens."
        return Explanation(Reason.BUDGET_EXCEEDED, message)
    return causes.why_proxy_died(situation.pod) if situation.pod else None
