"""Writes `mcp.json`. A token appears only as a `${VARIABLE}`, which Claude Code resolves at run time."""

import json
from typing import Any

from subagent.sandbox.plan import Plan
from subagent.wire.commands import Upstream, mcp_token_variable
from subagent.wire.layout import PROXY_MCP_PREFIX, RECURSION_HEADER, USER_HEADER


def mcp_config(plan: Plan, proxied: bool) -> str:
    servers = {
        name: _through_proxy(name) if proxied else _direct(upstream, plan)
        for name, upstream in plan.routing.routes.mcp_servers.items()
    }
    return json.dumps({"mcpServers": servers}, indent=2) + "\n"


def _through_proxy(name: str) -> dict[str, Any]:
    # The placeholder token keeps Claude Code from starting OAuth when a server answers 401.
    url = "${ANTHROPIC_BASE_URL}" + PROXY_MCP_PREFIX + name
    return {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${MCP_AUTH_TOKEN}"}}


def _direct(upstream: Upstream, plan: Plan) -> dict[str, Any]:
    headers = {RECURSION_HEADER: plan.run.uid}
    if upstream.slot:
        headers["Authorization"] = "Bearer ${" + mcp_token_variable(upstream.slot) + "}"
    if user := plan.routing.routes.user:
        headers[USER_HEADER] = user
    return {"type": "http", "url": upstream.url, "headers": headers}
