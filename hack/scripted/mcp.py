"""Stateless MCP servers over Streamable HTTP, each with one tool: `echo(text)`."""

import time
from dataclasses import dataclass
from typing import Any

from .exchange import Exchange
from .records import Request

ECHO = {
    "name": "echo",
    "description": "Repeat the text.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602


@dataclass(frozen=True)
class Behaviour:
    token: str | None = None  # None wants the model key, "" wants nothing
    connect_seconds: float = 0
    refuse: int = 0  # an HTTP status for every request


def answer(exchange: Exchange, request: Request, name: str, behaviour: Behaviour, model_key: str) -> None:
    token = model_key if behaviour.token is None else behaviour.token
    if behaviour.refuse:
        exchange.send_json({"error": "scripted refusal"}, behaviour.refuse)
    elif token and request.key != token:
        exchange.send_json({"error": "wrong token"}, 401)
    elif request.method != "POST":
        exchange.send(405)
    elif "id" not in request.json:
        exchange.send(202)
    else:
        call = request.json
        if call["method"] == "initialize":
            time.sleep(behaviour.connect_seconds)
        outcome = dispatch(name, call["method"], call.get("params", {}))
        exchange.send_json({"jsonrpc": "2.0", "id": call["id"], **outcome})


def dispatch(name: str, method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": name, "version": "1"},
        }
        return {"result": result}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [ECHO]}}
    if method != "tools/call":
        return {"error": {"code": METHOD_NOT_FOUND, "message": f"Unknown method: {method}"}}
    if params["name"] != "echo":
        return {"error": {"code": INVALID_PARAMS, "message": f"Unknown tool: {params['name']}"}}
    return {
        "result": {"content": [{"type": "text", "text": f"{name} echoes: {params['arguments']['text']}"}]}
    }
