"""The SubAgentRun kind."""

from typing import ClassVar

from subagent.api.base import API_VERSION, Model, ObjectMeta
from subagent.api.spec import RunSpec
from subagent.api.status import RunStatus

DEFAULT_PROFILE = "default"


class Run(Model):
    """A task for Claude Code. It runs once, in its own sandbox pod, and the summary comes back in status."""

    KIND: ClassVar = "SubAgentRun"
    PLURAL: ClassVar = "subagentruns"

    api_version: str = API_VERSION
    kind: str = KIND
    metadata: ObjectMeta = ObjectMeta()
    spec: RunSpec
    """The task and its limits. Only `cancel`, `timeoutSeconds`, `deadlineSeconds`, `keepAliveSeconds` and
    `ttlSecondsAfterFinished` can be changed."""
    status: RunStatus = RunStatus()
    """What became of the run."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def is_final(self) -> bool:
        return self.status.phase.is_final

    @property
    def profile_name(self) -> str:
        inherited = self.status.inherited
        return self.spec.profile or (inherited and inherited.profile) or DEFAULT_PROFILE
