"""The tmux session in which the agent runs, on the default socket so that a plain `tmux attach` finds it."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from subagent.runner import processes
from subagent.runner.causes import RunnerError
from subagent.wire.layout import TMUX_SESSION

CLIENTS_CHANGED = signal.SIGUSR1  # tmux sends it to the runner, so nothing polls

_TIMEOUT_SECONDS = 60
_SIZE = ("-x", "120", "-y", "40")  # until somebody attaches
_OPTIONS = {
    "remain-on-exit": "on",
    "history-limit": "10000",
    "window-size": "latest",
    "default-terminal": "screen-256color",  # every terminfo database has it
    "escape-time": "10",  # Esc interrupts the agent
    "assume-paste-time": "0",  # or a Ctrl-b d that the network bunched with other keys is typed as a paste
    "focus-events": "on",
    "automatic-rename": "off",
    "status-interval": "0",
    "status-style": "reverse",
    "status-format[0]": " #{?client_readonly,Read-only,#{@notice}}",
}


class TmuxClient(NamedTuple):
    pid: int
    tty: str
    read_only: bool


class PaneExit(NamedTuple):
    status: int | None
    signal_number: int | None


class TmuxSession:
    def __init__(self) -> None:
        self.server_pid = 0
        self.pane_pid = 0
        self._pane = ""
        self.environment: Mapping[str, str] = {}

    def launch(self, command: Sequence[str], environment: Mapping[str, str], notice: str) -> None:
        """Run `command` in the pane, in place of any earlier one. People who are attached stay."""
        wake = f"run-shell -b 'kill -{CLIENTS_CHANGED:d} {os.getpid()}'"
        script = [
            *(["set-option", "-gq", name, value] for name, value in _OPTIONS.items()),
            ["set-option", "-g", "@notice", notice],
            *(["set-hook", "-g", hook, wake] for hook in ("client-attached", "client-detached")),
            *(["set-environment", "-gu", name] for name in self.environment if name not in environment),
            *(["set-environment", "-g", "--", name, value] for name, value in environment.items()),
        ]
        self.environment = environment  # the pane takes its PATH from the client
        if self._pane and self._ask("#{pane_id}") == self._pane:
            script.append(["respawn-pane", "-k", "-t", self._pane, *command])
        else:
            if self._pane:
                self._tmux("kill-session", "-t", TMUX_SESSION)
            script.append(["new-session", "-d", "-s", TMUX_SESSION, *_SIZE, *command])
            self._pane = ""
        script.append(["display-message", "-p", "-t", self._pane or TMUX_SESSION, "#{pid} #{pane_pid} #D"])
        # On stdin, since the environment may hold a key and a command line is public.
        text = "".join(" ".join(map(quote, line)) + "\n" for line in script)
        # "start" is short for start-server. The server keeps this command line, and agents `pkill -f server`.
        result = self._tmux("-f", os.devnull, "start", ";", "source-file", "-", stdin=text)
        if not result.ok or len(result.output.split()) != 3:
            raise RunnerError(f"tmux did not start: {result.error}. The image needs tmux 3.1 or later.")
        server, pane_pid, self._pane = result.output.split()
        self.server_pid, self.pane_pid = int(server), int(pane_pid)

    def is_running(self) -> bool:
        return processes.is_alive(self.server_pid) and processes.is_alive(self.pane_pid)

    def show_notice(self, notice: str) -> None:
        self._tmux("set-option", "-g", "@notice", notice)

    def clients(self) -> list[TmuxClient]:
        lines = self._tmux("list-clients", "-F", "#{client_pid}:#{client_tty}:#{client_readonly}").output
        rows = (line.split(":") for line in lines.splitlines())
        return [TmuxClient(int(pid), tty, read_only == "1") for pid, tty, read_only in rows]

    def collect(self) -> None:
        """tmux can miss the exit of a child, and leave a zombie, until that of the next."""
        self._tmux("run-shell", "true")

    def exit(self) -> PaneExit | None:
        """How the pane's process ended, or None if the pane itself is gone."""
        self.collect()
        pane, *numbers = self._ask("#D:#{pane_dead_status}:#{pane_dead_signal}").split(":")
        return PaneExit(*(int(n) if n.isdigit() else None for n in numbers)) if pane == self._pane else None

    def screen_tail(self, limit: int) -> str:
        lines = self._tmux("capture-pane", "-pJ", "-S", "-5", "-t", self._pane).output.splitlines()
        words = " ".join(line for line in lines if not line.startswith("Pane is dead")).split()
        kept: list[str] = []
        for word in reversed(words):  # whole words, so that no secret is cut before it is masked
            limit -= len(word) + 1
            if limit > 0 and any(character.isalnum() for character in word):
                kept.append(word)
        return " ".join(reversed(kept))

    def _ask(self, template: str) -> str:
        return self._tmux("display-message", "-p", "-t", self._pane, template).output

    def _tmux(self, *arguments: str, stdin: str = "") -> processes.ProcessResult:
        command = ["tmux", "-u", *arguments]
        return processes.execute(command, env=self.environment, stdin=stdin, timeout=_TIMEOUT_SECONDS)


def quote(word: str) -> str:
    """Quote for a tmux script. In octal, no character can mean anything to its parser."""
    escaped = (chr(byte) if bytes([byte]).isalnum() else f"\\{byte:03o}" for byte in os.fsencode(word))
    return '"' + "".join(escaped) + '"'
