"""Offers the tools over MCP, on any transport."""

import contextlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from subagent import __version__, audit
from subagent.client import InvalidRun, SubagentError
from subagent.gateway import arguments, descriptions, metrics, profiles, results
from subagent.gateway.caller import PERSON, Caller, RawHeaders, wants_only_text
from subagent.gateway.errors import CallFailed, CallRefused, shortened
from subagent.gateway.reading import ReadResult
from subagent.gateway.settings import Policy
from subagent.gateway.tools import Answer, Tools
from subagent.gateway.waiting import CallProgress

Context = ServerRequestContext[Any, Any]

_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_STOPS = types.ToolAnnotations(destructive_hint=True, idempotent_hint=True, open_world_hint=False)
_ACTS = types.ToolAnnotations(open_world_hint=True)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Tool:
    handle: Callable[[Any, Caller, CallProgress], Awaitable[Answer]]
    takes: type[arguments.Arguments]
    gives: type[results.ToolResult]
    description: str
    hints: types.ToolAnnotations


def build_server(tools: Tools, fixed_headers: RawHeaders = ()) -> Server[Any]:
    """`fixed_headers` identify the caller over stdio, where requests have no headers."""
    delegation = descriptions.delegate(tools.policy)
    table = {
        "sub_agent": _Tool(tools.delegate, arguments.Delegate, results.RunResult, delegation, _ACTS),
        "sub_agent_send": _Tool(tools.send, arguments.Send, results.RunResult, descriptions.SEND, _ACTS),
        "sub_agent_status": _Tool(
            tools.status, arguments.Status, results.RunResult, descriptions.STATUS, _READS
        ),
        "sub_agent_cancel": _Tool(
            tools.cancel, arguments.Cancel, results.RunResult, descriptions.CANCEL, _STOPS
        ),
        "sub_agent_list": _Tool(
            tools.list_runs, arguments.List, results.ListResult, descriptions.LIST, _READS
        ),
    }
    if tools.policy.archive:
        table["sub_agent_read"] = _Tool(tools.read, arguments.Read, ReadResult, descriptions.READ, _READS)
    listing = [_declaration(name, tool, tools.policy) for name, tool in table.items()]
    input_schemas = {each.name: each.input_schema for each in listing}
    # A client rejects a result without structured content from a tool that has a schema for it.
    text_listing = [each.model_copy(update={"output_schema": None}) for each in listing]

    def headers(context: Context) -> RawHeaders:
        return context.request.headers.raw if context.request else fixed_headers

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        # A call shows the error of a bad header. Here it would only hide the tools.
        with contextlib.suppress(CallRefused):
            if wants_only_text(headers(context)):
                return types.ListToolsResult(tools=text_listing)
        return types.ListToolsResult(tools=listing)

    async def answer(name: str, context: Context, given: dict[str, Any]) -> Answer:
        wants_progress = "progress_token" in (context.meta or {})
        tool, progress = table[name], CallProgress(context.session.report_progress, wants_progress)
        person = context.request.scope[PERSON] if context.request else None
        actor = audit.Actor("oidc", person.user) if person else audit.Actor("header")
        try:
            caller, is_text_only = (
                Caller.from_headers(headers(context), person),
                wants_only_text(headers(context)),
            )
            actor = caller.actor
            if tools.policy.require_user and not caller.requester.user:
                raise CallRefused(
                    "no_user", "This gateway needs to know the user: the client must send X-User-Email."
                )
            tools.rates.admit(caller.owner)
            whole = await tool.handle(tool.takes.parse(given), caller, progress)
        except (CallRefused, InvalidRun) as error:
            reason, run = error.reason if isinstance(error, CallRefused) else "invalid", given.get("run")
            metrics.REFUSALS.labels(reason).inc()
            audit.record(
                "refusal", actor, reason=reason, request=name, run=run if isinstance(run, str) else None
            )
            raise
        return whole.as_only_text() if is_text_only else whole

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in table:
            message = f'There is no tool "{shortened(params.name)}". There are: {", ".join(table)}.'
            raise MCPError(types.INVALID_PARAMS, message)
        return await _measured(params.name, answer(params.name, context, params.arguments or {}))

    return Server(
        "subagent",
        version=__version__,
        instructions=descriptions.instructions(tools.policy),
        # Without this, the SDK lists all tools for each call in the protocol's 2026 revision.
        get_tool_input_schema=input_schemas.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(tools: Tools, headers: RawHeaders) -> None:
    server = build_server(tools, headers)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _measured(tool: str, answering: Awaitable[Answer]) -> types.CallToolResult:
    outcome = "dropped"
    try:
        with metrics.CALL_SECONDS.labels(tool).time():
            answer = await answering
        outcome = "run_failed" if answer.is_error else "ok"
        return types.CallToolResult(
            content=[types.TextContent(text=answer.text)],
            structured_content=answer.data.model_dump(mode="json") if answer.data else None,
            is_error=answer.is_error,
        )
    except (CallRefused, InvalidRun) as error:
        outcome = "refused"
        return _failure(str(error))
    except SubagentError as error:
        outcome = "error"
        logger.warning("%s failed: %s", tool, error)
        if isinstance(error, CallFailed):
            return _failure(str(error))
        return _failure(f"{error} Before you start the task again, look for it with sub_agent_list.")
    except Exception:
        outcome = "error"
        raise
    finally:
        metrics.CALLS.labels(tool, outcome).inc()


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _declaration(name: str, tool: _Tool, policy: Policy) -> types.Tool:
    takes = _without_references(_schema(tool.takes))
    if tool.takes is arguments.Delegate:
        _offer_profiles(takes["properties"], list(profiles.offered(policy)))
    return types.Tool(
        name=name,
        description=tool.description,
        input_schema=takes,
        output_schema=_schema(tool.gives),
        annotations=tool.hints,
    )


def _offer_profiles(properties: dict[str, Any], names: list[str]) -> None:
    if not names:
        del properties["profile"]
        return
    del properties["profile"]["default"]  # some providers refuse an enum that holds the empty string
    properties["profile"]["enum"] = names
    properties["model"]["description"] = descriptions.MODEL_OF_ANY_PROFILE


class _WithoutTitles(GenerateJsonSchema):
    """A title only repeats the field's name, and costs the model tokens in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema(schema_generator=_WithoutTitles)


def _without_references(schema: dict[str, Any]) -> dict[str, Any]:
    """Some model providers refuse `$ref` in a tool's arguments. Only a list's items have one."""
    definitions = schema.pop("$defs", {})
    for argument in schema["properties"].values():
        if reference := argument.get("items", {}).get("$ref"):
            argument["items"] = definitions[reference.rpartition("/")[2]]
    return schema
