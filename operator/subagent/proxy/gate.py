"""Which run the proxy serves, if any. Only the controller's commands and the clock change that."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Iterator

from subagent.proxy.backstop import Backstop
from subagent.proxy.refusal import Refusal
from subagent.proxy.routes import build_table
from subagent.wire.commands import Arm, Command, SetDeadline, Stop
from subagent.wire.layout import NO_RUN
from subagent.wire.reports import ProxyReport


class Lines:
    """Upstream sockets in use, which another thread can cut for good."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self.is_cut = False

    @contextlib.contextmanager
    def holding(self, line: socket.socket) -> Iterator[None]:
        with self._lock:
            if self.is_cut:
                raise Refusal(403, NO_RUN)
            self._sockets.add(line)
        try:
            yield
        finally:
            with self._lock:
                self._sockets.remove(line)

    def cut(self) -> None:
        with self._lock:
            self.is_cut = True
            for line in self._sockets:
                with contextlib.suppress(OSError):
                    # SSLSocket's own shutdown drops TLS first, so a racing write would go out in the clear.
                    socket.socket.shutdown(line, socket.SHUT_RDWR)


class Grant:
    """What one run may do."""

    def __init__(self, arm: Arm, on_exhausted: Callable[[], None]) -> None:
        self.run_uid = arm.run_uid
        self.routes = build_table(arm)
        self.backstop = Backstop(arm.max_tokens, on_exhausted)
        self.lines = Lines()
        self.deadline_seconds = arm.deadline_seconds
        self._latest_start = time.monotonic() + arm.start_timeout_seconds

    def seconds_left(self) -> float:
        return self._latest_start + self.deadline_seconds - time.monotonic()


class Gate:
    def __init__(self, pod_uid: str, publish: Callable[[ProxyReport], None]) -> None:
        self._pod_uid = pod_uid
        self._publish = publish
        self._changed = threading.Condition()
        self._seen: set[str] = set()
        self._latest_uid = ""
        self._grant: Grant | None = None
        self._report()

    def grant(self) -> Grant:
        grant = self._grant
        if grant is None or grant.lines.is_cut:
            raise Refusal(403, NO_RUN)
        return grant

    def obey(self, command: Command) -> None:
        with self._changed:
            if isinstance(command, Arm):
                self._arm(command)
            elif isinstance(command, Stop):
                self._stop(command.run_uid)
            elif isinstance(command, SetDeadline) and self._grant and self._grant.run_uid == command.run_uid:
                self._grant.deadline_seconds = command.deadline_seconds
            self._report()
            self._changed.notify_all()

    def enforce_deadlines(self) -> None:
        """Never returns. It ends a run's access when the operator is not there to do it."""
        with self._changed:
            while True:
                grant = self._armed()
                if grant and grant.seconds_left() <= 0:
                    grant.lines.cut()
                    self._report()
                else:
                    self._changed.wait(grant.seconds_left() if grant else None)

    def _armed(self) -> Grant | None:
        return self._grant if self._grant and not self._grant.lines.is_cut else None

    def _arm(self, arm: Arm) -> None:
        if arm.pod_uid != self._pod_uid or arm.run_uid in self._seen:
            return
        if self._grant:
            self._grant.lines.cut()
        self._seen.add(arm.run_uid)
        self._latest_uid, self._grant = arm.run_uid, Grant(arm, self._report)

    def _stop(self, run_uid: str) -> None:
        if self._grant and self._grant.run_uid == run_uid:
            self._grant.lines.cut()
        elif run_uid not in self._seen and not self._armed():
            self._latest_uid, self._grant = run_uid, None
        self._seen.add(run_uid)

    def _report(self) -> None:
        with self._changed:
            report = ProxyReport(self._latest_uid, armed=self._armed() is not None)
            if self._grant:
                report.deadline_seconds = self._grant.deadline_seconds
                report.exhausted = self._grant.backstop.exhausted
            self._publish(report)
