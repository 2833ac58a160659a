"""The hosts that are reached without the outbound proxy, from a profile's `network.noProxy`.

Programs differ on what NO_PROXY may hold. So it is rewritten in the forms that most of them know, and the
credential proxy matches the same list.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator, Mapping

from subagent.wire import resolver

EVERYTHING = "*"

_HOST_AND_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]+)")


def entries(environment: Mapping[str, str]) -> list[str]:
    stated = (environment.get("NO_PROXY") or environment.get("no_proxy") or "").replace(",", " ").split()
    if EVERYTHING in stated:
        return [EVERYTHING]
    return list(dict.fromkeys(form for entry in stated for form in _forms(entry.lower())))


def covers(entry: str, host: str, port: int) -> bool:
    """No name is resolved, so a range covers only a host that is given as an address."""
    if with_port := _HOST_AND_PORT.fullmatch(entry):
        return int(with_port[2]) == port and covers(with_port[1], host, port)
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry == EVERYTHING or f".{host.rstrip('.')}".endswith(f".{entry.strip('.')}")


def _forms(entry: str) -> Iterator[str]:
    entry = entry[1:] if entry.startswith("*.") else entry
    yield entry
    name, colon, port = entry.partition(":")
    if name.rpartition(".")[2] == "svc" and (domain := resolver.cluster_domain()):
        yield f"{name}.{domain}{colon}{port}"
