"""The lines and payloads here have the shapes that the pinned Claude Code sends."""

import json
import threading
from pathlib import Path

import pytest

from subagent.runner import events
from subagent.runner.agents.claude import cli, signals
from subagent.runner.agents.claude.listener import listen
from subagent.runner.agents.claude.observer import ClaudeSession
from subagent.runner.causes import RunnerError
from subagent.runner.events import FaultKind
from subagent.wire.commands import Routes, Upstream
from tests.direct import direct_opener


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('529 529 {"error":{"message":"too \\"busy\\""}}', (FaultKind.HTTP_ERROR, 'too "busy"', 529)),
        ("502 <html>Bad gateway</html>", (FaultKind.HTTP_ERROR, "<html>Bad gateway</html>", 502)),
        (
            '502 {"error":{"message":"Sandbox proxy (error): It broke."}}',
            (FaultKind.PROXY, "It broke.", None),
        ),
        ("undefined Connection error.", (FaultKind.NO_ANSWER, "Connection error.", None)),
    ],
)
def test_a_failed_attempt_is_read_from_the_debug_log(text, fault):
    line = f"2026-12-25T11:27:49.904Z [ERROR] API error (attempt 2/11): {text}\n"
    assert signals.failed_request(line) == events.AttemptFailed(fault, 2)


@pytest.mark.parametrize(
    ("error", "text", "kind"),
    [
        ("billing_error", "Credit balance is too low", FaultKind.BILLING),
        ("unknown", "API Error: 402 Raise maxTokens, or pay up", FaultKind.BILLING),
        ("unknown", "API Error: 402 Sandbox proxy (backstop): Used up.", FaultKind.BACKSTOP),
        ("authentication_failed", "API Error: 403 Sandbox proxy (closed): No.", FaultKind.PROXY_CLOSED),
        ("invalid_request", "Prompt is too long", FaultKind.UNUSABLE),
    ],
)
def test_a_failed_turn_has_a_kind(error, text, kind):
    hook = {"hook_event_name": "StopFailure", "error": error, "last_assistant_message": text}
    assert signals.from_hook(hook).fault.kind is kind


@pytest.mark.parametrize(
    ("model", "stated", "window"),
    [
        ("sonnet", {"team/medium": 65536}, "65536"),
        ("team/medium", {"sonnet": 65536}, "65536"),
        ("haiku", {"haiku": 65536}, "65536"),
        ("opus", {"team/medium": 65536}, None),
    ],
)
def test_a_context_window_is_found_by_id_or_alias(make_start, model, stated, window):
    start = make_start(model=model, model_ids={"sonnet": "team/medium"}, context_windows=stated)
    assert cli.context_limits(start).get("CLAUDE_CODE_MAX_CONTEXT_TOKENS") == window


def test_the_docs_state_the_stall_limit():
    assert f"silent for {cli.STALL_SECONDS} s" in (Path(__file__).parents[3] / "docs/models.md").read_text()


def test_a_tools_input_is_not_escaped_before_it_is_masked():
    hook = {"hook_event_name": "PreToolUse", "tool_name": "mcp__a__b", "tool_input": {"key": ['pa"ss\\é']}}
    assert signals.from_hook(hook).description == 'mcp__a__b: key=pa"ss\\é'


def test_a_helper_agents_text_is_not_the_runs():
    record = {"event.name": "assistant_response", "response": "Hi.", "query_source": "agent:builtin:Explore"}
    assert signals.from_record(record) is None


def test_a_hook_waits_for_the_telemetry_that_it_overtook(make_start):
    seen = []
    session = ClaudeSession(make_start(), lambda event: seen.append(event) or events.EventReply())
    stop = threading.Thread(target=session.on_hook, args=[{"hook_event_name": "Stop"}])
    stop.start()
    session.on_record({"event.name": "api_request", "model": "m"})
    session.on_record({"event.name": "hook_execution_start", "hook_event": "Stop"})
    stop.join()
    assert [type(event) for event in seen] == [events.Spent, events.Answered]


def test_mcp_failures_are_reported_once_all_were_tried_and_withdrawn_on_recovery(make_start):
    seen = []
    servers = {name: Upstream("http://mcp") for name in ("good", "bad", "mute")}
    session = ClaudeSession(make_start(routes=Routes(Upstream("http://llm"), servers)), seen.append)
    connected = {"event.name": "mcp_server_connection", "status": "connected"}
    session.on_record(connected | {"server_name": "good"})
    session.on_debug_line('T [ERROR] MCP server "bad" Error POSTing: {"error": {"message": "No route."}}')
    session.on_record({"event.name": "hook_execution_complete", "hook_event": "UserPromptSubmit"})
    session.on_record(connected | {"server_name": "mute"})
    assert [event.failures for event in seen] == [
        {"bad": "No route.", "mute": "It did not connect in 30 s."},
        {"bad": "No route."},
    ]


def test_versions_compare_as_numbers():
    cli.check_version("2.10.0 (Claude Code)")
    with pytest.raises(RunnerError, match=r"2\.1\.99 is too old"):
        cli.check_version("2.1.99 (Claude Code)")


def test_behind_the_proxy_no_credential_is_read(make_start, monkeypatch):
    monkeypatch.setenv("SUBAGENT_SECRET_model_ANTHROPIC_AUTH_TOKEN", "real-key")
    assert "real-key" not in cli.routing(make_start(), {}).values()
    assert cli.routing(make_start(proxied=False), {})["ANTHROPIC_AUTH_TOKEN"] == "real-key"


def test_a_provider_that_signs_requests_needs_no_key(make_start):
    start = make_start(proxied=False, routes=Routes(Upstream("https://llm"), user="a@example.com"))
    assert cli.routing(start, {"ANTHROPIC_CUSTOM_HEADERS": "x-team: blue"}) == {
        "ANTHROPIC_BASE_URL": "https://llm",
        "ANTHROPIC_CUSTOM_HEADERS": "x-team: blue\nx-openwebui-user-email: a@example.com",
    }


@pytest.mark.parametrize("body", [b'{"a": 1}', [b'{"a"', b": 1}"]], ids=["whole", "chunked"])
def test_the_listener_takes_json_posts(body):
    url = listen(lambda path, posted: {path: posted})
    with direct_opener().open(f"{url}/hooks", body, timeout=30) as reply:
        assert json.load(reply) == {"/hooks": {"a": 1}}
