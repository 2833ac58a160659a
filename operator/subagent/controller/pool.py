"""Pure decisions about a profile's idle sandboxes: the warm pool, and those kept after their runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from subagent.api.profile import Profile
from subagent.controller.admission import Load
from subagent.controller.lifecycle import Situation, causes
from subagent.controller.pod import Pod
from subagent.controller.report import SandboxStatus
from subagent.sandbox.names import pod_name
from subagent.sandbox.pod import template_hash

# A broken warm pod stays this long, so that a bad image does not become a loop of creates.
BROKEN_POD_PAUSE = timedelta(seconds=30)
# The longest that a refill waits, as for a run with a large repository to clone.
REFILL_PATIENCE = timedelta(seconds=30)


@dataclass(frozen=True)
class Pool:
    ready: int
    missing: int
    surplus: list[Pod]
    trouble: str | None


def is_ready(pod: Pod, sandbox: SandboxStatus) -> bool:
    is_idle = sandbox.runner and not sandbox.runner.run_uid and not sandbox.runner.problem
    is_connected = sandbox.runner_connected and (sandbox.proxy_connected or not pod.is_proxied)
    return bool(pod.is_usable and is_idle and is_connected)


def best_to_claim(pods: Iterable[Pod], sandbox: Callable[[str], SandboxStatus]) -> Pod | None:
    """A ready pod or, as just after a failover, a running one that is being connected for the first time."""
    connecting = None
    for pod in pods:
        known = sandbox(pod.uid)
        if is_ready(pod, known):
            return pod
        is_running = pod.is_usable and pod.status.phase == "Running"
        if is_running and not known.error and not (known.runner and known.runner.problem):
            connecting = connecting or pod
    return connecting


def assess(profile: Profile, pods: list[Pod], sandbox: Callable[[str], SandboxStatus], now: datetime) -> Pool:
    size = 0 if profile.spec.storage else profile.spec.warm_pool.size
    present = [pod for pod in pods if not pod.is_going]
    wanted = template_hash(profile) if present else None
    current = [pod for pod in present if pod.template_hash == wanted]
    current = [pod for pod in current if not (pod.is_broken and now >= pod.created + BROKEN_POD_PAUSE)]
    kept = sorted(current, key=lambda pod: (not is_ready(pod, sandbox(pod.uid)), pod.created))[:size]
    kept_uids = {pod.uid for pod in kept}
    troubles = (_trouble(pod, sandbox(pod.uid)) for pod in kept)
    trouble = next(filter(None, troubles), None)
    if profile.spec.storage:
        trouble = "With `storage`, each run needs its own volume and starts cold. Remove it, or the pool."
    return Pool(
        ready=sum(is_ready(pod, sandbox(pod.uid)) for pod in kept),
        missing=size - len(kept),
        surplus=[pod for pod in present if pod.uid not in kept_uids],
        trouble=trouble,
    )


def holds_back_refill(situation: Situation, due: datetime) -> bool:
    """Starting pods takes CPU from the runs that just claimed theirs, so it waits until their agents are up.

    This is for a run whose agent is not. Those that came after the refill was due do not count, or a steady
    stream would drain the pool.
    """
    run, pod = situation.run, situation.pod
    is_from_pool = pod and pod.name != pod_name(run) and not run.spec.resume_from
    came_in_time = run.status.waiting_since and run.status.waiting_since <= due
    return bool(is_from_pool and came_in_time and situation.now < due + REFILL_PATIENCE)


def over_capacity(profile: Profile, load: Load, kept_alive: int) -> int:
    """Kept sandboxes hold no slot, but together with live runs they stay within `maxConcurrentRuns`."""
    live = load.running + len(load.next_up)
    return max(0, live + kept_alive - profile.spec.max_concurrent_runs) if live else 0


def is_starved(situation: Situation) -> bool:
    """The run waits for something that deleting another pod could free."""
    if situation.pod:
        return situation.pod.lacks_room
    return bool(situation.rejection and situation.rejection.lacks_room)


def _trouble(pod: Pod, sandbox: SandboxStatus) -> str | None:
    if sandbox.runner and sandbox.runner.problem:
        return sandbox.runner.problem
    problem = causes.why_broken(pod) if pod.is_broken else causes.why_waiting(pod)
    return problem.message if problem else None
