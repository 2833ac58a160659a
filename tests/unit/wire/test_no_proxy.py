import pytest

from subagent.runner.environment import for_agent
from subagent.wire import no_proxy, resolver


@pytest.fixture(autouse=True)
def in_a_pod(tmp_path, monkeypatch):
    monkeypatch.setattr(resolver, "RESOLV_CONF", tmp_path / "resolv.conf")
    resolver.RESOLV_CONF.write_text("options ndots:5\nsearch svc.svc.k8s.local svc.k8s.local k8s.local\n")


@pytest.mark.parametrize(
    ("stated", "direct", "proxied"),
    [
        ("corp.example", ["corp.example", "git.corp.example", "git.corp.example."], ["mycorp.example"]),
        (".Corp.Example", ["corp.example", "a.b.corp.example"], ["corp.example.org"]),
        ("*.corp.example", ["git.corp.example"], ["mycorp.example"]),
        ("corp.example:443,other.example:80", ["corp.example"], ["other.example"]),
        (".svc", ["llm.ai.svc", "llm.ai.svc.k8s.local"], ["llm.svc.example.com"]),
        ("llm.ai.svc:443", ["llm.ai.svc.k8s.local"], ["git.ai.svc.k8s.local"]),
        ("10.0.0.0/8", ["10.1.2.3"], ["11.0.0.1", "ten.example", "fd00::1"]),
        ("10.1.2.3/16, 192.168.0.1", ["10.1.9.9", "192.168.0.1"], ["192.168.0.11"]),
        ("fd00::/8,::1,[2001:db8::1]:443", ["fd00::5", "::1", "2001:db8::1"], ["2001:db8::2", "10.0.0.1"]),
        ("a.example,*", ["b.example", "10.0.0.1"], []),
        ("", [], ["a.example"]),
    ],
)
def test_which_hosts_are_reached_directly(stated, direct, proxied):
    entries = no_proxy.entries({"NO_PROXY": stated})
    hosts = [*direct, *proxied]
    assert [host for host in hosts if any(no_proxy.covers(each, host, 443) for each in entries)] == direct


@pytest.mark.parametrize(
    ("stated", "given"),
    [
        ("127.0.0.1,*.corp.example,.svc", "127.0.0.1,.corp.example,.svc,.svc.k8s.local,localhost"),
        ("127.0.0.1,localhost,*", "*"),
    ],
)
def test_the_agents_tools_get_the_forms_that_curl_knows(stated, given):
    assert for_agent({"NO_PROXY": stated}, {}) == {"NO_PROXY": given, "no_proxy": given}
