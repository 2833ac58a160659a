"""Carries the agent's tmux session over an exec that has no TTY.

A container runtime leaves a TTY exec's process running when its connection drops, and a tmux client
that stays attached keeps the sandbox alive. So the pseudo-terminal is ours: `main` runs in the pod, and
hangs up on tmux when its stdin ends or falls silent. Stdout is the screen; stdin is a series of frames.
"""

from __future__ import annotations

import os
import select
import struct
import subprocess
import sys
import time

from subagent.wire.layout import TMUX_SESSION

HEARTBEAT_SECONDS = 10
SILENCE_SECONDS = 60
READ_ONLY = "--read-only"
MAX_CELLS = 1000  # in either direction

_HEADER = struct.Struct("!cI")
_SIZE = struct.Struct("!HH")
_KEYS, _RESIZE = b"k", b"s"
_CHUNK_BYTES = 64 * 1024


def keys(data: bytes) -> bytes:
    return _HEADER.pack(_KEYS, len(data)) + data


def resize(columns: int, rows: int) -> bytes:
    size = (max(1, min(cells, MAX_CELLS)) for cells in (columns, rows))
    return _HEADER.pack(_RESIZE, _SIZE.size) + _SIZE.pack(*size)


HEARTBEAT = keys(b"")


def main(arguments: list[str]) -> int:
    """`terminal COLUMNS ROWS [--read-only]`"""
    if subprocess.run(["tmux", "has-session", "-t", TMUX_SESSION], capture_output=True).returncode:
        print("The agent's terminal is not open: read the run's logs instead.", file=sys.stderr)
        return 1
    master, slave = os.openpty()
    _set_size(master, int(arguments[0]), int(arguments[1]))
    client = subprocess.Popen(
        ["tmux", "-u", "attach-session", "-t", TMUX_SESSION, *(["-r"] if READ_ONLY in arguments else [])],
        stdin=slave,
        stdout=slave,
        stderr=slave,
        env={**os.environ, "TERM": "xterm-256color"},
        start_new_session=True,
        preexec_fn=_own_terminal,
    )
    os.close(slave)
    try:
        _relay(master)
    except OSError:
        pass  # EIO when tmux has left, EPIPE when the person has
    finally:
        os.close(master)
        client.kill()
        client.wait()
    return 0


def _relay(master: int) -> None:
    """Never blocks on a write: a peer that has stopped reading must still be seen to fall silent."""
    source, sink = sys.stdin.fileno(), sys.stdout.fileno()
    for descriptor in (master, sink):
        os.set_blocking(descriptor, False)
    frames, typed, screen = bytearray(), bytearray(), bytearray()
    heard = time.monotonic()
    while (patience := heard + SILENCE_SECONDS - time.monotonic()) > 0:
        waiting = {master: typed, sink: screen}
        readers = [source] if screen else [source, master]
        readable, writable, _ = select.select(readers, [d for d in waiting if waiting[d]], [], patience)
        for descriptor in writable:
            del waiting[descriptor][: os.write(descriptor, waiting[descriptor])]
        if master in readable:
            screen += os.read(master, _CHUNK_BYTES)
        if source in readable:
            if not (received := os.read(source, _CHUNK_BYTES)):
                return
            heard = time.monotonic()
            frames += received
            typed += _take_frames(frames, master)


def _take_frames(frames: bytearray, master: int) -> bytes:
    """Consume the complete frames: apply the sizes, and return the keys."""
    typed = b""
    while len(frames) >= _HEADER.size:
        kind, length = _HEADER.unpack_from(frames)
        end = _HEADER.size + length
        if len(frames) < end:
            break
        body = bytes(frames[_HEADER.size : end])
        del frames[:end]
        if kind == _RESIZE:
            _set_size(master, *_SIZE.unpack(body))
        else:
            typed += body
    return typed


# Windows has neither fcntl nor termios, and a client there still imports this module for the frames.


def _set_size(master: int, columns: int, rows: int) -> None:
    import fcntl
    import termios

    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


def _own_terminal() -> None:
    """Only the controlling terminal signals a change of size."""
    import fcntl
    import termios

    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
