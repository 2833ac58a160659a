"""How tests drive the scripted servers and read what they received."""

import json
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .records import Request, Stats
from .steps import Step, dump

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Scripted:
    """`url` reaches the server from here; `pod_url` reaches it from a sandbox, if that differs."""

    def __init__(self, url: str, pod_url: str = "") -> None:
        self.url = url
        self.pod_url = pod_url or url

    def script(self, *steps: Step, keys: Sequence[str] = ()) -> "Script":
        """Register a script. With `keys`, it accepts those in place of the server's key."""
        return Script(self, self.call("add_script", script=[dump(step) for step in steps], keys=list(keys)))

    def mcp(self, *, token: str | None = None, connect_seconds: float = 0, refuse: int = 0) -> "McpServer":
        """An MCP server of a new name. It wants the model key unless `token` says otherwise ("": nothing)."""
        name = f"mcp{uuid.uuid4().hex[:8]}"
        self.call("add_mcp", name=name, token=token, connect_seconds=connect_seconds, refuse=refuse)
        return McpServer(self, name)

    def repository(
        self,
        files: dict[str, str],
        *,
        branches: dict[str, dict[str, str]] | None = None,
        tags: dict[str, str] | None = None,
        token: str = "",
    ) -> "Repository":
        """`files` are on main; each branch adds one commit of its files to that; each tag names a branch."""
        name = f"repo{uuid.uuid4().hex[:8]}"
        self.call(
            "add_repository", name=name, files=files, branches=branches or {}, tags=tags or {}, token=token
        )
        return Repository(self, name)

    def requests(self, path: str = "", script: str = "") -> list[Request]:
        """Recorded requests whose path contains `path`, oldest first."""
        return [Request(**request) for request in self.call("requests", script=script, path=path)]

    def call(self, operation: str, **arguments: Any) -> Any:
        try:
            with _DIRECT.open(f"{self.url}/control/{operation}", json.dumps(arguments).encode(), 60) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            raise ValueError(f"{operation} failed: {error.read().decode()}") from None


@dataclass(frozen=True)
class Script:
    server: Scripted
    id: str

    @property
    def marker(self) -> str:
        """Put this anywhere in a prompt."""
        return f"[script:{self.id}]"

    def requests(self) -> list[Request]:
        return self.server.requests(script=self.id)

    def stats(self) -> Stats:
        return Stats(**self.server.call("stats", script=self.id))

    def release(self, gate: str = "default") -> None:
        self.server.call("release", script=self.id, gate=gate)

    def wait(self, condition: Callable[[Stats], object], timeout: float = 180) -> Stats:
        """Wait until the condition holds, as in `script.wait(lambda stats: stats.waiting)`."""
        deadline, pause = time.monotonic() + timeout, 0.1
        while not condition(stats := self.stats()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"After {timeout} s, script {self.id} stands at {stats}")
            time.sleep(pause)
            pause = min(pause * 1.1, 0.5)  # each look costs the node two relays' processes
        return stats


@dataclass(frozen=True)
class McpServer:
    server: Scripted
    name: str

    @property
    def url(self) -> str:
        return f"{self.server.pod_url}/mcp/{self.name}"

    @property
    def tool(self) -> str:
        """Claude Code's name for the echo tool, which takes `text` and answers "NAME echoes: TEXT"."""
        return f"mcp__{self.name}__echo"

    def requests(self) -> list[Request]:
        return self.server.requests(f"/mcp/{self.name}")


@dataclass(frozen=True)
class Repository:
    server: Scripted
    name: str

    @property
    def url(self) -> str:
        return f"{self.server.pod_url}/git/{self.name}.git"

    def git(self, *arguments: str) -> str:
        """Run git in the served repository, as in `repository.git("show", "fix:app.py")`."""
        return str(self.server.call("run_git", name=self.name, arguments=arguments)).strip()

    def requests(self) -> list[Request]:
        return self.server.requests(f"/git/{self.name}")
