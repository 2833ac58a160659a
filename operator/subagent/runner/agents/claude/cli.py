"""Claude Code's flags, settings, variables and files."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from subagent.runner import processes
from subagent.runner.agents.base import MCP_WAIT_SECONDS, STALL_SECONDS, system_prompt
from subagent.runner.agents.claude import continuation, extensions
from subagent.runner.causes import RunnerError
from subagent.wire import credentials, layout
from subagent.wire.commands import Start, mcp_token_variable
from subagent.wire.models import stated_for

PROGRAM = "claude"
MINIMUM_VERSION = (2, 1, 358)

_HOME = Path(layout.HOME)
_FILES = Path(layout.STATE_DIR, "claude")
_HOOK_SECONDS = 120
_USUAL_OUTPUT_TOKENS = 32_000
_HOOKS = (
    *("UserPromptSubmit", "PreToolUse", "PostToolBatch", "Stop", "StopFailure", "SessionEnd"),
    *("PermissionRequest", "Elicitation"),
)
# These wait for a person, or let the agent end its turn with work still to come.
_DISALLOWED_TOOLS = "AskUserQuestion,EnterPlanMode,ExitPlanMode,ScheduleWakeup,Monitor,Workflow"
# ANTHROPIC_API_KEY opens a dialog that only a piece of the key on disk suppresses. A helper does not.
_HELPER_VARIABLE = "ANTHROPIC_HELPER_KEY"
_PIN = re.compile("ANTHROPIC_DEFAULT_[A-Z]+_MODEL")
_CLOUD_PROVIDERS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX")

# A run or a profile may override these.
_DEFAULTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",  # a third of a short run's CPU
    "CLAUDE_CODE_DISABLE_MODEL_ACCESS_FALLBACK": "1",  # the model that was asked for, or an error
    "CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN": "1",  # tmux keeps the scrollback, also after an exit
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # on a shared claim it would leak between runs
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",  # "@path" in a prompt is text
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",  # this and the next make model requests of their own
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
    "CLAUDE_CODE_HARBOR_KITE": "0",  # messaging between sessions, which would warn about /tmp
    "CLAUDE_CODE_RETRY_WATCHDOG": "1",  # wait out a rate limit of any length, and hours of an outage
    "API_TIMEOUT_MS": str(STALL_SECONDS * 1000),  # silence before a response
    "CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS": str(STALL_SECONDS * 1000),  # silence within one
    "DISABLE_INSTALLATION_CHECKS": "1",
    "ENABLE_TOOL_SEARCH": "false",  # MCP tools are listed, not deferred
    "MCP_CONNECT_TIMEOUT_MS": str(MCP_WAIT_SECONDS * 1000),
}
# The runner depends on these.
_REQUIRED = {
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # with these two, the end of a turn is the end of the work
    "CLAUDE_CODE_DISABLE_CRON": "1",
    "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1",  # there the left arrow key forks the session into a daemon
    "CLAUDE_CODE_DEBUG_LOG_LEVEL": "error",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_OTEL_CONTENT_MAX_LENGTH": str(2**25),
    "OTEL_SDK_DISABLED": "false",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_LOGS_EXPORT_INTERVAL": "1",
    "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/json",
    "OTEL_EXPORTER_OTLP_LOGS_COMPRESSION": "none",
    "OTEL_LOG_ASSISTANT_RESPONSES": "1",
    "OTEL_LOG_TOOL_DETAILS": "1",  # for the names of MCP servers
}


class Endpoints(NamedTuple):
    """Where Claude Code tells the runner what it does."""

    hooks: str
    telemetry: str
    debug_log: str
    caller: str


def prepare(
    start: Start, inherited: Mapping[str, str], endpoints: Endpoints
) -> tuple[list[str], dict[str, str]]:
    """Write Claude Code's files, and return the command and the environment that start it."""
    variables = {**_DEFAULTS, **context_limits(start), **inherited, **_REQUIRED, **routing(start, inherited)}
    own_key = variables.pop(credentials.API_KEY, None)  # from the profile's env or the image
    if own_key and not (start.proxied or start.routes.model.slot):
        variables[_HELPER_VARIABLE] = own_key
    variables["OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"] = endpoints.telemetry
    directory = Path(start.working_directory).resolve()
    roots = [Path(root) for root in (layout.WORKSPACE, layout.WORKSPACE_ALIAS)]
    folders = [str(root) for root in roots if root in directory.parents] + [str(directory)]
    _skip_dialogs(folders)
    extensions.install(Path(folders[0]), directory, _HOME / ".claude", inherited)
    flags = {
        "--resume" if start.resume else "--session-id": start.session_id,
        # Without a name it asks a model for one. With the run's, `pkill -f vite` would end "vite-upgrade".
        "--name": "subagent",
        "--model": start.model,
        "--permission-mode": "bypassPermissions",
        "--disallowedTools": _DISALLOWED_TOOLS,
        "--settings": _write("settings.json", json.dumps(_settings(start, variables, endpoints))),
        "--setting-sources": "user",  # not the repository's; --add-dir brings back its CLAUDE.md
        "--mcp-config": _mcp_config(start),
        "--append-system-prompt-file": _write("system-prompt.txt", system_prompt(start)),
        "--debug-file": endpoints.debug_log,
    }
    words = [word for flag in flags.items() for word in flag]
    if start.can_ask:
        servers = {layout.CALLER_SERVER: {"type": "http", "url": endpoints.caller}}
        words += ["--mcp-config", _write("caller.json", json.dumps({"mcpServers": servers}))]
    command = shlex.join([PROGRAM, *words, "--strict-mcp-config", "--add-dir", *folders])
    # The agent's own tmux commands, `kill-server` among them, must not find the server that it runs in.
    script = "unset TMUX TMUX_PANE TMUX_TMPDIR\n"
    # Only on stdin is a prompt that starts with "/" or "!" plain text, and of any size.
    script += f"cd {shlex.quote(str(directory))} && exec {command} < {_write('prompt.txt', start.prompt)}\n"
    return ["bash", _write("start.sh", script)], variables


