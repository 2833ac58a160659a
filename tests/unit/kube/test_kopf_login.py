import asyncio

from aiohttp import web

from subagent.controller import watches
from subagent.controller.store import Store
from tests.unit.client.fake_api import eventually


async def test_kopf_goes_on_with_a_new_token_when_its_own_has_expired(server):
    def refuse(request):
        if request.headers["Authorization"] == "Bearer old":
            return web.json_response({"kind": "Status", "code": 401}, status=401)
        return web.json_response({"versions": [], "groups": [], "resources": []})

    async def nothing():
        pass

    server.refuse, stop = refuse, asyncio.Event()
    async with server.kube({"token": "old"}) as kube:
        server.configure({"token": "new"})
        watching = asyncio.create_task(watches.watch(kube, Store(), ["agents"], stop, nothing))
        await eventually(lambda: any(sent["Authorization"] == "Bearer new" for sent, _ in server.requests))
        stop.set()
        await watching
    assert server.requests[0][0]["Authorization"] == "Bearer old"
