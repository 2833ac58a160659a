"""Takes the node from empty namespaces to Ready."""

import sys
from pathlib import Path

from hack import settings
from hack.node import cgroups, daemons, images, relays
from hack.node.host import Node
from hack.node.layout import BRIDGE, NODE_IP, PKI, POD_NETWORK, PROGRAMS, STATE

KUBELET_SYSCTLS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)


def boot(programs: Path) -> None:
    node = Node.create()
    PROGRAMS.symlink_to(programs)
    node.run("sh", "-ec", "\n".join([*_mounts(node), *_network()]))
    _write_configuration(node)
    for name in daemons.BASE_DAEMONS:
        node.start(name, *daemons.command(name))
    relays.publish_ports(node)
    wait_for_api_server(node)
    binding = ("--clusterrole=system:kubelet-api-admin", "--user=kube-apiserver-kubelet-client")
    node.run("kubectl", "create", "clusterrolebinding", "api-server-to-kubelet", *binding)
    node.wait_for("containerd", "ctr", "version")
    images.load_pause(node)
    for name in daemons.API_CLIENTS:
        node.start(name, *daemons.command(name))
    node.start("volumes", "env", f"--chdir={settings.ROOT}", sys.executable, "-Bm", "hack.node.volumes")
    node.wait_for("the kubelet", "kubectl", "wait", "--for=condition=Ready", f"node/{settings.CLUSTER}")
    node.wait_for("the controller manager", "kubectl", "get", "serviceaccount", "default")
    node.booted = True
    node.save()


def wait_for_api_server(node: Node) -> None:
    node.wait_for("the API server", "kubectl", "get", "--raw=/readyz")


def _mounts(node: Node) -> list[str]:
    lines = [
        f"hostname {settings.CLUSTER}",
        "mount -t tmpfs tmpfs /run",
        "mount -t sysfs sysfs /sys",
        *cgroups.mount_commands(node.groups),
    ]
    for folder in ("lib", "log"):
        lines += [f"mkdir -p {STATE}/var/{folder}", f"mount --bind {STATE}/var/{folder} /var/{folder}"]
    # The kubelet insists on setting machine-wide sysctls. It gets copies, and the real ones are read-only.
    lines += [f"mount --bind -o ro /proc/sys/{folder} /proc/sys/{folder}" for folder in ("vm", "kernel")]
    for sysctl in KUBELET_SYSCTLS:
        copy = f"/run/{Path(sysctl).name}"
        lines += [f"cat /proc/sys/{sysctl} >{copy}", f"mount --bind {copy} /proc/sys/{sysctl}"]
    return [*lines, "mount --make-rshared /"]


def _network() -> list[str]:
    return [
        "ip link set lo up",
        # Without a fixed MAC address, a bridge takes a new one as pods come and go.
        f"ip link add {BRIDGE} address 02:00:00:00:00:01 up type bridge",
        f"ip address add {NODE_IP}/{POD_NETWORK.partition('/')[2]} dev {BRIDGE}",
        # A packet for a Service needs some route before kube-proxy's rules see it. This one has no gateway.
        f"ip route add default dev {BRIDGE}",
        "echo 1 >/proc/sys/net/ipv4/ip_forward",
        "echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables",
    ]


def _write_configuration(node: Node) -> None:
    common = (
        f"--cert-dir={PKI}",
        f"--kubernetes-version=v{settings.KUBERNETES_VERSION}",
        f"--apiserver-advertise-address={NODE_IP}",
    )
    node.run("kubeadm", "init", "phase", "certs", "all", *common, "--apiserver-cert-extra-sans=127.0.0.1")
    node.run("kubeadm", "init", "phase", "kubeconfig", "all", *common, f"--kubeconfig-dir={STATE}")
    for path, text in daemons.FILES.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
