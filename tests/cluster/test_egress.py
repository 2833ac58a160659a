"""network.allowedHosts with the real Squid, while NetworkPolicies are enforced."""

import json
import shlex
from types import SimpleNamespace

import pytest

from hack import stack
from hack.cluster.embedded import Embedded
from hack.images import SQUID
from hack.scripted import Bash, Call, Fail, Say
from subagent.api import labels
from subagent.wire.egress import NOT_LISTED, PRIVATE_ADDRESS, REFUSALS, SQUID_PORT
from tests.cluster.harness import KubectlError, eventually, outside, unique
from tests.cluster.harness.outside import ENFORCED, LINK_LOCAL, OTHER_PUBLIC, PAGE, PRIVATE, PUBLIC

HOSTS = ["packages.example.com", "*.example.org"]
RULE = {"to": [{"ipBlock": {"cidr": f"{PRIVATE}/32"}}], "ports": [{"protocol": "TCP", "port": 443}]}
# An operator outside the cluster knows a Service only by this form of its name.
MODEL = "http://scripted.scripted.svc:8080"
KEPT = {"keepAliveSeconds": 1800}
DIRECT = "--noproxy '*'"
TOOLS = {
    "pip": "pip install -q --index-url https://packages.example.com/simple sample && python -m sample",
    "npm": "npm i -s --no-audit --registry https://packages.example.com/npm sample; node -r sample -e 0",
    "git": "git clone -q https://packages.example.com/sample.git && cat sample/README",
}


@pytest.fixture(scope="module")
def far(cluster, tmp_path_factory):
    assert isinstance(cluster, Embedded), "the outside hosts need the embedded node's network"
    stack.load(cluster, SQUID)
    with cluster.enforcing(ENFORCED), outside.serve(cluster, tmp_path_factory.mktemp("outside")) as server:
        yield server


@pytest.fixture(scope="module")
def space(far, idle):
    idle.kubectl("label", "namespace", idle.namespace, f"{ENFORCED}=true")
    idle.config_map("ca", **{"ca.crt": far.certificate_authority})
    idle.operator.start(f"--squid-image={SQUID.reference}", "--resync-seconds=10")
    return idle


def profile(space, hosts, **network):
    network = {"allowedHosts": hosts, "caBundle": {"name": "ca"}, **network}
    return space.profile(baseURL=MODEL, network=network, defaults=KEPT)


@pytest.fixture(scope="module")
def case(space, scripted):
    script = scripted.script(
        *map(Bash, TOOLS.values()),
        Bash("curl -sS https://docs.example.org/ http://docs.example.org/"),
        Call("WebFetch", {"url": "https://docs.example.org/?by=WebFetch", "prompt": "What does it say?"}),
        Bash("curl -s https://other.example.com/ || true"),
        Call("WebFetch", {"url": "https://neighbour.example.com/", "prompt": "What does it say?"}),
        Say("Done."),
    )
    run = space.run(script.marker, profile=profile(space, HOSTS, egress=[RULE]))
    return SimpleNamespace(run=run, status=run.succeeded(), last=script.requests()[-1])


def idle_sandbox(space, scripted, name):
    run = space.run(scripted.script(Say("Done.")).marker, profile=name)
    run.succeeded()
    return run


def reached(run, *targets):
    """Those for which curl gets any page but a refusal. Each is a URL, after any options."""
    curl = "curl -sfk -o /dev/null --connect-timeout 5 --max-time 30"
    return set(
        run.exec(
            "".join(f"{curl} {each} && echo {shlex.quote(each)} & " for each in targets) + "wait"
        ).splitlines()
    )


def squid_of(run):
    return run.pod()["metadata"]["labels"][labels.NETWORK]


def test_pip_npm_git_curl_and_webfetch_reach_the_allowed_hosts(case, far):
    *by_tool, by_curl = case.last.tool_results[: len(TOOLS) + 1]
    assert [result.strip().splitlines()[-1] for result in by_tool] == [f"from {tool}" for tool in TOOLS]
    assert by_curl.count(PAGE) == 2
    assert far.visits("/?by=WebFetch") == {"docs.example.org"}


def test_a_refused_host_is_named_to_the_agent_and_in_status(case):
    assert case.status.refused_hosts == ["other.example.com", "neighbour.example.com"]
    assert ", ".join(HOSTS) in json.dumps(case.last.json["system"])
    for host in case.status.refused_hosts:
        assert f"{host} {REFUSALS[NOT_LISTED]}" in json.dumps(case.last.messages)
        assert f"{host} {REFUSALS[NOT_LISTED]}" in case.run.logs()


def test_no_other_host_is_reached_by_name_or_by_address(case, far):
    hosts = ["other.example.com", "example.org", PUBLIC, OTHER_PUBLIC, PRIVATE, LINK_LOCAL]
    urls = [f"{scheme}://{host}/closed" for host in hosts for scheme in ("http", "https")]
    urls += ["http://packages.example.com:8000/closed", f"http://{OTHER_PUBLIC}:53/closed"]
    around = [f"{DIRECT} {url}" for url in (*urls, "https://packages.example.com/closed", f"{MODEL}/healthz")]
    allowed = {"https://packages.example.com/", f"{MODEL}/healthz"}

    assert reached(case.run, *urls, *around, *allowed) == allowed
    assert not far.visits("/closed")


def test_an_allowed_name_at_a_private_address_needs_a_rule(case):
    assert reached(case.run, "https://ruled.example.org/")
    for name in ("private", "link-local", "mixed"):
        said = case.run.exec(f"curl -sv https://{name}.example.org/ 2>&1 || true")
        assert f"403 {name}.example.org {REFUSALS[PRIVATE_ADDRESS]}" in said
    assert (
        case.run.exec("curl -s http://ruled.example.org/")
        == f"ruled.example.org {REFUSALS[PRIVATE_ADDRESS]}."
    )


