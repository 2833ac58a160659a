"""Runs other programs, in an environment that can reach neither a user's own cluster nor their model."""

import fcntl
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from click import ClickException

from hack import settings

T = TypeVar("T")
Word = str | int | Path

AMBIENT_PREFIXES = ("ANTHROPIC_", "CLAUDE", "KUBE", "HELM_", "SUBAGENT_", "SUB_AGENT_")
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Failure(ClickException):
    """Ends a command with a message in place of a traceback."""


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(AMBIENT_PREFIXES)}
    path = [settings.BIN, Path(sys.executable).parent, os.environ.get("PATH", ""), SYSTEM_PATH]
    return kept | {"PATH": ":".join(dict.fromkeys(map(str, path))), "KUBECONFIG": str(settings.KUBECONFIG)}


def attempt(
    *command: Word, stdin: str = "", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, whatever its exit status."""
    return subprocess.run(
        [str(word) for word in command],
        input=stdin,
        env=environment() | dict(env or {}),
        cwd=settings.ROOT,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def run(*command: Word, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Returns a command's output, or fails with the end of it."""
    done = attempt(*command, stdin=stdin, env=env)
    if done.returncode:
        output = (done.stdout[-3000:] + done.stderr[-3000:]).strip()
        raise Failure(f"`{shlex.join(done.args)}` exited with {done.returncode}:\n{output}")
    return done.stdout


def succeeds(*command: Word) -> bool:
    return attempt(*command).returncode == 0


def as_root(*command: Word) -> list[Word]:
    if os.geteuid() == 0:
        return list(command)
    return ["sudo", "--preserve-env", "env", f"PATH={environment()['PATH']}", *command]


def wait_until(what: str, probe: Callable[[], T | None], seconds: float = 180, interval: float = 0.3) -> T:
    """Returns the probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise Failure(f"waited {seconds:.0f} s in vain for {what}")
        time.sleep(interval)
    return result


def say(step: str) -> None:
    print(f"==> {step}", file=sys.stderr, flush=True)


@contextmanager
def exclusive() -> Iterator[None]:
    """Lets one command at a time change the cluster. The lock ends with its process."""
    settings.CACHE.mkdir(parents=True, exist_ok=True)
    with (settings.CACHE / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another command that is changing the local cluster")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
