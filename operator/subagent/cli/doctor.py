"""Runs the checks in order, and last of all a real run: nothing else shows what a sandbox can reach."""

import contextlib
import secrets
from collections.abc import Awaitable

import click

from subagent.api.profile import Profile
from subagent.api.run import DEFAULT_PROFILE, Run
from subagent.api.spec import RunSpec
from subagent.api.status import Phase, Reason
from subagent.cli import checks, formats
from subagent.cli.checks import Finding, Verdict
from subagent.cli.failures import Exit, explain
from subagent.cli.text import note, one_line
from subagent.client import AccessDenied, Client, SubagentError
from subagent.kube.errors import KubeError
from subagent.kube.resources import RUNS

_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red"}
_PICKUP_SECONDS = 30
_TRIAL_SECONDS = 300
# In case this process dies before it has deleted the run.
_TRIAL_TTL_SECONDS = 600


class Report:
    def __init__(self) -> None:
        self.failed = False

    def add(self, subject: str, finding: Finding) -> None:
        self.failed |= finding.verdict is Verdict.FAILED
        verdict = click.style(f"{finding.verdict.value:6}", fg=_COLOURS[finding.verdict])
        click.echo(f"{verdict}{subject:10}{one_line(finding.fact).rstrip('.')}.")
        if finding.cure:
            click.echo(f"{'':16}{one_line(finding.cure)}")

    async def check(self, subject: str, check: Awaitable[Finding]) -> None:
        try:
            self.add(subject, await check)
        except (KubeError, SubagentError) as error:
            self.add(subject, Finding(Verdict.FAILED, explain(error)[0]))


async def examine(client: Client, profile_name: str | None, *, skip_run: bool) -> Exit:
    report, name = Report(), profile_name or DEFAULT_PROFILE
    for subject, check in (("Cluster", checks.cluster), ("CRDs", checks.crds)):
        await report.check(subject, check(client))
        if report.failed:
            return Exit.FAILED
    await report.check("RBAC", checks.own_rights(client))
    try:
        profile = await client.profile(name)
        about_profile = checks.profile(client, name, profile)
    except AccessDenied:
        profile, about_profile = (
            None,
            Finding(Verdict.WARNING, "Not checked, since you may not read profiles"),
        )
    await report.check("Operator", checks.operator(client, profile))
    report.add("Profile", about_profile)
    if profile:
        await report.check("Secret", checks.secret(client, profile))
    if skip_run or report.failed:
        why = "as you asked" if skip_run else "until the failures above are mended"
        report.add("Model", Finding(Verdict.WARNING, f"Not checked, {why}"))
    else:
        note("Starting a run of one turn, which spends a few tokens. --skip-run leaves it out.")
        await report.check("Model", _trial(client, name, profile))
    return Exit.FAILED if report.failed else Exit.SUCCEEDED


async def _trial(client: Client, profile_name: str, profile: Profile | None) -> Finding:
    spec = RunSpec(
        prompt="This is a connection test. Use no tools, and answer with the one word: ready",
        description="Connection test by subagent doctor",
        profile=profile_name,
        max_turns=1,
        keep_alive_seconds=0,
        ttl_seconds_after_finished=_TRIAL_TTL_SECONDS,
    )
    run = await client.submit(spec, name=f"doctor-{secrets.token_hex(3)}")
    try:
        if not _is_taken_up(await client.wait(run.name, until=_is_taken_up, timeout=_PICKUP_SECONDS)):
            fact = f"No operator took up the test run in {_PICKUP_SECONDS} seconds"
            return Finding(
                Verdict.FAILED, fact, f"Check that one watches {client.namespace}, and read its log."
            )
        return _judge(await client.wait(run.name, until=_is_held_up, timeout=_TRIAL_SECONDS), profile)
    finally:
        try:
            await client.kube.delete(RUNS, run.namespace, run.name, uid=run.uid)
        except KubeError:
            with contextlib.suppress(SubagentError):
                await client.cancel(run.name)


def _is_taken_up(run: Run) -> bool:
    return run.status.observed_generation is not None


def _is_held_up(run: Run) -> bool:
    # An unschedulable pod is worth the wait: it is what makes an autoscaler add a node.
    return run.status.phase is Phase.PENDING and run.status.reason not in (
        Reason.STARTING,
        Reason.UNSCHEDULABLE,
    )


def _judge(run: Run, profile: Profile | None) -> Finding:
    status, endpoint = run.status, profile.spec.base_url if profile else "the endpoint"
    if status.reason in (Reason.COMPLETED, Reason.MAX_TURNS):
        return Finding(Verdict.OK, f"A sandbox got an answer from {endpoint} ({formats.spent(run)})")
    if status.reason == Reason.QUEUED:
        return Finding(
            Verdict.WARNING, "Not checked, since the profile is full", "Try again when a run has ended."
        )
    if status.phase is Phase.PENDING:
        return Finding(Verdict.FAILED, f"The sandbox has not started ({status.reason})", status.message)
    if run.is_final:
        return Finding(
            Verdict.FAILED, f"The test run got no answer from {endpoint} ({status.reason})", status.message
        )
    cure = (
        "Check the profile's baseURL, and that its network settings and any firewall let sandboxes reach it."
    )
    return Finding(Verdict.FAILED, f"No answer came from {endpoint} in {formats.span(_TRIAL_SECONDS)}", cure)