def routing(start: Start, inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables that say which model is asked, where, and with what credential."""
    variables = {f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL": name for alias, name in start.model_ids.items()}
    if start.proxied:
        tokens = dict.fromkeys([credentials.AUTH_TOKEN, "MCP_AUTH_TOKEN"], layout.PLACEHOLDER_TOKEN)
        return {**variables, **tokens, "ANTHROPIC_BASE_URL": layout.PROXY_URL}
    routes = start.routes
    variables["ANTHROPIC_BASE_URL"] = routes.model.url
    if routes.model.slot:
        kind, key = credentials.model_credential(routes.model.slot)
        if credentials.is_subscription_token(key):
            kind = "CLAUDE_CODE_OAUTH_TOKEN"  # only from here does it go out with the header that it needs
        variables[_HELPER_VARIABLE if kind == credentials.API_KEY else kind] = key
    for slot in {server.slot for server in routes.mcp_servers.values() if server.slot}:
        variables[mcp_token_variable(slot)] = credentials.mcp_token(slot)
    if routes.user:
        headers = [inherited.get("ANTHROPIC_CUSTOM_HEADERS"), f"{layout.USER_HEADER}: {routes.user}"]
        variables["ANTHROPIC_CUSTOM_HEADERS"] = "\n".join(filter(None, headers))
    return variables


def context_limits(start: Start) -> dict[str, str]:
    """The variables that make Claude Code compact within the window that the profile states."""
    window = stated_for(start.model, start.context_windows, start.model_ids)
    if window is None:
        return {}
    return {
        "CLAUDE_CODE_MAX_CONTEXT_TOKENS": str(window),  # heeded for an id that it does not know
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(window),  # for one that it knows, down to 100,000
        # Servers count the room for the answer toward the window.
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(min(window // 4, _USUAL_OUTPUT_TOKENS)),
    }


def idle_since(pid: int) -> float | None:
    """When Claude Code began to wait for a person. Esc fires no hook, so only this file tells of it."""
    try:
        session = json.loads((_HOME / f".claude/sessions/{pid}.json").read_bytes())
        return session["statusUpdatedAt"] / 1000 if session["status"] in ("idle", "waiting") else None
    except (OSError, ValueError, KeyError, TypeError):  # not written yet, or being written
        return None


def check_version(text: str) -> None:
    match = re.search(r"(\d+)\.(\d+)\.(\d+)", text)
    if match and tuple(map(int, match.groups())) < MINIMUM_VERSION:
        raise RunnerError(
            f"The image's Claude Code {match[0]} is too old. Set the profile's image to one with "
            f"{'.'.join(map(str, MINIMUM_VERSION))} or later."
        )


def check_installed_version(environment: Mapping[str, str]) -> None:
    """Only a failed start needs this, since the telemetry of a good one names the version."""
    check_version(processes.execute([PROGRAM, "--version"], env=environment, timeout=30).output)


def _settings(start: Start, variables: Mapping[str, str], endpoints: Endpoints) -> dict[str, Any]:
    report = {"type": "http", "url": endpoints.hooks, "timeout": _HOOK_SECONDS}
    hooks = {name: [{"hooks": [report]}] for name in _HOOKS}
    hooks["StopFailure"].append({"hooks": [continuation.hook()]})
    # The terminal does not wait for MCP servers, but a hook that calls one waits until its tools are
    # listed. That this tool does not exist is harmless: a failed hook does not block the prompt.
    gates = [
        {"type": "mcp_tool", "server": name, "tool": "subagent_ready_check", "timeout": 2 * MCP_WAIT_SECONDS}
        for name in [*start.routes.mcp_servers, *([layout.CALLER_SERVER] if start.can_ask else [])]
    ]
    if gates:
        hooks["UserPromptSubmit"].append({"hooks": gates})
    settings = {
        "hooks": hooks,
        "disableAllHooks": False,
        "skipDangerousModePermissionPrompt": True,
        "prefersReducedMotion": True,  # animations cost CPU in every pod, watched or not
        "spinnerTipsEnabled": False,
        "skipWebFetchPreflight": True,  # it names each domain to a host of Anthropic's, which may be blocked
        "cleanupPeriodDays": 36500,  # a conversation lives as long as its volume
    }
    pinned = [value for name, value in variables.items() if _PIN.fullmatch(name)]
    if pinned and any(variables.get(name) for name in _CLOUD_PROVIDERS):
        # Or it offers a newer model in a dialog. PROVIDER_MANAGED_BY_HOST would stop that, and logins too.
        is_pinned = f"ANTHROPIC_DEFAULT_{start.model.upper()}_MODEL" in variables
        settings["availableModels"] = pinned if is_pinned else [start.model, *pinned]
        settings["enforceAvailableModels"] = True
    if _HELPER_VARIABLE in variables:
        settings["apiKeyHelper"] = f"printenv {_HELPER_VARIABLE}"
    return settings


def _skip_dialogs(folders: list[str]) -> None:
    trusted = {"hasTrustDialogAccepted": True, "hasClaudeMdExternalIncludesWarningShown": True}
    state = {"hasCompletedOnboarding": True, "projects": dict.fromkeys(folders, trusted)}
    (_HOME / ".claude.json").write_text(json.dumps(state))


def _mcp_config(start: Start) -> str:
    path = _HOME / ".mcp.json"
    path.unlink(missing_ok=True)
    if start.mcp_config is None:
        path.symlink_to(Path(layout.MCP_CONFIG_DIR, layout.MCP_CONFIG_FILE))
    else:
        path.write_text(start.mcp_config, encoding="utf-8")
    return str(path)


def _write(name: str, text: str) -> str:
    _FILES.mkdir(exist_ok=True)
    (_FILES / name).write_text(text, encoding="utf-8", errors="replace")
    return str(_FILES / name)
