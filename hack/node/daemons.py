"""How each of the node's daemons is configured."""

import json

from hack.node.layout import (
    ADMIN_KUBECONFIG,
    API_SERVER_PORT,
    BRIDGE,
    HOSTS,
    NODE_IP,
    PAUSE_IMAGE,
    PKI,
    POD_NETWORK,
    SERVICE_NETWORK,
    STATE,
)

_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": f"{PKI}/ca.crt"}},
    "clusterDNS": [NODE_IP],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "maxPods": 250,
    "volumePluginDir": "/var/lib/volume-plugins",
    # The node runs on a developer's machine, so the kubelet must accept the host's settings as they are.
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "featureGates": {"KubeletInUserNamespace": True},
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    # Image garbage collection is off, since there is no registry to pull a deleted image from.
    "imageGCHighThresholdPercent": 100,
}

_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": BRIDGE,
            "isDefaultGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": POD_NETWORK},
        }
    ],
}

_CONTAINERD = f"""\
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "{STATE}/cni"
"""

# The only name outside the cluster that resolves is the model endpoint's.
_COREDNS = f"""\
cluster.local {{
  bind {NODE_IP}
  kubernetes {{
    kubeconfig {ADMIN_KUBECONFIG}
  }}
}}
. {{
  bind {NODE_IP}
  hosts {HOSTS} {{
    ttl 1
    reload 1s
  }}
}}
"""

FILES = {
    STATE / "kubelet.json": json.dumps(_KUBELET),
    STATE / "cni" / "pods.conflist": json.dumps(_NETWORK),
    STATE / "containerd.toml": _CONTAINERD,
    STATE / "Corefile": _COREDNS,
    HOSTS: "",
}

API_SERVER = "kube-apiserver"
# Each daemon's flags. These start first, and API_CLIENTS once the API server is ready.
BASE_DAEMONS = {
    "containerd": [f"--config={STATE}/containerd.toml"],
    "etcd": ["--data-dir=/var/lib/etcd", "--logger=zap"],
    API_SERVER: [
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={NODE_IP}",
        f"--secure-port={API_SERVER_PORT}",
        f"--service-cluster-ip-range={SERVICE_NETWORK}",
        # Debian's etcd cannot report its progress on request, so watches would wait for it and time out.
        "--feature-gates=WatchList=false",
        "--authorization-mode=Node,RBAC",
        # Strict clusters enable these, so the tests must show that the chart's Roles suffice with them.
        "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
        f"--client-ca-file={PKI}/ca.crt",
        f"--tls-cert-file={PKI}/apiserver.crt",
        f"--tls-private-key-file={PKI}/apiserver.key",
        f"--kubelet-client-certificate={PKI}/apiserver-kubelet-client.crt",
        f"--kubelet-client-key={PKI}/apiserver-kubelet-client.key",
        "--kubelet-preferred-address-types=InternalIP",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={PKI}/sa.pub",
        f"--service-account-signing-key-file={PKI}/sa.key",
    ],
}
API_CLIENTS = {
    "kube-controller-manager": [
        f"--kubeconfig={STATE}/controller-manager.conf",
        "--leader-elect=false",
        # After an outage of the API server, the controller manager's watches lag by more than the default
        # of 50 s. It would then mark the only node NotReady, and empty every Service.
        "--node-monitor-grace-period=24h",
        "--use-service-account-credentials",
        f"--service-account-private-key-file={PKI}/sa.key",
        f"--root-ca-file={PKI}/ca.crt",
        "--flex-volume-plugin-dir=/var/lib/volume-plugins",
    ],
    "kube-scheduler": [f"--kubeconfig={STATE}/scheduler.conf", "--leader-elect=false"],
    "kubelet": [
        f"--config={STATE}/kubelet.json",
        f"--kubeconfig={STATE}/kubelet.conf",
        f"--node-ip={NODE_IP}",
    ],
    "kube-proxy": [
        f"--kubeconfig={ADMIN_KUBECONFIG}",
        f"--cluster-cidr={POD_NETWORK}",
        "--oom-score-adj=0",
        # Zero leaves the host's connection tracking as it is.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
    ],
    "coredns": [f"-conf={STATE}/Corefile"],
}


def command(name: str) -> list[str]:
    # The API server otherwise spends a sixth of its time on garbage. The limit is for thousands of runs.
    tuning = ["env", "GOGC=300", "GOMEMLIMIT=3500MiB"] if name == API_SERVER else []
    return [*tuning, name, *(BASE_DAEMONS | API_CLIENTS)[name]]
