"""The Kubernetes objects of the local installation that the chart does not own."""

import hashlib
import json
from typing import Any

from hack import settings
from hack.endpoint import Endpoint
from hack.images import OTHER_AGENTS, SANDBOX
from hack.shell import run
from subagent.api.base import API_VERSION

Object = dict[str, Any]

SCRIPTED = "scripted"
DEFAULT_MODEL = "gpt-6.2-sol"  # for the agents that have no model of their own
SCRIPTED_POD_URL = f"http://{SCRIPTED}.{SCRIPTED}:8080"
# The securityContext that Pod Security `restricted` requires, which `namespace` below enforces.
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def apply(*objects: Object) -> None:
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    run("kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-", stdin=listed)


def apply_crds() -> None:
    run("kubectl", "apply", "--server-side", "--force-conflicts", "--filename=crds")
    run("kubectl", "wait", "--for=condition=Established", "--timeout=2m", "--filename=crds")


def core(kind: str, name: str, namespace: str, **fields: Any) -> Object:
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def namespace(name: str) -> Object:
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def model_secret(namespace: str, key: str) -> Object:
    # One name for both kinds of key, so that a new key always replaces the old. The proxy tells an
    # Anthropic API key by its prefix, and sends any other as a bearer token.
    return core("Secret", settings.MODEL_SECRET, namespace, stringData={"key": key})


def profile_spec(base_url: str) -> Object:
    return {
        "image": SANDBOX.reference,
        "baseURL": base_url,
        "credentialsSecretRef": {"name": settings.MODEL_SECRET},
        # These are far below real use, so that a hundred sandboxes fit on a small node.
        "resources": {"requests": {"cpu": "1m", "memory": "64Mi", "ephemeral-storage": "1Mi"}},
        "network": {"egress": _local_egress(base_url)},
    }


def _local_egress(base_url: str) -> list[Object]:
    """The demo's repository is on the scripted servers, and a local model has some private address."""
    if base_url == SCRIPTED_POD_URL:
        return []
    servers = {"to": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": SCRIPTED}}}]}
    model = Endpoint.of(base_url)
    ports = [{"protocol": "TCP", "port": model.port}]
    return [
        servers,
        *({"to": [{"ipBlock": {"cidr": each}}], "ports": ports} for each in model.private_ranges()),
    ]


def agent_profile(agent: str, base_url: str, model: str) -> Object:
    """Named after its agent, which is not Claude Code."""
    spec = {"agent": agent, "image": OTHER_AGENTS[agent].reference, "defaults": {"model": model}}
    fields = {"apiVersion": API_VERSION, "spec": profile_spec(base_url) | spec}
    return core("SubAgentProfile", agent, settings.NAMESPACE, **fields)


def node_port(name: str, namespace: str, selector: dict[str, str], port: int) -> Object:
    ports = [{"port": 8080, "targetPort": "http", "nodePort": port}]
    return core("Service", name, namespace, spec={"type": "NodePort", "selector": selector, "ports": ports})


def scripted_servers() -> list[Object]:
    """hack/scripted, run from a ConfigMap in the sandbox image."""
    source = {file.name: file.read_text() for file in sorted((settings.ROOT / "hack/scripted").glob("*.py"))}
    labels = {"app.kubernetes.io/name": SCRIPTED}
    container = {
        "name": SCRIPTED,
        "image": SANDBOX.reference,
        "workingDir": "/opt",
        "command": ["python3", "-m", "scripted", "--host=0.0.0.0", "--port=8080"],
        "ports": [{"name": "http", "containerPort": 8080}],
        # There is no readiness probe, since on a busy node it would take the only replica out of its Service.
        "startupProbe": {
            "httpGet": {"path": "/healthz", "port": "http"},
            "periodSeconds": 1,
            "failureThreshold": 120,
        },
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
        "volumeMounts": [{"name": "source", "mountPath": "/opt/scripted"}],
        "securityContext": RESTRICTED,
    }
    digest = hashlib.sha256(json.dumps(source).encode()).hexdigest()
    pod = {
        "metadata": {"labels": labels, "annotations": {"subagent.dev/source": digest}},
        "spec": {
            "automountServiceAccountToken": False,
            "containers": [container],
            "volumes": [{"name": "source", "configMap": {"name": SCRIPTED}}],
        },
    }
    deployment = {"selector": {"matchLabels": labels}, "strategy": {"type": "Recreate"}, "template": pod}
    return [
        namespace(SCRIPTED),
        core("ConfigMap", SCRIPTED, SCRIPTED, data=source),
        core("Deployment", SCRIPTED, SCRIPTED, apiVersion="apps/v1", spec=deployment),
        node_port(SCRIPTED, SCRIPTED, labels, settings.SCRIPTED_PORT),
    ]
