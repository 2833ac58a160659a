"""What the kubelet tells a pod of the cluster's DNS."""

from __future__ import annotations

from pathlib import Path

RESOLV_CONF = Path("/etc/resolv.conf")


def cluster_domain() -> str | None:
    """A pod's search list begins with `NAMESPACE.svc.DOMAIN svc.DOMAIN`. Outside a pod there is none."""
    services = [each for each in _values("search")[1:] if each.startswith("svc.")]
    return services[0].removeprefix("svc.").rstrip(".") if services else None


def name_servers() -> list[str]:
    return _values("nameserver")


def _values(keyword: str) -> list[str]:
    lines = map(str.split, RESOLV_CONF.read_text().splitlines() if RESOLV_CONF.exists() else [])
    return [value for words in lines if words[:1] == [keyword] for value in words[1:]]
