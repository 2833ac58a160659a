"""The part of a Pod that the controller reads."""

import functools
import re
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, AliasPath, Field, ValidationError

from subagent.api import labels
from subagent.api.base import KubernetesObject, Model
from subagent.api.profile import Profile
from subagent.sandbox.objects import policy_name
from subagent.wire.layout import PROXY_CONTAINER

Part = TypeVar("Part", bound=Model)


@functools.lru_cache(maxsize=256)
def _first_equal(part: Any) -> Any:
    return part


# Thousands of pods have equal parts, and one copy does for all.
Shared = Annotated[Part, AfterValidator(_first_equal)]


class Cause(Model):
    reason: str = ""
    message: str = ""


class Termination(Cause):
    exit_code: int = 0
    finished_at: datetime | None = None


class PodCondition(Cause):
    type: str
    status: str


class Running(Model):
    pass


class ContainerState(Model):
    waiting: Cause | None = None
    running: Running | None = None
    terminated: Termination | None = None


class Container(Model):
    name: str
    image: str = ""
    state: ContainerState = ContainerState()


class Volume(Model):
    name: str = ""
    config_map: str | None = Field(None, validation_alias=AliasPath("configMap", "name"))


class PodSpec(Model):
    node_name: str | None = None
    containers: list[Shared[Container]] = []
    volumes: list[Shared[Volume]] = []


class PodStatus(Cause):
    phase: str = "Pending"
    conditions: list[Shared[PodCondition]] = []
    container_statuses: list[Shared[Container]] = []


class Pod(KubernetesObject):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def created(self) -> datetime:
        assert self.metadata.creation_timestamp
        return self.metadata.creation_timestamp

    @property
    def run_uid(self) -> str | None:
        """None while the pod waits in a warm pool."""
        return self.metadata.labels.get(labels.RUN_UID)

    @property
    def template_hash(self) -> str | None:
        return self.metadata.annotations.get(labels.TEMPLATE_HASH)

    @property
    def is_proxied(self) -> bool:
        return any(container.name == PROXY_CONTAINER for container in self.spec.containers)

    @property
    def is_going(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def has_ended(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def is_broken(self) -> bool:
        """It never restarts, so one ended container makes it useless for a new run."""
        return self.has_ended or any(each.state.terminated for each in self.status.container_statuses)

    @property
    def is_usable(self) -> bool:
        return not (self.is_going or self.is_broken)

    @property
    def disruption(self) -> str | None:
        """Why the cluster is ending the pod, if it is."""
        condition = self.condition("DisruptionTarget", "True")
        return condition.reason if condition else None

    @property
    def lacks_room(self) -> bool:
        """Some node would take the pod if it were less full. The scheduler says so only in words."""
        unscheduled = self.condition("PodScheduled", "False")
        return bool(unscheduled and re.search("Insufficient|Too many pods", unscheduled.message))

    def state_of(self, container: str) -> ContainerState:
        states = (each.state for each in self.status.container_statuses if each.name == container)
        return next(states, None) or ContainerState()

    def last_word(self, container: str, kind: type[Part]) -> Part | None:
        """What an ended container left as its termination message."""
        end = self.state_of(container).terminated
        try:
            # The kubelet may put the runtime's own message in front.
            return kind.model_validate_json(end.message[end.message.find("{") :]) if end else None
        except ValidationError:
            return None

    def condition(self, kind: str, status: str) -> PodCondition | None:
        return next(
            (each for each in self.status.conditions if (each.type, each.status) == (kind, status)), None
        )

    def has_volume(self, name: str) -> bool:
        return any(volume.name == name for volume in self.spec.volumes)

    def lacks_host_list(self, profile: Profile) -> bool:
        """It was made before the profile had its present `allowedHosts`, and may reach more."""
        is_filtered = profile.spec.network.is_filtered
        return is_filtered and self.metadata.labels.get(labels.NETWORK) != policy_name(profile)

    def mounts(self, config_map: str) -> bool:
        return any(volume.config_map == config_map for volume in self.spec.volumes)
