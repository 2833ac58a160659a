"""What passes between the requester and the agent after the prompt: messages, questions and verdicts. No I/O.

A short message is slipped in before the agent's next model request. For all else the agent's turn is ended,
and a new one begins with that text as its prompt. So no connection is held open while a run waits, and it
makes no difference whether the next turn is in this pod or another.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, Union

from subagent.runner import events
from subagent.runner.events import EventReply
from subagent.runner.journal import Journal
from subagent.runner.text import Cleaner, shorten
from subagent.wire import reports
from subagent.wire.commands import Start, Verdict
from subagent.wire.reports import Candidate, OpenQuestion

MAX_INTERJECTION_BYTES = 9000  # Claude Code replaces a longer one with the path of a file
LOGGED_PROMPT_BYTES = 2000

_MEANWHILE = "The person who gave you this task has sent you a message. Take it into account, and go on:"
_CROSSED = "Your question was not sent, because a message came first. Ask again if you still need to."
_OVERTAKEN = "Your last message was not passed on. When you have finished, give your whole answer again."
_REJECTED = (
    "Your last message does not fit the JSON Schema that you were given. {problem} "
    "Reply again, with the corrected JSON and nothing else."
)


class Asked(NamedTuple):
    question: OpenQuestion
    at: float


class TurnDue(NamedTuple):
    lead: str  # what its prompt says ahead of any messages


class TurnStarting(NamedTuple):
    lead: str
    messages: list[str]

    @property
    def prompt(self) -> str:
        opening = [self.lead, _MEANWHILE] if self.lead and self.messages else [self.lead]
        return "\n\n".join(filter(None, [*opening, *self.messages]))


# Why the agent is idle on our account. A Candidate waits for its verdict.
Pause = Union[Asked, Candidate, TurnDue, TurnStarting]


class Dialogue:
    def __init__(self, start: Start, journal: Journal, cleaner: Cleaner) -> None:
        self.delivered = self.rejections = 0
        self.pause: Pause | None = None
        self.is_closed = False  # the pod is ending, so the agent might not save a message
        self.awaits_reply = False  # from the model, to messages that were slipped in
        self._journal, self._cleaner = journal, cleaner
        self._texts = list(start.messages)
        self._needs_verdict = start.output_schema is not None
        self._answers = 0
        self._question: OpenQuestion | None = None  # it is asked once the tool calls beside it have finished
        self._just_given = 0  # messages, since which the agent has done nothing

    @property
    def asked_at(self) -> float | None:
        return self.pause.at if isinstance(self.pause, Asked) else None

    @property
    def is_turn_due(self) -> bool:
        return isinstance(self.pause, TurnDue)

    @property
    def is_starting_turn(self) -> bool:
        return isinstance(self.pause, TurnStarting)

    @property
    def _unread(self) -> list[str]:
        return self._texts[self.delivered :]

    def added_to(self, report: reports.RunnerReport) -> reports.RunnerReport:
        return replace(
            report,
            messages_received=len(self._texts),
            messages_delivered=self.delivered,
            question=self.pause.question if isinstance(self.pause, Asked) else None,
            candidate=self.pause if isinstance(self.pause, Candidate) else None,
        )

    def receive(self, event: events.MessagesArrived) -> None:
        self._texts = max(self._texts, event.texts, key=len)
        if isinstance(self.pause, Asked) and self._unread:
            self.pause = TurnDue("" if event.answer == self.delivered else _CROSSED)

    def ask(self, event: events.Question) -> EventReply:
        if self._question:
            return EventReply(refusal="Ask one question at a time. Only the first was sent.")
        options = [self._cleaner.line(each, reports.MAX_OPTION_BYTES) for each in event.options]
        text = shorten(self._cleaner.text(event.text).strip(), reports.MAX_QUESTION_BYTES)
        self._question = OpenQuestion(text, options)
        return EventReply()

    def model_replied(self) -> None:
        self.awaits_reply = False

    def before_request(self, now: float) -> EventReply | None:
        """The agent's tool calls have finished. A refusal ends its turn."""
        question, self._question, self._just_given = self._question, None, 0
        self.model_replied()
        if question and not self._unread:
            self.pause = Asked(question, now)
            self._journal.write("Question", "\n- ".join([question.text, *question.options]))
            self._journal.add("question", now, text=question.text, options=question.options)
            return EventReply(refusal="Waiting for the requester's answer.")
        if self.is_closed or not self._unread:
            return None
        lead = _CROSSED if question else ""
        text = "\n\n".join(filter(None, [lead, _MEANWHILE, *self._unread]))
        if len(text.encode(errors="replace")) > MAX_INTERJECTION_BYTES:
            self.pause = TurnDue(lead)
            return EventReply(refusal="The requester has sent a message.")
        self._give(self._unread, now)
        self.awaits_reply = True
        return EventReply(interjection=text)

    def holds_answer(self) -> bool:
        """The agent has answered. False if that is the run's outcome."""
        self._just_given = 0
        self.model_replied()
        if self._unread:
            self.pause = TurnDue(_OVERTAKEN)
        elif self._needs_verdict:
            self._answers += 1
            self.pause = Candidate(self._answers, self.rejections)
        return self.pause is not None

    def judge(self, verdict: Verdict) -> bool:
        """True if the answer is now the run's outcome."""
        if not (isinstance(self.pause, Candidate) and self.pause.number == verdict.number):
            return False
        if verdict.problem:
            self.rejections += 1
            self.pause = TurnDue(_REJECTED.format(problem=verdict.problem))
        else:
            self.pause = TurnDue(_OVERTAKEN) if self._unread else None
        return self.pause is None

    def take_due_prompt(self) -> str | None:
        return self.prompt_with(self.pause.lead) if isinstance(self.pause, TurnDue) else None

    def prompt_with(self, lead: str) -> str:
        """The messages in it count as delivered once the agent has taken it.

        Claude Code can put unanswered messages after this prompt, so newer ones then wait for the next step.
        """
        self.pause = TurnStarting(lead, [] if self.awaits_reply else self._unread)
        return self.pause.prompt

    def prompted(self, text: str, now: float, *, is_task: bool) -> None:
        """The agent has taken a prompt of ours."""
        turn, self.pause = self.pause, None
        lead, messages = turn if isinstance(turn, TurnStarting) and turn.messages else (text, [])
        if lead:
            self._journal.write("Prompt" if is_task else "Runner", lead, LOGGED_PROMPT_BYTES)
            self._journal.message("user", lead, now)
        self._give(messages, now)

    def take_back(self) -> None:
        """The agent is being stopped, and has not saved what it was last given."""
        self.awaits_reply &= not self._just_given
        self.delivered, self._just_given = self.delivered - self._just_given, 0

    def yield_to_person(self) -> None:
        """What they have typed answers any question."""
        self._question = self.pause = None
        self._just_given = 0

    def _give(self, messages: list[str], now: float) -> None:
        self.delivered, self._just_given = self.delivered + len(messages), len(messages)
        for text in messages:
            self._journal.write("Message", text, LOGGED_PROMPT_BYTES)
            self._journal.message("user", text, now)
