"""Spreads out the connections that fall due together, as for a new leader or after an outage.

Thousands of handshakes at once would time out together, and starve the writes and the Lease meanwhile.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable

# A handshake with a dead node takes 20 s to fail, and must not hold up those with living ones.
LONGEST_TURN_SECONDS = 0.5


class Turnstile:
    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._waiting: OrderedDict[Hashable, asyncio.Event] = OrderedDict()
        self._inside: dict[Hashable, asyncio.TimerHandle] = {}

    async def enter(self, key: Hashable) -> None:
        turn = self._waiting[key] = asyncio.Event()
        self._admit()
        try:
            await turn.wait()
        finally:
            if self._waiting.get(key) is turn:
                del self._waiting[key]

    async def drained(self) -> None:
        """Returns when all who are about to enter, or have, have had their turn."""
        last = object()
        await asyncio.sleep(0)
        await self.enter(last)
        self.leave(last)

    def hurry(self, key: Hashable) -> None:
        """Lets this one pass at once, if it is waiting."""
        if turn := self._waiting.pop(key, None):
            turn.set()

    def leave(self, key: Hashable) -> None:
        if timer := self._inside.pop(key, None):
            timer.cancel()
            self._admit()

    def _admit(self) -> None:
        while self._waiting and len(self._inside) < self._at_once:
            key, turn = self._waiting.popitem(last=False)
            self._inside[key] = asyncio.get_running_loop().call_later(LONGEST_TURN_SECONDS, self.leave, key)
            turn.set()
