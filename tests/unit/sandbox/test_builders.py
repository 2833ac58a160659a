import json
import subprocess
import sys

import pytest

from subagent.api import labels
from subagent.sandbox import objects
from subagent.sandbox.bundle import bundle
from subagent.sandbox.mcp import mcp_config
from subagent.sandbox.names import sandbox_name
from subagent.sandbox.plan import Plan
from subagent.sandbox.pod import run_pod, warm_pod
from subagent.sandbox.settings import InvalidSpec, resolve
from tests.unit.sandbox.objects import profile, run

AWKWARD = "a: b\n- {{ 7*7 }} !value 0 \"'\\ # \u2028\x85\ufffe 🙂 ${HOME}"


def secret_for(upstream, plan):
    return upstream.slot and plan.routing.secrets[upstream.slot].name


def test_text_stays_text_in_a_manifest():
    pod = run_pod(
        Plan.of(run(), profile(env=[{"name": "A", "value": AWKWARD}], podAnnotations={"k": AWKWARD}))
    )
    assert {"name": "A", "value": AWKWARD} in pod["spec"]["containers"][0]["env"]
    assert pod["metadata"]["annotations"]["k"] == AWKWARD


def test_a_profile_cannot_override_our_labels():
    pod = warm_pod(profile(podLabels={labels.RUN_UID: "x", labels.NETWORK: "x", "team": "a"}))
    assert labels.RUN_UID not in pod["metadata"]["labels"]
    assert (pod["metadata"]["labels"][labels.NETWORK], pod["metadata"]["labels"]["team"]) == (
        objects.policy_name(profile()),
        "a",
    )


@pytest.mark.parametrize(("mode", "holder"), [("Proxy", ["proxy"]), ("Env", ["agent"])])
def test_only_one_container_refers_to_the_model_secret(mode, holder):
    containers = run_pod(Plan.of(run(), profile(credentialsMode=mode)))["spec"]["containers"]
    assert [each["name"] for each in containers if "secret" in json.dumps(each).lower()] == holder


@pytest.mark.parametrize(
    ("resources", "memory"),
    [
        ({}, ("512Mi", "4Gi")),
        ({"limits": {"memory": "200Mi"}}, ("200Mi", "200Mi")),
        ({"requests": {"memory": "8Gi"}}, ("8Gi", "8Gi")),
    ],
)
def test_memory_is_always_bounded_and_the_request_fits_the_limit(resources, memory):
    bounded = warm_pod(profile(resources=resources))["spec"]["containers"][0]["resources"]
    assert (bounded["requests"]["memory"], bounded["limits"]["memory"]) == memory


@pytest.mark.parametrize("name", ["a" * 253, "a.b.c", "a" * 45 + ".b", "1"])
def test_any_run_name_gives_a_dns_label(name):
    made = sandbox_name(run(name))
    assert len(made) <= 63 and "." not in made and "--" not in made


def test_the_model_key_goes_only_to_the_origin_of_the_base_url():
    servers = {
        "beside": {"url": "http://LLM:4000/other"},
        "port": {"url": "http://llm:4001/mcp"},
        "own": {"url": "https://else.example/mcp", "credentialsSecretRef": {"name": "own"}},
    }
    plan = Plan.of(run(mcpServers=["docs", *servers]), profile(mcp={"servers": servers}))
    upstreams = plan.routing.routes.mcp_servers
    assert upstreams["docs"].url == "http://llm:4000/mcp/docs"
    assert {name: secret_for(each, plan) for name, each in upstreams.items()} == {
        "docs": "model",
        "beside": "model",
        "port": None,
        "own": "own",
    }


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("https://git.example/a/x.git", "team"),
        ("https://GIT.example:443/a/special.git", "special"),
        ("https://git.example/a/special-not.git", "team"),
        ("https://git.example/ab/x.git", None),
        ("https://git.example/a/../b/x.git", None),
        ("https://git.example/a/%2e%2e/b/x.git", None),
        ("https://git.example.org/a/x.git", None),
        ("http://git.example/a/x.git", None),
    ],
)
def test_git_credentials_are_sent_only_below_their_prefix(url, secret):
    credentials = [
        {"urlPrefix": "https://git.example/a", "secretRef": {"name": "team"}},
        {"urlPrefix": "https://git.example/a/special", "secretRef": {"name": "special"}},
    ]
    plan = Plan.of(run(workspace={"git": {"url": url}}), profile(git={"credentials": credentials}))
    assert secret_for(plan.routing.routes.git, plan) == secret


