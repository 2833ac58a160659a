"""The work so far, against the commit that was cloned: commits, edits and new files alike."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from subagent.runner import processes
from subagent.wire.reports import GitState

# Kept in the repository, so that a later pod on the same volume measures from the same commit.
BASE_REF = "refs/subagent/base"

_TIMEOUT_SECONDS = 30


@contextlib.contextmanager
def diff_command(root: Path) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Yield a `git diff` command and its environment, which points at a copy of the agent's index."""
    git = ["git", "-C", str(root), "-c", "safe.directory=*", "-c", "core.fsmonitor="]
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "index")
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(root / ".git/index", index)
        environment = {**os.environ, "GIT_INDEX_FILE": str(index), "LC_ALL": "C"}
        add = [*git, "add", "--all", "--intent-to-add", "--ignore-errors"]
        processes.execute(add, env=environment, timeout=_TIMEOUT_SECONDS)
        base = _ask(root, "rev-parse", "--quiet", "--verify", BASE_REF) or _empty_tree(root)
        yield [*git, "diff", "--no-color", "--no-ext-diff", "--no-textconv", base], environment


def measure(root: Path) -> GitState | None:
    """None if git cannot tell, as when the agent has removed the repository."""
    try:
        with diff_command(root) as (command, environment):
            result = processes.execute([*command, "--shortstat"], env=environment, timeout=_TIMEOUT_SECONDS)
    except OSError:
        return None
    if not result.ok:
        return None
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (file|ins|del)", result.output)}
    return GitState(
        branch=_ask(root, "branch", "--show-current")[:255] or "HEAD",
        commit=_ask(root, "rev-parse", "--quiet", "--verify", "HEAD"),
        files_changed=counts.get("file", 0),
        insertions=counts.get("ins", 0),
        deletions=counts.get("del", 0),
    )


def _empty_tree(root: Path) -> str:
    return _ask(root, "hash-object", "-t", "tree", "--stdin")


def _ask(root: Path, *arguments: str) -> str:
    return processes.execute(["git", "-C", str(root), *arguments], timeout=_TIMEOUT_SECONDS).output
