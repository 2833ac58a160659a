"""Env mode with Amazon Bedrock, Vertex AI and a subscription, each played by the scripted server."""

import pytest

from hack.objects import SCRIPTED_POD_URL
from hack.scripted import Bash, Call, Echo
from tests.cluster.harness.sandbox import variables

CLOUD = f"{SCRIPTED_POD_URL}/cloud"
# So that neither SDK asks a metadata address.
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}
IDENTITY = "/tmp/identity"
LOGIN = {"script": f"echo made-up > {IDENTITY}"}  # the cloud's webhook would mount it
PROVIDERS = {
    "bedrock": {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "AWS_REGION": "us-east-1",
        "ANTHROPIC_BEDROCK_BASE_URL": f"{CLOUD}/bedrock",
        "AWS_ENDPOINT_URL": f"{CLOUD}/sts",
        "AWS_ROLE_ARN": "arn:aws:iam::000000000000:role/made-up",
        "AWS_WEB_IDENTITY_TOKEN_FILE": IDENTITY,
    },
    "vertex": {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLOUD_ML_REGION": "us-east5",
        "ANTHROPIC_VERTEX_PROJECT_ID": "made-up",
        "ANTHROPIC_VERTEX_BASE_URL": f"{CLOUD}/vertex",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
    },
}
# Older than the newest, which Claude Code would offer in a dialog.
DATES = {"sonnet": "20250929", "opus": "20251101", "haiku": "20251001"}
IDS = {"bedrock": "us.anthropic.claude-{}-4-5-{}-v1:0", "vertex": "claude-{}-4-5@{}"}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("pins", ["all", "one", "one in env"])
def test_a_cloud_provider_serves_a_run_with_no_dialog(agents, scripted, provider, pins):
    script = scripted.script(Bash("echo $((6 * 7))"), Echo("tool"))
    models = {alias: IDS[provider].format(alias, date) for alias, date in DATES.items()}
    stated = {"all": models, "one": {"sonnet": models["sonnet"]}}.get(pins)
    own = {} if stated else {"ANTHROPIC_DEFAULT_SONNET_MODEL": models["sonnet"]}
    profile = agents.profile(
        credentialsMode="Env",
        credentialsSecretRef=None,
        env=variables(**PROVIDERS[provider], **NO_METADATA, **own),
        models=stated,
    )
    status = agents.run(script.marker, profile=profile, setup=LOGIN).succeeded()

    assert (status.summary.split()[0], status.usage.turns) == ("42", 2)
    assert {request.model for request in script.requests()} == {models["sonnet"]}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("is_old", [False, True], ids=["alias", "old id"])
def test_a_cloud_provider_needs_no_pinned_alias(agents, scripted, provider, is_old):
    script = scripted.script(Echo("user"))
    model = IDS[provider].format("sonnet", DATES["sonnet"]) if is_old else "sonnet"
    env = variables(**PROVIDERS[provider], **NO_METADATA)
    profile = agents.profile(credentialsMode="Env", credentialsSecretRef=None, env=env)
    agents.run(script.marker, profile=profile, model=model, setup=LOGIN).succeeded()
    assert model in script.requests()[0].model


def test_a_subscription_token_goes_out_with_its_header_in_env_mode(agents, scripted):
    token = "sk-ant-oat01-made-up-subscription-token"
    script = scripted.script(Bash("true"), Echo("user"), keys=[token])
    profile = agents.profile(credentialsMode="Env", credentialsSecretRef={"name": agents.secret(key=token)})
    agents.run(script.marker, profile=profile).succeeded()
    assert "oauth-2025-04-20" in script.requests()[0].headers["anthropic-beta"]


def test_webfetch_needs_no_host_of_anthropics(agents, scripted):
    script = scripted.script(
        Call("WebFetch", {"url": "https://scripted.scripted:8080/", "prompt": "Read."}), Echo("tool")
    )
    summary = agents.run(script.marker).succeeded().summary
    assert "verify" not in summary, summary
    assert "SSL" in summary.upper(), summary  # it has reached that port, which speaks no TLS
