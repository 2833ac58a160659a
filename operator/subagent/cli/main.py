"""The entry point: finds the subcommand, and turns whatever it raises into one sentence."""

import pkgutil
import sys
from pathlib import Path
from typing import NamedTuple

import click

from subagent import __version__
from subagent.cli.options import cluster_flags


class Entry(NamedTuple):
    location: str
    summary: str


SECTIONS = {
    "Serve": {
        "dashboard": Entry("dashboard:dashboard", "Serve the web dashboard."),
        "gateway": Entry("gateway:gateway", "Serve the MCP gateway for chat clients."),
        "operator": Entry("operator:operator", "Run the controller."),
        "crds": Entry("operator:crds", "Print the CustomResourceDefinitions."),
    },
}
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class LazyGroup(click.Group):
    """Imports a command's module only when that command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(f"subagent.cli.{COMMANDS[cmd_name].location}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), entry.summary) for name, entry in section.items()])


@click.group(
    cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, message="subagent %(version)s")
@cluster_flags
def cli() -> None:
    """Delegate long tasks to Claude Code in Kubernetes sandboxes."""


def main() -> None:
    as_plugin = Path(sys.argv[0]).name == "kubectl-subagent"
    cli.main(prog_name="kubectl subagent" if as_plugin else "subagent")
