"""The life of a WebSocket: it ends with its grant, its first finished task, or the replica.

A text message `{"ended": SENTENCE}` says that the end is meant. After any other end the page reconnects.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

from aiohttp import WSCloseCode, web

from subagent.client import ClusterUnavailable
from subagent.client.sandbox import ConnectionLost
from subagent.dashboard.access import GRANT
from subagent.dashboard.context import SERVICES
from subagent.dashboard.problems import EXPECTED, problem_of

MAX_MESSAGE_BYTES = 64 * 1024
_HEARTBEAT_SECONDS = 20  # finds dead browsers, and keeps proxies from closing a quiet socket
_CLOSE_SECONDS = 2


class Ended(Exception):
    """Ends a socket. The message tells the person why."""


def new_socket() -> web.WebSocketResponse:
    return web.WebSocketResponse(
        heartbeat=_HEARTBEAT_SECONDS, max_msg_size=MAX_MESSAGE_BYTES, timeout=_CLOSE_SECONDS
    )


@contextlib.asynccontextmanager
async def opened(request: web.Request, socket: web.WebSocketResponse) -> AsyncIterator[None]:
    await socket.prepare(request)
    sockets, grant = request.app[SERVICES].sockets, request[GRANT]
    sockets.add(socket)
    reason = None
    try:
        async with asyncio.timeout(grant.expires - time.time()):
            yield
    except TimeoutError:
        reason = "This link has expired." if grant.link else "Your login has expired: reload the page."
    except Ended as ended:
        reason = str(ended)
    except (ConnectionError, ClusterUnavailable, ConnectionLost):
        pass  # the browser has gone, or should try again
    except EXPECTED as error:
        reason = str(problem_of(error))
    finally:
        sockets.discard(socket)
    if reason:
        with contextlib.suppress(ConnectionError):
            await socket.send_json({"ended": reason})
    await socket.close()


async def close_all(app: web.Application) -> None:
    closing = [
        socket.close(code=WSCloseCode.SERVICE_RESTART, drain=False) for socket in app[SERVICES].sockets
    ]
    await asyncio.gather(*closing)
