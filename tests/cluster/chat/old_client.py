"""Makes one call with version 1 of the official client. It runs in an environment of its own."""

import asyncio
import json
import sys
from importlib.metadata import version

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client


async def main(url, headers, tool, arguments):
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async with (
        httpx.AsyncClient(headers=[tuple(pair) for pair in headers], timeout=180, trust_env=False) as http,
        streamable_http_client(url, http_client=http) as (incoming, outgoing, _),
        ClientSession(incoming, outgoing) as session,
    ):
        await session.initialize()
        result = await session.call_tool(tool, arguments, progress_callback=note)
    return {"version": version("mcp"), "result": result.model_dump(mode="json"), "progress": progress}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(**json.load(sys.stdin)))))
