"""The NetworkPolicy as data. tests/cluster/test_egress.py sends traffic under it."""

from ipaddress import ip_address, ip_network

import pytest

from subagent.api.profile import Profile
from subagent.sandbox.policy import policy_spec
from tests.policies import namespaces


def policy(**spec):
    return policy_spec(
        Profile.model_validate({"metadata": {"namespace": "agents"}, "spec": {"image": "i", **spec}})
    )


def allows(spec, address, port, protocol="TCP"):
    def covers(block):
        inside = [
            ip_address(address) in ip_network(cidr) for cidr in (block["cidr"], *block.get("except", []))
        ]
        return inside[0] and not any(inside[1:])

    return any(
        ("to" not in rule or any(covers(peer["ipBlock"]) for peer in rule["to"] if "ipBlock" in peer))
        and ("ports" not in rule or {"protocol": protocol, "port": port} in rule["ports"])
        for rule in spec["egress"]
    )


def test_nothing_comes_in():
    assert policy()["policyTypes"] == ["Ingress", "Egress"]
    assert "ingress" not in policy()


@pytest.mark.parametrize("address", ["203.0.113.7", "2001:db8::1"])
def test_the_public_internet_is_open(address):
    assert allows(policy(), address, 443)


@pytest.mark.parametrize(
    "address", ["10.96.0.1", "172.20.0.1", "192.168.1.1", "100.64.0.1", "169.254.20.10", "fd00::1", "fe80::1"]
)
def test_private_and_link_local_addresses_serve_only_dns(address):
    assert not allows(policy(), address, 80)
    assert allows(policy(), address, 53, "UDP")
    assert allows(policy(), address, 53, "TCP")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://litellm:4000", ["agents"]),
        ("https://openrouter.ai/api", []),
        ("http://LiteLLM.LLM.svc/prefix", ["llm"]),
        ("https://litellm.llm.svc.cluster.local.", ["llm"]),
        ("http://litellm-0.litellm.llm.svc.corp.example", ["llm"]),
        ("https://api.anthropic.com", []),
        ("http://localhost:4000", []),
        ("http://litellm.llm:99999", []),
    ],
)
def test_a_service_name_opens_its_namespace(url, expected):
    assert namespaces(policy(baseURL=url)) == expected


@pytest.mark.parametrize(("host", "address"), [("10.1.2.3", "10.1.2.3"), ("[fd00::3]", "fd00::3")])
def test_a_private_address_opens_one_port_of_one_host(host, address):
    spec = policy(baseURL=f"http://{host}:4000")
    assert allows(spec, address, 4000)
    assert not allows(spec, address, 22)
    assert not allows(spec, ip_address(address) + 1, 4000)


def test_every_endpoint_of_the_profile_is_reachable_and_its_own_rules_are_kept():
    own = {"to": [{"ipBlock": {"cidr": "10.9.0.0/16"}}]}
    spec = policy(
        mcp={
            "urlTemplate": "http://{name}.tools.svc/mcp",
            "servers": {"docs": {"url": "http://docs.wiki.svc/mcp"}},
        },
        git={"credentials": [{"urlPrefix": "http://gitea.code.svc/a/", "secretRef": {"name": "git"}}]},
        network={"proxyURL": "http://squid.edge.svc:3128", "egress": [own]},
    )
    assert sorted(namespaces(spec)) == ["code", "edge", "tools", "wiki"]
    assert spec["egress"][-1] == own


def test_a_template_of_two_labels_names_services():
    assert namespaces(policy(mcp={"urlTemplate": "http://mcp-{name}.tools/mcp"})) == ["tools"]


def test_a_template_that_varies_the_namespace_opens_none():
    assert namespaces(policy(mcp={"urlTemplate": "http://mcp.{name}.svc/mcp"})) == []
