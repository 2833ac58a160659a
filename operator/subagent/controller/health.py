"""Serves /healthz, /readyz and /metrics."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from subagent.controller.resync import Resync
from subagent.controller.streams import Streams
from subagent.listening import listen


@contextlib.asynccontextmanager
async def serve_health(resync: Resync, streams: Streams, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port, which matters when 0 was asked for."""

    async def live(_: web.Request) -> web.Response:
        return _verdict(resync.dead)

    async def ready(_: web.Request) -> web.Response:
        # So a rolling update waits for a replica that can take over at once.
        connecting = None if streams.is_prepared.is_set() else "the sandboxes are being connected"
        return _verdict(resync.unready or connecting)

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", live), web.get("/readyz", ready), web.get("/metrics", make_aiohttp_handler())]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listen(host, port)).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def _verdict(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")
