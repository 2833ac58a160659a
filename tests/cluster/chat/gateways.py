import subprocess
from contextlib import contextmanager
from urllib.parse import urljoin

import urllib3
import yaml

from hack import settings
from hack.shell import environment, run
from tests.cluster.chat.clients import Chat
from tests.cluster.harness import eventually, free_port, unique
from tests.cluster.harness.operator import FROM_WORK_TREE

KEY = "made-up-gateway-key"


@contextmanager
def local_gateway(space, folder, *flags):
    """A `subagent gateway` process with these flags, and only the rights that the chart would give it."""
    port = free_port()
    url = f"{settings.loopback_url(port)}/mcp"
    kubeconfig = folder / "kubeconfig"
    kubeconfig.write_text(_kubeconfig(space, caller_keys="--allow-caller-keys" in flags))
    options = (f"--kubeconfig={kubeconfig}", f"--namespace={space.namespace}", f"--port={port}", *flags)
    process = subprocess.Popen(
        [*FROM_WORK_TREE, "gateway", *options], env=environment() | {"MCP_API_KEY": KEY}
    )

    def healthy():
        if process.poll() is not None:
            raise RuntimeError(f"the gateway exited with {process.returncode}")
        return is_healthy(url)

    try:
        eventually(healthy)
        yield Chat(url, KEY, space)
    finally:
        process.kill()
        process.wait()


def is_healthy(mcp_url):
    # A short timeout, because a connection to a replica that has just gone hangs for a minute.
    try:
        return urllib3.request("GET", urljoin(mcp_url, "/health"), retries=False, timeout=3).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def _kubeconfig(space, caller_keys):
    values = f"--set=gateway.allowCallerKeys={str(caller_keys).lower()}"
    release = (settings.RELEASE, settings.CHART, f"--namespace={settings.SYSTEM_NAMESPACE}")
    rendered = run("helm", "template", *release, "--show-only=templates/gateway.yaml", values)
    (rules,) = (each["rules"] for each in yaml.safe_load_all(rendered) if each and each["kind"] == "Role")
    name = unique("gateway")
    named = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
    subject = {"kind": "ServiceAccount", "name": name, "namespace": space.namespace}
    space.create(named | {"kind": "Role", "rules": rules})
    space.create(
        named | {"kind": "RoleBinding", "subjects": [subject], "roleRef": {"kind": "Role", "name": name}}
    )
    space.create(named | {"apiVersion": "v1", "kind": "ServiceAccount"})
    config = yaml.safe_load(settings.KUBECONFIG.read_text())
    config["users"][0]["user"] = {"token": space.kubectl("create", "token", name)}
    return yaml.safe_dump(config)
