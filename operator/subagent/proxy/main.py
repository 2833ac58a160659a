"""Joins the control channel, access control and the HTTP server."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import threading
from pathlib import Path

from subagent.proxy.access import AccessControl
from subagent.proxy.server import Server
from subagent.proxy.upstream import Connections
from subagent.wire.channel import Channel
from subagent.wire.commands import Deliver, Upstream
from subagent.wire.environment import POD_UID
from subagent.wire.layout import PROXY_PORT, TERMINATION_LOG
from subagent.wire.reports import Delivery


def main() -> None:
    connections = Connections()

    def deliver(repository: Upstream, host: str, command: Deliver) -> Delivery:
        from subagent.proxy import pull_requests  # most runs have none

        return pull_requests.deliver(repository, host, command, connections)

    channel = Channel(lambda command: control.handle(command))
    control: AccessControl = AccessControl(os.environ[POD_UID], channel.publish, deliver)
    signal.signal(signal.SIGTERM, lambda *_: _exit(control))  # process 1 has no default handlers
    # The port is taken before the first report, and so before the agent could take it.
    server = Server(PROXY_PORT, control, connections)
    channel.open()
    threading.Thread(target=control.enforce_deadlines, daemon=True).start()
    while True:
        server.handle_request()  # unlike serve_forever, it never wakes an idle sandbox


def _exit(control: AccessControl) -> None:
    """The control stream ends with the container, but the pod's status keeps this."""
    if last_word := control.last_word():
        with contextlib.suppress(OSError):
            Path(TERMINATION_LOG).write_text(json.dumps(last_word))
    os._exit(0)
