"""Relays the agent's terminal. Binary messages are the screen and the keys; a text message is a size.

Whether a socket may type is settled when it opens, so taking over opens a new one. The text `leave` ends a
takeover. A socket that only closes counts as a lost connection, for which the run waits.
"""

import asyncio
import contextlib
from http import HTTPStatus
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from subagent.api.run import Run
from subagent.client import Client, Deleted, Updated
from subagent.client.sandbox import Terminal
from subagent.client.tasks import until_first_ends
from subagent.dashboard.context import SERVICES, Visit
from subagent.dashboard.errors import PageError
from subagent.dashboard.permissions import Verb
from subagent.dashboard.sockets import Ended, new_socket, opened
from subagent.wire.terminal import MAX_CELLS

# An attached terminal holds a sandbox past its keep-alive, and a forgotten tab must not do so for ever.
LINGER_SECONDS = 120

Cells = Annotated[int, Field(ge=1, le=MAX_CELLS)]


class Size(BaseModel):
    columns: Cells = 80
    rows: Cells = 24


_BAD_SIZE = f"A terminal has 1 to {MAX_CELLS} columns and rows."


async def relay(request: web.Request) -> web.WebSocketResponse:
    read_only = request.query.get("mode") != "control"
    visit = await Visit.of(request, Verb.VIEW if read_only else Verb.CONTROL)
    services, socket, run = request.app[SERVICES], new_socket(), visit.run
    try:
        size = Size.model_validate(dict(request.query))
    except ValidationError as error:
        raise PageError(HTTPStatus.BAD_REQUEST, "Bad size", _BAD_SIZE) from error
    async with opened(request, socket):
        if run.is_final and not (visit.has_pod or run.status.resumed_by):
            raise Ended("The run has ended, and its terminal has gone with its sandbox.")
        with services.terminals.hold(run.uid):
            async with visit.sandbox.terminal(read_only=read_only, **size.model_dump()) as terminal:
                if not read_only:
                    visit.log("takeover")
                await until_first_ends(
                    _show_screen(terminal, socket),
                    _pass_input(socket, terminal),
                    _linger(services.client, run),
                    _notice_resume(services.client, run),
                )
    return socket


async def _show_screen(terminal: Terminal, socket: web.WebSocketResponse) -> None:
    async with contextlib.aclosing(terminal.output()) as output:
        async for chunk in output:
            await socket.send_bytes(chunk)
    raise Ended("The terminal has closed.")


async def _pass_input(socket: web.WebSocketResponse, terminal: Terminal) -> None:
    async for message in socket:
        if message.type is web.WSMsgType.BINARY:
            await terminal.write(message.data)  # a read-only terminal drops it
        elif message.type is web.WSMsgType.TEXT and message.data == "leave":
            await terminal.leave()
        elif message.type is web.WSMsgType.TEXT:
            try:
                size = Size.model_validate_json(message.data)
            except ValidationError as error:
                raise Ended(_BAD_SIZE) from error
            await terminal.resize(size.columns, size.rows)


async def _linger(client: Client, run: Run) -> None:
    await client.wait(run.name, namespace=run.namespace)
    await asyncio.sleep(LINGER_SECONDS)
    raise Ended("The run is over, so the terminal was closed to let its sandbox go.")


async def _notice_resume(client: Client, run: Run) -> None:
    """Close the terminal when another run takes over the pod, since the visitor may not see that run."""
    async with contextlib.aclosing(client.changes(name=run.name, namespace=run.namespace)) as changes:
        async for change in changes:
            match change:
                case Updated(current) if current.status.resumed_by:
                    raise Ended(f"The sandbox was handed on to run {current.status.resumed_by}.")
                case Deleted():
                    raise Ended("This run has been deleted.")
