"""The host and port of a URL, for the relays that connect pods to a model."""

import re
import socket
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from hack.shell import Failure

DEFAULT_PORTS = {"http": 80, "https": 443}
# The host, to a container in Docker's virtual machine. Only there does the name resolve, into this range.
DOCKER_HOST, _DOCKER_HOST_RANGE = "host.docker.internal", "192.168.0.0/16"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Endpoint":
        problem = Failure(
            "MODEL_URL must look like http://HOST[:PORT][/PATH] or https://..., with no user or password"
        )
        try:
            parts = urlsplit(url)
            endpoint = cls(parts.hostname or "", parts.port or DEFAULT_PORTS[parts.scheme])
        except (ValueError, KeyError):
            raise problem from None
        named = re.fullmatch(r"[a-z0-9_][a-z0-9._-]*", endpoint.host)
        if parts.scheme not in DEFAULT_PORTS or "@" in parts.netloc or not (named or endpoint.is_address):
            raise problem
        return endpoint

    @property
    def is_address(self) -> bool:
        try:
            ip_address(self.host)
        except ValueError:
            return False
        return True

    @property
    def is_loopback(self) -> bool:
        if self.is_address:
            return ip_address(self.host).is_loopback or ip_address(self.host).is_unspecified
        return self.host == "localhost" or self.host.endswith(".localhost")

    def private_ranges(self) -> list[str]:
        """Its addresses that a sandbox's NetworkPolicy would close."""
        if self.host == DOCKER_HOST:
            return [_DOCKER_HOST_RANGE]
        try:
            found = {ip_network(each[4][0]) for each in socket.getaddrinfo(self.host, self.port)}
        except socket.gaierror:
            return []  # the run's status will say that the model cannot be reached
        return sorted(str(each) for each in found if not each.is_global)

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def __str__(self) -> str:
        return f"{self.url_host}:{self.port}"
