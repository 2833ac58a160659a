"""Only `make test-litellm` runs these, because LiteLLM takes minutes to install."""

import pytest

from hack.scripted import Bash, Call, Echo, Say
from subagent.api.spec import Requester
from subagent.wire.layout import RECURSION_HEADER
from tests.cluster.chat.clients import Chat
from tests.cluster.harness import unique

pytestmark = pytest.mark.timeout(1800)


def test_a_run_reaches_its_model_and_tools_through_litellm_but_not_the_gateway(litellm, agents, scripted):
    script = scripted.script(Call("mcp__docs__docs-echo", {"text": "ping"}), Echo("tool"))
    profile = agents.profile(
        baseURL=litellm.pod_url,
        credentialsSecretRef={"name": agents.secret(key=litellm.key)},
        models={"opus": "team-large"},
    )

    run = agents.run(f"Work. {script.marker}", profile=profile, model="opus", mcpServers=["docs", "subagent"])

    assert run.succeeded().summary == f"{litellm.docs_server.name} echoes: ping"
    assert {request.model for request in script.requests()} == {"claude-opus-4-5"}
    assert not [tool for tool in script.requests()[0].tools if "sub_agent" in tool]


def test_a_long_call_passes_through_litellm_with_its_identity_and_servers(litellm, agents, scripted):
    # Longer than LiteLLM lets a call last by default.
    script = scripted.script(Bash("sleep 65"), Say("Done."))
    server, user = scripted.mcp(), f"{unique()}@example.com"
    chat = Chat(f"{litellm.url}/mcp/subagent", litellm.key, agents).sending(
        f"X-OpenWebUI-User-Email: {user}",
        "X-OpenWebUI-User-Name: Zo%C3%AB",
        "X-Chat-Id: c1",
        f"X-OpenWebUI-MCP-Servers: {server.name}",
    )

    reply = chat.call("subagent-sub_agent", prompt=f"Work. {script.marker}")

    assert reply.data["summary"] == "Done."
    spec = chat.run(reply).get().spec
    assert (spec.requester, spec.mcp_servers) == (Requester(user=user, name="Zoë", chat="c1"), [server.name])
    assert any(message.startswith("Bash: sleep 65 (after ") for message in reply.progress)


def test_the_marker_stops_a_call_only_if_litellm_is_told_to_forward_it(litellm, agents):
    def listing(server, *headers):
        chat = Chat(f"{litellm.url}/mcp/{server}", litellm.key, agents).sending(*headers)
        return chat.raw_call(f"{server}-sub_agent_list")

    marker = f"{RECURSION_HEADER}: a-run"

    assert not listing("subagent").is_error
    assert listing("subagent", marker).is_error
    assert not listing("unlisted", marker).is_error