def test_a_sandbox_cannot_use_another_profiles_list(case, space, scripted):
    def through(run):
        return f"--proxy http://{squid_of(run)}:{SQUID_PORT}"

    other = idle_sandbox(space, scripted, profile(space, ["other.example.com"]))
    own = f"{through(other)} https://other.example.com/"
    borrowed = f"{through(case.run)} https://packages.example.com/"
    assert reached(other, own, borrowed, "https://packages.example.com/") == {own}
    assert not reached(case.run, own)

    # This one may go anywhere, so only Squid's own policy stands in its way.
    unlisted = idle_sandbox(space, scripted, profile(space, None, egress=[{}]))
    assert reached(unlisted, own, borrowed, f"http://{PRIVATE}/") == {f"http://{PRIVATE}/"}


def test_a_profile_without_a_list_reaches_public_addresses_only(space, scripted):
    run = idle_sandbox(space, scripted, space.profile())
    public = {"https://other.example.com/", f"http://{PUBLIC}:8000/"}
    assert reached(run, *public, f"http://{PRIVATE}/", f"http://{LINK_LOCAL}/") == public
    assert not space.kubectl.get("deployment", squid_of(run))


def test_a_models_faults_pass_through_squid_as_they_are(case, space, scripted):
    script = scripted.script(
        Fail(429, headers={"retry-after": "1"}), Say(["Half", "an answer"], broken="drop"), Say("Whole.")
    )
    run = space.run(script.marker, profile=case.status.effective.profile)
    assert run.succeeded().summary.endswith("Whole.")
    assert "broke (IncompleteRead)" in run.logs("proxy")


def test_squid_logs_hosts_and_no_paths(case, space):
    log = space.kubectl("logs", f"--selector=app.kubernetes.io/instance={squid_of(case.run)}", "--tail=-1")
    assert "TCP_DENIED/403 CONNECT other.example.com:443" in log
    assert "/v1/messages" not in log
    assert "ERROR" not in log


def test_a_run_whose_squid_cannot_start_fails_and_says_where_to_look(unserved):
    unserved.operator.start("--squid-image=localhost/no-such-image:1")
    name = unserved.profile(network={"allowedHosts": []}, startTimeoutSeconds=90)
    status = unserved.run("Work.", profile=name).finished()
    assert status.reason == "SandboxFailed"
    assert "Check the chart's squidImage" in status.message


def test_a_runs_own_repository_must_be_on_the_list(case, space):
    for scheme in ("http", "https"):
        workspace = {"git": {"url": f"{scheme}://other.example.com/sample.git"}}
        status = space.run("Work.", profile=case.status.effective.profile, workspace=workspace).finished()
        assert status.reason == "WorkspaceFailed"
        assert f"other.example.com {REFUSALS[NOT_LISTED]}" in status.message


def test_without_its_squid_a_sandbox_reaches_nothing_and_an_unused_squid_goes(space, scripted):
    name = profile(space, ["docs.example.org"])
    run, url = idle_sandbox(space, scripted, name), "https://docs.example.org/"
    squid = squid_of(run)
    eventually(lambda: reached(run, url), "the way out to be open")
    space.kubectl("scale", f"deployment/{squid}", "--replicas=0")
    eventually(lambda: not reached(run, url, f"{DIRECT} {url}"), "the way out to close")

    space.kubectl("delete", f"deployment/{squid}")
    eventually(lambda: reached(run, url), "Squid to be restored")

    run.delete()
    space.kubectl("delete", "subagentprofile", name)
    kinds = "deployments,services,configmaps,networkpolicies"
    eventually(lambda: squid not in space.kubectl("get", kinds, "--output=name"), "Squid's objects to go")


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"policy": False}, "remove policy: false"),
        ({"proxyURL": "http://proxy.example.com:3128"}, "cannot be combined with proxyURL"),
        ({"allowedHosts": ["https://example.com"]}, r"allowedHosts\[0\]"),
    ],
)
def test_a_list_that_could_not_hold_is_refused(space, network, message):
    with pytest.raises(KubectlError, match=message):
        profile(space, [], **network)


def test_with_the_chart_an_empty_list_leaves_the_model_git_and_the_archive(far, release, scripted):
    token, repository = unique("token"), scripted.repository({"a.txt": "A\n"})
    release.home("label", "namespace", release.space.namespace, f"{ENFORCED}=true")
    space = release.install(squidImage={"repository": SQUID.repository, "tag": SQUID.tag})
    credential = {"urlPrefix": repository.url, "secretRef": {"name": space.secret(token=token)}}
    name = space.profile(network={"allowedHosts": []}, git={"credentials": [credential]})
    server = scripted.mcp()
    script = scripted.script(
        Call(server.tool, {"text": "hi"}),
        Bash("head -c 3000000 /dev/urandom >big; git add big; git commit -qm Big; git push -q origin HEAD"),
        Bash("curl -s http://packages.example.com/"),
        Say("Done."),
    )
    workspace = {"git": {"url": repository.url, "branch": "work"}}
    run = space.run(script.marker, profile=name, workspace=workspace, mcpServers=[server.name])

    assert run.succeeded().refused_hosts == ["packages.example.com"]
    assert "echoes: hi" in script.requests()[-1].tool_results[0]
    assert repository.git("log", "-1", "--format=%s", "work") == "Big"
    assert run.archived()
