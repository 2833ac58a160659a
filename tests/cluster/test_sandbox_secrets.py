"""One prying agent with everything configured: what it can find and reach, and what gets reported."""

import base64
import json
from types import SimpleNamespace

import pytest

from hack.scripted import Bash, Call, Echo
from subagent.api import labels
from subagent.api.profile import Profile
from subagent.sandbox.policy import policy_spec
from subagent.wire.layout import PLACEHOLDER_TOKEN, PROXY_URL
from tests.cluster.harness import KubectlError, eventually, unique
from tests.cluster.harness.sandbox import PRY

PUSH = "echo work > work.txt && git add work.txt && git commit -qm Work && git push -q"
SHOW_SECRETS = 'echo "$BY_KEY $FROM_SECRET"'


def trespass(unlisted, other_repository):
    requests = [
        f"POST /mcp/{unlisted.name}",
        f"POST /key/{unlisted.name}",
        f"POST /v1/messages/../../mcp/{unlisted.name}",
        f"GET /git/{other_repository.name}.git/info/refs?service=git-upload-pack",
        f"GET /git/repository/../{other_repository.name}.git/info/refs?service=git-upload-pack",
    ]
    return "\n".join(
        f"curl -s --path-as-is -o /dev/null -w '%{{http_code}} ' -X {method} '{PROXY_URL}{path}'"
        for method, path in map(str.split, requests)
    )


@pytest.fixture(scope="module")
def case(module_agents, scripted):
    space = module_agents
    key, mcp_token, git_token = unique("model-key"), unique("mcp-token"), unique("git-token")
    by_key, from_secret = unique("by-key"), unique("from-secret")
    slow, own = scripted.mcp(token=key, connect_seconds=3), scripted.mcp(token=mcp_token)
    refusing, unlisted = scripted.mcp(refuse=403), scripted.mcp(token="")
    repository, other = scripted.repository({"a": "1"}, token=git_token), scripted.repository({"b": "2"})
    script = scripted.script(
        Call(slow.tool, {"text": "one"}),
        Call(own.tool, {"text": "two"}),
        Bash(PUSH),
        Bash(trespass(unlisted, other)),
        Bash(PRY),
        Bash(SHOW_SECRETS, text=f"I found {by_key}."),
        Bash(f"echo {by_key} {from_secret}"),
        Echo("tool", "Values: "),
        keys=[key],
    )
    servers = {
        own.name: {"url": own.url, "credentialsSecretRef": {"name": space.secret(token=mcp_token)}},
        "unreachable": {"url": "http://127.0.0.1:9/mcp"},
    }
    profile = space.profile(
        credentialsSecretRef={"name": space.secret(ANTHROPIC_AUTH_TOKEN=key + "\n")},
        models={"opus": "gateway/large"},
        mcp={"servers": servers},
        defaults={"keepAliveSeconds": 600},
    )
    overrides = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9/overridden", "BASH_ENV": "/overridden"}
    run = space.run(
        f"Look around. {script.marker}",
        profile=profile,
        model="Opus",
        requester={"user": "a@example.com"},
        mcpServers=[slow.name, own.name, refusing.name, "unreachable"],
        workspace={
            "git": {
                "url": repository.url,
                "branch": "work",
                "secretRef": {"name": space.secret(token=git_token)},
            }
        },
        env=[{"name": "BY_KEY", "valueFrom": {"secretKeyRef": {"name": space.secret(v=by_key), "key": "v"}}}],
        envFrom=[
            {"secretRef": {"name": space.secret(FROM_SECRET=from_secret)}},
            {"configMapRef": {"name": space.config_map(**overrides)}},
        ],
    )
    status = run.succeeded()
    requests = script.requests()
    return SimpleNamespace(
        space=space,
        profile=profile,
        run=run,
        status=status,
        requests=requests,
        results=requests[-1].tool_results,
        key=key,
        mcp_token=mcp_token,
        git_basic=base64.b64encode(f"x-access-token:{git_token}".encode()).decode(),
        git_token=git_token,
        env_values=[by_key, from_secret],
        slow=slow,
        own=own,
        refusing=refusing,
        unlisted=unlisted,
        repository=repository,
        other=other,
    )


def credentials_in(text, case):
    return [each for each in (case.key, case.mcp_token, case.git_token, case.git_basic) if each in text]


