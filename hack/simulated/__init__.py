"""Simulated nodes, for more live runs than one machine can hold as real pods.

The API server, etcd, the scheduler and the operator are the real ones. A stand-in kubelet accepts pods and
serves exec, and behind it each sandbox speaks the wire protocol without running anything.
"""

from subagent.api.base import GROUP

NODE_LABEL = f"{GROUP}/simulated"
PODS_PER_NODE = 110
FIRST_KUBELET_PORT = 10260
# What a profile needs for its sandboxes to land on these nodes.
PLACEMENT = {"nodeSelector": {NODE_LABEL: "true"}, "tolerations": [{"key": NODE_LABEL, "operator": "Exists"}]}
# An agent whose prompt begins with this acts every two seconds. Any other is quiet.
BUSY = "Busy."
