"""A runner and a proxy that run nothing. The agent works until it gets a message, and answers a second later.

A message that is a number makes it take that many seconds.
Each action and the answer begin with the time at which they were reported, so that a reader can time them.
"""

import asyncio
import random
import secrets
import time
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from hack.simulated import BUSY
from subagent.api.status import Reason
from subagent.wire import commands, reports
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER

_ACTION_SECONDS = 2
_THINKING_SECONDS = 1
_ACTION = "Bash: python -m pytest tests/unit/test_something.py -x -q --no-header"
_TURN = reports.TokenUsage(turns=1, input_tokens=20_000, output_tokens=300)


class Sandbox:
    def __init__(self, agents: Counter[str]) -> None:
        """All sandboxes count in `agents` those that each run has had, and an answer says how many."""
        self._agents = agents
        self._runner = reports.RunnerReport(key_digest=secrets.token_hex(32))
        self._proxy = reports.ProxyReport()
        self._relays: dict[asyncio.Event, str] = {}
        self._agent: asyncio.Task[None] | None = None

    def connect(self, container: str) -> asyncio.Event:
        """The event is set whenever the container has a report to send."""
        due = asyncio.Event()
        self._relays[due] = container
        due.set()
        return due

    def disconnect(self, due: asyncio.Event) -> None:
        del self._relays[due]

    def report(self, container: str) -> bytes:
        return reports.encode(self._runner if container == AGENT_CONTAINER else self._proxy)

    def obey(self, container: str, command: commands.Command | None) -> None:
        runner = self._runner
        match command:
            case commands.Arm() if self._proxy.run_uid != command.run_uid:
                self._proxy = reports.ProxyReport(command.run_uid, True, command.deadline_seconds)
            case commands.Start() if runner.run_uid != command.run_uid:
                self._start(command)
            case commands.SetDeadline():
                report = runner if container == AGENT_CONTAINER else self._proxy
                report.deadline_seconds = command.deadline_seconds
            case commands.Messages() if not runner.outcome:
                runner.messages_received = runner.messages_delivered = len(command.texts)
                self._occupy(self._answer(command.texts[-1]))
            case commands.Stop() if container == PROXY_CONTAINER:
                self._proxy.run_uid, self._proxy.armed = command.run_uid, False
            case commands.Stop() if not runner.outcome:
                runner.run_uid = command.run_uid
                self._end(command.reason, command.message)
        self._changed(container)

    def halt(self) -> None:
        if self._agent:
            self._agent.cancel()

    def _start(self, start: commands.Start) -> None:
        self._agents[start.run_uid] += 1
        self._runner = reports.RunnerReport(
            run_uid=start.run_uid,
            deadline_seconds=start.deadline_seconds,
            started_at=time.time(),
            session_id=start.session_id,
            mcp_failures={},
            archive=reports.ArchiveState(checkpoint_at=time.time()),
            key_digest=self._runner.key_digest,
        )
        if start.prompt.startswith(BUSY):
            self._occupy(self._work())

    def _occupy(self, work: Coroutine[Any, Any, None]) -> None:
        self.halt()
        self._agent = asyncio.create_task(work)

    async def _work(self) -> None:
        runner = self._runner
        await asyncio.sleep(random.uniform(0, _ACTION_SECONDS))
        while True:
            runner.activity = f"{time.time():.3f} {_ACTION}"
            runner.actions.append(reports.ActionEntry(time.time(), runner.activity))
            del runner.actions[: -reports.MAX_ACTIONS]
            runner.usage += _TURN
            self._proxy.tokens = runner.usage.tokens
            self._changed(AGENT_CONTAINER)
            self._changed(PROXY_CONTAINER)
            await asyncio.sleep(_ACTION_SECONDS)

    async def _answer(self, message: str) -> None:
        await asyncio.sleep(int(message) if message.isdecimal() else _THINKING_SECONDS)
        self._runner.summary = f"{time.time():.3f} Done by {self._agents[self._runner.run_uid]}."
        self._end(Reason.COMPLETED.value, "")

    def _end(self, outcome: str, message: str) -> None:
        self.halt()
        runner = self._runner
        runner.outcome, runner.message, runner.ended_at = outcome, message, time.time()
        runner.archive = reports.ArchiveState(checkpoint_at=time.time(), sealed=True)
        self._changed(AGENT_CONTAINER)

    def _changed(self, container: str) -> None:
        for due, name in self._relays.items():
            if name == container:
                due.set()
