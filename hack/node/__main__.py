"""The node's command line. It runs as root, so that the rest of hack/ need not."""

import os
import shutil
import time
from pathlib import Path

import click

from hack.endpoint import Endpoint
from hack.node import boot, daemons, images, relays, simulation
from hack.node.host import ENVIRONMENT, Node
from hack.node.layout import ADMIN_KUBECONFIG, STATE


@click.group()
def main() -> None:
    """The embedded one-node Kubernetes."""


@main.command()
def status() -> None:
    """Print whether the node is running or stopped."""
    node = Node.recorded()
    click.echo("running" if node and node.healthy else "stopped")


@main.command()
@click.argument("programs", type=Path)
def start(programs: Path) -> None:
    """Start a new node from the Kubernetes programs in a folder."""
    boot.boot(programs)


@main.command()
def stop() -> None:
    """End the node, or clear away what a killed one left."""
    if node := Node.recorded():
        node.destroy()
    elif STATE.exists():
        shutil.rmtree(STATE)


@main.command()
def kubeconfig() -> None:
    """Print the administrator's kubeconfig."""
    click.echo(ADMIN_KUBECONFIG.read_text())


@main.command()
@click.argument("layout", type=Path)
@click.argument("reference")
def load(layout: Path, reference: str) -> None:
    """Load one image from an OCI layout."""
    images.load(Node.running(), layout, reference)


@main.command()
@click.argument("url", required=False)
def route(url: str | None) -> None:
    """Let pods reach URL and no other, and print the host under which they do."""
    if url:
        click.echo(relays.open_model_route(Node.running(), Endpoint.of(url)))
    else:
        relays.close_model_route(Node.running())


@main.command()
@click.argument("switch", type=click.Choice(["on", "off"]), required=False)
@click.argument("only_label", required=False)
def enforce(switch: str | None, only_label: str | None) -> None:
    """Enforce NetworkPolicies, in all namespaces or those with a label. Print whether that is on."""
    from hack.node import enforcer  # slow to load

    if switch == "on":
        enforcer.turn_on(Node.running(), only_label)
    elif switch == "off":
        enforcer.turn_off(Node.running())
    click.echo("on" if enforcer.is_on() else "off")


@main.command()
@click.argument("nodes", type=click.IntRange(0, 1000))
def simulate(nodes: int) -> None:
    """Replace the simulated nodes with this many."""
    simulation.resize(Node.running(), nodes)


@main.command()
@click.argument("outage_seconds", type=float, default=0)
def restart_api_server(outage_seconds: float) -> None:
    """Kill the API server, start it again and wait until it is ready."""
    node, name = Node.running(), daemons.API_SERVER
    node.kill(name)
    time.sleep(outage_seconds)
    node.start(name, *daemons.command(name))
    boot.wait_for_api_server(node)


@main.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
def run(command: tuple[str, ...]) -> None:
    """Run a command in the node's namespaces."""
    os.execvpe("nsenter", Node.running().enter(*command), ENVIRONMENT)


main()
