"""What the command line and the dashboard ask of a sandbox. Each writes its result to stdout."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tarfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from subagent.runner import changes
from subagent.runner.causes import RunnerError
from subagent.runner.record import ANSWERS
from subagent.wire import layout
from subagent.wire.reports import MAX_FILES

_HIDDEN = (".git", layout.CLAIM_PRIVATE_DIR)
_WORKSPACE = Path(layout.WORKSPACE)


def answer(run_uid: str) -> None:
    path = ANSWERS / Path(run_uid).name
    if not path.is_file():
        raise RunnerError("That run has not started in this sandbox, so it has no answer here.")
    sys.stdout.buffer.write(path.read_bytes())


def diff() -> None:
    if not (_WORKSPACE / ".git").exists():
        raise RunnerError(f"{_WORKSPACE} is not a git repository: only a run with workspace.git has a diff.")
    with changes.diff_command(_WORKSPACE) as (command, environment):
        patch = [*command, "--binary", "--src-prefix=a/", "--dst-prefix=b/"]
        result = subprocess.run(patch, env=environment, stderr=subprocess.PIPE, errors="replace", check=False)
    if result.returncode:
        raise RunnerError(f"git diff failed: {' '.join(result.stderr.split())}")


def files() -> None:
    json.dump(list(itertools.islice(regular_files(_WORKSPACE), MAX_FILES)), sys.stdout)


def archive(name: str) -> None:
    """One top-level entry, named as the path's last part. Links stay links."""
    path = Path(os.path.normpath(_WORKSPACE / name))
    if not os.path.lexists(path):
        raise RunnerError(f"There is no file or folder {path} in the sandbox.")
    private = f"{_WORKSPACE.name}/{layout.CLAIM_PRIVATE_DIR}"
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as tar:
        tar.add(path, path.name, filter=lambda member: None if member.name == private else member)


def regular_files(root: Path) -> Iterator[dict[str, object]]:
    """Shallow files first, so that a cut list loses the depths of node_modules and not the sources."""
    folders = deque([root])
    while folders:
        with contextlib.suppress(OSError):  # unreadable, or the agent has just removed it
            for entry in sorted(os.scandir(folders.popleft()), key=lambda entry: entry.name):
                if entry.is_file(follow_symlinks=False):
                    yield {"path": os.path.relpath(entry, root), "size": entry.stat().st_size}
                elif entry.is_dir(follow_symlinks=False) and entry.name not in _HIDDEN:
                    folders.append(Path(entry))


# By name and number of arguments.
COMMANDS: dict[tuple[str, int], Callable[..., None]] = {
    ("answer", 1): answer,
    ("diff", 0): diff,
    ("files", 0): files,
    ("archive", 1): archive,
}
