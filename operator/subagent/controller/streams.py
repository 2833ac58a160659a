"""Keeps the exec streams that this replica needs, and what each sandbox has reported through them.

An open stream makes no requests, so quiet runs cost the API server nothing. Warm pods are connected
before they are claimed, which takes the exec out of their start.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from pydantic import ValidationError

from subagent.api.run import Run
from subagent.controller import needs, relay
from subagent.controller.needs import Need
from subagent.controller.pod import Pod
from subagent.controller.report import ProxyStatus, RunnerStatus, SandboxStatus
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
_UNKNOWN = SandboxStatus()
# Early attempts are few and brief, so that a burst or a slow pull causes hardly any.
_MOST_EARLY = 4
_EARLY_PERIOD = timedelta(seconds=4)
_EARLY_PAUSE_SECONDS = 0.2
_BATCH = 100  # of a walk over all sandboxes, before other tasks have their turn


class Listener(NamedTuple):
    """Each is given the pod's UID."""

    on_change: Callable[[str], None]
    on_activity: Callable[[str], None]  # for a report that only tells of further work


class _Key(NamedTuple):
    pod_uid: str
    container: str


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
        self._listener: Listener | None = None
        self._sandboxes: dict[str, SandboxStatus] = {}
        self._streams: dict[_Key, _Stream] = {}
        self._early: set[_Key] = set()  # not yet running, by the pod's status
        self._turnstiles = {need: Turnstile(at_once) for need, at_once in AT_ONCE.items()}
        self.is_prepared = asyncio.Event()  # once each sandbox that was there at the start has been tried
        store.pods.listeners.append(self._on_pod)
        store.runs.listeners.append(self._on_run)

    def sandbox(self, pod_uid: str | None) -> SandboxStatus:
        return self._sandboxes.get(pod_uid or "") or _UNKNOWN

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
        self._listener = listener
        try:
            await self._review()
            yield
        finally:
            self._listener = None
            await self._close()

    async def send(self, pod: Pod, container: str, command: commands.Command) -> None:
        """Without an open stream, this only asks for one. Its first report wakes the run to send again."""
        self._tend(pod, container, Need.NOW)
        stream = self._streams.get(_Key(pod.uid, container))
        opened = stream.open if stream else None
        if container == AGENT_CONTAINER and isinstance(command, commands.Stop):
            known, now = self.sandbox(pod.uid), datetime.now(UTC)
            sent_at = (known.stop_sent_at or now) if opened else None
            self._update(pod.uid, stop_wanted_at=known.stop_wanted_at or now, stop_sent_at=sent_at)
        elif isinstance(command, commands.Start):
            self._update(pod.uid, stop_wanted_at=None, stop_sent_at=None)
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
            stream = self._streams.get(_Key(pod.uid, AGENT_CONTAINER))
            if self._listener and stream and stream.open:
                await stream.open.unpark()
            if not count % _BATCH:
                await asyncio.sleep(0)
        # A lost pod's last reports may hold an answer that is not yet in status.
        if lost := [uid for uid in self._sandboxes if not self._store.pods.by_uid(uid)]:
            unanswered = {run.status.pod_uid for run in self._store.runs if not run.is_final}
            for uid in set(lost) - unanswered:
                del self._sandboxes[uid]

    def _follow(self, pod_uid: str) -> None:
        if not (pod := self._store.pods.by_uid(pod_uid)):
            for container in _CONTAINERS:
                self._hang_up(_Key(pod_uid, container))
            return
        for container in (each.name for each in pod.spec.containers if each.name in _CONTAINERS):
            self._tend(pod, container, self._need(pod, container))

    def _need(self, pod: Pod, container: str) -> Need:
        run = self._store.runs.by_uid(pod.run_uid)
        if not self._listener:
            return needs.of_standby(container, run, datetime.now(UTC))
        profile = self._store.profiles.get(run.namespace, run.profile_name) if run else None
        return needs.of_leader(container, run, profile, self.sandbox(pod.uid))

    def _tend(self, pod: Pod, container: str, need: Need) -> None:
        key, state = _Key(pod.uid, container), pod.state_of(container)
        stream = self._streams.get(key)
        is_wanted = need or (stream and stream.lingers)
        if pod.has_ended or state.terminated or not (is_wanted and self._store.pods.by_uid(pod.uid)):
            self._hang_up(key)
        elif state.running is not None:
            self._early.discard(key)
            self._start_clocks(key, self._keep(key, pod, need))
        elif not stream and need is Need.NOW and self._is_worth_trying_early(pod):
            self._early.add(key)
            self._keep(key, pod, need)

    def _is_worth_trying_early(self, pod: Pod) -> bool:
        """A container takes an exec up to a second before its status says that it runs."""
        is_new = datetime.now(UTC) < pod.created + _EARLY_PERIOD
        return bool(pod.run_uid and pod.spec.node_name and is_new and len(self._early) < _MOST_EARLY)

    def _keep(self, key: _Key, pod: Pod, need: Need) -> _Stream:
        if not (stream := self._streams.get(key)):
            stream = self._streams[key] = _Stream(pod.namespace, pod.name)
            stream.task = asyncio.create_task(self._stay(key, stream, pod.created + _EARLY_PERIOD))
        stream.want(need)
        if stream.need >= Need.IN_TURN:
            for slower, turnstile in self._turnstiles.items():
                if stream.need is Need.NOW or slower is Need.ONE_REPORT:
                    turnstile.hurry(key)
        return stream

    def _start_clocks(self, key: _Key, stream: _Stream) -> None:
        """The lifecycle's patience with a silent container counts from these."""
        known, is_urgent = self.sandbox(key.pod_uid), stream.need is Need.NOW
        if key.container == AGENT_CONTAINER:
            if (is_urgent or stream.open) and not known.since:
                self._update(key.pod_uid, since=datetime.now(UTC))
        elif is_urgent and not (known.proxy_connected or known.proxy_called_at):
            self._update(key.pod_uid, proxy_called_at=datetime.now(UTC))

    def _hang_up(self, key: _Key) -> None:
        self._early.discard(key)
        if stream := self._streams.pop(key, None):
            stream.task.cancel()
            if key.container == PROXY_CONTAINER:
                self._update(key.pod_uid, proxy_connected=False, proxy_called_at=None)

    async def _close(self) -> None:
        tasks = [stream.task for stream in self._streams.values()]
        for key in list(self._streams):
            self._hang_up(key)
        self._sandboxes.clear()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _stay(self, key: _Key, stream: _Stream, early_until: datetime) -> None:
        """Stays connected until it is cancelled."""
        while key in self._early:
            await asyncio.sleep(_EARLY_PAUSE_SECONDS)
            with contextlib.suppress(Exception):  # most attempts come too soon, and the later ones tell why
                await self._connect(key, stream)
            if key in self._early and datetime.now(UTC) > early_until:
                self._hang_up(key)  # it is tried again when the status says that it runs
        backoff, context = Backoff(), {"namespace": stream.namespace}
        while self._streams.get(key) is stream:  # an error in closing can take a cancellation's place
            try:
                await self._connect(key, stream)
                error = "the relay exited"
            except ValidationError:
                error = "it sent a report that is not valid"
            except (KubeError, ValueError) as problem:
                error = str(problem)
            except Exception:  # the task's end would go unnoticed, and leave the run unheard for good
                log.exception("A stream to %s failed", stream.pod_name, extra=context)
                error = "the operator failed, as its log tells"
            log.debug("No stream to %s/%s: %s", stream.pod_name, key.container, error, extra=context)
            if self._listener:
                self._update(key.pod_uid, error=error)
                self._listener.on_change(key.pod_uid)
            await backoff.wait()

    async def _connect(self, key: _Key, stream: _Stream) -> None:
        async with contextlib.AsyncExitStack() as stack:
            async with self._turn(key, stream.need):
                where = stream.namespace, stream.pod_name, key.container
                connecting = relay.connect(self._kube, *where, parked=not self._listener)
                opened = stream.open = await stack.enter_async_context(connecting)
            try:
                if self._listener:
                    await opened.unpark()
                async for line in opened.reports():
                    self._receive(key, line)
            finally:
                stream.open = None
                self._set_connected(key, False)

    @contextlib.asynccontextmanager
    async def _turn(self, key: _Key, need: Need) -> AsyncIterator[None]:
        """The wait is ours, so it does not count as the runner's silence."""
        turnstile, is_runner = self._turnstiles.get(need), key.container == AGENT_CONTAINER
        since, began = self.sandbox(key.pod_uid).since, datetime.now(UTC)
        if turnstile:
            if is_runner:
                self._update(key.pod_uid, since=None)
            await turnstile.enter(key)
        if is_runner:
            self._update(key.pod_uid, since=(since or began) + (datetime.now(UTC) - began))
        try:
            yield
        finally:
            if turnstile:
                turnstile.leave(key)

    def _receive(self, key: _Key, line: bytes) -> None:
        if not (listener := self._listener):
            raise ValueError("it reported on a parked stream")
        before = self.sandbox(key.pod_uid)
        if key.container == AGENT_CONTAINER:
            self._update(key.pod_uid, runner=RunnerStatus.model_validate_json(line))
        else:
            self._update(key.pod_uid, proxy=ProxyStatus.model_validate_json(line), proxy_called_at=None)
        self._set_connected(key, True)
        if self.sandbox(key.pod_uid).adds_only_activity_to(before):
            listener.on_activity(key.pod_uid)
        else:
            self._follow(key.pod_uid)
            listener.on_change(key.pod_uid)

    def _set_connected(self, key: _Key, connected: bool) -> None:
        known = self.sandbox(key.pod_uid)
        if key.container == PROXY_CONTAINER and connected != known.proxy_connected:
            self._update(key.pod_uid, proxy_connected=connected)
        elif key.container == AGENT_CONTAINER and connected != known.runner_connected:
            self._update(key.pod_uid, runner_connected=connected, since=datetime.now(UTC), stop_sent_at=None)

    def _update(self, pod_uid: str, **fields: Any) -> None:
        if self._listener:
            self._sandboxes[pod_uid] = self.sandbox(pod_uid).model_copy(update=fields)
