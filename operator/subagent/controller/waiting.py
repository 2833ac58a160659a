"""One profile's unfinished runs, and whose turn it is."""

import bisect
import heapq
import itertools
from collections import Counter
from datetime import datetime

from subagent.api.identity import account_of
from subagent.api.run import Run

Position = tuple[datetime | None, int, str]


class AdmissionQueue:
    def __init__(self) -> None:
        self.admitted: dict[str, Run] = {}
        self.unbound: dict[str, Run] = {}  # those of them that have no pod of their own yet
        self.waiting: list[Run] = []  # oldest first
        self._waiting_of: dict[str, list[Run]] = {}  # the same, by user
        self._running: Counter[str] = Counter()
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)
        self._fair: tuple[int, dict[str, Run]] | None = None  # the latest answer, and for how many slots

    def replace(self, old: Run | None, new: Run | None, is_admitted: bool) -> None:
        was_admitted = old is not None and old.uid in self.admitted
        if old:
            self._remove(old)
        if new and is_admitted:
            self.admitted[new.uid] = new
            if not new.status.pod_uid:
                self.unbound[new.uid] = new
            self._running[account_of(new)] += 1
            if not was_admitted:
                self._last_turn[account_of(new)] = next(self._turns)
        elif new and _is_eligible(new):
            self._last_turn.setdefault(account_of(new), next(self._turns))  # a newcomer stands at the back
            for runs in (self.waiting, self._waiting_of.setdefault(account_of(new), [])):
                bisect.insort(runs, new, key=_position)
        if old and not (self._running[account_of(old)] or account_of(old) in self._waiting_of):
            del self._running[account_of(old)]
            self._last_turn.pop(account_of(old), None)
        self._fair = None

    def is_next(self, run: Run, slots: int, is_fair: bool) -> bool:
        if is_fair:
            return run.uid in self._fair_turns(slots)
        index = _index(self.waiting, run)
        return index is not None and index < slots

    def ahead_of(self, run: Run) -> int:
        return _index(self.waiting, run) or 0

    def next_up(self, slots: int, is_fair: bool) -> list[Run]:
        return list(self._fair_turns(slots).values()) if is_fair else self.waiting[: max(0, slots)]

    def _fair_turns(self, slots: int) -> dict[str, Run]:
        """The user with the fewest running goes first, and of those the one whose last turn is oldest."""
        if slots > 0 and not (self._fair and self._fair[0] == slots):
            ranked = (
                (self._running[user] + ahead, self._last_turn.get(user, 0), _position(run), run)
                for user, runs in self._waiting_of.items()
                for ahead, run in enumerate(runs[:slots])
            )
            self._fair = slots, {run.uid: run for *_, run in heapq.nsmallest(slots, ranked)}
        return self._fair[1] if self._fair and slots > 0 else {}

    def _remove(self, run: Run) -> None:
        self.unbound.pop(run.uid, None)
        if self.admitted.pop(run.uid, None):
            self._running[account_of(run)] -= 1
        for runs in (self.waiting, self._waiting_of.get(account_of(run), [])):
            if (index := _index(runs, run)) is not None:
                del runs[index]
        if self._waiting_of.get(account_of(run)) == []:
            del self._waiting_of[account_of(run)]


def _index(runs: list[Run], run: Run) -> int | None:
    index = bisect.bisect_left(runs, _position(run), key=_position)
    return index if index < len(runs) and runs[index].uid == run.uid else None


def arrival_order(run: Run) -> int:
    """Creation times are whole seconds. Within one, the resourceVersion before our first write decides."""
    return run.status.queue_order or (0 if run.status.suspension else int(run.metadata.resource_version))


def _position(run: Run) -> Position:
    return run.metadata.creation_timestamp, arrival_order(run), run.uid


def _is_eligible(run: Run) -> bool:
    awaits_predecessor = run.spec.resume_from and not run.status.inherited
    sleeps = run.status.suspension and not run.status.suspension.woken
    return not (
        awaits_predecessor or sleeps or run.spec.cancel or run.metadata.deletion_timestamp or run.unreadable
    )
