"""Carries the agent's tmux session over an exec that has no TTY.

A container runtime leaves a TTY exec's process running when its connection drops, and a tmux client
that stays attached keeps the sandbox alive. So the pseudo-terminal is ours: `main` runs in the pod, and
hangs up on tmux when its stdin ends or falls silent. Stdout is the screen; stdin is a series of frames.

Only detaching from tmux is leaving, by its keys or by the frame `LEAVE`. Any other end is a lost connection,
and the runner waits for its return.
"""

from __future__ import annotations

import errno
import os
import select
import struct
import subprocess
import sys
import time
from collections.abc import Iterator

from subagent.wire.layout import TMUX_SESSION

HEARTBEAT_SECONDS = 10
SILENCE_SECONDS = 60
READ_ONLY = "--read-only"
MAX_CELLS = 1000  # in either direction
# tmux options, in seconds since the epoch: when a keyboard last left, and when a lost one was last heard.
LEFT_AT, LOST_AT = "@left-at", "@lost-at"

_HEADER = struct.Struct("!cI")
_SIZE = struct.Struct("!HH")
_KEYS, _RESIZE, _LEAVE = b"k", b"s", b"l"
_CHUNK_BYTES = 64 * 1024
_ESCAPE_SECONDS = 0.25  # tmux holds an Esc back, in case it begins a sequence


def keys(data: bytes) -> bytes:
    return _HEADER.pack(_KEYS, len(data)) + data


def resize(columns: int, rows: int) -> bytes:
    size = (max(1, min(cells, MAX_CELLS)) for cells in (columns, rows))
    return _HEADER.pack(_RESIZE, _SIZE.size) + _SIZE.pack(*size)


HEARTBEAT = keys(b"")
# Not keys, whose meaning depends on those before them. A pod of an older release types the body: Ctrl-b d.
LEAVE = _HEADER.pack(_LEAVE, 2) + b"\x02d"


def main(arguments: list[str]) -> int:
    """`terminal COLUMNS ROWS [--read-only]`"""
    if not _tmux("has-session", "-t", TMUX_SESSION):
        print("The agent's terminal is not open: read the run's logs instead.", file=sys.stderr)
        return 1
    read_only = READ_ONLY in arguments
    if read_only:  # a phone that only watches must not shrink the screen of a desktop that watches too
        _tmux("set-option", "-g", "window-size", "largest")
    master, slave = os.openpty()
    _set_size(master, int(arguments[0]), int(arguments[1]))
    client = subprocess.Popen(
        ["tmux", "-u", "attach-session", "-t", TMUX_SESSION, *(["-r"] if read_only else [])],
        stdin=slave,
        stdout=slave,
        stderr=slave,
        env={**os.environ, "TERM": "xterm-256color"},
        start_new_session=True,
        preexec_fn=_own_terminal,
    )
    tty = os.ttyname(slave)
    os.close(slave)
    try:
        silence = _relay(master, tty)
        if not read_only:
            option = LEFT_AT if silence is None else LOST_AT
            note = ("set-option", "-g", option, str(time.time() - (silence or 0)))
            # The hook makes the runner look again: it may have counted the clients before this note.
            _tmux(*note, ";", "set-hook", "-R", "-t", TMUX_SESSION, "client-detached")
    finally:
        os.close(master)
        client.kill()
        client.wait()
    return 0


def _tmux(*arguments: str) -> bool:
    command = ["tmux", *arguments]
    return not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode


def _relay(master: int, tty: str) -> float | None:
    """Returns None if the peer has left, and otherwise for how long the lost peer had been silent.

    It never blocks on a write: a peer that has stopped reading must still be seen to fall silent.
    """
    source, sink = sys.stdin.fileno(), sys.stdout.fileno()
    for descriptor in (master, sink):
        os.set_blocking(descriptor, False)
    frames, typed, screen = bytearray(), bytearray(), bytearray()
    heard = time.monotonic()
    is_leaving = has_detached = False
    try:
        while (patience := heard + SILENCE_SECONDS - time.monotonic()) > 0:
            if is_leaving and not (typed or has_detached):
                time.sleep(_ESCAPE_SECONDS)
                has_detached = _tmux("detach-client", "-t", tty)  # it fails until the client has attached
            waiting = {master: typed, sink: screen}
            readers = [source] if screen else [source, master]
            readable, writable, _ = select.select(readers, [d for d in waiting if waiting[d]], [], patience)
            for descriptor in writable:
                del waiting[descriptor][: os.write(descriptor, waiting[descriptor])]
            if master in readable:
                screen += os.read(master, _CHUNK_BYTES)
            if source in readable:
                if not (received := os.read(source, _CHUNK_BYTES)):
                    break
                heard = time.monotonic()
                frames += received
                for kind, body in _take_frames(frames):
                    if kind == _RESIZE:
                        _set_size(master, *_SIZE.unpack(body))
                    elif kind == _LEAVE:
                        is_leaving = True
                    else:
                        typed += body
    except OSError as error:
        if error.errno == errno.EIO:  # tmux has closed its end; a peer that has gone gives EPIPE
            return None
    return None if is_leaving else time.monotonic() - heard


def _take_frames(frames: bytearray) -> Iterator[tuple[bytes, bytes]]:
    """Consume the complete frames, and yield the kind and body of each."""
    while len(frames) >= _HEADER.size:
        kind, length = _HEADER.unpack_from(frames)
        end = _HEADER.size + length
        if len(frames) < end:
            return
        body = bytes(frames[_HEADER.size : end])
        del frames[:end]
        yield kind, body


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
