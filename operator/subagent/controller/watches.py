"""Kopf keeps the watches. Its handlers only feed the store.

They are `on.event` handlers because those write nothing: Kopf's change handlers would add a finalizer
and copy each prompt into an annotation.
"""

import asyncio
import contextvars
import itertools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import kopf

from subagent.api.labels import MANAGED_SELECTOR
from subagent.controller.store import Store, Table
from subagent.kube.backoff import Backoff
from subagent.kube.client import Kube

_LONGEST_RETRY_SECONDS = 2
_PAGE_SIZE = 250


async def watch(
    kube: Kube,
    store: Store,
    namespaces: Sequence[str | None],
    stop: asyncio.Event,
    on_stop: Callable[[], Awaitable[None]],
) -> None:
    """Return on `stop` or a signal. `on_stop` must end our tasks, or Kopf waits for them."""
    registry = kopf.OperatorRegistry()
    for table in (store.runs, store.profiles, store.pods):
        _feed(registry, table)
    _log_in(registry, kube)

    @kopf.on.cleanup(registry=registry)
    async def clean_up(**_: Any) -> None:
        await on_stop()

    await kopf.operator(
        registry=registry,
        settings=_settings(),
        standalone=True,  # Kopf's peering is not a lock; we hold a Lease
        clusterwide=None in namespaces,
        namespaces=[each for each in namespaces if each],
        stop_flag=stop,
    )


def _feed(registry: kopf.OperatorRegistry, table: Table[Any]) -> None:
    group, _, version = table.resource.api_version.rpartition("/")

    @kopf.on.event(
        group=group,
        version=version,
        plural=table.resource.plural,
        id=table.resource.plural,
        registry=registry,
    )
    async def observe(event: kopf.RawEvent, **_: Any) -> None:
        # Kopf's context holds the whole body, and each task and timer that is started here would keep it.
        contextvars.Context().run(table.observe, event["type"], dict(event["object"]))


def _log_in(registry: kopf.OperatorRegistry, kube: Kube) -> None:
    attempts, backoff = itertools.count(), Backoff(longest=_LONGEST_RETRY_SECONDS)

    @kopf.on.login(registry=registry)
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        if next(attempts):
            await backoff.wait()
            await kube.reload_credentials()
        return kopf.AiohttpSession(server=kube.settings.host, aiohttp_session=await kube.new_session())


class _NoDiffs(kopf.DiffBaseStorage):
    """Kopf copies each object to compute a diff that no `on.event` handler sees: a quarter of our CPU."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def _settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True  # it needs cluster-wide rights, and stalls for a minute without them
    settings.posting.enabled = False
    settings.persistence.diffbase_storage = _NoDiffs()
    settings.networking.request_timeout = 60
    settings.networking.error_backoffs = Backoff(longest=_LONGEST_RETRY_SECONDS)  # without end
    settings.watching.chunk_size = _PAGE_SIZE
    settings.watching.label_selectors["", "v1", "pods"] = MANAGED_SELECTOR
    settings.queueing.idle_timeout = 0.5  # an idle worker holds its object's whole body
    return settings
