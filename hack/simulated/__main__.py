"""`python -m hack.simulated PORT NODE...`, which `python -m hack.node simulate` runs in the node."""

import gc
import socket
import sys

import uvloop

from hack import settings
from hack.simulated.kubelet import Kubelet
from subagent.kube.client import Kube


async def main(port: str, *nodes: str) -> None:
    if socket.gethostname() != settings.CLUSTER:
        sys.exit("Simulated nodes run only inside the embedded node: `python -m hack.node simulate NODES`.")
    await Kubelet(await Kube.connect(), set(nodes)).serve(int(port))


gc.set_threshold(50_000)  # a full collection would pass for a delay of the operator's
uvloop.run(main(*sys.argv[1:]))
