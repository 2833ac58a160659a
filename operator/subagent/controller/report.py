"""Reports as the controller accepts them. The sandbox is untrusted, so every field is checked and bounded."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    ValidationError,
    WrapValidator,
    model_validator,
)

from subagent.api.base import Model
from subagent.api.budget import Amount, Spend, User
from subagent.api.conversation import Question
from subagent.api.fields import MAX_MCP_SERVERS
from subagent.api.status import (
    FINAL_PHASES,
    Count,
    GitStatus,
    Name,
    PullRequestStatus,
    Reason,
    Submodules,
    Usage,
)
from subagent.wire.reports import (
    MAX_ACTIONS,
    MAX_ACTIVITY_BYTES,
    MAX_LEFT_OUT,
    MAX_MESSAGE_BYTES,
    MAX_REFUSED_HOSTS,
    MAX_SUMMARY_BYTES,
    cut,
)

# A time beyond these could overflow when it is converted.
_EPOCH, _FAR_FUTURE = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


def _cut_to(limit: int) -> AfterValidator:
    return AfterValidator(lambda text: cut(text, limit))


def _known(reason: object) -> object:
    """A later version's runner may end for a new reason. Its message and its last text still count."""
    return reason if reason in tuple(Reason) else Reason.SANDBOX_FAILED


def _ending(reason: Reason) -> Reason:
    if reason not in FINAL_PHASES:
        raise ValueError("no run ends for this reason")
    return reason


def _short_names(git: Any) -> Any:
    # The agent names its branches, and a long name must not make its answer unreadable.
    if isinstance(git, dict):
        git = git | {"left_out": git.get("left_out") or None}
        return {key: cut(value, 255) if isinstance(value, str) else value for key, value in git.items()}
    return git


