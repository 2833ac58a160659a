"""`subagent gateway`."""

import dataclasses
import gc
import getpass
import os
import re
import sys
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from subagent.cli.oidc import issuer_from, issuer_options
from subagent.cli.options import Target, cluster_options, key_from
from subagent.gateway.settings import (
    KEY_VARIABLE,
    WEBHOOK_SECRET_VARIABLE,
    WEBHOOK_TOKEN_VARIABLE,
    Listener,
    Policy,
    Resource,
    Webhooks,
)

if TYPE_CHECKING:
    from subagent.client.links import Links

_PORT = click.IntRange(1, 65535)
_MIN_SECRET_LENGTH = 16
_OBJECTS_PER_COLLECTION = 10_000


def _described_profiles(_context: click.Context, _flag: object, given: tuple[str, ...]) -> dict[str, str]:
    described: dict[str, str] = {}
    for name, _, description in (each.partition("=") for each in given):
        if not (re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", name) and description.strip()):
            raise click.BadParameter("give a profile's name and what it is for, as in 'gpu=Trains models.'")
        if name in described:
            raise click.BadParameter(f"{name} is given twice.")
        described[name] = " ".join(description.split())
    return described


@click.command(context_settings={"show_default": True})
@click.option("--stdio", is_flag=True, help="Serve one desktop client on stdin and stdout, not HTTP.")
@click.option(
    "-H",
    "--header",
    "headers",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="With --stdio, stands for a request header such as X-MCP-Servers. Repeatable.",
)
@click.option("--host", default=Listener.host, help="The address to listen on.")
@click.option("--port", type=_PORT, default=Listener.port, help="Serves /mcp and /health.")
@click.option("--metrics-port", type=_PORT, help="Serves /metrics.")
@click.option("--no-auth", is_flag=True, help=f"Serve anybody. Otherwise ${KEY_VARIABLE} is the bearer key.")
@click.option(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="A name that clients reach the gateway by, beside loopback. Repeatable; '*' allows any.",
)
@click.option(
    "--allowed-origin",
    "allowed_origins",
    multiple=True,
    metavar="URL",
    help="A web page's origin. Repeatable.",
)
@issuer_options
@click.option(
    "--oidc-audience",
    "oidc_audiences",
    multiple=True,
    metavar="AUDIENCE",
    help="What a token may be for, in place of URL/mcp. Repeatable.",
)
@click.option("--url", metavar="URL", help="With an issuer, the address that clients use, without /mcp.")
@click.option(
    "--profile", metavar="NAME", help="The profile of a call that names none, in place of `default`."
)
@click.option(
    "--offer-profile",
    "profiles",
    multiple=True,
    metavar="NAME=DESCRIPTION",
    callback=_described_profiles,
    help="A profile that a call may choose, and what the calling model is told about it. Repeatable.",
)
@click.option("--require-user", is_flag=True, help="Refuse calls without X-User-Email.")
@click.option("--allow-caller-keys", is_flag=True, help="Use a model key sent in X-Anthropic-Api-Key.")
@click.option("--chat-claim", metavar="NAME", help="A PersistentVolumeClaim with a folder for each chat.")
@click.option("--archive/--no-archive", default=Policy.archive, help="Offer sub_agent_read, which needs one.")
@click.option(
    "--max-runs-per-owner",
    type=click.IntRange(1),
    default=Policy.max_runs_per_owner,
    help="Unfinished runs for each user, or each chat without one.",
)
@click.option(
    "--max-calls-per-minute",
    type=click.IntRange(1),
    default=Policy.max_calls_per_minute,
    help="Tool calls of each user, or each chat without one.",
)
@click.option(
    "--default-budget-usd",
    type=click.FloatRange(0),
    default=Policy.default_budget_usd,
    help="Where neither call nor profile has a budget. 0 for none.",
)
@click.option(
    "--default-ttl-seconds",
    type=click.IntRange(0),
    default=Policy.default_ttl_seconds,
    help="How long finished runs stay, unless the profile says. 0 keeps them.",
)
@click.option(
    "--default-timeout-seconds",
    type=click.IntRange(1),
    envvar="SUB_AGENT_TIMEOUT",
    show_envvar=True,
    help="Where neither call nor profile has a timeout.",
)
@click.option(
    "--default-max-turns",
    type=click.IntRange(0),
    envvar="SUB_AGENT_MAX_TURNS",
    show_envvar=True,
    help="Where neither call nor profile limits turns.",
)
@click.option("--dashboard-url", metavar="URL", help="Link to runs and files. Needs $SUBAGENT_LINK_KEY.")
@click.option("--watch-only-links", is_flag=True, help="Links do not allow taking over or killing.")
@click.option("--link-lifetime-seconds", type=click.IntRange(1), help="In place of one day.")
@click.option(
    "--webhook-host",
    type=click.Choice(["GitHub", "GitLab", "Gitea"]),
    help=f"For follow-ups, take this git host's webhook at /webhook. Needs ${WEBHOOK_SECRET_VARIABLE}.",
)
@click.option("--webhook-url", metavar="URL", help="The host's web address, or that of one owner on it.")
@click.option(
    "--webhook-user",
    "webhook_users",
    multiple=True,
    metavar="LOGIN",
    help=f"Whose comments count. Repeatable. ${WEBHOOK_TOKEN_VARIABLE} adds all who have write access.",
)
@click.option(
    "--webhook-max-rounds",
    type=click.IntRange(1, 100),
    default=Webhooks.max_rounds,
    help="Follow-ups for each pull request.",
)
@click.option(
    "--webhook-quiet-seconds",
    type=click.IntRange(0, 3600),
    default=Webhooks.quiet_seconds,
    help="How long a follow-up waits for further comments.",
)
@click.option("--log-json", is_flag=True, help="Log one JSON object a line.")
@cluster_options
def gateway(target: Target, stdio: bool, headers: tuple[str, ...], log_json: bool, **options: Any) -> None:
    """Serve the MCP gateway, through which a chat model delegates with the tool `sub_agent`."""
    import asyncio
    import logging

    from subagent.cli.server_logging import configure_logging
    from subagent.client import Client
    from subagent.gateway.follow_ups.webhook import Webhook
    from subagent.gateway.http import serve_http
    from subagent.gateway.server import serve_stdio
    from subagent.gateway.tools import Tools

    if headers and not stdio:
        raise click.UsageError("--header is for --stdio: over HTTP, each client sends its own headers.")
    if stdio and issuer_from(options):
        raise click.UsageError("--oidc-issuer needs HTTP: leave out --stdio.")
    fixed_headers = _stdio_headers(headers) if stdio else []
    listener = None if stdio else _listener(options)
    links, webhooks = _links(options), _webhooks(options)
    if webhooks and stdio:
        raise click.UsageError("--webhook-host needs HTTP: leave out --stdio.")
    configure_logging(log_json)
    logging.getLogger("mcp").setLevel(logging.WARNING)  # it logs the end of every stateless request

    async def serve() -> None:
        async with await Client.connect(target.namespace, target.kubeconfig, target.context) as client:
            tools = Tools(client, Policy(**_fields_of(Policy, options)), links)
            webhook = Webhook(client, webhooks) if webhooks else None
            await (serve_http(tools, listener, webhook) if listener else serve_stdio(tools, fixed_headers))

    if stdio or sys.platform == "win32":  # Windows has no uvloop
        asyncio.run(serve())
    else:
        _run_for_many_callers(serve())


def _run_for_many_callers(server: Coroutine[None, None, None]) -> None:
    import uvloop

    # At its default of 700 objects, the collector keeps walking the calls in flight, and frees little.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    uvloop.run(server)


def _fields_of(settings: type, options: dict[str, Any]) -> dict[str, Any]:
    return {
        field.name: options[field.name] for field in dataclasses.fields(settings) if field.name in options
    }


def _listener(options: dict[str, Any]) -> Listener:
    key, fields = key_from(KEY_VARIABLE) or None, _fields_of(Listener, options)
    if resource := _resource(options):
        fields["allowed_hosts"] += (urlsplit(resource.origin).netloc,)
        return Listener(key, resource=resource, **fields)
    if not (key or options["no_auth"]):
        raise click.UsageError(f"Set {KEY_VARIABLE} to the key that clients must send, or pass --no-auth.")
    return Listener(None if options["no_auth"] else key, **fields)


def _resource(options: dict[str, Any]) -> Resource | None:
    if not (issuer := issuer_from(options)):
        return None
    if options["no_auth"]:
        raise click.UsageError(
            f"--no-auth serves anybody. For the issuer's tokens only, unset {KEY_VARIABLE}."
        )
    if not (origin := re.fullmatch(r"(https?://[\w.:\[\]-]+)(/|/mcp)?", options["url"] or "", re.ASCII)):
        raise click.UsageError(
            "--oidc-issuer needs the gateway's own --url, such as https://mcp.example.com."
        )
    return Resource(issuer, origin[1], options["oidc_audiences"])


def _webhooks(options: dict[str, Any]) -> Webhooks | None:
    host, url, users = options["webhook_host"], options["webhook_url"], options["webhook_users"]
    if not (host or url or users):
        return None
    if not (host and re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url or "")):
        raise click.UsageError(
            "Follow-ups need --webhook-host, and a --webhook-url such as https://github.com."
        )
    secret, token = key_from(WEBHOOK_SECRET_VARIABLE), key_from(WEBHOOK_TOKEN_VARIABLE)
    if len(secret) < _MIN_SECRET_LENGTH:
        raise click.UsageError(
            f"Set {WEBHOOK_SECRET_VARIABLE} to the webhook's secret: {_MIN_SECRET_LENGTH} or more characters."
        )
    if not (token or users):
        raise click.UsageError(
            f"Nobody's comments would count: set {WEBHOOK_TOKEN_VARIABLE}, or pass --webhook-user."
        )
    rounds, quiet = options["webhook_max_rounds"], options["webhook_quiet_seconds"]
    return Webhooks(host, url, secret, token or None, users, rounds, quiet)


def _stdio_headers(headers: tuple[str, ...]) -> list[tuple[bytes, bytes]]:
    # This chat id keeps the user's runs apart from those of the chat `default`. It uses the header's fallback
    # name, so that an X-Chat-Id given with --header takes precedence.
    lines = (f"X-OpenWebUI-Chat-Id: stdio-{getpass.getuser()}", *headers)
    if not all(":" in line for line in lines):
        raise click.UsageError("--header takes a name and a value, as in 'X-MCP-Servers: github'.")
    pairs = (os.fsencode(line).partition(b":") for line in lines)
    return [(name.strip(), value) for name, _, value in pairs]


def _links(options: dict[str, Any]) -> "Links | None":
    from subagent.client import links

    if not (url := options["dashboard_url"]):
        return None
    if not url.startswith(("http://", "https://")):
        raise click.UsageError("--dashboard-url must begin with http:// or https://.")
    signer = links.LinkSigner(os.environ.get(links.KEY_VARIABLE, ""))
    may_control = not options["watch_only_links"]
    lifetime = options["link_lifetime_seconds"] or links.DEFAULT_LIFETIME_SECONDS
    return links.Links(signer, url, may_control, lifetime)
