"""Reads a pod's trouble as a reason with a cause and a cure. The most specific cause wins."""

from datetime import datetime

from subagent.api.run import Run
from subagent.api.status import MAX_MOVES, Reason
from subagent.controller.lifecycle.decision import (
    AdoptVolume,
    CreatePod,
    Effect,
    Explanation,
    Rejection,
    SaveMcpConfig,
    Send,
    Situation,
)
from subagent.controller.pod import Cause, Pod, Termination
from subagent.controller.report import RunnerStatus
from subagent.kube.errors import ApiError, Conflict, Forbidden, Invalid, NotFound, OverQuota
from subagent.sandbox.pod import DEFAULT_STORAGE_REQUEST, STORAGE
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER

_PULL_FAILURES = {
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
}
_QUOTED_CHARACTERS = 400


def profile_not_found(run: Run) -> Explanation:
    cause = f"There is no SubAgentProfile {run.profile_name} in namespace {run.namespace}."
    return Explanation(Reason.PROFILE_NOT_FOUND, f"{cause} Create it.", recovers=True)


def out_of_reach(error: str) -> str:
    cure = "Check its right to pods/exec, and that the API server reaches the node."
    return f"The operator cannot reach the sandbox: {quoted(error)}. {cure}"


def why_rejected(effect: Effect, error: ApiError, now: datetime) -> Rejection | None:
    """None for an error that says nothing about the run, so that the effect is simply retried."""
    detail = quoted(str(error))
    if isinstance(effect, AdoptVolume) and isinstance(error, NotFound):
        message = (
            f"The earlier run's volume has gone ({detail}). Create a run without resumeFrom. If the earlier "
            "one is Archived, `subagent cp` gets its files for `--input`."
        )
        return Rejection(Reason.RESUME_UNAVAILABLE, message, now)
    if isinstance(effect, Send) and isinstance(error, NotFound):
        message = f"An input in spec.files is missing: {detail}. Create it."
        return Rejection(Reason.SANDBOX_NOT_READY, message, now, recovers=True)
    if isinstance(effect, Send) and isinstance(error, Invalid):
        return Rejection(Reason.INVALID_SPEC, str(error), now)
    if isinstance(error, Conflict) or not isinstance(effect, CreatePod | SaveMcpConfig):
        return None
    if isinstance(error, OverQuota):
        message = f"A ResourceQuota is in the way: {detail}. Free or raise it."
        return Rejection(Reason.QUOTA_EXCEEDED, message, now, error.resource == "pods", recovers=True)
    if isinstance(effect, CreatePod) and STORAGE in str(error):
        detail += (
            f". Unless the profile's resources differ, it requests {DEFAULT_STORAGE_REQUEST} of {STORAGE}"
        )
    if error.is_from_webhook or isinstance(error, Forbidden):
        message = f"Kubernetes refused the sandbox: {detail}. Remove the cause."
        return Rejection(Reason.ADMISSION_DENIED, message, now, recovers=True)
    if isinstance(error, Invalid):
        message = f"Kubernetes refused the sandbox: {detail}. Correct that field in the profile or the run."
        return Rejection(Reason.INVALID_SPEC, message, now)
    message = f"The API server failed to create the sandbox: {detail}. If that lasts, mend the cluster."
    return Rejection(Reason.SANDBOX_NOT_READY, message, now, recovers=True)


def why_waiting(pod: Pod) -> Explanation | None:
    """None while the pod makes normal progress."""
    if unscheduled := pod.condition("PodScheduled", "False"):
        cure = "Add capacity, or change the profile's resources, placement or storage."
        return Explanation(
            Reason.UNSCHEDULABLE, f"No node can run the sandbox: {quoted(unscheduled.message)}. {cure}"
        )
    for container in pod.status.container_statuses:
        waiting = container.state.waiting or Cause()
        detail = quoted(waiting.message)
        if waiting.reason in _PULL_FAILURES:
            cure = "Check the profile's image and imagePullSecrets."
            return Explanation(
                Reason.IMAGE_PULL_FAILED, f"Image {container.image} cannot be pulled: {detail}. {cure}"
            )
        if waiting.reason == "CreateContainerConfigError" and _is_about_a_secret(waiting.message):
            message = f"A Secret or its key is missing: {detail}. Create it in namespace {pod.namespace}."
            return Explanation(Reason.SECRET_NOT_FOUND, message, recovers=True)
        if waiting.reason.endswith("Error"):
            cure = "Correct that in the run or its profile."
            return Explanation(
                Reason.SANDBOX_NOT_READY, f"Container {container.name} cannot be created: {detail}. {cure}"
            )
    return None


