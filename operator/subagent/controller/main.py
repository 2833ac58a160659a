"""The operator process. Every replica watches, so that a standby can take over with a full cache
and open streams.
"""

import asyncio
import contextlib
import gc
import logging
import resource
import socket
from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import REGISTRY

from subagent.controller import metrics
from subagent.controller.defaults import RunDefaults
from subagent.controller.election import Election, IsLeading
from subagent.controller.health import serve_health
from subagent.controller.leader import Leader
from subagent.controller.resync import Resync
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.controller.watches import watch
from subagent.kube.client import Kube
from subagent.kube.errors import NotConfigured
from subagent.kube.lease import Lease, Timing
from subagent.kube.resources import PROFILES, RUNS
from subagent.sandbox.bundle import bundle

log = logging.getLogger(__name__)

# With Python's 700, the cache's churn soon calls for a full collection, which stops everything.
_GC_THRESHOLD = 20_000


@dataclass(frozen=True)
class Options:
    namespaces: Sequence[str | None]  # None stands for all of them
    lease_namespace: str
    lease_name: str
    host: str
    port: int
    resync_seconds: float
    defaults: RunDefaults


async def run_operator(kube: Kube, options: Options) -> None:
    _allow_all_open_files()
    gc.set_threshold(_GC_THRESHOLD)
    kube.on_response = metrics.count_request
    await _require_crds(kube)
    store = Store()
    store.profiles.listeners.append(metrics.start_at_zero)
    state = metrics.StateCollector(store)
    REGISTRY.register(state)
    resync = Resync(kube, store, options.namespaces, options.resync_seconds)
    streams = Streams(kube, store)
    async with serve_health(resync, streams, options.host, options.port) as port:
        election = _election(kube, options, port)
        log.info(
            "Watching %s",
            ", ".join(each or "all namespaces" for each in options.namespaces),
            extra={"runner": bundle().name},
        )

        async def lead(is_leading: IsLeading) -> None:
            with state.leading():
                leader = Leader(kube, store, streams, is_leading, options.defaults)
                await leader.serve(resync.catch_up, options.namespaces, options.resync_seconds)

        async def connect() -> None:
            await resync.is_filled.wait()
            await streams.serve()

        async def prepare() -> None:
            """A replica that starts cold gives one that has its streams the time to take the Lease."""
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(Timing.duration):
                    await streams.is_prepared.wait()
            await resync.is_filled.wait()

        jobs = (resync.serve(), connect(), election.serve(prepare, lead))
        duties = [asyncio.create_task(job) for job in jobs]

        async def resign() -> None:
            for duty in duties:
                if not duty.cancelling():
                    duty.cancel()
            await asyncio.wait(duties)

        stop = asyncio.Event()
        for duty in duties:
            duty.add_done_callback(lambda _: stop.set())
        try:
            await watch(kube, store, options.namespaces, stop, on_stop=resign)
        finally:
            await resign()
    for duty in duties:
        if not duty.cancelled():
            duty.result()


def _allow_all_open_files() -> None:
    """Each sandbox takes a socket or two, and containerd 2 starts a process with a soft limit of 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY:  # macOS says so, and refuses it
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _election(kube: Kube, options: Options, port: int) -> Election:
    async def connect() -> Kube:
        own = await Kube.connect(kube.cluster.kubeconfig, kube.cluster.context)
        own.on_response = metrics.count_request
        return own

    # Only one live process can have this identity, so a restarted one may take its Lease back at once.
    identity = f"{socket.gethostname()}:{port}"
    return Election(connect, lambda own: Lease(own, options.lease_namespace, options.lease_name, identity))


async def _require_crds(kube: Kube) -> None:
    """Without them Kopf would stay up and watch nothing."""
    if not {RUNS.plural, PROFILES.plural} <= await kube.served_plurals(RUNS.root):
        raise NotConfigured("The CRDs are not installed: run `subagent crds | kubectl apply -f -`.")
