"""Looks into a run's pod, by exec and through its log."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Iterator

import aiohttp

from subagent.api.labels import RUN_UID
from subagent.api.run import Run
from subagent.api.status import ConditionType
from subagent.client.errors import (
    AccessDenied,
    ConnectionLost,
    NoSandbox,
    SandboxError,
    SubagentError,
    explained,
)
from subagent.kube.client import Json, Kube
from subagent.kube.errors import Forbidden, Invalid, Unreachable
from subagent.kube.exec import CommandFailed, Process, execute
from subagent.kube.resources import PODS
from subagent.kube.transport import REQUEST_TIMEOUT
from subagent.wire import terminal as frames
from subagent.wire.layout import AGENT_CONTAINER, BUNDLE_COMMAND

MAX_SILENCE_SECONDS = 120
_MAX_ERROR_CHARACTERS = 500
_UNKNOWN_COMMAND = 2  # the runner's exit code


class Terminal:
    """The agent's screen and keyboard."""

    def __init__(self, process: Process, read_only: bool) -> None:
        self._process = process
        self._sending = asyncio.Lock()
        self.read_only = read_only

    async def output(self) -> AsyncGenerator[bytes, None]:
        """Yield what an xterm should draw, until tmux detaches or ends."""
        with _as_sandbox_errors():
            async for chunk in self._process.output():
                yield chunk

    async def write(self, keys: bytes) -> None:
        """Send keystrokes. A read-only terminal sends nothing, since tmux obeys some keys even then."""
        if not self.read_only:
            await self._send(frames.keys(keys))

    async def leave(self) -> None:
        """End a takeover, and with it `output`. Merely closing counts as a lost connection."""
        if not self.read_only:
            await self._send(frames.LEAVE)

    async def resize(self, columns: int, rows: int) -> None:
        await self._send(frames.resize(columns, rows))

    async def _send(self, frame: bytes) -> None:
        async with self._sending:  # a long paste takes several writes, and nothing may come between them
            with _as_sandbox_errors():
                await self._process.write(frame)

    async def _keep_attached(self) -> None:
        with contextlib.suppress(SubagentError):  # output() raises the same failure to its reader
            while True:
                await asyncio.sleep(frames.HEARTBEAT_SECONDS)
                await self._send(frames.HEARTBEAT)


