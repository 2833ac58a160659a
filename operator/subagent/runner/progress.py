"""What a run takes along to another pod, beside its files. It is part of the archive's released format."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from subagent.wire.reports import ActionEntry, TokenUsage


@dataclass(frozen=True)
class Progress:
    run_uid: str
    started_at: float
    prompted: bool  # the agent has been given the task
    session_id: str
    usage: TokenUsage
    spent_usd: float  # also where `usage` has no cost, because the prices were guessed
    actions: list[ActionEntry]
    messages_delivered: int = 0
    rejections: int = 0  # of answers that did not fit the output schema
    was_waiting: bool = False  # so no command was cut off
    awaited_reply: bool = False  # from the model, to the last messages delivered

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> Progress:
        usage = {each.name: stored["usage"].get(each.name, each.default) for each in fields(TokenUsage)}
        actions = [ActionEntry(each["at"], each["text"]) for each in stored["actions"]]
        known = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        known.update(usage=TokenUsage(**usage), actions=actions)
        return cls(**known)
