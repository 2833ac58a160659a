"""Drives the embedded node (hack/node) through its command line, with sudo where the user is not root."""

import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hack import tools
from hack.images import Buildah, Image
from hack.node.layout import STATE
from hack.shell import Failure, Word, as_root, run, say


def _node(*arguments: Word) -> str:
    return run(*as_root(sys.executable, "-Bm", "hack.node", *arguments)).strip()


def _check_host() -> None:
    """Before anything is installed."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or not tools.find("apt-get"):
        raise Failure("install Docker and kind: the embedded cluster needs Debian or a derivative, on x86-64")
    if not Path("/proc/sys/net/bridge").exists():
        raise Failure("Services need a kernel module that is not loaded: `sudo modprobe br_netfilter`")
    if os.geteuid() and not tools.find("sudo"):
        raise Failure("install Docker and kind, or run this as root: the embedded cluster needs root or sudo")
    say("Docker and kind are not both here, so this uses the embedded cluster, which needs root and apt-get")


class Embedded:
    def exists(self) -> bool:
        return STATE.exists()

    def install(self) -> None:
        if not self.exists():
            _check_host()
        tools.install_node()

    def running(self) -> bool:
        return self.exists() and _node("status") == "running"

    def start(self) -> None:
        _node("start", tools.KUBERNETES / "bin")

    def stop(self) -> None:
        if self.exists():
            _node("stop")

    def kubeconfig(self) -> str:
        return _node("kubeconfig")

    def builder(self) -> Buildah:
        return Buildah()

    def run_on_node(self, *command: Word) -> str:
        return _node("run", *command)

    def load(self, image: Image) -> None:
        _node("load", self.builder().export(image), image.reference)

    def route_to_model(self, url: str | None) -> str:
        return _node("route", url) if url else _node("route")

    @contextmanager
    def enforcing(self, only_label: str | None = None) -> Iterator[None]:
        if only_label and _node("enforce") == "on":
            yield
            return
        _node("enforce", "on", *filter(None, [only_label]))
        try:
            yield
        finally:
            _node("enforce", "off")

    @contextmanager
    def simulating(self, nodes: int) -> Iterator[None]:
        """See hack/simulated. Delete their pods within the block."""
        try:
            _node("simulate", str(nodes))
            yield
        finally:
            _node("simulate", "0")

    def restart_api_server(self, outage_seconds: float = 0) -> None:
        _node("restart-api-server", str(outage_seconds))
