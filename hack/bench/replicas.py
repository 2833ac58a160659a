"""The operator's pods: which one leads, what it uses, and ways to end it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from hack import settings
from hack.bench.lab import until
from hack.bench.meter import scrape
from hack.cluster import kill_container
from hack.shell import Failure
from subagent.kube.client import Json, Kube
from subagent.kube.errors import NotFound
from subagent.kube.resources import LEASES, PODS, Resource

DEPLOYMENTS = Resource("apps/v1", "deployments")
_NAME = f"{settings.RELEASE}-operator"
_NAMESPACE = settings.SYSTEM_NAMESPACE


@dataclass(frozen=True)
class Usage:
    memory_mib: float
    cpu_seconds: float
    backlog: int  # objects that wait for a reconcile
    connections: int


def _is_ready(pod: Json) -> bool:
    [container] = pod["status"].get("containerStatuses", [{}])
    return bool(container.get("ready")) and "deletionTimestamp" not in pod["metadata"]


async def _pods(kube: Kube) -> list[Json]:
    return await kube.list_all(PODS, _NAMESPACE, labels="app.kubernetes.io/component=operator")


async def _holder(kube: Kube) -> str:
    return str((await kube.get(LEASES, _NAMESPACE, _NAME))["spec"].get("holderIdentity", ""))


async def _leading(kube: Kube) -> list[Json]:
    holder = await _holder(kube)
    return [pod for pod in await _pods(kube) if holder.startswith(pod["metadata"]["name"])]


async def leader(kube: Kube) -> Json:
    if not (pods := await _leading(kube)):
        raise Failure("no operator pod holds the Lease")
    return pods[0]


async def standby(kube: Kube) -> Json:
    holder = await _holder(kube)
    return next(pod for pod in await _pods(kube) if not holder.startswith(pod["metadata"]["name"]))


async def await_rest(kube: Kube, sandboxes: int) -> None:
    """Until each replica has just one stream to each of these."""

    async def is_at_rest() -> bool:
        return {(await usage(kube, pod)).connections for pod in await _pods(kube)} == {sandboxes}

    await until("one stream from each replica to each sandbox", is_at_rest, interval=2)


async def usage(kube: Kube, pod: Json) -> Usage:
    path = f"{PODS.path(_NAMESPACE, pod['metadata']['name'])}:8080/proxy/metrics"
    values = {sample.name: sample.value for sample in await scrape(kube, path, "")}
    memory, cpu = values["process_resident_memory_bytes"] / 2**20, values["process_cpu_seconds_total"]
    backlog, connections = values["subagent_work_queue_depth"], values["subagent_sandbox_connections"]
    return Usage(memory, cpu, int(backlog), int(connections))


async def terms_lost(kube: Kube) -> int:
    """By the present replicas, also where the same one took the Lease back or was restarted."""
    lost = 0
    for pod in await _pods(kube):
        async with kube.stream("GET", f"{PODS.path(_NAMESPACE, pod['metadata']['name'])}/log") as log:
            lost += (await log.text()).count("Lost the Lease")
        lost += pod["status"]["containerStatuses"][0]["restartCount"]
    return lost


async def all_ready(kube: Kube) -> None:
    wanted = (await kube.get(DEPLOYMENTS, _NAMESPACE, _NAME))["spec"]["replicas"]

    async def ready() -> bool:
        pods = await _pods(kube)
        return len(pods) == wanted and all(map(_is_ready, pods)) and bool(await _leading(kube))

    await until("the operator's replicas", ready)


@contextlib.asynccontextmanager
async def stopped(kube: Kube) -> AsyncIterator[None]:
    async def gone() -> bool:
        return not await _pods(kube)

    spec = (await kube.get(DEPLOYMENTS, _NAMESPACE, _NAME))["spec"]
    try:
        await _scale(kube, 0)
        await until("the operator to stop", gone)
        yield
    finally:
        await _scale(kube, spec["replicas"])
    await all_ready(kube)


async def container(kube: Kube) -> Json:
    template = (await kube.get(DEPLOYMENTS, _NAMESPACE, _NAME))["spec"]["template"]
    return dict(template["spec"]["containers"][0])


async def restart_with(kube: Kube, **fields: object) -> None:
    """Replaces those fields of their container."""
    async with stopped(kube):
        template = (await kube.get(DEPLOYMENTS, _NAMESPACE, _NAME))["spec"]["template"]
        template["spec"]["containers"][0] |= fields
        await kube.patch(DEPLOYMENTS, _NAMESPACE, _NAME, {"spec": {"template": template}})


async def _scale(kube: Kube, replicas: int) -> None:
    await kube.patch(DEPLOYMENTS, _NAMESPACE, _NAME, {"spec": {"replicas": replicas}})


async def delete(kube: Kube, pod: Json) -> None:
    """Deletes the leader, and returns once it can no longer start a run itself."""
    name = pod["metadata"]["name"]

    async def handed_over() -> bool:
        return not (await _holder(kube)).startswith(name)

    await kube.delete(PODS, _NAMESPACE, name)
    await until("the leader to give up the Lease", handed_over, interval=0.02)


async def kill(pod: Json, signal: str = "SIGKILL") -> None:
    """From the node, because even a forced deletion would send SIGTERM first."""
    await asyncio.to_thread(kill_container, _NAMESPACE, pod["metadata"]["name"], "operator", signal)


async def replace(kube: Kube, pod: Json) -> None:
    """Deletes a pod that may be frozen, and so deaf to SIGTERM."""
    with contextlib.suppress(NotFound):
        path = PODS.path(_NAMESPACE, pod["metadata"]["name"])
        await kube.request("DELETE", path, params={"gracePeriodSeconds": "1"})