class LivePod:
    """The pod of `run`. Needs `get` on pods and pods/log, and `get` and `create` on pods/exec."""

    def __init__(self, kube: Kube, run: Run) -> None:
        self._kube = kube
        self._run = run

    async def logs(self, *, follow: bool = False, tail: int | None = None) -> AsyncGenerator[bytes, None]:
        """Yield the agent container's log in chunks. Following lasts as long as the sandbox does."""
        path = f"{PODS.path(self._run.namespace, await self._pod())}/log"
        params = {"container": AGENT_CONTAINER, "follow": str(follow).lower()}
        if tail is not None:
            params["tailLines"] = str(tail)
        timeout = aiohttp.ClientTimeout(
            connect=REQUEST_TIMEOUT.total, sock_read=None if follow else MAX_SILENCE_SECONDS
        )
        async with self._absent_once_ended():
            with explained():
                try:
                    async with self._kube.stream("GET", path, params=params, timeout=timeout) as response:
                        async for chunk in response.content.iter_any():
                            yield chunk
                except Invalid as error:  # the kubelet answers 400 until the container has started
                    raise self._absence() from error

    @contextlib.asynccontextmanager
    async def terminal(
        self, *, read_only: bool, columns: int = 80, rows: int = 24
    ) -> AsyncIterator[Terminal]:
        """Attach to the agent's tmux session. The pod detaches by itself if this process dies."""
        size = (str(max(1, min(cells, frames.MAX_CELLS))) for cells in (columns, rows))
        mode = [frames.READ_ONLY] if read_only else []
        async with self._execute("terminal", *size, *mode, stdin=True) as process:
            terminal = Terminal(process, read_only)
            heartbeat = asyncio.create_task(terminal._keep_attached())
            try:
                yield terminal
            finally:
                heartbeat.cancel()

    async def output(self, *words: str) -> AsyncGenerator[bytes, None]:
        """What one of the runner's `exports` writes."""
        async with self._absent_once_ended(), self._execute(*words) as process:
            output = process.output()
            while chunk := await _next_chunk(output):
                yield chunk

    @contextlib.asynccontextmanager
    async def _execute(self, *words: str, stdin: bool = False) -> AsyncIterator[Process]:
        if not self._run.status.attach_command:
            raise self._absence()
        where = (self._run.namespace, await self._pod(), AGENT_CONTAINER)
        async with contextlib.AsyncExitStack() as stack:
            with explained():
                command = execute(self._kube, *where, (*BUNDLE_COMMAND, *words), stdin=stdin)
                try:
                    process = await stack.enter_async_context(command)
                except Forbidden as error:  # a refused WebSocket does not say why
                    raise AccessDenied(
                        f"You may not enter the sandbox of run {self._run.name}. That takes the right to "
                        "exec into pods and, where the chart has multiUser, that the run is your own."
                    ) from error
            with _as_sandbox_errors():
                yield process

    @contextlib.asynccontextmanager
    async def _absent_once_ended(self) -> AsyncIterator[None]:
        """A pod that ends during a request fails it in one of many ways, in the container runtime's words."""
        try:
            yield
        except NoSandbox:
            raise
        except SubagentError as error:
            if _has_ended(await self._find()):
                raise self._absence() from error
            raise

    async def _pod(self) -> str:
        if not (pod := await self._find()):
            raise self._absence()
        return str(pod["metadata"]["name"])

    async def _find(self) -> Json | None:
        """The pod, if it has this run's work. A resume or a move may have happened since the run was read."""
        status = self._run.status
        if not status.pod_name or status.moving_since:  # the next pod has yet to restore it all
            return None
        with explained():
            pod = await self._kube.find(PODS, self._run.namespace, status.pod_name)
        if not pod or pod["metadata"].get("labels", {}).get(RUN_UID) != self._run.uid:
            return None
        return pod if status.pod_uid in (None, pod["metadata"]["uid"]) else None

    def _absence(self) -> NoSandbox:
        name, status = self._run.name, self._run.status
        if status.resumed_by:
            return NoSandbox(f"Run {name} has handed its sandbox on: use run {status.resumed_by}.")
        if status.suspension:
            cure = "wait until it works again" if status.suspension.woken else "a message wakes it"
            return NoSandbox(f"Run {name} is suspended, and has no pod: {cure}.")
        if status.moving_since:
            return NoSandbox(f"Run {name} is moving to a new pod: wait until it works again.")
        if not self._run.is_final and status.start_time:
            return NoSandbox(f"The pod of run {name} has ended: its status will say whether it goes on.")
        if not self._run.is_final:
            return NoSandbox(f"Run {name} has no sandbox yet ({status.reason}): wait until it has started.")
        if not status.pod_name:
            return NoSandbox(f"Run {name} ended before it had a sandbox ({status.reason}): see its status.")
        gone, archived = f"The sandbox of run {name} has gone", status.condition(ConditionType.ARCHIVED)
        if status.holds(ConditionType.ARCHIVED):
            return NoSandbox(f"{gone}: its work is in the archive, and a resume opens it in a new one.")
        why = f" {archived.message}" if archived and archived.message else ""
        return NoSandbox(f"{gone}: to keep one longer after its run, raise keepAliveSeconds.{why}")


def _has_ended(pod: Json | None) -> bool:
    if not pod or "deletionTimestamp" in pod["metadata"]:
        return True
    containers = pod.get("status", {}).get("containerStatuses", [])
    return any(each["name"] == AGENT_CONTAINER and "terminated" in each["state"] for each in containers)


@contextlib.contextmanager
def _as_sandbox_errors() -> Iterator[None]:
    try:
        yield
    except CommandFailed as error:
        if error.exit_code == _UNKNOWN_COMMAND:
            raise SandboxError("The sandbox is of an earlier version, which cannot give this.") from error
        last_line = str(error).rpartition("\n")[2]
        sentence = "".join(filter(str.isprintable, last_line))[:_MAX_ERROR_CHARACTERS]
        raise SandboxError(sentence or "The sandbox failed without a word: read the run's logs.") from error
    except Unreachable as error:
        raise ConnectionLost(
            "The connection to the sandbox was lost: check the run, then try again."
        ) from error


async def _next_chunk(output: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(MAX_SILENCE_SECONDS):
            return await anext(output, b"")
    except TimeoutError as error:
        raise SandboxError(
            f"The sandbox sent nothing for {MAX_SILENCE_SECONDS} seconds: try again."
        ) from error
