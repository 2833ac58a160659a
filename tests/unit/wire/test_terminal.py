"""The pod's end of a terminal, with a script in tmux's place. The cluster tests use the real one."""

import os
import subprocess
import sys

import pytest

from subagent.wire import terminal

TMUX = """#!/bin/sh
[ "$1" = has-session ] && exit
echo "pid $$ $*"
while read -r line; do
    [ "$line" = flood ] && exec yes
    echo "got $line at $(stty size)"
done
"""


@pytest.fixture
def attach(tmp_path):
    (tmp_path / "tmux").write_text(TMUX)
    (tmp_path / "tmux").chmod(0o755)
    relays = []

    def start(*words, silence=terminal.SILENCE_SECONDS):
        program = (
            f"from subagent.wire import terminal as t; t.SILENCE_SECONDS = {silence}; t.main({list(words)})"
        )
        environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        relay = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            bufsize=0,
        )
        relays.append(relay)
        _, pid, *arguments = relay.stdout.readline().decode().split()
        return relay, int(pid), arguments

    yield start
    for relay in relays:
        with relay:
            relay.kill()


def answer(relay):
    return next(line for line in iter(relay.stdout.readline, b"") if line.startswith(b"got")).strip()


def test_keys_and_sizes_arrive_however_frames_are_split(attach):
    relay, _, _ = attach("100", "30")
    relay.stdin.write(terminal.keys(b"one\n"))
    assert answer(relay) == b"got one at 30 100"
    for byte in terminal.resize(10**6, 50) + terminal.HEARTBEAT + terminal.keys(b"two\n"):
        relay.stdin.write(bytes([byte]))
    assert answer(relay) == b"got two at 50 1000"


def test_the_client_goes_when_the_connection_ends(attach):
    relay, pid, arguments = attach("80", "24", terminal.READ_ONLY)
    assert "-r" in arguments
    relay.stdin.close()
    assert relay.wait(30) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_the_client_goes_when_the_connection_stalls(attach):
    relay, pid, _ = attach("80", "24", silence=10)
    relay.stdin.write(terminal.keys(b"flood\n"))
    assert relay.wait(50) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
