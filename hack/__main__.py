"""The commands behind the Makefile's targets."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from hack import demo, generated, objects, publish, settings, stack, tools
from hack.cluster import local_cluster
from hack.images import SQUID
from hack.model import Model
from hack.shell import Failure, environment, exclusive

model_url = click.option("--model-url", envvar="MODEL_URL", default="")
model_key_file = click.option("--model-key-file", envvar="MODEL_KEY_FILE", default="")
passed_on = click.argument("arguments", nargs=-1)

# Cluster tests mostly wait, so it helps to have more workers than cores.
TEST_WORKERS = min((os.cpu_count() or 1) + 2, 6)


def _python(*arguments: str, **variables: str) -> int:
    return subprocess.call(
        [sys.executable, "-m", *arguments], env=environment() | variables, cwd=settings.ROOT
    )


@contextmanager
def _scripted_installation() -> Iterator[None]:
    """Brings the cluster up with the scripted model. If it was not running before, takes it down again."""
    cluster = local_cluster()
    was_running = cluster.running()
    try:
        with exclusive():
            stack.up(cluster, model=None)
        yield
    finally:
        if not was_running:
            stack.down(cluster)


@click.group()
def main() -> None:
    """Development commands. `make help` lists them."""


@main.command()
@model_url
@model_key_file
@click.option("--model-id", envvar="MODEL_ID", default=objects.DEFAULT_MODEL)
def up(model_url: str, model_key_file: str, model_id: str) -> None:
    model = Model.chosen(model_url, model_key_file)
    with exclusive():
        stack.up(local_cluster(), model)
        # The demo does without these, and is the sooner done.
        stack.load(local_cluster(), SQUID)
        stack.add_other_agents(local_cluster(), model_id)
    click.echo(f"Ready, with {'the model at ' + model.url if model else 'the scripted model'}. Next:")
    click.echo(f"  . {settings.ENV_FILE.relative_to(settings.ROOT)} && subagent doctor")


@main.command("demo")
@model_url
@model_key_file
def run_demo(model_url: str, model_key_file: str) -> None:
    model = Model.chosen(model_url, model_key_file)
    with exclusive():
        stack.up(local_cluster(), model)
    demo.perform(model)


@main.command()
def down() -> None:
    with exclusive():
        stack.down(local_cluster())


@main.command()
def deploy() -> None:
    cluster = local_cluster()
    with exclusive():
        if not cluster.running():
            raise Failure("the local cluster is not running: `make up` starts it")
        stack.redeploy(cluster)


@main.command()
@passed_on
def unit(arguments: tuple[str, ...]) -> None:
    tools.install_unit_test_tools()
    sys.exit(_python("pytest", "-q", "tests/unit", *arguments))


@main.command()
@passed_on
def test(arguments: tuple[str, ...]) -> None:
    tools.install_unit_test_tools()
    tools.install_browser()
    parallel = (f"--numprocesses={TEST_WORKERS}", "--dist=loadgroup", "--no-loadscope-reorder")
    with _scripted_installation(), local_cluster().enforcing():
        with exclusive():
            stack.add_other_agents(local_cluster())
        sys.exit(_python("pytest", *parallel, "--durations=15", *arguments))


@main.command()
@passed_on
def bench(arguments: tuple[str, ...]) -> None:
    with _scripted_installation():
        sys.exit(_python("hack.bench", *arguments, **stack.variables()))


@main.command()
@click.option("--registry", envvar="REGISTRY", default="")
@click.option(
    "--sandbox", envvar="SANDBOX_TARGET", type=click.Choice(list(publish.SANDBOXES)), default="stock"
)
@click.option("--agents", envvar="AGENTS", default="")
@click.option("--platforms", envvar="PLATFORMS", default=publish.USUAL_PLATFORM)
@click.option("--builder", envvar="BUILDER", type=click.Choice(["docker", "buildah"]))
def push(registry: str, sandbox: str, agents: str, platforms: str, builder: str | None) -> None:
    click.echo(publish.push(registry, sandbox, agents.replace(",", " ").split(), platforms, builder or ""))


@main.command()
@click.option("--check", is_flag=True, help="Change nothing, and fail if a file is out of date.")
def generate(check: bool) -> None:
    tools.install_clients()
    if stale := generated.refresh(write=not check):
        raise Failure(f"out of date: {', '.join(stale)}. Run `make generate`.")


main()