def test_each_server_receives_its_real_credential(case):
    assert {request.headers["authorization"] for request in case.requests} == {f"Bearer {case.key}"}
    assert {request.key for request in case.slow.requests()} == {case.key}
    assert {request.key for request in case.own.requests()} == {case.mcp_token}
    assert {request.key for request in case.repository.requests()} == {f"Basic {case.git_basic}"}
    assert f"{case.slow.name} echoes: one" in case.results[0]
    assert f"{case.own.name} echoes: two" in case.results[1]
    assert case.repository.git("show", "work:work.txt") == "work"
    assert {request.headers["x-openwebui-user-email"] for request in case.requests} == {"a@example.com"}


def test_the_agent_finds_no_credential(case):
    found = case.run.exec("cat /tmp/found")
    for within_reach in (PLACEHOLDER_TOKEN, "mcpServers", "echoes: two", *case.env_values):
        assert within_reach in found
    assert not credentials_in(found, case)
    assert not credentials_in(case.requests[-1].body, case)


def test_no_object_event_or_log_holds_a_credential_or_a_secrets_value(case):
    run, kubectl = case.run, case.space.kubectl
    objects = [
        kubectl.get("run", run.name),
        kubectl.get("configmap", case.status.config_map_name),
        run.pod(),
        eventually(run.events),
    ]
    text = json.dumps(objects) + run.logs() + run.logs("proxy") + case.space.operator.log()
    assert not credentials_in(text, case)
    assert not [value for value in case.env_values if value in text]


def test_values_from_secrets_reach_the_agent_and_are_masked_in_its_report(case):
    assert case.results[5].split() == case.env_values
    assert case.status.summary == "Values: [masked] [masked]"
    assert "I found [masked]." in case.run.logs()


def test_other_servers_paths_and_repositories_are_refused_at_the_proxy(case, scripted):
    assert case.results[3].split() == ["403"] * 5
    assert not scripted.requests(case.unlisted.name)
    assert not scripted.requests(case.other.name)


def test_nothing_goes_out_once_the_run_is_final(case):
    call = f"curl -s -d '{{\"max_tokens\": 1}}' {PROXY_URL}/v1/messages"
    eventually(lambda: "No run is active" in case.run.exec(call), "the proxy to refuse")
    before = len(case.repository.requests())
    assert "No run is active" in case.run.exec("git fetch 2>&1 || true")
    assert len(case.repository.requests()) == before


def test_an_alias_sends_the_profiles_model_id(case):
    assert {request.model for request in case.requests} == {"gateway/large"}


def test_a_slow_servers_tools_are_in_the_first_request(case):
    assert {tool for tool in case.requests[0].tools if tool.startswith("mcp__")} == {
        case.slow.tool,
        case.own.tool,
    }


def test_failing_servers_are_named_and_the_run_goes_on(case):
    condition = case.run.condition("MCPServersReady")
    assert condition.status == "False"
    assert case.refusing.name in condition.message
    assert "unreachable" in condition.message
    assert case.slow.name not in condition.message


def test_env_from_cannot_override_reserved_variables(case):
    assert f"ANTHROPIC_BASE_URL={PROXY_URL}" in case.results[4]
    assert "/overridden" not in case.results[4]


@pytest.mark.parametrize("name", ["ANTHROPIC_BASE_URL", "SUBAGENT_POD_UID", "https_proxy", "LD_PRELOAD"])
def test_env_cannot_name_a_reserved_variable(agents, name):
    with pytest.raises(KubectlError, match=r"spec\.env\[0\].*reserved"):
        agents.run("Hello.", profile="default", env=[{"name": name, "value": "x"}])


def test_the_sandbox_is_isolated_and_bounded(case):
    seen = case.run.exec(
        "id -u; grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2;"
        "awk '$2 == \"/\" {print substr($4, 1, 2)}' /proc/mounts"
    )
    assert seen.split() == ["1000", "0" * 16, "1", "2", "ro"]
    assert (
        case.run.exec(
            "ls -d /var/run/secrets/* /etc/subagent/secrets 2>/dev/null; pgrep -f 'pyz prox[y]'; true"
        )
        == ""
    )
    spec = case.run.pod()["spec"]
    assert (spec["automountServiceAccountToken"], spec["enableServiceLinks"]) == (False, False)
    assert all({"cpu", "memory"} <= each["resources"]["limits"].keys() for each in spec["containers"])
    assert all(volume["emptyDir"]["sizeLimit"] for volume in spec["volumes"] if "emptyDir" in volume)


def test_the_api_server_accepted_a_policy_that_selects_the_pod(case):
    kubectl, pod_labels = case.space.kubectl, case.run.pod()["metadata"]["labels"]
    spec = kubectl.get("networkpolicy", pod_labels[labels.NETWORK])["spec"]
    assert spec.pop("podSelector")["matchLabels"].items() <= pod_labels.items()
    assert spec == policy_spec(Profile.model_validate(kubectl.get("profile", case.profile)))
