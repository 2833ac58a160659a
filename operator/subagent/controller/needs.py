"""Which of a sandbox's streams a replica needs, and how soon.

A run that just works costs each replica one. The leader listens to its runner and leaves its proxy alone. A
standby holds a parked stream to the runner, so that it need not open thousands when it takes over.
"""

from datetime import datetime, timedelta
from enum import IntEnum

from subagent.api.profile import Profile
from subagent.api.run import Run
from subagent.controller.report import SandboxStatus
from subagent.wire.layout import AGENT_CONTAINER

# A run that ends sooner is spared the standby's exec.
PARKED_AFTER = timedelta(seconds=30)


class Need(IntEnum):
    NONE = 0
    PARKED = 1
    ONE_REPORT = 2  # with no hurry
    IN_TURN = 3  # when many fall due together
    NOW = 4


def of_standby(container: str, run: Run | None, now: datetime) -> Need:
    began = run.status.start_time if run and not run.is_final else None
    return (
        Need.PARKED if container == AGENT_CONTAINER and began and now >= began + PARKED_AFTER else Need.NONE
    )


def of_leader(container: str, run: Run | None, profile: Profile | None, sandbox: SandboxStatus) -> Need:
    """A start has a time limit, a warm pod may be claimed at any moment, and a message has a sender."""
    if not (run and run.status.start_time) or run.status.moving_since:
        return Need.NOW
    if run.spec.cancel and not run.is_final:
        return Need.NOW
    if container == AGENT_CONTAINER:
        return Need.NOW if run.undelivered or sandbox.stop_wanted_at else Need.IN_TURN
    return _of_proxy(run, profile, sandbox)


def _of_proxy(run: Run, profile: Profile | None, sandbox: SandboxStatus) -> Need:
    """It enforces its limits by itself, so it is left alone until the runner has news."""
    report, proxy = sandbox.report_on(run.uid), sandbox.proxy
    if run.is_final:
        return Need.NOW if proxy and proxy.armed else Need.IN_TURN
    if report and report.outcome:
        return Need.NOW
    if (report and report.model_wait) or (profile and profile.spec.budget) or (proxy and proxy.readings):
        return Need.IN_TURN
    if proxy and proxy.run_uid == run.uid:
        return Need.NONE
    # Only its report tells of a deadline that has since been edited, or of a budget that has been removed.
    return Need.IN_TURN if run.metadata.generation > 1 else Need.ONE_REPORT
