"""Copies a runner's report into status, and says how often that may be written."""

from datetime import UTC, datetime, timedelta

from subagent.api.run import Run
from subagent.api.size import stored_size
from subagent.api.status import Action, ConditionType, Reason, RunStatus, Usage
from subagent.controller.lifecycle.decision import Situation
from subagent.controller.lifecycle.status import changed, with_condition
from subagent.controller.report import RunnerStatus
from subagent.wire.reports import MAX_REFUSED_HOSTS

# What the sandbox reports is written at most this often, however fast it changes.
SHORTEST_WRITE_INTERVAL = timedelta(seconds=2)
# etcd stores the whole run again for each write, prompt included, so a large run writes less often.
WRITE_BYTES_PER_SECOND = 8 * 1024
_PREPARING = {Reason.STARTING, Reason.SETTING_UP}
_AT_WORK = {Reason.WORKING, Reason.WAITING_FOR_MODEL, Reason.NEEDS_INPUT, Reason.SUSPENDED}


def write_interval(run: Run, now: datetime) -> timedelta:
    return max(shortest_interval(run, now), timedelta(seconds=stored_size(run) / WRITE_BYTES_PER_SECOND))


def shortest_interval(run: Run, now: datetime) -> timedelta:
    """A follower is to see each action within the usual interval, though writes take longer under load."""
    return SHORTEST_WRITE_INTERVAL / 2 if run.is_followed_at(now) else SHORTEST_WRITE_INTERVAL


def activity_interval(run: Run, now: datetime) -> timedelta:
    """The stored interval counts, and not the present one, since that is what a follower goes by."""
    seconds = run.status.activity_interval_seconds
    return timedelta(seconds=seconds if seconds and not run.is_followed_at(now) else 0)


def is_only_activity(before: RunStatus, after: RunStatus) -> bool:
    """Nobody waits for these fields, unlike for a question or a message's delivery."""
    if before.archive and after.archive and before.archive.checkpoint_time:
        archive = after.archive.model_copy(update={"checkpoint_time": before.archive.checkpoint_time})
        after = changed(after, archive=archive)
    fields = {name: getattr(before, name) for name in ("activity", "recent_actions", "usage", "git")}
    return changed(after, **fields) == before


def is_urgent(before: RunStatus, after: RunStatus) -> bool:
    """Waiting, asking and setting up are not: a sandbox can begin and end those at will."""
    reasons = {before.reason, after.reason}
    is_new_reason = len(reasons) > 1 and not reasons <= _AT_WORK and reasons != _PREPARING
    return is_new_reason or before.observed_generation != after.observed_generation


def model_wait(situation: Situation) -> str | None:
    """What follows "the agent" in a message, if it is waiting for its model."""
    report, proxy = situation.report, situation.sandbox.proxy
    if not (wait := report and report.model_wait):
        return None
    times = (wait.until, proxy.retry_at if proxy else None)
    until = next((time for time in times if time and time > situation.now), None)
    return f"waits for its model{f' until {timestamp(until)}' if until else ''}: {wait.cause.rstrip('.')}"


def timestamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def with_report(situation: Situation, status: RunStatus, report: RunnerStatus) -> RunStatus:
    now = situation.now
    conditions = status.conditions
    if report.taken_over:
        conditions = with_condition(conditions, now, ConditionType.TAKEN_OVER, True, "PersonTookOver")
    if (gaps := report.workspace_gaps) is not None:
        verdict = (False, "Incomplete", " ".join(gaps)) if gaps else (True, "Complete", "")
        conditions = with_condition(conditions, now, ConditionType.WORKSPACE_COMPLETE, *verdict)
    if (proxy := situation.sandbox.proxy) and proxy.run_uid == situation.run.uid and proxy.submodules:
        status = changed(status, submodules=proxy.submodules)
    git = None if report.git_pending else report.git or status.git
    status = changed(status, conditions=conditions, activity=report.activity or None, git=git)
    delivered = min(report.messages_delivered, len(situation.run.spec.messages or []))
    # A message that was written before the question could be seen must not pass for its answer.
    is_shown = status.question and delivered == (status.messages_delivered or 0)
    is_crossed = delivered < len(situation.run.spec.messages or []) and not is_shown
    question = report.question if situation.run.spec.can_ask and not is_crossed else None
    status = changed(
        status, question=question, messages_delivered=max(status.messages_delivered or 0, delivered) or None
    )
    if report.refused_hosts:  # after a move, the new sandbox knows only its own
        refused = dict.fromkeys([*(status.refused_hosts or []), *report.refused_hosts])
        status = changed(status, refused_hosts=list(refused)[:MAX_REFUSED_HOSTS])
    if report.actions:
        actions = [Action(time=each.at.replace(microsecond=0), text=each.text) for each in report.actions]
        status = changed(status, recent_actions=actions)
    if report.started_at:
        started = status.start_time or _between(report.started_at, status.waiting_since or now, now)
        session_id = report.session_id or status.session_id
        usage = _grown(status.usage, report.usage)
        status = changed(status, start_time=started, session_id=session_id, usage=usage)
        if status.moving_since:  # the summary stood in for an end between two pods
            status = changed(status, moving_since=None, summary=None, summary_truncated=False)
        status = _with_mcp_condition(situation, status, report.mcp_failures)
    return status


def with_last_text(situation: Situation, status: RunStatus, report: RunnerStatus) -> RunStatus:
    ended = report.ended_at and _between(report.ended_at, status.start_time or situation.now, situation.now)
    # An empty answer is still an answer, while a failure without any text has no summary.
    summary = report.summary if report.summary or report.outcome == Reason.COMPLETED else None
    return changed(status, summary=summary, summary_truncated=report.summary_truncated, completion_time=ended)


def with_timeout(status: RunStatus, now: datetime) -> RunStatus:
    due = timeout_at(status)
    return changed(status, timed_out=bool(due and (status.completion_time or now) >= due))


def timeout_at(status: RunStatus) -> datetime | None:
    if not (status.start_time and status.effective):
        return None
    return status.start_time + timedelta(seconds=status.effective.timeout_seconds)


def deadline_at(status: RunStatus) -> datetime | None:
    if not (status.start_time and status.effective):
        return None
    return status.start_time + timedelta(seconds=status.effective.deadline_seconds)


def _with_mcp_condition(
    situation: Situation, status: RunStatus, failures: dict[str, str] | None
) -> RunStatus:
    servers = dict.fromkeys(situation.run.own_or_inherited.mcp_servers or [])
    failed = [name for name in servers if name in (failures or {})]
    verdict: tuple[bool | None, str, str]
    if failures and failed:
        details = "; ".join(f"{name}: {failures[name]}" for name in failed)
        verdict = False, "Unavailable", f"The run goes on without {', '.join(failed)}. {details}"
    elif not servers:
        verdict = True, "NoneConfigured", ""
    elif failures is None:
        verdict = None, "Connecting", ""
    else:
        verdict = True, "Connected", ", ".join(servers)
    conditions = with_condition(status.conditions, situation.now, ConditionType.MCP_SERVERS_READY, *verdict)
    return changed(status, conditions=conditions)


def _grown(before: Usage | None, now: Usage) -> Usage:
    """Counts never fall, so a sandbox cannot inflate the metrics by swinging them."""
    counts = {name: max(count, getattr(now, name)) for name, count in before or now if name != "cost_usd"}
    return now.model_copy(update=counts)


def _between(time: datetime, earliest: datetime, latest: datetime) -> datetime:
    """The node's clock may be off, and the agent can forge it."""
    return min(max(time, earliest), latest)
