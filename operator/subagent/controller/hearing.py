"""What a leader has heard from each sandbox, and the clocks by which the lifecycle judges a silence."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from subagent.controller.report import ProxyStatus, RunnerStatus, SandboxStatus
from subagent.controller.store import Store
from subagent.wire import commands
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER

_UNKNOWN = SandboxStatus()


class Peer(NamedTuple):
    """The far end of one stream."""

    pod_uid: str
    container: str


class Listener(NamedTuple):
    """Each is given the pod's UID."""

    on_change: Callable[[str], None]
    on_activity: Callable[[str], None]  # for a report that only tells of further work


class Hearing:
    """One term's. A standby's has no listener, and keeps nothing."""

    def __init__(self) -> None:
        self.listener: Listener | None = None
        self._sandboxes: dict[str, SandboxStatus] = {}

    def of(self, pod_uid: str) -> SandboxStatus:
        return self._sandboxes.get(pod_uid) or _UNKNOWN

    def note_report(self, peer: Peer, line: bytes) -> bool:
        """Whether it tells of more than further work."""
        before = self.of(peer.pod_uid)
        if peer.container == AGENT_CONTAINER:
            self._update(peer, runner=RunnerStatus.model_validate_json(line))
        else:
            self._update(peer, proxy=ProxyStatus.model_validate_json(line), proxy_called_at=None)
        self.note_connected(peer, True)
        return not self.of(peer.pod_uid).adds_only_activity_to(before)

    def note_command(self, peer: Peer, command: commands.Command, *, is_sent: bool) -> None:
        if peer.container == AGENT_CONTAINER and isinstance(command, commands.Stop):
            known, now = self.of(peer.pod_uid), datetime.now(UTC)
            sent_at = (known.stop_sent_at or now) if is_sent else None
            self._update(peer, stop_wanted_at=known.stop_wanted_at or now, stop_sent_at=sent_at)
        elif isinstance(command, commands.Start):
            self._update(peer, stop_wanted_at=None, stop_sent_at=None)

    def note_wanted(self, peer: Peer, *, is_urgent: bool, is_open: bool) -> None:
        """The patience with a silent container counts from here."""
        known = self.of(peer.pod_uid)
        if peer.container == AGENT_CONTAINER:
            if (is_urgent or is_open) and not known.since:
                self._update(peer, since=datetime.now(UTC))
        elif is_urgent and not (known.proxy_connected or known.proxy_called_at):
            self._update(peer, proxy_called_at=datetime.now(UTC))

    def note_connected(self, peer: Peer, connected: bool) -> None:
        known = self.of(peer.pod_uid)
        if peer.container == PROXY_CONTAINER and connected != known.proxy_connected:
            self._update(peer, proxy_connected=connected)
        elif peer.container == AGENT_CONTAINER and connected != known.runner_connected:
            self._update(peer, runner_connected=connected, since=datetime.now(UTC), stop_sent_at=None)

    def note_hung_up(self, peer: Peer) -> None:
        if peer.container == PROXY_CONTAINER:
            self._update(peer, proxy_connected=False, proxy_called_at=None)

    def note_error(self, peer: Peer, error: str) -> None:
        self._update(peer, error=error)

    @contextlib.contextmanager
    def excusing(self, peer: Peer) -> Iterator[None]:
        """The time in the block is ours, so it does not count as the runner's silence."""
        since, began = self.of(peer.pod_uid).since, datetime.now(UTC)
        if is_runner := peer.container == AGENT_CONTAINER:
            self._update(peer, since=None)
        yield
        if is_runner:
            self._update(peer, since=(since or began) + (datetime.now(UTC) - began))

    def forget_lost(self, store: Store) -> None:
        """A lost pod's last reports are kept while they may hold an answer that is not yet in status."""
        if lost := [uid for uid in self._sandboxes if not store.pods.by_uid(uid)]:
            unanswered = {run.status.pod_uid for run in store.runs if not run.is_final}
            for uid in set(lost) - unanswered:
                del self._sandboxes[uid]

    def _update(self, peer: Peer, **fields: Any) -> None:
        if self.listener:
            self._sandboxes[peer.pod_uid] = self.of(peer.pod_uid).model_copy(update=fields)
