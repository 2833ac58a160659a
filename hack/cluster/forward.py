"""Forwards one TCP port: `forward.py LISTEN_HOST TARGET_HOST PORT`. It runs alone in the sandbox image."""

import asyncio
import sys
from contextlib import closing


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(65536):
        sink.write(data)
        await sink.drain()
    sink.write_eof()


async def serve(listen_host: str, target_host: str, port: int) -> None:
    async def forward(from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        with closing(client):
            from_target, target = await asyncio.open_connection(target_host, port)
            with closing(target):
                await asyncio.gather(copy(from_client, target), copy(from_target, client))

    await (await asyncio.start_server(forward, listen_host, port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1], sys.argv[2], int(sys.argv[3])))
