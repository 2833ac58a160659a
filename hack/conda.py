"""Makes a conda environment from conda-forge: `python -m hack.conda PREFIX PACKAGE...`.

It is a process of its own, which keeps rattler's threads out of the caller's.
rattler itself reads SSL_CERT_FILE, SSL_CERT_DIR, HTTPS_PROXY and NO_PROXY.
"""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rattler import Channel, ChannelConfig, Client, Gateway, MatchSpec, VirtualPackage, install, solve
from rattler.exceptions import GatewayError, InstallerError, SolverError
from rattler.networking import RetryMiddleware

from hack import settings

DOWNLOADS = settings.CACHE / "conda"
REQUEST_SECONDS = 1800  # enough for Kubernetes on a slow line


def _channel() -> Channel:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    return Channel("conda-forge", ChannelConfig(mirror) if mirror else ChannelConfig())


async def create(prefix: Path, packages: Sequence[str]) -> None:
    client = Client([RetryMiddleware()], timeout=REQUEST_SECONDS)
    records = await solve(
        [_channel()],
        [MatchSpec(each, strict=False) for each in packages],  # conda's own syntax, as in name=1.0=build
        gateway=Gateway(DOWNLOADS / "repodata", client=client),
        virtual_packages=VirtualPackage.detect(),
        channel_relations="disabled",  # a channel's index can name further channels
    )
    await install(records, prefix, DOWNLOADS / "packages", client=client, show_progress=False)


def main(prefix: str, *packages: str) -> int:
    try:
        asyncio.run(create(Path(prefix), packages))
    except (GatewayError, InstallerError, SolverError) as error:
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # rattler's threads can crash the interpreter while it shuts down
