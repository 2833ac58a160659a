"""Answers from memory the two questions that come before each new run, where a list would say "none"."""

import asyncio
import contextlib
import time
from collections import deque
from dataclasses import dataclass

from subagent.api.base import GROUP
from subagent.client import Client, Run, SubagentError
from subagent.client.cache import RunCache

OWNER_LABEL = f"{GROUP}/owner"
# A run has this label until the gateway sees that it has ended. The check of an owner's limit lists only
# the labelled runs, and not the owner's whole history.
COUNTED_LABEL = f"{GROUP}/counted"
# Equal for identical calls of one user and chat. Only a run that such a call may join has it.
JOINABLE_LABEL = f"{GROUP}/joinable"
# Longer than a watch can be dead unnoticed.
_OWN_SECONDS = 90
_FILL_SECONDS = 20


@dataclass(frozen=True, slots=True)
class _Counted:
    uid: str
    owner: str
    joinable: str | None
    is_live: bool


def _counted(run: Run) -> _Counted | None:
    labels = run.metadata.labels
    if COUNTED_LABEL not in labels:
        return None
    return _Counted(run.uid, labels.get(OWNER_LABEL, ""), labels.get(JOINABLE_LABEL), not run.is_final)


class _JustCreated:
    """The runs that this replica created in the last `_OWN_SECONDS`, oldest first."""

    def __init__(self) -> None:
        self._by_owner: dict[str, list[_Counted]] = {}
        self._expiries: deque[tuple[float, str]] = deque()

    def add(self, run: _Counted) -> None:
        self._forget_expired()
        self._by_owner.setdefault(run.owner, []).append(run)
        self._expiries.append((time.monotonic() + _OWN_SECONDS, run.owner))

    def of(self, owner: str) -> list[_Counted]:
        self._forget_expired()
        return self._by_owner.get(owner, [])

    def _forget_expired(self) -> None:
        while self._expiries and self._expiries[0][0] < time.monotonic():
            _, owner = self._expiries.popleft()
            del self._by_owner[owner][0]
            if not self._by_owner[owner]:
                del self._by_owner[owner]


class CountedRuns:
    """The cache lags, so no refusal and no join rests on it. In doubt, the caller asks the API server."""

    def __init__(self, client: Client) -> None:
        self._cache = RunCache(client.changes, _counted, index_by=lambda run: run.owner)
        self._just_created = _JustCreated()

    def created(self, run: Run) -> None:
        """This replica's runs count before the watch brings them."""
        if counted := _counted(run):
            self._just_created.add(counted)

    async def is_well_below(self, limit: int, owner: str) -> bool:
        """Half the limit is the margin for what other replicas have just created."""
        if not await self._is_current():
            return False
        runs = {run.uid: run.is_live for run in self._runs_of(owner)}
        return len(runs) < limit and 2 * (sum(runs.values()) + 1) <= limit

    async def has_none_to_join(self, label: str, owner: str) -> bool:
        return await self._is_current() and not any(run.joinable == label for run in self._runs_of(owner))

    async def _is_current(self) -> bool:
        """A burst waits for the first list. With a list for each call, that one might never get through."""
        with contextlib.suppress(SubagentError, TimeoutError):
            async with asyncio.timeout(_FILL_SECONDS):
                await self._cache.fill()
            return not self._cache.trouble
        return False

    def _runs_of(self, owner: str) -> list[_Counted]:
        """A run can come twice, the watch's state last."""
        return [*self._just_created.of(owner), *self._cache.indexed(owner)]
