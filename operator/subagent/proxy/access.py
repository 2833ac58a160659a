"""Which run the proxy serves, if any. Only the controller's commands and the clock change that."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict

from subagent.proxy.backstop import Backstop
from subagent.proxy.errors import NoActiveRun
from subagent.proxy.meter import Meter
from subagent.proxy.repositories import Repositories
from subagent.proxy.routes import build_table
from subagent.wire.commands import Arm, Command, Deliver, Grant, SetDeadline, Stop, Upstream
from subagent.wire.reports import Delivery, ProxyReport

# Is given the repository and the kind of its host. It blocks, and does not raise.
OpenPullRequest = Callable[[Upstream, str, Deliver], Delivery]


class SocketGroup:
    """Upstream sockets in use, which another thread can shut down. A closed group takes no more."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self.closed = False

    @contextlib.contextmanager
    def tracking(self, connection: socket.socket) -> Iterator[None]:
        with self._lock:
            if self.closed:
                raise NoActiveRun
            self._sockets.add(connection)
        try:
            yield
        finally:
            with self._lock:
                self._sockets.remove(connection)

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for connection in self._sockets:
                with contextlib.suppress(OSError):
                    # SSLSocket's own shutdown drops TLS first, so a racing write would go out in the clear.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)


class RunAccess:
    """What one run may do."""

    def __init__(self, arm: Arm, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self.retry_at: float | None = None
        self.run_uid = arm.run_uid
        self.routes = build_table(arm)
        self.repositories = Repositories(arm.routes, on_change)
        self.delivery: Delivery | None = None
        self.is_delivering = False
        self.backstop = Backstop(arm.max_tokens, on_change)
        self.meter = Meter(arm.run_uid, arm.metering, on_change) if arm.metering else None
        self.sockets = SocketGroup()
        self.deadline_seconds = arm.deadline_seconds
        self._latest_start = time.monotonic() + arm.start_timeout_seconds

    def note_retry_time(self, retry_at: float | None) -> None:
        if retry_at != self.retry_at:
            self.retry_at = retry_at
            self._on_change()

    def close(self) -> None:
        self.sockets.close()
        if self.meter:
            self.meter.close()

    def seconds_left(self) -> float:
        return self._latest_start + self.deadline_seconds - time.monotonic()


class AccessControl:
    def __init__(
        self, pod_uid: str, publish: Callable[[ProxyReport], None], deliver: OpenPullRequest
    ) -> None:
        self._open_pull_request = deliver
        self._pod_uid = pod_uid
        self._publish = publish
        self._changed = threading.Condition()
        self._seen: set[str] = set()
        self._latest_uid = ""
        self._access: RunAccess | None = None
        self._meters: deque[Meter] = deque(maxlen=3)  # the ledger may not yet have an earlier run's last word
        self._report()

    def current(self) -> RunAccess:
        access = self._access
        if access is None or access.sockets.closed:
            raise NoActiveRun
        return access

    def handle(self, command: Command) -> None:
        with self._changed:
            if isinstance(command, Arm):
                self._arm(command)
            elif isinstance(command, Stop):
                self._stop(command.run_uid)
            elif (access := self._access) and access.run_uid == command.run_uid:
                if isinstance(command, SetDeadline):
                    access.deadline_seconds = command.deadline_seconds
                elif isinstance(command, Grant) and access.meter:
                    access.meter.take(command)
                elif isinstance(command, Deliver) and not access.is_delivering:
                    access.is_delivering = True
                    threading.Thread(target=self._deliver, args=[access, command], daemon=True).start()
            self._report()
            self._changed.notify_all()

    def enforce_deadlines(self) -> None:
        """Never returns. It ends a run's access when the operator is not there to do it."""
        with self._changed:
            while True:
                access = self._armed()
                if access and access.seconds_left() <= 0:
                    access.close()
                    self._report()
                else:
                    self._changed.wait(access.seconds_left() if access else None)

    def last_word(self) -> dict[str, object]:
        """Ends all access, for a container that is about to exit. It reads as a report, and as a reading."""
        if not (access := self._access):
            return {}
        access.close()
        reading = {}
        if access.meter:
            access.meter.await_final(seconds=1)
            reading = asdict(access.meter.reading())
        return {**reading, "run_uid": access.run_uid, "tokens": access.backstop.most_used}

    def _armed(self) -> RunAccess | None:
        return self._access if self._access and not self._access.sockets.closed else None

    def _arm(self, arm: Arm) -> None:
        if arm.pod_uid != self._pod_uid or arm.run_uid in self._seen:
            return
        if self._access:
            self._access.close()
        self._seen.add(arm.run_uid)
        self._latest_uid, self._access = arm.run_uid, RunAccess(arm, self._report)
        if self._access.meter:
            self._meters.append(self._access.meter)

    def _stop(self, run_uid: str) -> None:
        if self._access and self._access.run_uid == run_uid:
            self._access.close()
        elif run_uid not in self._seen and not self._armed():
            self._latest_uid, self._access = run_uid, None
        self._seen.add(run_uid)

    def _deliver(self, access: RunAccess, command: Deliver) -> None:
        """The controller asks for this, not the agent. So it is done even if the run's access has ended."""
        repository, host = access.repositories.own, access.repositories.access.host
        if repository and host:
            access.delivery = self._open_pull_request(repository, host, command)
        else:
            access.delivery = Delivery(error="The sandbox was not told the kind of the repository's host.")
        self._report()

    def _report(self) -> None:
        with self._changed:
            report = ProxyReport(self._latest_uid, armed=self._armed() is not None)
            report.readings = [meter.reading() for meter in self._meters]
            if self._access:
                report.deadline_seconds = self._access.deadline_seconds
                report.tokens = self._access.backstop.most_used
                report.exhausted = self._access.backstop.exhausted
                report.retry_at = self._access.retry_at
                report.submodules = self._access.repositories.submodules
                report.delivering = self._access.is_delivering
                report.delivery = self._access.delivery
            self._publish(report)
