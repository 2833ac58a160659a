"""How a run leaves a pod that the cluster has taken away. `starting` then finds it another.

One agent at most works on a run, because it leaves only a pod that has ended, and only if that pod's runner
either sealed a checkpoint after stopping its agent, or never took the run at all.
"""

from subagent.api.status import MAX_MOVES, ConditionType, Phase, Reason, RunStatus
from subagent.controller.lifecycle import archiving, causes, suspending
from subagent.controller.lifecycle.decision import Decision, Explanation, Situation
from subagent.controller.lifecycle.status import changed, enter, write
from subagent.controller.report import ProxyStatus
from subagent.wire.layout import PROXY_CONTAINER

# Reasons of the DisruptionTarget condition: a drain, a preemption, a taint, and a node's shutdown.
_DISRUPTIONS = (
    "EvictionByEvictionAPI",
    "PreemptionByScheduler",
    "DeletionByTaintManager",
    "TerminationByKubelet",
)
_NODE_GONE = "DeletionByPodGC"  # it replaces an earlier reason, which only the seal then knows


def may_move(situation: Situation) -> bool:
    """As far as can be told without asking the archive."""
    run, pod = situation.run, situation.pod or situation.lost_pod
    if run.spec.cancel or not run.status.has_writer:
        return False
    if suspending.reported(situation):
        return True
    if run.status.evictions >= MAX_MOVES:
        return False
    if run.status.holds(ConditionType.TAKEN_OVER):  # a move would set going what a person may have stopped
        return False
    # The kubelet's own evictions are for disk or memory, and the same would happen again.
    return not pod or (pod.status.reason != "Evicted" and pod.disruption in (*_DISRUPTIONS, _NODE_GONE))


def leave(situation: Situation, status: RunStatus) -> Decision | None:
    """For a pod that has ended. None if the run must end with it."""
    if not (may_move(situation) and _is_safe(situation)):
        return None
    assert status.archive and status.pod_uid
    archive = archiving.with_state(situation, status.archive)
    moved = changed(
        status,
        moves=(status.moves or 0) + 1,
        former_pod_uids=[*(status.former_pod_uids or []), status.pod_uid][-MAX_MOVES:],
        former_tokens=(status.former_tokens or 0) + _tokens_here(situation) or None,
        moving_since=status.moving_since or situation.now,
        waiting_since=situation.now,
        pod_uid=None,
        attach_command=None,
        activity=None,
        completion_time=None,
        output=None,
        archive=archive and archive.model_copy(update={"writer_digest": None}),
        conditions=[each for each in status.conditions if each.type != ConditionType.DELIVERED],
    )
    why = Explanation(Reason.STARTING, f"Pod {status.pod_name} was evicted.")
    return suspending.begin(situation, moved) or write(situation, enter(situation, moved, Phase.PENDING, why))


def _tokens_here(situation: Situation) -> int:
    """The proxy of a run that just works is not listened to, so it leaves the count as it exits."""
    pod = situation.pod or situation.lost_pod
    reports = (situation.sandbox.proxy, pod and pod.last_word(PROXY_CONTAINER, ProxyStatus))
    return max((each.tokens for each in reports if each and each.run_uid == situation.run.uid), default=0)


def _is_safe(situation: Situation) -> bool:
    status, pod = situation.run.status, situation.pod or situation.lost_pod
    last = causes.termination_report(pod) if pod else None
    if last and last.run_uid != situation.run.uid and not situation.report:
        return status.moving_since is not None or not status.start_time
    stored = situation.lookup and situation.lookup.checkpoint
    if not (stored and stored.sealed and stored.epoch == (status.moves or 0)):
        return False
    was_disrupted = bool(pod and pod.disruption in _DISRUPTIONS) or stored.disruption in _DISRUPTIONS
    return was_disrupted or suspending.reported(situation) is not None
