"""The runner's subcommands that start by exec. The container's own, `serve`, is in `init`."""

from __future__ import annotations

import sys

from subagent.runner import exports
from subagent.runner.causes import RunnerError

USAGE = "usage: serve, answer RUN_UID, conversation OFFSET, diff, files, folder PATH, archive PATH or history"


def main(argv: list[str]) -> int:
    name, *arguments = argv or [""]
    command = exports.COMMANDS.get((name, len(arguments)))
    if command is None:
        print(USAGE, file=sys.stderr)
        return 2
    try:
        command(*arguments)
        sys.stdout.flush()
    except (RunnerError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0
