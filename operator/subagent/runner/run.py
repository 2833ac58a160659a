"""Every decision about one run, as a state machine that is given its events and the time. No I/O.

Unattended, a run ends with the agent's first turn, unless its `Dialogue` has more for it. Once a person has
typed or interrupted, a turn's result becomes the outcome only when they have left and the agent is idle.
"""

from __future__ import annotations

from dataclasses import replace
from functools import singledispatchmethod

from subagent.runner import causes, events
from subagent.runner.activity import Activity
from subagent.runner.dialogue import LOGGED_PROMPT_BYTES, Dialogue
from subagent.runner.events import Ending, EventReply, ModelFault
from subagent.runner.journal import DETAIL_BYTES, Journal
from subagent.runner.progress import Progress
from subagent.runner.retries import ModelRetries
from subagent.runner.takeover import Takeover
from subagent.runner.text import Cleaner
from subagent.runner.usage import UsageTracker
from subagent.wire import reports
from subagent.wire.commands import Start
from subagent.wire.reasons import Reason


class RunState:
    def __init__(self, start: Start, cleaner: Cleaner, agent_name: str) -> None:
        self._agent_name = agent_name
        self.start = start
        self.deadline_seconds = start.deadline_seconds
        self.ending: Ending | None = None
        self.latest_text = ""  # uncut
        self.journal = Journal(cleaner)
        self.dialogue = Dialogue(start, self.journal, cleaner)
        self.suspended: reports.Suspended | None = None
        self.tools_running = False
        self.cleaner = cleaner
        self._usage = UsageTracker(start)
        self._retries = ModelRetries()
        self._report = reports.RunnerReport(start.run_uid, session_id=start.session_id)
        self._activity = Activity(self.journal, cleaner)
        self._prompted_at: float | None = None
        self._texts: list[str] = []  # since the last tool call; a long answer spans several responses
        self._result: Ending | None = None  # of the latest turn, unless it is open or was interrupted
        self._before_move: Progress | None = None
        self._takeover = Takeover()

    @property
    def prompted(self) -> bool:
        return self._prompted_at is not None

    @property
    def _has_task(self) -> bool:
        return self.prompted or bool(self._before_move and self._before_move.prompted)

    @property
    def waiting_since(self) -> int | None:
        """While nothing would be lost if the agent were stopped."""
        if self.ending or self.tools_running or self._takeover.has_begun:
            return None
        since = self._retries.waiting_since if self._report.model_wait else self.dialogue.asked_at
        return None if since is None else int(since)

    def apply(self, event: events.Event, now: float) -> EventReply:
        reply = None
        if self.ending is None:
            if not isinstance(event, (events.ToolStarted, events.Spent, events.Said)):
                self.journal.release_calls()
            reply = self._on(event, now)
            self._report.model_wait = None if self.ending else self._retries.wait(now, self.cleaner)
        if self.ending is not None:
            return EventReply(refusal=self.pointer_to_resume())
        return reply or EventReply(attended=self._takeover.is_attended)

    def take_continuation(self, now: float) -> bool:
        """True when the caller should ask the agent to go on with a turn that a fault ended."""
        return self.ending is None and self._retries.take_due(now)

    def pointer_to_resume(self) -> str:
        return f"This run has ended. To go on: subagent resume --attach {self.start.run_name} PROMPT"

    def report(self) -> reports.RunnerReport:
        summary = reports.cut(self.latest_text, reports.MAX_SUMMARY_BYTES)
        return replace(
            self.dialogue.added_to(self._report),
            activity=self._activity.current,
            actions=self._activity.actions,
            mcp_failures=self._activity.mcp_failures,
            taken_over=self._takeover.has_begun,
            waiting_since=self.waiting_since,
            suspended=self.suspended,
            deadline_seconds=self.deadline_seconds,
            summary=summary,
            summary_truncated=len(summary) < len(self.latest_text),
            usage=self._usage.usage,
        )

    def progress(self) -> Progress | None:
        """None until the agent has been launched in this pod."""
        report = self._report
        if report.started_at is None:
            return None
        return Progress(
            report.run_uid,
            report.started_at,
            self._has_task,
            report.session_id,
            self._usage.usage,
            self._usage.dollars,
            self._activity.actions,
            messages_delivered=self.dialogue.delivered,
            rejections=self.dialogue.rejections,
            was_waiting=self.waiting_since is not None,
            awaited_reply=self.dialogue.awaits_reply,
        )

    def begin(self, before_move: Progress | None, latest_text: str, now: float) -> None:
        """Call it after any restore. `before_move` is where the run stood in its last pod."""
        start = self.start
        how = ", moved to a new pod" if start.moves else ", resuming the conversation" if start.resume else ""
        self.journal.write("Run", start.run_name + how)
        self.journal.add("start", now, run=start.run_name, moves=start.moves)
        if before_move:
            self._before_move, self.latest_text = before_move, latest_text
            self._activity.actions, self._report.session_id = before_move.actions, before_move.session_id
            self._usage.carry_on(before_move.usage, before_move.spent_usd)
            self.dialogue.delivered = before_move.messages_delivered
            self.dialogue.rejections = before_move.rejections
            self.dialogue.awaits_reply = before_move.awaited_reply

    @singledispatchmethod
    def _on(self, event: events.Event, now: float) -> EventReply | None:
        raise TypeError(event)

    @_on.register(events.Launched)
    def _launched(self, event: events.Launched, now: float) -> None:
        self._report.started_at = self._before_move.started_at if self._before_move else now
        self._activity.current = "Starting the agent"

    @_on.register(events.Prompted)
    def _prompted(self, event: events.Prompted, now: float) -> None:
        if self.prompted and not self.dialogue.is_starting_turn:
            self._take_over(now)
            self._activity.note(f"Person: {event.text}", now)
            self.journal.write("Person", event.text, LOGGED_PROMPT_BYTES)
            self.journal.message("person", event.text, now)
            self.dialogue.yield_to_person()
        elif not self._usage.forbids_request():
            self.dialogue.prompted(event.text, now, is_task=not self._has_task)
        self._report.session_id = event.session_id
        self._retries.progressed()
        self._begin_turn(event, now)

    @_on.register(events.Continued)
    def _begin_turn(self, event: events.Event, now: float) -> None:
        self._prompted_at = now
        self._retries.turn_began()
        self._before_request(now)

    @_on.register(events.Requesting)
    def _requesting(self, event: events.Requesting, now: float) -> None:
        if ending := self._usage.forbids_request():
            self._end(ending, now)

    @_on.register(events.Spent)
    def _spent(self, event: events.Spent, now: float) -> None:
        self._usage.add(event)
        self.journal.usage(event, now)
        self._retries.model_answered()

    @_on.register(events.Said)
    def _said(self, event: events.Said, now: float) -> None:
        self._result = None
        if text := self.cleaner.text(event.text).strip():
            self._texts.append(text)
            self.latest_text = "\n".join(self._texts)
            self.journal.write(self._agent_name, text)
            self.journal.message("assistant", text, now)

    @_on.register(events.ToolStarted)
    def _tool_started(self, event: events.ToolStarted, now: float) -> None:
        self._result = None
        if ending := self._usage.over_budget():
            self._end(ending, now)
        else:
            self._activity.note(event.description, now)
            self.tools_running = True
            self.dialogue.model_replied()
            self.journal.hold_call(event, now)

    @_on.register(events.ToolsFinished)
    def _tools_finished(self, event: events.ToolsFinished, now: float) -> EventReply | None:
        self.tools_running = event.by_subagent
        self.journal.results(event, now)
        self._retries.progressed()
        self._before_request(now)
        reply = None if self.ending or event.by_subagent else self.dialogue.before_request(now)
        if self.dialogue.asked_at is not None:
            self._activity.current = "Waiting for an answer"
        return reply

    @_on.register(events.Question)
    def _question(self, event: events.Question, now: float) -> EventReply:
        return self.dialogue.ask(event)

    @_on.register(events.MessagesArrived)
    def _messages_arrived(self, event: events.MessagesArrived, now: float) -> None:
        self.dialogue.receive(event)

    @_on.register(events.Judged)
    def _judged(self, event: events.Judged, now: float) -> None:
        if self.dialogue.judge(event.verdict):
            self._end(self._result or causes.COMPLETED, now)

    @_on.register(events.Answered)
    def _answered(self, event: events.Answered, now: float) -> None:
        if self.cleaner.text(event.last_block).strip() not in "\n".join(self._texts):
            self._texts = []  # the answer's own text is late, so these may be from before the last tool
            self._said(events.Said(event.last_block), now)
        if ending := self._usage.over_budget():
            self._end(ending, now)
        elif self._texts:
            self._end_turn(causes.COMPLETED, now)
        else:
            ending = causes.COMPLETED_WITH_EARLIER_TEXT if self.latest_text else causes.COMPLETED_SILENTLY
            self._end_turn(ending, now)

    @_on.register(events.AttemptFailed)
    def _request_failed(self, event: events.AttemptFailed, now: float) -> None:
        if self._result or self._retries.is_pausing:  # this has come after the end of its turn
            return
        if not self._retries.attempt_failed(event.fault, event.attempt, now):
            self._end(replace(self._model_failure(event.fault), halt=True), now)
        else:
            self._activity.note_retry(event, self._retries.has_answered, now)

    @_on.register(events.GaveUp)
    def _gave_up(self, event: events.GaveUp, now: float) -> None:
        if self._retries.gave_up(event.fault, now):
            self._activity.note_fault(f"The agent will go on after a pause: {event.fault.detail}", now)
        else:
            self._end_turn(self._model_failure(event.fault), now)

    @_on.register(events.ServersTried)
    def _servers_tried(self, event: events.ServersTried, now: float) -> None:
        self._activity.note_servers(event.failures)

    @_on.register(events.Keyboards)
    def _keyboards_changed(self, event: events.Keyboards, now: float) -> None:
        self._takeover.count(event, now)

    @_on.register(events.DialogOpened)
    def _dialog_opened(self, event: events.DialogOpened, now: float) -> None:
        if not self._takeover.is_attended:
            self.journal.write("Runner", "Declined a dialog, since nobody is there to answer it.")

    @_on.register(events.Quit)
    def _quit(self, event: events.Quit, now: float) -> None:
        self._take_over(now)
        self._end(self._result or causes.INTERRUPTED, now)

    @_on.register(events.Tick)
    def _tick(self, event: events.Tick, now: float) -> None:
        started_at, settle = self._report.started_at, self._takeover.settle_seconds
        if started_at is not None and now >= started_at + self.deadline_seconds:
            self._end(causes.deadline_exceeded(self.deadline_seconds, self._retries.fault), now)
        elif self._retries.is_pausing:
            if self._retries.was_ignored(now):
                self._end(causes.NOT_CONTINUED, now)
        elif self._prompted_at and self._prompted_at < (event.idle_since or 0) <= now - settle:
            self._idle(event, now)

    @_on.register(Ending)
    def _end(self, ending: Ending, now: float) -> None:
        self.ending = ending
        report = self._report
        report.outcome, report.ended_at, self._activity.current = str(ending.reason), now, ""
        report.message = self.cleaner.line(ending.message, reports.MAX_MESSAGE_BYTES)
        self.journal.write("Ended", f"{report.outcome}. {report.message}")
        self.journal.add("end", now, reason=report.outcome, message=report.message)

    def _idle(self, event: events.Tick, now: float) -> None:
        if self.dialogue.pause is not None:
            return
        # Otherwise an unattended turn that ends by itself ends the run. So this one was interrupted.
        self._take_over(now)
        self._activity.current = "Waiting for the person at the terminal"
        if self._takeover.has_left(now):
            why = causes.INTERRUPTED if self._takeover.has_seen_person else causes.stuck(event.screen())
            self._conclude(self._result or why, now)

    def _take_over(self, now: float) -> None:
        if not self._takeover.has_begun:
            self._takeover.begin(now)
            self.journal.write("Runner", "A person has taken over. The run ends when they leave.")

    def _before_request(self, now: float) -> None:
        self._texts, self._result = [], None
        self._activity.current = "Waiting for the model"
        self._requesting(events.Requesting(), now)

    def _end_turn(self, result: Ending, now: float) -> None:
        self._texts, self._result = [], result
        if not self._takeover.has_begun:
            self._conclude(result, now)

    def _conclude(self, result: Ending, now: float) -> None:
        if not (result.reason == Reason.COMPLETED and self.dialogue.holds_answer()):
            self._end(result, now)

    def _model_failure(self, fault: ModelFault) -> Ending:
        detail = self.cleaner.line(fault.detail, DETAIL_BYTES)
        return causes.model_failure(self.start, fault._replace(detail=detail))
