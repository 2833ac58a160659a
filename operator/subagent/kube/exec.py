"""Runs a command in a container, over the API server's WebSocket protocol."""

import contextlib
import json
from collections.abc import AsyncIterator, Iterator, Sequence

import aiohttp

from subagent.kube.client import Kube
from subagent.kube.errors import KubeError, Unreachable
from subagent.kube.resources import PODS

_STDIN, _STDOUT, _STDERR, _STATUS, _RESIZE = range(5)
# The API server translates v5 into SPDY, and so can pass on the node's words when an exec fails. That costs
# it a compressor for each stream. v4 it passes through to the node as it is.
_TRANSLATED, _PASSED_THROUGH = "v5.channel.k8s.io", "v4.channel.k8s.io"
_MAX_STDERR_BYTES = 2**20
_QUOTED_STDERR_BYTES = 4096
_FRAME_BYTES = 32 * 1024


class CommandFailed(KubeError):
    """The command could not be run, or exited with an error. The message is the end of its stderr."""

    def __init__(self, message: str, exit_code: int | None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Process:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data), _FRAME_BYTES):
            await self._send(_STDIN, data[start : start + _FRAME_BYTES])

    async def resize(self, columns: int, rows: int) -> None:
        await self._send(_RESIZE, json.dumps({"Width": columns, "Height": rows}).encode())

    async def close(self) -> None:
        await self._socket.close()

    async def output(self) -> AsyncIterator[bytes]:
        """Yield stdout to its end. Raises CommandFailed, or Unreachable when the outcome is unknown."""
        stderr = bytearray()
        async for frame in self._socket:
            if frame.type != aiohttp.WSMsgType.BINARY or len(frame.data) < 2:
                continue
            channel, data = frame.data[0], frame.data[1:]
            if channel == _STDOUT:
                yield data
            elif channel == _STDERR:
                stderr += data
                if len(stderr) > _MAX_STDERR_BYTES:
                    raise CommandFailed("The command flooded its error output.", None)
            elif channel == _STATUS:
                _raise_for_status(data, bytes(stderr[-_QUOTED_STDERR_BYTES:]))
                return
        raise Unreachable("The connection to the sandbox ended before its command did.")

    async def _send(self, channel: int, data: bytes) -> None:
        try:
            await self._socket.send_bytes(bytes([channel]) + data)
        except (aiohttp.ClientError, ConnectionError) as error:
            raise Unreachable("The connection to the sandbox has ended.") from error


@contextlib.asynccontextmanager
async def execute(
    kube: Kube,
    namespace: str,
    pod: str,
    container: str,
    command: Sequence[str],
    *,
    stdin: bool = False,
    tty: bool = False,
    lasting: bool = False,
) -> AsyncIterator[Process]:
    """Leaving the block closes the command's streams. That does not kill a command which ignores them.

    A `lasting` stream takes less of the API server's memory, but a refusal of it names only an HTTP status.
    """
    protocols = [_PASSED_THROUGH] if lasting else [_TRANSLATED, _PASSED_THROUGH]
    streams = {"stdin": stdin, "stdout": True, "stderr": not tty, "tty": tty}
    params = [("container", container), *(("command", word) for word in command)]
    params += [(name, "true") for name, wanted in streams.items() if wanted]
    async with await kube.websocket(f"{PODS.path(namespace, pod)}/exec", params, protocols) as socket:
        with _freed_at_once(socket):
            yield Process(socket)


@contextlib.contextmanager
def _freed_at_once(socket: aiohttp.ClientWebSocketResponse) -> Iterator[None]:
    """aiohttp's heartbeat leaves a cycle, which would keep the TLS buffers until a full collection."""
    protocol = socket._conn and socket._conn.protocol
    try:
        yield
    finally:
        if protocol is not None:
            protocol._data_received_cb = None


def _raise_for_status(document: bytes, stderr: bytes) -> None:
    status = json.loads(document)
    if status.get("status") == "Success":
        return
    causes = status.get("details", {}).get("causes", [])
    exit_code = next((int(each["message"]) for each in causes if each.get("reason") == "ExitCode"), None)
    raise CommandFailed(stderr.decode(errors="replace").strip() or status.get("message", ""), exit_code)
