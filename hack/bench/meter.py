"""Counts the project's API requests at the API server.

The server's request metrics do not say who asked, but its flow control metrics count by FlowSchema. So the
meter adds schemas that match only the project's ServiceAccounts, at the priority that those have anyway.
"""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from hack import settings
from hack.bench.lab import LABELS, SELECTOR, until
from subagent.kube.client import Json, Kube
from subagent.kube.resources import Resource

FLOW_SCHEMAS = Resource("flowcontrol.apiserver.k8s.io/v1", "flowschemas")
_PREFIX = "subagent-bench-"
_FIRST_PRECEDENCE = 8000  # just ahead of the built-in schema for all ServiceAccounts
# A request counts under the first that matches: (resources, verbs).
_KINDS = {
    "lease": (["leases"], ["*"]),
    "event": (["events"], ["*"]),
    "watch": (["*"], ["watch"]),
    "list": (["*"], ["list"]),
    "get": (["*"], ["get"]),
    "run-status": (["subagentruns/status"], ["*"]),
    "profile-status": (["subagentprofiles/status"], ["*"]),
    "pod": (["pods"], ["*"]),
    "configmap": (["configmaps"], ["*"]),
    "other": (["*"], ["*"]),
}
WRITES = ("run-status", "profile-status", "pod", "configmap", "other")


async def scrape(kube: Kube, path: str, *names: str) -> list[Sample]:
    async with kube.stream("GET", path) as response:
        # The API server's page is megabytes, and the parser is slow.
        lines = [line for line in (await response.text()).splitlines() if line.startswith(names)]
    return [
        sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples
    ]


class Meter:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube

    @classmethod
    @asynccontextmanager
    async def installed(cls, kube: Kube) -> AsyncIterator["Meter"]:
        async def remove() -> None:
            await kube.request("DELETE", FLOW_SCHEMAS.path(None), params={"labelSelector": SELECTOR})

        async def in_force() -> bool:
            schemas = await kube.list_all(FLOW_SCHEMAS, None, labels=SELECTOR)
            return all(schema["status"].get("conditions") for schema in schemas)

        await remove()
        try:
            for position, kind in enumerate(_KINDS):
                await kube.create(FLOW_SCHEMAS, None, _schema(kind, _FIRST_PRECEDENCE + position))
            await until("the API server to take up the FlowSchemas", in_force)
            yield cls(kube)
        finally:
            await remove()

    async def read(self) -> Counter[str]:
        """Requests so far, by kind. Execs bypass flow control, so `exec` counts anybody's."""
        dispatched = "apiserver_flowcontrol_dispatched_requests_total"
        ended, still_open = "apiserver_request_total", "apiserver_longrunning_requests"
        counts: Counter[str] = Counter()
        for sample in await scrape(self._kube, "/metrics", dispatched, ended, still_open):
            if (schema := sample.labels.get("flow_schema", "")).startswith(_PREFIX):
                counts[schema.removeprefix(_PREFIX)] += int(sample.value)
            elif sample.labels.get("subresource") == "exec":
                counts["exec"] += int(sample.value)
        return counts


def describe(counts: Counter[str], *kinds: str) -> str:
    return ", ".join(f"{counts[kind]} {kind.replace('-', ' ')}" for kind in kinds if counts[kind]) or "none"


def _schema(kind: str, precedence: int) -> Json:
    resources, verbs = _KINDS[kind]
    accounts = {"namespace": settings.SYSTEM_NAMESPACE, "name": "*"}
    matching = {"apiGroups": ["*"], "resources": resources, "verbs": verbs}
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": accounts}],
        "resourceRules": [matching | {"namespaces": ["*"], "clusterScope": True}],
    }
    return {
        "metadata": {"name": _PREFIX + kind, "labels": LABELS},
        "spec": {
            "matchingPrecedence": precedence,
            "priorityLevelConfiguration": {"name": "workload-low"},
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [rule],
        },
    }
