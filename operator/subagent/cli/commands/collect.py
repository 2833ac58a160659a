"""result, diff and cp."""

import sys
from pathlib import Path

import click

from subagent.cli.commands.watch import run_argument
from subagent.cli.completion import run_names
from subagent.cli.options import Target, cluster_options, run_name
from subagent.cli.session import with_client


@click.command(
    epilog="Exit codes: 0 succeeded, 1 failed, cancelled or unfinished, 3 timed out and still running."
)
@run_argument
@cluster_options
def result(target: Target, name: str) -> None:
    """Print a run's answer: all of it while the sandbox lives, and after that the first 32 KiB."""
    from subagent.cli import collecting

    sys.exit(with_client(target, lambda client: collecting.result(client, name)))


@click.command()
@run_argument
@cluster_options
def diff(target: Target, name: str) -> None:
    """Print all that differs from the commit that was cloned, uncommitted and new files included.

    \b
      subagent diff fix-tests > fix.patch && git apply fix.patch
    """
    from subagent.cli import collecting

    with_client(target, lambda client: collecting.diff(client, name))


@click.command()
@click.argument("source", metavar="RUN[:PATH]", shell_complete=run_names)
@click.argument("destination", type=click.Path(path_type=Path, readable=False))
@click.option("--with-git", is_flag=True, help="Copy .git too. Its hooks and settings can run commands here.")
@cluster_options
def cp(target: Target, source: str, destination: Path, with_git: bool) -> None:
    """Copy a file or folder out of a run's workspace, as `cp -r` would. Without PATH, copy all of it.

    Nothing is written outside DESTINATION, and links that lead out of the copy are left out.

    \b
      subagent cp fix-tests:report.md .
      subagent cp fix-tests ./work
    """
    from subagent.cli import collecting

    name, _, path = run_name(source).partition(":")
    if "/" in name or name in ("", "."):
        raise click.UsageError("cp copies only out of a sandbox: name the source as RUN:PATH.")
    with_client(target, lambda client: collecting.copy(client, name, path, destination, with_git=with_git))
