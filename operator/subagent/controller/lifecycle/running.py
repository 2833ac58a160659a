"""From the moment the run is bound to a pod until it ends or moves."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from subagent.api.status import ConditionType, Effective, Phase, Reason, RunStatus
from subagent.controller.lifecycle import causes, ending, output, progress, suspending
from subagent.controller.lifecycle.decision import (
    RETRY_PAUSE,
    SILENCE_PATIENCE,
    STOP_PATIENCE,
    Decision,
    Effect,
    Explanation,
    Send,
    Situation,
    WriteStatus,
    do,
)
from subagent.controller.lifecycle.status import (
    CANCELLED,
    STARTING_AGENT,
    changed,
    enter,
    write,
)
from subagent.controller.lifecycle.stopping import stop_commands
from subagent.controller.pod import Pod
from subagent.controller.report import RunnerStatus
from subagent.sandbox import settings, setup
from subagent.sandbox.plan import Plan
from subagent.sandbox.repositories import push_policy
from subagent.sandbox.start import arm_command, start_command
from subagent.wire import git
from subagent.wire.commands import Messages, SetDeadline, Verdict
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER


def decide(situation: Situation) -> Decision:
    run, pod = situation.run, situation.pod
    assert run.status.effective
    effective = settings.follow_edits(run, run.status.effective, situation.profile)
    status = changed(run.status, effective=effective)
    report = ending.best_report(situation)
    if report and pod and pod.status.phase == "Pending" and pod.is_usable:
        # The agent was started ahead of the pod's status, and `kubectl logs` fails until that follows.
        status_due = (situation.sandbox.since or situation.now) + STOP_PATIENCE
        if situation.now < status_due:
            return Decision(wake_at=status_due)
    if report:
        if report.outcome and (check := output.pending_check(situation, report)):
            return do(check)
        status, report = output.judged(situation, progress.with_report(situation, status, report), report)
    if ended := ending.decide(situation, status, report):
        return ended
    assert pod
    if problem := _reason_to_stop(situation, status, pod):
        return _stop(situation, status, pod, problem)
    decision = _publish(situation, progress.with_timeout(status, situation.now))
    if report:
        decision = decision.first(
            *_deadline_changes(situation, pod, effective), *_replies(situation, pod, report)
        )
        return suspending.request(situation, pod, report, decision)
    return _start(situation, status, pod, effective) or decision


def _start(situation: Situation, status: RunStatus, pod: Pod, effective: Effective) -> Decision | None:
    """Safe to repeat: the pod is the one in the stored status, and its runner ignores a second start."""
    sandbox, run = situation.sandbox, situation.run
    if not sandbox.runner_connected or (status.start_time and not status.moving_since):
        return None
    if feature := _unknown_to_sandbox(situation, pod):
        cause = f"The resumed run's sandbox is too old for {feature}. Start a new run."
        return _stop(situation, status, pod, Explanation(Reason.RESUME_UNAVAILABLE, cause))
    if (rejection := situation.rejection) and situation.now < rejection.at + RETRY_PAUSE:
        if not rejection.recovers:
            return _stop(situation, status, pod, rejection)
        waiting = enter(situation, status, Phase.PENDING, rejection)
        return write(situation, waiting).waking(rejection.at + RETRY_PAUSE)
    if not situation.profile:
        waiting = enter(situation, status, Phase.PENDING, causes.profile_not_found(run))
        return write(situation, waiting).waking(situation.now + STOP_PATIENCE)
    try:
        plan = Plan.of(run, situation.profile)
    except settings.InvalidSpec as error:
        return _stop(situation, status, pod, Explanation(Reason.INVALID_SPEC, str(error)))
    if pod.is_proxied and not (sandbox.proxy and sandbox.proxy.run_uid == run.uid):
        send = Send(pod, PROXY_CONTAINER, arm_command(plan, effective, pod.uid))
    else:
        start = start_command(
            plan, effective, pod.uid, proxied=pod.is_proxied, mounts_config=pod.mounts(plan.name)
        )
        send = Send(pod, AGENT_CONTAINER, start)
    return Decision((send,), wake_at=situation.now + STOP_PATIENCE)


def _unknown_to_sandbox(situation: Situation, pod: Pod) -> str | None:
    """A pod from before an upgrade would ignore these, and nobody would notice."""
    run, profile, runner, proxy = (
        situation.run,
        situation.profile,
        situation.sandbox.runner,
        situation.sandbox.proxy,
    )
    if run.spec.files and runner and "Inputs" not in runner.capabilities:
        return "spec.files"
    talks = run.spec.can_ask or run.spec.messages or run.spec.output_schema is not None
    if talks and runner and "Messages" not in runner.capabilities:
        return "spec.canAsk, messages and outputSchema"
    workspace = run.own_or_inherited.workspace
    is_limited = profile and workspace and workspace.git and push_policy(run, profile) != git.ANY
    if is_limited and proxy and "GitAccess" not in proxy.capabilities:
        return "spec.pullRequest and the profile's git.push"
    if (
        profile
        and profile.spec.budget
        and (not pod.is_proxied or (proxy and "Grant" not in proxy.capabilities))
    ):
        return "the profile's budget"
    return None


def _publish(situation: Situation, status: RunStatus) -> Decision:
    now = situation.now
    phase, state = _state(situation, status)
    decision = _paced(situation, write(situation, enter(situation, status, phase, state)))
    times = [progress.timeout_at(status), _give_up_at(situation, status)]
    if not situation.sandbox.runner_connected:
        times.append(situation.patience_ends)
    for time in times:
        if time and time > now:
            decision = decision.waking(time)
    return decision


def _paced(situation: Situation, writing: Decision) -> Decision:
    run, now = situation.run, situation.now
    if not (after := next((each.status for each in writing.effects if isinstance(each, WriteStatus)), None)):
        return writing
    if situation.last_write and not progress.is_urgent(run.status, after):
        interval = progress.write_interval(run, now)
        if progress.is_only_activity(run.status, after):
            interval = max(interval, progress.activity_interval(run, now))
        if now < (allowed_at := situation.last_write + interval):
            return Decision(wake_at=allowed_at)
    # The interval goes along with a write, and never causes one.
    return do(WriteStatus(changed(after, activity_interval_seconds=situation.activity_interval_seconds)))


def _state(situation: Situation, status: RunStatus) -> tuple[Phase, Explanation]:
    sandbox = situation.sandbox
    is_silent = not sandbox.runner_connected and situation.now >= situation.patience_ends
    note = f" {causes.out_of_reach(sandbox.error)}" if is_silent else _why_deaf(situation)
    if not status.start_time or status.moving_since:
        if situation.report and situation.report.setting_up:
            return Phase.PENDING, Explanation(Reason.SETTING_UP, f"The set-up script is running.{note}")
        reason = Reason.SANDBOX_NOT_READY if is_silent else Reason.STARTING
        return Phase.PENDING, Explanation(reason, STARTING_AGENT.message + note)
    question = situation.run.model_copy(update={"status": status}).open_question
    waits = "waits for the answer to its question" if question else progress.model_wait(situation)
    if status.timed_out:
        message = (
            f"The timeout has passed and the agent {waits or 'is still working'}; its answer will be "
            "recorded. Wait for it, or cancel it."
        )
        return Phase.TIMED_OUT, Explanation(Reason.STILL_RUNNING, message + note)
    if question:
        message = f"The agent has a question, which a message answers: {causes.quoted(question.text, 600)}"
        return Phase.RUNNING, Explanation(Reason.NEEDS_INPUT, message + note)
    if status.holds(ConditionType.TAKEN_OVER):
        return Phase.RUNNING, Explanation(
            Reason.TAKEN_OVER, f"A person has taken over. The run ends when they leave.{note}"
        )
    if waits and (deadline := progress.deadline_at(status)):
        message = (
            f"The agent {waits}. It keeps trying up to its deadline, {progress.timestamp(deadline)}.{note}"
        )
        return Phase.RUNNING, Explanation(Reason.WAITING_FOR_MODEL, message)
    if situation.report and situation.report.suspended:
        return Phase.RUNNING, Explanation(Reason.SUSPENDED, f"The run is giving up its pod.{note}")
    return Phase.RUNNING, Explanation(Reason.WORKING, f"The agent is working.{note}")


def _why_deaf(situation: Situation) -> str:
    report = situation.report
    if report and report.suspended and report.archive and report.archive.error:
        return f" It was stopped for a suspension, and goes on once the archive works: {report.archive.error}"
    if report and situation.run.undelivered and "Messages" not in report.capabilities:
        return " Its sandbox is too old to take messages: resume the run with them when it has ended."
    return ""


def _deadline_changes(situation: Situation, pod: Pod, effective: Effective) -> list[Send]:
    command = SetDeadline(situation.run.uid, effective.deadline_seconds)
    reports = {AGENT_CONTAINER: situation.report, PROXY_CONTAINER: situation.sandbox.proxy}
    return [
        Send(pod, container, command)
        for container, report in reports.items()
        if report and report.deadline_seconds != command.deadline_seconds
    ]


def _replies(situation: Situation, pod: Pod, report: RunnerStatus) -> Iterator[Effect]:
    """Messages go first, so that an answer that passes does not end the run ahead of them."""
    texts, shown = [each.text for each in situation.run.spec.messages or []], situation.run.status
    if report.messages_received < len(texts) and "Messages" in report.capabilities:
        answer = (shown.messages_delivered or 0) if shown.question else None
        yield Send(pod, AGENT_CONTAINER, Messages(report.run_uid, texts, answer))
    if check := output.pending_check(situation, report):
        yield check
    elif isinstance(verdict := output.verdict(situation, report), Verdict):
        yield Send(pod, AGENT_CONTAINER, verdict)


def _reason_to_stop(situation: Situation, status: RunStatus, pod: Pod) -> Explanation | None:
    if situation.run.spec.cancel:
        return CANCELLED
    if problem := ending.proxy_trouble(situation):
        return problem
    if situation.report and isinstance(verdict := output.verdict(situation, situation.report), Explanation):
        return verdict
    if situation.now < _give_up_at(situation, status):
        return None
    if status.start_time:
        return Explanation(
            Reason.DEADLINE_EXCEEDED, "The run reached its deadline. Raise spec.deadlineSeconds."
        )
    late = "The agent did not start within the profile's startTimeoutSeconds"
    if situation.report:
        return Explanation(
            Reason.WORKSPACE_FAILED,
            f"{late}, as the workspace was not ready. Check the git server and any upload, or raise it.",
        )
    if situation.rejection:
        return Explanation(
            Reason.SANDBOX_FAILED, f"{late}. {situation.rejection.message} Then the run again."
        )
    if not situation.profile:
        return Explanation(
            Reason.PROFILE_NOT_FOUND, f"{late}, as the profile was deleted. Create it, then the run again."
        )
    return Explanation(
        Reason.SANDBOX_FAILED, f"{late}. Read the log of pod {pod.name}, then create a new run."
    )


def _give_up_at(situation: Situation, status: RunStatus) -> datetime:
    if deadline := progress.deadline_at(status):
        return deadline + STOP_PATIENCE  # the runner should have acted by itself
    assert status.effective
    # After a slow pull or downtime of the operator, the agent still gets a moment to start.
    moment = min(SILENCE_PATIENCE, timedelta(seconds=status.effective.start_timeout_seconds))
    for_setup = timedelta(seconds=setup.seconds_allowed(situation.run, situation.profile))
    return max(situation.start_by, (situation.sandbox.since or situation.now) + moment) + for_setup


def _stop(situation: Situation, status: RunStatus, pod: Pod, why: Explanation) -> Decision:
    """Let the runner end the run if it can, because it may have an answer that we have not seen."""
    never_started = situation.sandbox.runner_connected and not situation.report
    if never_started and status.moving_since and status.archive:
        # Its record is still the last pod's, and this one must add nothing to it.
        archive = status.archive.model_copy(update={"writer_digest": None})
        return ending.end(situation, changed(status, pod_uid=None, archive=archive), None, why)
    if never_started or situation.now >= situation.patience_ends:
        # The runner counts changes at the end, so without its word the counts would be stale.
        return ending.end(situation, changed(status, git=None), situation.report, why)
    sends = stop_commands(situation, pod, why.reason.value, why.message)
    return Decision(tuple(sends), wake_at=situation.patience_ends)
