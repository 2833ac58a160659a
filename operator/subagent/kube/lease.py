"""Leader election on a Lease.

Only this process's monotonic clock is trusted. A candidate takes over when it has seen the same record
for a whole lease duration, and a leader stops counting as one well before that, whether or not its
renewal ever returns.
"""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from subagent.kube.client import Json, Kube
from subagent.kube.errors import Conflict, KubeError
from subagent.kube.resources import LEASES
from subagent.kube.watch import next_change

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Timing:
    duration: int = 15
    renew_deadline: float = 10
    renew_every: float = 2
    retry_every: float = 1


class Lease:
    def __init__(
        self, kube: Kube, namespace: str, name: str, identity: str, timing: Timing | None = None
    ) -> None:
        self._kube = kube
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._timing = timing or Timing()
        self._record: Json | None = None
        self._record_seen_at = 0.0
        self._record_is_current = False
        self._held_until = 0.0

    @property
    def is_held(self) -> bool:
        """Ask before every effect: a frozen process wakes up with no notice that time has passed."""
        return time.monotonic() < self._held_until

    async def notice(self) -> None:
        """Starts the time after which a holder that has died can be replaced."""
        with contextlib.suppress(KubeError):
            await self._observe()

    async def acquire(self) -> None:
        while not await self._attempt():
            await self._wait_for_a_chance()

    async def hold(self) -> None:
        """Renew, and return when the lease is lost."""
        while self.is_held:
            await asyncio.sleep(min(self._timing.renew_every, self._held_until - time.monotonic()))
            if self.is_held:
                await self._attempt()

    async def release(self) -> None:
        if self.is_held:
            self._held_until = 0
            with contextlib.suppress(KubeError, TimeoutError):  # then it just expires
                async with asyncio.timeout(self._timing.renew_deadline):
                    try:
                        await self._vacate()
                    except Conflict:  # with our last renewal, which was cancelled on its way
                        await self._vacate()

    async def _vacate(self) -> None:
        await self._observe()
        if self._holder == self._identity:
            await self._write(holder="")

    @property
    def _holder(self) -> str:
        return self._record["spec"].get("holderIdentity", "") if self._record else ""

    @property
    def _is_anothers(self) -> bool:
        return self._holder not in ("", self._identity)

    async def _wait_for_a_chance(self) -> None:
        """Until another's record changes, as when it resigns, or expires. Without a watch, this polls."""
        expires_in = self._record_seen_at + self._timing.duration - time.monotonic()
        # A watch from an outdated record would return at once.
        if self._record and self._record_is_current and self._is_anothers and expires_in > 0:
            try:
                async with asyncio.timeout(expires_in):
                    await next_change(self._kube, LEASES, self._record)
                return
            except TimeoutError:
                return
            except KubeError as error:
                log.debug("Cannot watch Lease %s/%s: %s", self._namespace, self._name, error)
        await asyncio.sleep(self._timing.retry_every)

    async def _attempt(self) -> bool:
        began = time.monotonic()
        patience = self._held_until - began if self.is_held else self._timing.renew_deadline
        try:
            async with asyncio.timeout(patience):
                await self._observe()
                expired = began - self._record_seen_at > self._timing.duration
                if self._is_anothers and not expired:
                    self._held_until = 0
                    return False
                await self._write(holder=self._identity)
        except Conflict:
            return False
        except (KubeError, TimeoutError) as error:
            log.warning("Cannot use Lease %s/%s: %s", self._namespace, self._name, str(error) or "no answer")
            return False
        self._held_until = began + self._timing.renew_deadline
        return True

    async def _observe(self) -> None:
        self._record_is_current = False
        record = await self._kube.find(LEASES, self._namespace, self._name)
        self._record_is_current = True
        if record != self._record:
            self._record, self._record_seen_at = record, time.monotonic()

    async def _write(self, holder: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        record = self._record or {"metadata": {"name": self._name, "namespace": self._namespace}, "spec": {}}
        spec = record["spec"] | {"holderIdentity": holder, "renewTime": now}
        if holder and holder != self._holder:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        body = record | {"spec": spec | {"leaseDurationSeconds": self._timing.duration}}
        if self._record:
            await self._kube.replace(LEASES, body)
        else:
            await self._kube.create(LEASES, self._namespace, body)
