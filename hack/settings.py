"""The names, paths and ports of the local installation."""

import os
import re
from pathlib import Path

# CLUSTER_SLOT=1 to 9 names a further cluster beside the usual one, with its own files and ports.
_SLOT_TEXT = os.environ.get("CLUSTER_SLOT") or "0"
if not re.fullmatch("[0-9]", _SLOT_TEXT):
    raise SystemExit(f"CLUSTER_SLOT must be one digit, not {_SLOT_TEXT!r}")
SLOT = int(_SLOT_TEXT)
# Every path and port follows from the slot, so a process with an environment of its own needs this in it.
SLOT_VARIABLE = {"CLUSTER_SLOT": str(SLOT)}
_SUFFIX = f"-{SLOT}" if SLOT else ""

ROOT = Path(__file__).resolve().parent.parent
LOCAL = ROOT / ".local"
BIN = LOCAL / "bin"
ENV_FILE = LOCAL / f"env{_SUFFIX}"
KUBECONFIG = LOCAL / f"kubeconfig{_SUFFIX}"
BENCH_RESULTS = LOCAL / f"bench{_SUFFIX}.json"
CHART = ROOT / "charts" / "subagent-operator"
# All of a user's checkouts share this folder, as they share the cluster.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "subagent-operator"

KUBERNETES_VERSIONS = {"1.34": "1.34.3", "1.33": "1.33.4"}
_MINOR = os.environ.get("CLUSTER_VERSION") or "1.34"
if _MINOR not in KUBERNETES_VERSIONS:
    raise SystemExit(f"KUBERNETES must be {' or '.join(KUBERNETES_VERSIONS)}, not {_MINOR!r}")
KUBERNETES_VERSION = KUBERNETES_VERSIONS[_MINOR]
CLUSTER = f"subagent-local{_SUFFIX}"  # also the name of the kube context
RELEASE = "subagent"
SYSTEM_NAMESPACE = "subagent-system"
NAMESPACE = "agents"
MODEL_SECRET = "model"
STORAGE_CLASS = "standard"

# These are published on the host's loopback. All but the API server's are also NodePorts.
API_PORT = 26443 + 10 * SLOT
GATEWAY_PORT = 30880 + 10 * SLOT
DASHBOARD_PORT = 30881 + 10 * SLOT
SCRIPTED_PORT = 30882 + 10 * SLOT
NODE_PORTS = (GATEWAY_PORT, DASHBOARD_PORT, SCRIPTED_PORT)


def loopback_url(port: int) -> str:
    return f"http://127.0.0.1:{port}"
