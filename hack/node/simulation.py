"""Runs the simulated nodes, with as many kubelets and API servers as their exec streams need.

A process may open only so many files. Each sandbox has two streams, and each of those takes one socket in its
kubelet and two in an API server.
"""

import json
import math
import resource
import sys

from hack import settings
from hack.node import daemons
from hack.node.host import PIDS, Node
from hack.node.layout import API_SERVER_PORT, NODE_IP
from hack.simulated import FIRST_KUBELET_PORT, NODE_LABEL, PODS_PER_NODE

_PREFIX = "simulated-"
_SPARE_FILES = 2000


def resize(node: Node, count: int) -> None:
    node.run("kubectl", "delete", "endpointslices", f"--selector={NODE_LABEL}")
    for record in PIDS.glob(f"{_PREFIX}*"):
        node.kill(record.name)
    node.run("kubectl", "delete", "--raw", f"/api/v1/nodes?labelSelector={NODE_LABEL}")
    streams, files = 2 * count * PODS_PER_NODE, resource.getrlimit(resource.RLIMIT_NOFILE)[1] - _SPARE_FILES
    for number in range(1, math.ceil(2 * streams / files)):
        _add_api_server(node, f"{_PREFIX}api-server-{number}", API_SERVER_PORT + number)
    names, kubelets = [f"{_PREFIX}{number}" for number in range(count)], math.ceil(streams / files)
    for number in range(kubelets):
        command = (sys.executable, "-Bm", "hack.simulated", str(FIRST_KUBELET_PORT + number))
        own = names[number::kubelets]
        node.start(f"{_PREFIX}kubelet-{number}", "env", f"--chdir={settings.ROOT}", *command, *own)
    if names:
        node.wait_for("the simulated nodes", "kubectl", "get", "node", *names)


def _add_api_server(node: Node, name: str, port: int) -> None:
    """As in a control plane of several nodes, the `kubernetes` Service spreads its callers over them."""
    flags = (f"--secure-port={port}", "--endpoint-reconciler-type=none")
    node.start(name, *daemons.command(daemons.API_SERVER), *flags)
    node.wait_for(name, "kubectl", f"--server=https://{NODE_IP}:{port}", "get", "--raw=/readyz")
    endpoints = {
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/service-name": "kubernetes", NODE_LABEL: "true"},
        },
        "addressType": "IPv4",
        "endpoints": [{"addresses": [NODE_IP]}],
        "ports": [{"name": "https", "port": port}],
    }
    node.run("sh", "-c", 'echo "$0" | kubectl create --filename=-', json.dumps(endpoints))
