"""Joins an exec session's stdin and stdout to the control socket.

One runs beside each live container, so it imports as little as it can.
"""

import _socket
import os
import select
import time

from subagent.wire.layout import CONTROL_SOCKET

_STDIN, _STDOUT = 0, 1
_CONNECT_ATTEMPTS = 1500
_CONNECT_PAUSE_SECONDS = 0.02


def main() -> None:
    connection = _connect()
    opposite = {_STDIN: connection.fileno(), connection.fileno(): _STDOUT}
    while True:
        for source in select.select(list(opposite), [], [])[0]:
            data = os.read(source, 65536)
            if not data:
                return
            while data:
                data = data[os.write(opposite[source], data) :]


def _connect() -> _socket.socket:
    # A container counts as running a moment before its program listens.
    connection = _socket.socket(_socket.AF_UNIX)
    for _ in range(_CONNECT_ATTEMPTS):
        if connection.connect_ex(CONTROL_SOCKET) == 0:
            return connection
        time.sleep(_CONNECT_PAUSE_SECONDS)
    raise SystemExit(f"nothing listens on {CONTROL_SOCKET}")
