"""A kubelet for many simulated nodes: it reports their pods as running, and serves exec for their relays."""

import asyncio
import contextlib
import logging
import ssl
from collections import Counter
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from aiohttp import WSMsgType, web

from hack.node.layout import NODE_IP, PKI
from hack.simulated import NODE_LABEL, PODS_PER_NODE
from hack.simulated.sandbox import Sandbox
from subagent.controller.relay import COMMAND, PARKED_COMMAND
from subagent.kube import watch
from subagent.kube.backoff import Backoff
from subagent.kube.client import Json, Kube
from subagent.kube.errors import Conflict, KubeError, NotFound
from subagent.kube.resources import PODS, Resource
from subagent.wire import commands

NODES = Resource("v1", "nodes")
_STDIN, _STDOUT = b"\0", b"\1"
_WRITERS = 16
_MERGE = {"Content-Type": "application/merge-patch+json"}


def _now() -> str:
    return f"{datetime.now(UTC):%FT%TZ}"


def _node(name: str, port: int) -> Json:
    room = {"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "4Ti", "pods": str(PODS_PER_NODE)}
    return {
        "metadata": {"name": name, "labels": {NODE_LABEL: "true"}},
        "spec": {"taints": [{"key": NODE_LABEL, "effect": "NoSchedule"}]},
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{"type": "InternalIP", "address": NODE_IP}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            # It sends no further heartbeat, which the local cluster lets pass for a day.
            "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": _now()}],
        },
    }


def _running(pod: Json) -> Json:
    state = {"state": {"running": {"startedAt": _now()}}, "ready": True, "restartCount": 0, "imageID": ""}
    containers = [
        {"name": each["name"], "image": each["image"], **state} for each in pod["spec"]["containers"]
    ]
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": _now()} for kind in kinds]
    return {
        "phase": "Running",
        "startTime": _now(),
        "conditions": conditions,
        "containerStatuses": containers,
    }


class Kubelet:
    def __init__(self, kube: Kube, nodes: set[str]) -> None:
        self._kube = kube
        self._nodes = nodes
        self._sandboxes: dict[tuple[str, str], Sandbox] = {}
        self._sockets: dict[Sandbox, set[web.WebSocketResponse]] = {}
        self._agents = Counter[str]()
        self._due: asyncio.Queue[Json] = asyncio.Queue()

    async def serve(self, port: int) -> None:
        app = web.Application()
        app.router.add_get("/exec/{namespace}/{pod}/{container}", self._exec)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=PKI / "ca.crt")
        tls.load_cert_chain(PKI / "apiserver.crt", PKI / "apiserver.key")  # the API server takes any
        tls.verify_mode = ssl.CERT_REQUIRED
        await web.TCPSite(runner, NODE_IP, port, ssl_context=tls, backlog=1024).start()
        for name in self._nodes:
            await self._kube.create(NODES, None, _node(name, port))
        await asyncio.gather(self._follow(), *(self._write() for _ in range(_WRITERS)))

    async def _follow(self) -> None:
        while True:
            try:
                async for event in watch.watch(self._kube, PODS, None):
                    if isinstance(event, watch.Started):
                        for pod in await self._kube.list_all(PODS, None):
                            await self._observe(pod, deleted=False)
                    elif isinstance(event, watch.Changed):
                        await self._observe(event.object, event.deleted)
            except KubeError:
                logging.exception("watching again in a second")
                await asyncio.sleep(1)

    async def _observe(self, pod: Json, deleted: bool) -> None:
        if pod["spec"].get("nodeName") not in self._nodes:
            return
        key = pod["metadata"]["namespace"], pod["metadata"]["name"]
        if deleted or "deletionTimestamp" in pod["metadata"]:
            if sandbox := self._sandboxes.pop(key, None):
                sandbox.halt()
                await asyncio.gather(*(socket.close() for socket in self._sockets.pop(sandbox)))
            if not deleted and pod["metadata"]["deletionGracePeriodSeconds"]:
                self._due.put_nowait(pod)
        elif key not in self._sandboxes:
            sandbox = self._sandboxes[key] = Sandbox(self._agents)
            self._sockets[sandbox] = set()
            self._due.put_nowait(pod)

    async def _write(self) -> None:
        backoff = Backoff()
        while pod := await self._due.get():
            metadata = pod["metadata"]
            namespace, name = metadata["namespace"], metadata["name"]
            try:
                if "deletionTimestamp" in metadata:
                    await self._kube.delete(PODS, namespace, name, 0, uid=metadata["uid"])
                else:
                    path = f"{PODS.path(namespace, name)}/status"
                    await self._kube.request("PATCH", path, {"status": _running(pod)}, headers=_MERGE)
            except (NotFound, Conflict):
                pass
            except KubeError as error:
                await backoff.wait(error)
                self._due.put_nowait(pod)

    async def _exec(self, request: web.Request) -> web.WebSocketResponse:
        namespace, pod, container = (request.match_info[part] for part in ("namespace", "pod", "container"))
        sandbox, command = self._sandboxes.get((namespace, pod)), tuple(request.query.getall("command"))
        if not sandbox or command not in (COMMAND, PARKED_COMMAND):
            raise web.HTTPNotFound(text="A simulated pod runs nothing but its relays.")
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"], timeout=1)
        sockets, lines = self._sockets[sandbox], _lines(socket)
        await socket.prepare(request)
        sockets.add(socket)
        try:
            if command == COMMAND or await anext(lines, None) is not None:
                await _relay(sandbox, container, socket, lines)
        finally:
            sockets.remove(socket)
        return socket


async def _lines(socket: web.WebSocketResponse) -> AsyncIterator[bytes]:
    pending = b""
    async for frame in socket:
        if frame.type is WSMsgType.BINARY and frame.data.startswith(_STDIN):
            *lines, pending = (pending + frame.data[1:]).split(b"\n")
            for line in lines:
                yield line


async def _relay(
    sandbox: Sandbox, container: str, socket: web.WebSocketResponse, lines: AsyncIterator[bytes]
) -> None:
    due = sandbox.connect(container)

    async def report() -> None:
        with contextlib.suppress(ConnectionError):
            while await due.wait():
                due.clear()
                await socket.send_bytes(_STDOUT + sandbox.report(container))

    reporting = asyncio.create_task(report())
    try:
        async for line in lines:
            sandbox.obey(container, commands.decode(line))
    finally:
        reporting.cancel()
        sandbox.disconnect(due)
