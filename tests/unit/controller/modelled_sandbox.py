"""A sandbox's runner and proxy, without processes."""

from collections import defaultdict

from subagent.api.budget import Spend
from subagent.api.status import GitStatus
from subagent.controller.report import ProxyStatus, Reading, ReportedDelivery, RunnerStatus, SandboxStatus
from subagent.wire import commands
from subagent.wire.archive import key_digest


class Sandbox:
    """The runner and the proxy, as `wire.commands` specifies them."""

    ignores_second_start = True

    def __init__(self, world, pod_uid):
        self.world = world
        self.pod_uid = pod_uid
        self.runner = RunnerStatus(key_digest=key_digest(pod_uid), capabilities=commands.RUNNER_CAPABILITIES)
        self.start = None
        self.proxy = ProxyStatus(capabilities=commands.PROXY_CAPABILITIES)
        self.arm = self.deliver = self.grant = None
        self.seen = defaultdict(set)
        self.texts, self.rejections = [], 0

    @property
    def is_live(self):
        return bool(self.runner.run_uid and not self.runner.outcome)

    @property
    def is_working(self):
        return self.is_live and not self.runner.suspended

    def obey(self, container, command):
        is_new = command.run_uid not in self.seen[container]
        match command:
            case commands.Arm() if is_new and command.pod_uid == self.pod_uid:
                self._reset_proxy(command, armed=True, deadline_seconds=command.deadline_seconds)
                self.arm, self.grant = command, commands.Grant(command.run_uid, 0, 0)
                if metering := command.metering:
                    reading = Reading(run_uid=command.run_uid, profile=metering.profile, user=metering.user)
                    self.proxy = self.proxy.model_copy(
                        update={"readings": [*self.proxy.readings[-2:], reading]}
                    )
            case commands.Grant() if (
                command.run_uid == self.proxy.run_uid and command.number > self.grant.number
            ):
                self.grant = command
                self._update_reading(grant=command.number)
            case commands.Deliver() if command.run_uid == self.proxy.run_uid and not self.proxy.delivering:
                self.deliver = command
                self.proxy = self.proxy.model_copy(update={"delivering": True})
            case commands.Start() if (is_new and not self.is_live) or not self.ignores_second_start:
                assert command.pod_uid == self.pod_uid
                self.world.starts[command.run_uid, command.moves] += 1
                self.start, self.texts = command, command.messages
                self.runner = RunnerStatus(
                    key_digest=self.runner.key_digest,
                    capabilities=self.runner.capabilities,
                    archive={} if command.archive_url else None,
                    run_uid=command.run_uid,
                    session_id=command.session_id,
                    deadline_seconds=command.deadline_seconds,
                    messages_received=len(self.texts),
                )
            case commands.SetDeadline() if container == "proxy":
                self.proxy = self.proxy.model_copy(update={"deadline_seconds": command.deadline_seconds})
            case commands.Messages() | commands.Verdict() | commands.Suspend():
                if self.is_working and command.run_uid == self.runner.run_uid:
                    self._converse(command)
            case commands.Stop() if container == "proxy":
                if command.run_uid == self.proxy.run_uid or (is_new and not self.proxy.armed):
                    self._reset_proxy(command)
            case commands.Stop() if self.is_live and command.run_uid == self.runner.run_uid:
                self._end(command.reason, self.runner.summary if self.runner.candidate else "")
                self.update(message=command.message)
        self.seen[container].add(command.run_uid)

    def _converse(self, command):
        candidate, since = self.runner.candidate, self.runner.waiting_since
        match command:
            case commands.Messages(texts=texts) if len(texts) > len(self.texts):
                self.texts, self.messages = texts, command
                self.update(messages_received=len(texts), question=None, waiting_since=None)
            case commands.Verdict() if candidate and candidate.number == command.number:
                self.update(candidate=None)
                self.rejections += bool(command.problem)
                if not command.problem:
                    self._succeed(self.runner.summary)
            case commands.Suspend() if since and since.timestamp() == command.waiting_since:
                if self.world.archive.is_up and not self.runner.attached:
                    self.update(suspended={"until": command.until})

    def update(self, **fields):
        self.runner = RunnerStatus(**self.runner.model_dump() | fields)

    def read_messages(self):
        if self.is_working and self.runner.started_at and self.texts[self.runner.messages_delivered :]:
            self.world.heard[self.runner.run_uid] += self.texts[self.runner.messages_delivered :]
            self.update(messages_delivered=len(self.texts))

    def ask(self, text="Which one?"):
        self.read_messages()
        runner = self.runner
        if (
            self.is_working
            and runner.started_at
            and self.start.can_ask
            and not (runner.question or runner.candidate)
        ):
            self.update(question={"text": text}, waiting_since=self.world.api.now)

    def _reset_proxy(self, command, **fields):
        self.close_meter()
        kept = {"capabilities": self.proxy.capabilities, "readings": self.proxy.readings}
        self.proxy = ProxyStatus(run_uid=command.run_uid, **kept, **fields)

    def close_meter(self):
        if self.proxy.readings:
            self._update_reading(is_final=True)

    def _update_reading(self, **fields):
        *earlier, reading = self.proxy.readings
        self.proxy = self.proxy.model_copy(update={"readings": [*earlier, reading.model_copy(update=fields)]})

    def request(self, dollars):
        """One to the model, under a budget. Returns whether it went out."""
        if not (self.is_working and self.proxy.armed and self.proxy.readings):
            return False
        reading = self.proxy.readings[-1]
        spent = reading.spent.get("sonnet", Spend())
        if self.grant.refusal:
            self._end("BudgetExhausted", "")
            self.update(message=self.grant.refusal)
        if self.grant.refusal or spent.cost_usd >= self.grant.dollars:
            return False
        self.world.billed[reading.user] += dollars
        self._update_reading(spent={"sonnet": spent.plus(Spend(turns=1, cost_usd=dollars))})
        return True

    def push(self):
        if self.runner.git_pending and self.start.routes.git_access.host:
            work = GitStatus(
                branch=self.start.git_branch, commit="abc", files_changed=1, pushed=self.proxy.armed
            )
            error = None if work.pushed else "No run is active."
            self.runner = self.runner.model_copy(
                update={"git_pending": False, "git": work, "push_error": error}
            )

    def call_host(self):
        """It looks for the branch's pull request first, as the real proxy does."""
        if self.proxy.delivering and not self.proxy.delivery:
            opened = self.world.pull_requests
            number = opened.setdefault(self.deliver.branch, len(opened) + 1)
            delivery = ReportedDelivery(url=f"https://git.example/pulls/{number}", number=number)
            self.proxy = self.proxy.model_copy(update={"delivery": delivery})

    def launch(self):
        """The workspace is ready."""
        if self.is_working and not self.runner.started_at:
            stored = self.start.moves and self.world.archive.records.get(self.runner.run_uid)
            self.world.prompts[self.runner.run_uid] += not (stored and stored["prompted"])
            delivered = stored["delivered"] if stored else 0
            self.update(started_at=self.world.api.now, messages_delivered=delivered)

    def checkpoint(self, sealed):
        state = self.runner.archive
        if state and not state.sealed:
            state = self.world.archive.commit(self.runner, sealed) or state.model_copy(
                update={"error": "Down."}
            )
            self.runner = self.runner.model_copy(update={"archive": state})

    def answer(self, text=None):
        self.launch()
        self.read_messages()
        if not self.is_working or self.runner.question or self.runner.candidate:
            return
        text = text or f"answer to {self.runner.run_uid}"
        if self.start.output_schema is None:
            self._succeed(text)
        else:
            self.update(
                summary=text, candidate={"number": self.rejections + 1, "rejections": self.rejections}
            )

    def _succeed(self, text):
        self.world.answers[self.runner.run_uid] = text
        self._end("Completed", text)

    def contact(self):
        return SandboxStatus(
            runner=self.runner, proxy=self.proxy, runner_connected=True, proxy_connected=True
        )

    def _end(self, outcome, summary):
        fields = self.runner.model_dump() | {"outcome": outcome, "summary": summary}
        is_to_push = outcome == "Completed" and self.start.routes.git_access.host
        self.runner = RunnerStatus(**fields | {"git_pending": bool(is_to_push)})
