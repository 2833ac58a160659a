"""Where each session stands in a script."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .records import Request, Stats
from .steps import Echo, Hold, Stall, Step

HANG_UP_POLL_SECONDS = 0.25
PAST_THE_END = Echo("user", "You said: ")


@dataclass(frozen=True)
class Computed(Step):
    """A built-in script's step that depends on the conversation."""

    compute: Callable[[Request], Step]


class Playback:
    def __init__(self, steps: Sequence[Step], keys: Sequence[str] = ()) -> None:
        self.keys = keys
        self._steps = steps
        self._changed = threading.Condition()
        self._taken: dict[str, int] = {}
        self._started: set[str] = set()
        self._active: set[str] = set()
        self._open_gates: set[str] = set()
        self._requests = self._openings = self._peak = self._waiting = 0

    def play(self, request: Request, opening: bool, check_connected: Callable[[], None]) -> Step:
        """Wait out any pauses and return the step that answers the request."""
        session = request.session
        with self._changed:
            self._arrive(session, opening)
            while isinstance(step := self._take(session), Hold | Stall):
                self._pause(step, check_connected)
        return step.compute(request) if isinstance(step, Computed) else step

    def end_turn(self, session: str) -> None:
        with self._changed:
            self._active.discard(session)

    def release(self, gate: str) -> None:
        with self._changed:
            self._open_gates.add(gate)
            self._changed.notify_all()

    def stats(self) -> Stats:
        with self._changed:
            finished = len(self._taken) - len(self._active)
            return Stats(
                self._requests, len(self._started), self._openings, finished, self._peak, self._waiting
            )

    def _arrive(self, session: str, opening: bool) -> None:
        self._requests += 1
        if opening:
            self._openings += 1
            self._started.add(session)
        # A resumed conversation may come back under a new session id.
        self._taken.setdefault(session, 0 if opening else max(self._taken.values(), default=0))
        self._active.add(session)
        self._peak = max(self._peak, len(self._active))

    def _take(self, session: str) -> Step:
        position = self._taken[session]
        self._taken[session] += 1
        for step in self._steps:
            if position < step.times:
                return step
            position -= step.times
        return PAST_THE_END

    def _pause(self, step: Hold | Stall, check_connected: Callable[[], None]) -> None:
        began = time.monotonic()

        def remaining() -> float:
            if isinstance(step, Hold):
                return 0 if step.gate in self._open_gates else HANG_UP_POLL_SECONDS
            return min(began + step.seconds - time.monotonic(), HANG_UP_POLL_SECONDS)

        self._waiting += 1
        try:
            while (seconds := remaining()) > 0:
                self._changed.wait(seconds)
                check_connected()
        finally:
            self._waiting -= 1
