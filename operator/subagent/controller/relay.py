"""One open exec stream to a container's relay: command lines go in, report lines come out."""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator

from subagent.controller import metrics
from subagent.kube.client import Kube
from subagent.kube.errors import KubeError
from subagent.kube.exec import Process, execute
from subagent.wire import commands
from subagent.wire.layout import BUNDLE_COMMAND
from subagent.wire.reports import MAX_REPORT_BYTES

COMMAND = (*BUNDLE_COMMAND, "relay")
# Until it is sent a line, a parked stream carries nothing, and costs its sandbox only a sleeping shell.
PARKED_COMMAND = ("sh", "-c", 'read -r _ && exec "$@"', "parked", *COMMAND)

_SEND_TIMEOUT_SECONDS = 5
# A sandbox that floods us is read no faster than this, so it cannot slow other runs.
_BYTES_PER_SECOND = 2_000_000
_LEAST_PAUSE_SECONDS = 0.005


class Relay:
    def __init__(self, process: Process, is_parked: bool) -> None:
        self._process = process
        self._is_parked = is_parked
        self._last_sent = b""  # a digest, since a start holds the prompt and the input files

    async def unpark(self) -> None:
        if self._is_parked:
            self._is_parked = False
            await self._write(b"\n")

    async def send(self, command: commands.Command) -> None:
        await self.unpark()
        line = commands.encode(command)
        if (digest := hashlib.sha256(line).digest()) != self._last_sent:
            self._last_sent = digest
            await self._write(line)

    async def reports(self) -> AsyncIterator[bytes]:
        """Each is a whole state, so of those that come together only the newest is yielded."""
        pending = b""
        async for chunk in self._process.output():
            *lines, pending = (pending + chunk).split(b"\n")
            if len(pending) > MAX_REPORT_BYTES:
                raise ValueError("it sent a report that is too long")
            if lines:
                yield lines[-1]
            await asyncio.sleep(max(len(chunk) / _BYTES_PER_SECOND, _LEAST_PAUSE_SECONDS))

    async def _write(self, data: bytes) -> None:
        try:
            async with asyncio.timeout(_SEND_TIMEOUT_SECONDS):
                await self._process.write(data)
        except (KubeError, TimeoutError):
            await self._process.close()  # half a line may be out, so only a new stream can go on


@contextlib.asynccontextmanager
async def connect(
    kube: Kube, namespace: str, pod: str, container: str, *, parked: bool
) -> AsyncIterator[Relay]:
    command = PARKED_COMMAND if parked else COMMAND
    async with execute(kube, namespace, pod, container, command, stdin=True, lasting=True) as process:
        with metrics.SANDBOX_CONNECTIONS.track_inprogress():
            yield Relay(process, parked)