def test_a_requester_cannot_make_mcp_json_expand_a_variable():
    plan = Plan.of(run(mcpServers=["docs"], requester={"user": "${MCP_AUTH_TOKEN}é@x"}), profile())
    headers = json.loads(mcp_config(plan, proxied=False))["mcpServers"]["docs"]["headers"]
    assert headers["x-openwebui-user-email"] == "%24%7BMCP_AUTH_TOKEN%7D%C3%A9@x"


def test_settings_come_from_the_run_then_the_profile_then_the_operator_and_stay_under_the_ceilings():
    effective = resolve(
        run(model="OPUS", keepAliveSeconds=0),
        profile(
            defaults={"model": "haiku", "maxTurns": 500, "keepAliveSeconds": 9},
            limits={"maxTurns": 99, "maxBudgetUSD": 5},
        ),
        fallback_timeout=7200,
    )
    assert effective.to_json() == {
        "profile": "p",
        "model": "opus",
        "timeoutSeconds": 7200,
        "deadlineSeconds": 28_800,
        "startTimeoutSeconds": 600,
        "maxTurns": 99,
        "maxBudgetUSD": 5,
        "maxTokens": 100_000_000,
        "keepAliveSeconds": 0,
    }


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"maxBudgetUSD": 51}, "spec.maxBudgetUSD"),
        ({"model": "opus"}, "spec.model"),
        ({"mcpServers": ["SHELL"]}, "spec.mcpServers"),
    ],
)
def test_what_the_profile_forbids_is_refused_by_name(spec, field):
    strict = profile(limits={"maxBudgetUSD": 50, "models": ["Sonnet"]}, mcp={"blocked": ["shell"]})
    with pytest.raises(InvalidSpec, match=field):
        resolve(Plan.of(run(**spec), strict).run, strict)


def test_the_bundle_fits_a_config_map_and_needs_only_the_standard_library(tmp_path):
    assert len(json.dumps(objects.bundle_config_map("n"))) < 2**20
    archive = tmp_path / "sandbox.pyz"
    archive.write_bytes(bundle().archive)
    script = (
        f"import pkgutil, sys; sys.path.insert(0, {str(archive)!r}); import subagent\n"
        "for module in pkgutil.walk_packages(subagent.__path__, 'subagent.'):\n"
        "    print(__import__(module.name, fromlist='_').__file__)"
    )
    loaded = subprocess.run(
        [sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert f"{archive}/subagent/runner/main.pyc" in loaded


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ({}, "2Gi"),
        ({"scratchSize": "100Mi"}, "100Mi"),
        ({"resources": {"limits": {"ephemeral-storage": "1Gi"}}}, "1Gi"),
        ({"resources": {"requests": {"ephemeral-storage": "0"}}}, "0"),
    ],
)
def test_a_sandbox_requests_the_disk_that_it_will_use(spec, wanted):
    agent = warm_pod(profile(**spec))["spec"]["containers"][0]
    assert agent["resources"]["requests"]["ephemeral-storage"] == wanted


def test_a_sandbox_declines_a_meshs_sidecar_unless_its_profile_asks():
    switch = "sidecar.istio.io/inject"
    plain, meshed = (warm_pod(profile(podLabels=own))["metadata"] for own in ({}, {switch: "true"}))
    assert (plain["labels"][switch], plain["annotations"]["linkerd.io/inject"]) == ("false", "disabled")
    assert meshed["labels"][switch] == "true"
    assert switch not in warm_pod(profile(network={"policy": False}))["metadata"]["labels"]
