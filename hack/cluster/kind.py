"""A kind cluster. Unlike on the embedded node, its pods can reach whatever Docker can."""

import json
import os
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from hack import settings, tools
from hack.endpoint import DOCKER_HOST, Endpoint
from hack.images import SANDBOX, Docker, Image
from hack.shell import Failure, Word, attempt, run, succeeds, wait_until

NAME = ("--name", settings.CLUSTER)
NODE = f"{settings.CLUSTER}-control-plane"
RELAY = f"{settings.CLUSTER}-model-relay"
API_SERVER_MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"

CONFIGURATION = {
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "kind": "Cluster",
    "networking": {"apiServerAddress": "127.0.0.1", "apiServerPort": settings.API_PORT},
    "nodes": [
        {
            "role": "control-plane",
            "kubeadmConfigPatches": ["kind: KubeletConfiguration\nmaxPods: 250\n"],
            "extraPortMappings": [
                {"listenAddress": "127.0.0.1", "hostPort": port, "containerPort": port}
                for port in settings.NODE_PORTS
            ],
        }
    ],
}


def _api_server_ready() -> bool:
    return succeeds("kubectl", "get", "--raw=/readyz")


def _relay_to_loopback(model: Endpoint) -> str:
    """Listens on the host's address in kind's network, from a container that shares the host's network."""
    template = "--format={{.NetworkSettings.Networks.kind.Gateway}}"
    gateway = run("docker", "inspect", template, NODE).strip()
    program = Path(__file__).with_name("forward.py").read_text()
    container = ("--detach", "--name", RELAY, "--network=host", SANDBOX.reference)
    run("docker", "run", *container, "python3", "-c", program, gateway, model.host, model.port)
    return gateway


class Kind:
    @staticmethod
    def available() -> bool:
        return bool(tools.find("kind") and tools.find("docker"))

    def install(self) -> None:
        Docker.check()
        tools.install_clients()

    def running(self) -> bool:
        return attempt("docker", "inspect", "--format={{.State.Running}}", NODE).stdout.strip() == "true"

    def start(self) -> None:
        if os.environ.get("CLUSTER_VERSION"):
            raise Failure(
                "KUBERNETES is for the embedded cluster: kind's own version decides that of its node"
            )
        run("kind", "create", "cluster", *NAME, "--config=-", "--wait=5m", stdin=json.dumps(CONFIGURATION))

    def stop(self) -> None:
        attempt("docker", "rm", "--force", RELAY)
        run("kind", "delete", "cluster", *NAME)

    def kubeconfig(self) -> str:
        return run("kind", "get", "kubeconfig", *NAME)

    def builder(self) -> Docker:
        return Docker()

    def run_on_node(self, *command: Word) -> str:
        return run("docker", "exec", NODE, *command)

    def load(self, image: Image) -> None:
        run("kind", "load", "docker-image", *NAME, image.reference)

    def route_to_model(self, url: str | None) -> str:
        attempt("docker", "rm", "--force", RELAY)
        if not url:
            return ""
        model = Endpoint.of(url)
        if not model.is_loopback:
            return model.host
        if sys.platform != "linux":
            return DOCKER_HOST
        return _relay_to_loopback(model)

    def enforcing(self, only_label: str | None = None) -> AbstractContextManager[None]:
        return nullcontext()  # kind's own network plugin does it

    def restart_api_server(self, outage_seconds: float = 0) -> None:
        self.run_on_node("mv", API_SERVER_MANIFEST, "/root/")
        wait_until("the API server to stop", lambda: not _api_server_ready())
        time.sleep(outage_seconds)
        self.run_on_node("mv", "/root/kube-apiserver.yaml", API_SERVER_MANIFEST)
        wait_until("the API server", _api_server_ready)
