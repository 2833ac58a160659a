"""A sandbox's own programs on this machine: the real tmux, terminal relay and exports."""

import asyncio
import contextlib
import os
import subprocess
import sys

from subagent.kube.exec import CommandFailed
from subagent.runner.presence import Presence
from subagent.runner.terminal import _OPTIONS, TmuxSession
from subagent.wire.layout import BUNDLE_COMMAND, TMUX_SESSION

# Root can read any file, so it gives that up once Python has loaded what it needs.
_PROGRAM = """
import encodings.idna, os, pathlib, sys, tarfile
from subagent.runner import exports, main
from subagent.wire import terminal
root = pathlib.Path(os.environ["HOME"])
exports._WORKSPACE, exports.CONVERSATION = root / "workspace", root / "conversation"
if os.getuid() == 0 and sys.argv[1] == "diff":
    for path in (root, *root.glob("workspace"), *root.glob("workspace/**/*")):
        os.lchown(path, 65534, 65534)
    os.setuid(65534)
sys.exit(terminal.main(sys.argv[2:]) if sys.argv[1] == "terminal" else main.main(sys.argv[1:]))
"""
# Stands for the agent: it fills the history, and then shows each byte that it gets.
AGENT = "seq -f 'line %g' 200; echo '⏺ ⎿ ⏵⏵ ready'; stty raw -echo; exec cat -vE"


class Pod:
    def __init__(self, root):
        self.root, self.workspace = root, root / "workspace"
        self.workspace.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            "TMUX_TMPDIR": str(root),
            "LANG": "C.UTF-8",
        }

    def run(self, *command):
        options = {"env": self.environment, "cwd": self.workspace, "capture_output": True, "text": True}
        return subprocess.run(command, check=True, **options).stdout.strip()

    def write(self, files):
        for name, content in files.items():
            (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (self.workspace / name).write_bytes(content)

    @contextlib.contextmanager
    def agent(self):
        self.run("tmux", "-uf", os.devnull, "new-session", "-d", "-s", TMUX_SESSION, AGENT)
        try:
            for option in ("assume-paste-time", "escape-time"):  # how keys are read
                self.run("tmux", "set-option", "-g", option, _OPTIONS[option])
            yield
        finally:
            self.run("tmux", "kill-server")

    def ask(self, field):
        return self.run("tmux", "display", "-p", "-t", TMUX_SESSION, f"#{{{field}}}")

    def screen(self):
        return self.run("tmux", "capture-pane", "-p", "-t", TMUX_SESSION)

    def clients(self):
        """As the runner counts them."""
        session = TmuxSession()
        session.environment = self.environment
        return Presence(session).count()

    @contextlib.asynccontextmanager
    async def execute(self, kube, namespace, pod, container, command, stdin):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = command[len(BUNDLE_COMMAND) :]
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", _PROGRAM, *words, env=self.environment, **pipes
        )
        try:
            yield _Process(process)
        finally:
            process.stdin.close()
            await asyncio.shield(process.communicate())


class _Process:
    def __init__(self, process):
        self._process = process

    async def write(self, data):
        self._process.stdin.write(data)

    async def output(self):
        while chunk := await self._process.stdout.read(65536):
            yield chunk
        if code := await self._process.wait():
            raise CommandFailed((await self._process.stderr.read()).decode().strip(), code)
