"""Finds the cluster as kubectl would: a kubeconfig if there is one, otherwise the pod's service account."""

import os
from dataclasses import dataclass
from pathlib import Path

import yaml
from kubernetes.aio import config
from kubernetes.aio.client.configuration import Configuration

from subagent.kube.errors import NotConfigured

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Cluster:
    kubeconfig: str | None = None
    context: str | None = None

    async def load(self) -> tuple[Configuration, str]:
        """Return fresh credentials and the default namespace."""
        settings = Configuration()
        paths = self.kubeconfig or os.environ.get("KUBECONFIG")
        try:
            if not paths and not _has_default_kubeconfig() and "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(settings)
                return settings, _own_namespace()
            loader = await config.load_kube_config(paths, self.context, settings, persist_config=False)
        except (config.ConfigException, OSError, yaml.YAMLError, TypeError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            if isinstance(error, TypeError):  # how the library meets a file that is not a mapping
                cause = "the kubeconfig is empty or malformed"
            raise NotConfigured(
                f"No cluster is configured ({cause}): check KUBECONFIG and --context."
            ) from error
        return settings, loader.current_context["context"].get("namespace") or "default"


def _has_default_kubeconfig() -> bool:
    return Path("~/.kube/config").expanduser().exists()


def _own_namespace() -> str:
    return _OWN_NAMESPACE.read_text().strip()
