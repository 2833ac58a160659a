"""Asks the cluster's DNS whether a name is a Service. That needs no right in the Service's namespace."""

import asyncio
import contextlib
import time

from subagent.wire import resolver

_TIMEOUT_SECONDS = 2
_MISS_SECONDS = 5  # so that a burst of runs asks once


class ClusterDns:
    def __init__(self) -> None:
        self._domain = resolver.cluster_domain()
        self.servers = sorted(resolver.name_servers()) if self._domain else []  # the same in every pod
        self._missed_at: dict[str, float] = {}

    async def has_service(self, host: str) -> bool:
        """For SERVICE.NAMESPACE. False also when the DNS does not answer, so ask again later."""
        now = time.monotonic()
        self._missed_at = {name: at for name, at in self._missed_at.items() if now < at + _MISS_SECONDS}
        if not self._domain or host in self._missed_at:
            return False
        with contextlib.suppress(OSError, UnicodeError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await asyncio.get_running_loop().getaddrinfo(f"{host}.svc.{self._domain}.", None)
            return True
        self._missed_at[host] = time.monotonic()
        return False