def _or_none(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


Activity = Annotated[str, _cut_to(MAX_ACTIVITY_BYTES)]
Message = Annotated[str, _cut_to(MAX_MESSAGE_BYTES)]
Time = Annotated[AwareDatetime, Field(gt=_EPOCH, lt=_FAR_FUTURE)]
Capabilities = Annotated[list[Activity], Field(max_length=64)]
LeftOut = Annotated[list[Activity], Field(max_length=MAX_LEFT_OUT)]
Outcome = Annotated[Reason, BeforeValidator(_known), AfterValidator(_ending)]


class ReportedAction(Model):
    at: AwareDatetime
    text: Activity


class ReportedWait(Model):
    until: Time | None = None
    cause: Activity = ""


class ReportedCandidate(Model):
    number: Count
    rejections: Count


class ReportedSuspension(Model):
    until: Time | None = None


class ReportedArchive(Model):
    checkpoint_at: Time | None = None
    sealed: bool = False
    left_out: LeftOut = []
    error: Message | None = None
    is_full: bool = False


class RunnerStatus(Model):
    """See `wire.reports.RunnerReport`."""

    run_uid: Activity = ""
    problem: Message | None = None
    attached: bool = False
    deadline_seconds: int = 0
    started_at: AwareDatetime | None = None
    ended_at: AwareDatetime | None = None
    outcome: Outcome | None = None
    message: Message = ""
    summary: Annotated[str, _cut_to(MAX_SUMMARY_BYTES)] = ""
    summary_truncated: bool = False
    activity: Activity = ""
    actions: Annotated[list[ReportedAction], AfterValidator(lambda actions: actions[-MAX_ACTIONS:])] = []
    usage: Usage = Usage()
    session_id: str = Field("", pattern=r"^([0-9a-f][0-9a-f-]{35})?$")
    taken_over: bool = False
    mcp_failures: dict[Activity, Activity] | None = Field(None, max_length=MAX_MCP_SERVERS)
    git: Annotated[GitStatus | None, BeforeValidator(_short_names)] = None
    git_pending: bool = False
    push_error: Message | None = None
    setting_up: bool = False
    workspace_gaps: Annotated[list[Message], Field(max_length=MAX_LEFT_OUT)] | None = None
    refused_hosts: list[Activity] = Field([], max_length=MAX_REFUSED_HOSTS)
    model_wait: ReportedWait | None = None
    messages_received: Count = 0
    messages_delivered: Count = 0
    question: Question | None = None
    candidate: ReportedCandidate | None = None
    waiting_since: Time | None = None
    suspended: ReportedSuspension | None = None
    archive: ReportedArchive | None = None
    key_digest: str = Field("", pattern=r"^([0-9a-f]{64})?$")
    capabilities: Capabilities = ["Start", "SetDeadline", "Stop"]  # the first release lists none

    @property
    def has_taken_prompt(self) -> bool:
        """The MCP servers, even if there are none, are reported just before the first model request."""
        return self.mcp_failures is not None


class StoredCheckpoint(Model):
    """A record's latest checkpoint, as the archive describes it."""

    epoch: int
    """The run's `moves` when it was taken."""
    sealed: bool
    time: Time
    left_out: LeftOut = []
    disruption: str | None = None
    """The reason of the pod's DisruptionTarget condition when it was sealed."""
    report: Annotated[RunnerStatus | None, WrapValidator(_or_none)] = None


class ReportedDelivery(Model):
    url: str | None = None
    number: int | None = None
    error: Message | None = None

    @property
    def pull_request(self) -> PullRequestStatus | None:
        return PullRequestStatus(url=self.url, number=self.number) if self.url and self.number else None

    @model_validator(mode="before")
    @classmethod
    def _refuse_an_odd_link(cls, fields: Any) -> Any:
        """It comes from the git host, and front ends show it as a link."""
        if (
            isinstance(fields, dict)
            and fields.get("url")
            and not _or_none(fields, PullRequestStatus.model_validate)
        ):
            return {"error": "The host opened the pull request, but its address is no http(s) URL."}
        return fields


class Reading(Model):
    """See `wire.reports.Reading`."""

    run_uid: Activity
    profile: Name
    user: User
    spent: dict[str, Spend] = Field({}, max_length=64)
    reserved: Amount = 0
    grant: Count = 0
    is_waiting: bool = False
    is_final: bool = False


class ProxyStatus(Model):
    """See `wire.reports.ProxyReport`."""

    run_uid: Activity = ""
    armed: bool = False
    deadline_seconds: int = 0
    tokens: Count = 0
    exhausted: bool = False
    retry_at: Time | None = None
    submodules: Submodules = []
    delivering: bool = False
    delivery: ReportedDelivery | None = None
    readings: list[Reading] = Field([], max_length=8)
    capabilities: Capabilities = ["Arm", "SetDeadline", "Stop"]  # the first release lists none


class SandboxStatus(Model):
    """What is known of one sandbox through its exec streams."""

    runner: RunnerStatus | None = None  # the last one received, even if the stream has since ended
    proxy: ProxyStatus | None = None
    runner_connected: bool = False
    proxy_connected: bool = False  # see `needs`: it is not while the run just works
    proxy_called_at: datetime | None = None  # since when it has been needed at once, and not heard
    since: datetime | None = None  # when `runner_connected` last changed, or the first attempt began
    error: str = ""  # why the last attempt to connect failed
    stop_wanted_at: datetime | None = None  # when we first tried to stop the runner's current run
    stop_sent_at: datetime | None = None  # when that Stop was written to the stream that is open now

    def report_on(self, run_uid: str) -> RunnerStatus | None:
        """The runner's report, unless it is about an earlier run in the same pod."""
        return self.runner if self.runner and self.runner.run_uid == run_uid else None

    def adds_only_activity_to(self, before: "SandboxStatus") -> bool:
        if not (self.runner and before.runner and self.runner.started_at) or self.runner.outcome:
            return False
        fields = {name: getattr(before.runner, name) for name in ("activity", "actions", "usage")}
        proxy = self.proxy and before.proxy and self.proxy.model_copy(update={"tokens": before.proxy.tokens})
        rest = {"runner": self.runner.model_copy(update=fields), "proxy": proxy or self.proxy}
        return self.model_copy(update=rest) == before
