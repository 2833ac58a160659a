"""What the command line, the dashboard and git ask of a sandbox. Each writes its result to stdout."""

from __future__ import annotations

import itertools
import json
import os
import stat
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

from subagent.runner import changes
from subagent.runner.causes import RunnerError
from subagent.runner.record import ANSWERS
from subagent.wire import credentials, layout

MAX_FILES = 5000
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
    json.dump(list(itertools.islice(_regular_files(), MAX_FILES)), sys.stdout)


def archive(name: str) -> None:
    """Members are named as by `tar -C dirname basename`, and links stay links."""
    path = Path(os.path.normpath(_WORKSPACE / name))
    if not os.path.lexists(path):
        raise RunnerError(f"There is no file or folder {path} in the sandbox.")
    top = "." if path == _WORKSPACE else path.name
    private = f"./{layout.CLAIM_PRIVATE_DIR}"
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as tar:
        tar.add(path, top, filter=lambda member: None if member.name == private else member)


def git_credential(slot: str, operation: str) -> None:
    """A git credential helper, for a sandbox without the proxy."""
    if operation == "get":
        print("username={}\npassword={}".format(*credentials.git_login(slot)))


def _regular_files() -> Iterator[dict[str, object]]:
    for folder, folders, names in os.walk(_WORKSPACE):
        folders[:] = sorted(name for name in folders if name not in _HIDDEN)
        for path in sorted(Path(folder, name) for name in names):
            try:
                status = path.lstat()
            except OSError:  # the agent may be at work
                continue
            if stat.S_ISREG(status.st_mode):
                yield {"path": str(path.relative_to(_WORKSPACE)), "size": status.st_size}


# By name and number of arguments.
COMMANDS: dict[tuple[str, int], Callable[..., None]] = {
    ("answer", 1): answer,
    ("diff", 0): diff,
    ("files", 0): files,
    ("archive", 1): archive,
    ("git-credential", 2): git_credential,
}