def was_disrupted(pod: Pod) -> bool:
    """The cluster ended the pod, so another one of the same kind may well work."""
    return bool(_eviction(pod) or pod.status.reason)


def why_broken(pod: Pod) -> Explanation:
    """For a pod in which a container ended before any agent was started."""
    for container in pod.status.container_statuses:
        if end := container.state.terminated:
            if end.reason == "OOMKilled" or "OOM-killed" in end.message:
                return _out_of_memory(container.name)
            if "executable file not found" in end.message:
                cure = "Use an image with the agent, tmux, git, bash and python3."
                return Explanation(Reason.SANDBOX_FAILED, f"Image {container.image} has no python3. {cure}")
            return _exited(container.name, end)
    return Explanation(
        Reason.SANDBOX_FAILED, f"Pod {pod.name} ended at once. See `kubectl describe pod {pod.name}`."
    )


def why_lost(situation: Situation, *, can_be_resumed: bool) -> Explanation:
    """For a pod that went away or ended under a started run."""
    pod, status = situation.pod or situation.lost_pod, situation.run.status
    name, deleted = status.pod_name, not situation.pod or situation.pod.is_going
    cure = "Resume the run to go on from what was kept." if can_be_resumed else "Create the run again."
    stored = situation.lookup and situation.lookup.checkpoint
    bound = f" A run moves at most {MAX_MOVES} times." if status.evictions == MAX_MOVES else ""
    if not pod and stored and stored.disruption and stored.epoch == (status.moves or 0):
        return Explanation(Reason.EVICTED, f"Pod {name} was evicted ({stored.disruption}).{bound} {cure}")
    if pod and (eviction := _eviction(pod)):
        return Explanation(
            Reason.EVICTED, f"Pod {name} was evicted: {quoted(eviction.message)}.{bound} {cure}"
        )
    end = pod.state_of(AGENT_CONTAINER).terminated if pod else None
    if end and end.reason == "OOMKilled":
        return _out_of_memory(AGENT_CONTAINER)
    ends = [each.state.terminated for each in pod.status.container_statuses] if pod and not deleted else []
    if len(ends) > 1 and all(each and each.reason == "Completed" for each in ends):
        # Only the kubelet stops both containers, and it can report that before it says why.
        return Explanation(Reason.EVICTED, f"Pod {name} was stopped by its node: see its Events. {cure}")
    if end and not deleted and end.reason != "ContainerStatusUnknown":
        return _exited(AGENT_CONTAINER, end)
    return Explanation(Reason.POD_LOST, f"Pod {name} was deleted, or its node was lost. {cure}")


def why_proxy_died(pod: Pod) -> Explanation | None:
    end = pod.state_of(PROXY_CONTAINER).terminated
    return _exited(PROXY_CONTAINER, end) if end and not pod.is_going else None


def termination_report(pod: Pod) -> RunnerStatus | None:
    """The report that the runner keeps in its termination log."""
    return pod.last_word(AGENT_CONTAINER, RunnerStatus)


def last_report(situation: Situation) -> RunnerStatus | None:
    """The same, if it is about this run."""
    pod = situation.pod or situation.lost_pod
    report = termination_report(pod) if pod else None
    return report if report and report.run_uid == situation.run.uid else None


def quoted(text: str, limit: int = _QUOTED_CHARACTERS) -> str:
    """Another component's words, short enough to leave room for the cure."""
    text = " ".join(text.split()).rstrip(".")
    half = limit // 2
    return text if len(text) <= limit else f"{text[:half]} ... {text[-half:]}"


def _is_about_a_secret(message: str) -> bool:
    return message.startswith('secret "') or " in Secret " in message


def _eviction(pod: Pod) -> Cause | None:
    if pod.status.reason == "Evicted":
        return pod.status
    disruption = pod.condition("DisruptionTarget", "True")
    node_was_lost = disruption and disruption.reason in ("DeletionByPodGC", "DeletionByTaintManager")
    return None if node_was_lost else disruption


def _out_of_memory(container: str) -> Explanation:
    cure = "Raise resources.limits.memory in the profile."
    return Explanation(Reason.OOM_KILLED, f"Container {container} ran out of memory. {cure}")


def _exited(container: str, end: Termination) -> Explanation:
    who = "The credential proxy" if container == PROXY_CONTAINER else "The runner"
    output = f": {quoted(end.message)}" if end.message and not end.message.startswith("{") else ""
    return Explanation(
        Reason.SANDBOX_FAILED,
        f"{who} exited with code {end.exit_code} ({end.reason}){output}. "
        f"Read the log of container {container} while the pod exists, then create a new run.",
    )
