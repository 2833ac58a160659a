"""Keeps the exec streams that this replica needs.

An open stream makes no requests, so quiet runs cost the API server nothing. Warm pods are connected
before they are claimed, which takes the exec out of their start.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from subagent.api.run import Run
from subagent.controller import needs, relay
from subagent.controller.hearing import Hearing, Listener, Peer
from subagent.controller.needs import Need
from subagent.controller.pod import Pod
from subagent.controller.report import SandboxStatus
from subagent.controller.store import Store
from subagent.controller.turnstile import Turnstile
from subagent.kube.backoff import Backoff
from subagent.kube.client import Kube
from subagent.kube.errors import KubeError
from subagent.wire import commands
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER

log = logging.getLogger(__name__)

# Needs also change as time passes, so all are reviewed this often.
REVIEW_SECONDS = 10
# A need counts for this long after it has passed, as it is likely to return.
LINGER_SECONDS = 30
# How many may be connecting at once, for each need that can wait.
AT_ONCE = {Need.PARKED: 16, Need.IN_TURN: 16, Need.ONE_REPORT: 2}

_CONTAINERS = (AGENT_CONTAINER, PROXY_CONTAINER)
# Early attempts are few and brief, so that a burst or a slow pull causes hardly any.
_MOST_EARLY = 4
_EARLY_PERIOD = timedelta(seconds=4)
_EARLY_PAUSE_SECONDS = 0.2
_BATCH = 100  # of a walk over all sandboxes, before other tasks have their turn


@dataclass(slots=True)
class _Stream:
    namespace: str
    pod_name: str
    task: asyncio.Task[None] = field(init=False)
    need: Need = Need.NONE
    lingers_until: float = 0
    open: relay.Relay | None = None

    @property
    def lingers(self) -> bool:
        return time.monotonic() < self.lingers_until

    def want(self, need: Need) -> None:
        if need >= self.need or not self.lingers:
            self.need = need
            self.lingers_until = time.monotonic() + LINGER_SECONDS if need >= Need.IN_TURN else 0


class Streams:
    """A standby's, until `leading` makes them the leader's."""

    def __init__(self, kube: Kube, store: Store) -> None:
        self._kube = kube
        self._store = store
        self._hearing = Hearing()
        self._streams: dict[Peer, _Stream] = {}
        self._early: set[Peer] = set()  # not yet running, by the pod's status
        self._turnstiles = {need: Turnstile(at_once) for need, at_once in AT_ONCE.items()}
        self.is_prepared = asyncio.Event()  # once each sandbox that was there at the start has been tried
        store.pods.listeners.append(self._on_pod)
        store.runs.listeners.append(self._on_run)

    def sandbox(self, pod_uid: str | None) -> SandboxStatus:
        return self._hearing.of(pod_uid or "")

    async def serve(self) -> None:
        """Call once the store is filled."""
        try:
            await self._review()
            await self._turnstiles[Need.PARKED].drained()
            self.is_prepared.set()
            while True:
                await asyncio.sleep(REVIEW_SECONDS)
                await self._review()
        finally:
            await self._close()

    @contextlib.asynccontextmanager
    async def leading(self, listener: Listener) -> AsyncIterator[None]:
        """Nothing that was heard in the block outlives it."""
        self._hearing.listener = listener
        try:
            await self._review()
            yield
        finally:
            self._hearing = Hearing()
            await self._close()

    async def send(self, pod: Pod, container: str, command: commands.Command) -> None:
        """Without an open stream, this only asks for one. Its first report wakes the run to send again."""
        self._tend(pod, container, Need.NOW)
        stream = self._streams.get(Peer(pod.uid, container))
        opened = stream.open if stream else None
        self._hearing.note_command(Peer(pod.uid, container), command, is_sent=bool(opened))
        if opened:
            await opened.send(command)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if pod := new or old:
            self._follow(pod.uid)

    def _on_run(self, _: Run | None, new: Run | None) -> None:
        for pod in self._store.pods_of(new) if new else ():
            self._follow(pod.uid)

    async def _review(self) -> None:
        for count, pod in enumerate(self._store.pods, 1):
            self._follow(pod.uid)
            stream = self._streams.get(Peer(pod.uid, AGENT_CONTAINER))
            if self._hearing.listener and stream and stream.open:
                await stream.open.unpark()
            if not count % _BATCH:
                await asyncio.sleep(0)
        self._hearing.forget_lost(self._store)

    def _follow(self, pod_uid: str) -> None:
        if not (pod := self._store.pods.by_uid(pod_uid)):
            for container in _CONTAINERS:
                self._hang_up(Peer(pod_uid, container))
            return
        for container in (each.name for each in pod.spec.containers if each.name in _CONTAINERS):
            self._tend(pod, container, self._need(pod, container))

    def _need(self, pod: Pod, container: str) -> Need:
        run = self._store.runs.by_uid(pod.run_uid)
        if not self._hearing.listener:
            return needs.of_standby(container, run, datetime.now(UTC))
        profile = self._store.profiles.get(run.namespace, run.profile_name) if run else None
        return needs.of_leader(container, run, profile, self.sandbox(pod.uid))

    def _tend(self, pod: Pod, container: str, need: Need) -> None:
        peer, state = Peer(pod.uid, container), pod.state_of(container)
        stream = self._streams.get(peer)
        is_wanted = need or (stream and stream.lingers)
        if pod.has_ended or state.terminated or not (is_wanted and self._store.pods.by_uid(pod.uid)):
            self._hang_up(peer)
        elif state.running is not None:
            self._early.discard(peer)
            stream = self._keep(peer, pod, need)
            self._hearing.note_wanted(peer, is_urgent=stream.need is Need.NOW, is_open=bool(stream.open))
        elif not stream and need is Need.NOW and self._is_worth_trying_early(pod):
            self._early.add(peer)
            self._keep(peer, pod, need)

    def _is_worth_trying_early(self, pod: Pod) -> bool:
        """A container takes an exec up to a second before its status says that it runs."""
        is_new = datetime.now(UTC) < pod.created + _EARLY_PERIOD
        return bool(pod.run_uid and pod.spec.node_name and is_new and len(self._early) < _MOST_EARLY)

    def _keep(self, peer: Peer, pod: Pod, need: Need) -> _Stream:
        if not (stream := self._streams.get(peer)):
            stream = self._streams[peer] = _Stream(pod.namespace, pod.name)
            stream.task = asyncio.create_task(self._stay(peer, stream, pod.created + _EARLY_PERIOD))
        stream.want(need)
        if stream.need >= Need.IN_TURN:
            for slower, turnstile in self._turnstiles.items():
                if stream.need is Need.NOW or slower is Need.ONE_REPORT:
                    turnstile.hurry(peer)
        return stream

    def _hang_up(self, peer: Peer) -> None:
        self._early.discard(peer)
        if stream := self._streams.pop(peer, None):
            stream.task.cancel()
            del stream.task  # its traceback will hold the stream, and that cycle the closed socket
            self._hearing.note_hung_up(peer)

    async def _close(self) -> None:
        tasks = [stream.task for stream in self._streams.values()]
        for peer in list(self._streams):
            self._hang_up(peer)
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _stay(self, peer: Peer, stream: _Stream, early_until: datetime) -> None:
        """Stays connected until it is cancelled."""
        while peer in self._early:
            await asyncio.sleep(_EARLY_PAUSE_SECONDS)
            with contextlib.suppress(Exception):  # most attempts come too soon, and the later ones tell why
                await self._connect(peer, stream)
            if peer in self._early and datetime.now(UTC) > early_until:
                self._hang_up(peer)  # it is tried again when the status says that it runs
        backoff, context = Backoff(), {"namespace": stream.namespace}
        while self._streams.get(peer) is stream:  # an error in closing can take a cancellation's place
            try:
                await self._connect(peer, stream)
                error = "the relay exited"
            except ValidationError:
                error = "it sent a report that is not valid"
            except (KubeError, ValueError) as problem:
                error = str(problem)
            except Exception:  # the task's end would go unnoticed, and leave the run unheard for good
                log.exception("A stream to %s failed", stream.pod_name, extra=context)
                error = "the operator failed, as its log tells"
            log.debug("No stream to %s/%s: %s", stream.pod_name, peer.container, error, extra=context)
            if listener := self._hearing.listener:
                self._hearing.note_error(peer, error)
                listener.on_change(peer.pod_uid)
            await backoff.wait()

    async def _connect(self, peer: Peer, stream: _Stream) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with self._turn(peer, stream.need):
                where = stream.namespace, stream.pod_name, peer.container
                connecting = relay.connect(self._kube, *where, parked=not self._hearing.listener)
                opened = stream.open = await stack.enter_async_context(connecting)
            try:
                if self._hearing.listener:
                    await opened.unpark()
                async for line in opened.reports():
                    self._receive(peer, line)
            finally:
                stream.open = None
                self._hearing.note_connected(peer, False)

    @contextlib.asynccontextmanager
    async def _turn(self, peer: Peer, need: Need) -> AsyncIterator[None]:
        turnstile = self._turnstiles.get(need)
        with self._hearing.excusing(peer):
            if turnstile:
                await turnstile.enter(peer)
        try:
            yield
        finally:
            if turnstile:
                turnstile.leave(peer)

    def _receive(self, peer: Peer, line: bytes) -> None:
        if not (listener := self._hearing.listener):
            raise ValueError("it reported on a parked stream")
        if self._hearing.note_report(peer, line):
            self._follow(peer.pod_uid)
            listener.on_change(peer.pod_uid)
        else:
            listener.on_activity(peer.pod_uid)
