"""Starts and finds runs on behalf of a caller. Other callers' runs look as if they did not exist."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from subagent import audit
from subagent.api.base import GROUP
from subagent.api.profile import Profile
from subagent.client import Client, Run, RunExists, RunNotFound, SubagentError
from subagent.client.core import NAME_PREFIX, creation_order
from subagent.client.errors import SandboxError, explained
from subagent.gateway import joining, keys, metrics, profiles, specs, unfinished
from subagent.gateway.arguments import Delegate
from subagent.gateway.caller import Caller, digest
from subagent.gateway.counting import COUNTED_LABEL, JOINABLE_LABEL, OWNER_LABEL, CountedRuns
from subagent.gateway.errors import CallFailed, CallRefused, shortened
from subagent.gateway.inputs import inputs_of
from subagent.gateway.settings import Policy
from subagent.kube.errors import NotFound
from subagent.kube.resources import RUNS

# Holds a hash of the call's arguments, to tell a retry from a new task with the same idempotency key.
CALL_ANNOTATION = f"{GROUP}/call"
LISTED_FINISHED_RUNS = 20
_AFRESH = "leave out resume_session_id, and put what the agent needs to know in the prompt."
_SAME_KEY = "This idempotency_key was used before, so this is that run and no new agent was started."
_OTHER_ENDPOINT = "X-Anthropic-Api-Key was ignored: this profile's model is at another endpoint."
_SAME_CALL = (
    "An identical call had started this task, and nobody was waiting for it. This call joined that run, and "
    "no new agent was started. For a second agent on the same task, pass a new idempotency_key."
)


@dataclass(frozen=True)
class StartedRun:
    run: Run
    profile: Profile
    notes: list[str] = field(default_factory=list)


class Runs:
    def __init__(self, client: Client, policy: Policy) -> None:
        self._client = client
        self._policy = policy
        self._counted = CountedRuns(client)
        self._profiles = profiles.Profiles(client, policy)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def get(self, caller: Caller, name: str) -> Run:
        if run := await self._find(caller, name):
            return run
        raise CallRefused(
            "not_found",
            f'You have no run "{shortened(name)}". It may have expired or be another user\'s: '
            "call sub_agent_list to see yours.",
        )

    async def recent(self, caller: Caller) -> list[Run]:
        """Return the caller's unfinished runs and the latest finished ones, newest first."""
        live: list[Run] = []
        finished: list[Run] = []
        async for run in self._client.scan(labels=f"{OWNER_LABEL}={caller.owner}"):
            (finished if run.is_final else live).append(run)
            if len(finished) > LISTED_FINISHED_RUNS:
                finished.remove(min(finished, key=creation_order))
        return sorted(live + finished, key=creation_order, reverse=True)

    async def start(self, caller: Caller, call: Delegate) -> StartedRun:
        # A dropped connection ends a claim. It must not come between creating a run and storing its key.
        abandoned = await self._claim_abandoned(caller, call)
        return await asyncio.shield(self._start(caller, call, abandoned))

    def _turn(self, caller: Caller) -> asyncio.Lock:
        """One owner's calls are handled one at a time, so that a burst of them cannot exceed the limit."""
        return self._locks.setdefault(caller.owner, asyncio.Lock())

    async def _claim_abandoned(self, caller: Caller, call: Delegate) -> Run | None:
        if not (label := _joinable(caller, call)):
            return None
        async with self._turn(caller):  # the first call may still be creating its run
            if await self._counted.has_none_to_join(label, caller.owner):
                return None
            alike = await self._client.list(labels=f"{JOINABLE_LABEL}={label},{COUNTED_LABEL}")
        return await joining.claim_one(self._client, [run for run in alike if caller.owns(run)])

    async def _start(self, caller: Caller, call: Delegate, abandoned: Run | None) -> StartedRun:
        async with self._turn(caller):
            if abandoned:
                metrics.RUNS_JOINED.inc()
                return await self._rejoin(caller, call, abandoned)
            name = _name(caller, call)
            if call.idempotency_key and (run := await self._find(caller, name)):
                return await self._rejoin(caller, call, run)
            try:
                return await self._create(caller, call, name)
            except (RunExists, CallRefused):
                # Another replica may have created this run meanwhile, which also used the owner's last slot.
                if call.idempotency_key and (run := await self._find(caller, name)):
                    return await self._rejoin(caller, call, run)
                raise

    async def _create(self, caller: Caller, call: Delegate, name: str) -> StartedRun:
        inputs = inputs_of(call)
        earlier = await self._latest_of(caller, call.resume_session_id) if call.resume_session_id else None
        chosen = profiles.choose(call.profile, self._policy, earlier)
        profile = await self._profiles.read(chosen)
        notes = []
        if not earlier and await self._is_key_misdirected(caller, profile):
            caller, notes = replace(caller, model_key=None), [_OTHER_ENDPOINT]
        plan = specs.plan(call, caller, self._policy, profile, keys.secret_name(name), earlier)
        await self._check_limit(caller)
        labels = {OWNER_LABEL: caller.owner, COUNTED_LABEL: "true"}
        if joinable := _joinable(caller, call):
            labels[JOINABLE_LABEL] = joinable
        try:
            run = await self._client.submit(
                plan.spec,
                inputs=inputs,
                name=name,
                labels=labels,
                annotations={CALL_ANNOTATION: _fingerprint(call)},
            )
        except SandboxError as error:
            # If the run was created, it has been cancelled, and its key would only find it again.
            again = "call again with a new idempotency_key" if call.idempotency_key else "call again"
            raise CallFailed(
                f"No agent was started, because `files` could not be stored. {error} "
                f"Send only short texts or wait a while, then {again}."
            ) from error
        self._counted.created(run)
        metrics.RUNS_STARTED.inc()
        audit.record("start", caller.actor, run, resume_from=run.spec.resume_from)
        try:
            await self._keep_key(caller, run)
        except SubagentError:
            # The run cannot start without its key, and only a retry with an idempotency key can store it.
            if not call.idempotency_key:
                await self._client.cancel(run.name)
            raise
        return StartedRun(run, profile, plan.notes + notes)

    async def _is_key_misdirected(self, caller: Caller, profile: Profile) -> bool:
        if not (caller.model_key and self._policy.allow_caller_keys):
            return False
        return not await self._profiles.shares_default_endpoint(profile)

    async def _rejoin(self, caller: Caller, call: Delegate, run: Run) -> StartedRun:
        if run.metadata.annotations.get(CALL_ANNOTATION) != _fingerprint(call):
            raise CallRefused(
                "invalid",
                f"This idempotency_key belongs to run {run.name}, which has other arguments: "
                "use a new key for a new task.",
            )
        if not run.is_final:
            await self._keep_key(caller, run)
            if not run.status.start_time:  # the first call may have been cut off before its uploads
                await self._client.upload(run, inputs_of(call))
        note = _SAME_KEY if call.idempotency_key else _SAME_CALL
        return StartedRun(run, await self._profiles.read(run.profile_name), [note])

    async def _keep_key(self, caller: Caller, run: Run) -> None:
        if not self._policy.allow_caller_keys:
            return
        # Until the operator has written status.inherited, only the earlier run names the Secret.
        source: Run | None = run
        while source and source.spec.resume_from and not source.status.inherited:
            source = await self._find(caller, source.spec.resume_from)
        secret = source.own_or_inherited.credentials_secret_ref if source else None
        if secret and keys.is_callers(secret.name):
            await keys.keep(self._client, secret.name, run, caller.model_key)

    async def _find(self, caller: Caller, name: str) -> Run | None:
        try:
            run = await self._client.get(name)
        except RunNotFound:
            return None
        # If the requester cannot be read, the label still lets the owner see and cancel the run.
        if run.unreadable and not run.own_or_inherited.requester:
            return run if run.metadata.labels.get(OWNER_LABEL) == caller.owner else None
        return run if caller.owns(run) else None

    async def _latest_of(self, caller: Caller, session_or_run: str) -> Run:
        """A run can be resumed only once, so a follow-up must resume the last run of its session."""
        latest = await self._find(caller, session_or_run)
        if latest and latest.is_final and latest.spec.resume_from and not latest.status.inherited:
            latest = await self._find(caller, latest.spec.resume_from)  # it never took the session over
        session_id = latest.status.session_id if latest else session_or_run
        waiting: dict[str, Run] = {}
        async for run in self._client.scan(labels=f"{OWNER_LABEL}={caller.owner}"):
            if session_id and run.status.session_id == session_id:
                latest = max(latest or run, run, key=creation_order)
            if run.spec.resume_from and not run.is_final:
                waiting[run.spec.resume_from] = run
        if not latest:
            raise CallRefused(
                "not_found",
                f'You have no session "{shortened(session_or_run)}", and no run of that name. It may have '
                f"expired or be another user's: {_AFRESH}",
            )
        while following := await self._successor(caller, latest) or waiting.pop(latest.name, None):
            latest = following
        if latest.open_question:  # the new run would wait for this one, which waits for the caller
            raise CallRefused("invalid", f"Nothing was started. {unfinished.question(latest)}")
        if latest.is_final and not latest.status.session_id:
            raise CallRefused("invalid", f"The agent of run {latest.name} never started: {_AFRESH}")
        return latest

    async def _successor(self, caller: Caller, run: Run) -> Run | None:
        successor = await self._find(caller, run.status.resumed_by) if run.status.resumed_by else None
        # If the successor ended before it inherited anything, the earlier run can be resumed again.
        return successor if successor and (successor.status.inherited or not successor.is_final) else None

    async def _check_limit(self, caller: Caller) -> None:
        limit = self._policy.max_runs_per_owner
        if await self._counted.is_well_below(limit, caller.owner):
            return
        counted = await self._client.list(labels=f"{OWNER_LABEL}={caller.owner},{COUNTED_LABEL}")
        if len(counted) < limit:
            return
        await asyncio.gather(*(self._stop_counting(run) for run in counted if run.is_final))
        live = [run.name for run in counted if not run.is_final]
        if len(live) >= limit:
            raise CallRefused(
                "limit",
                f"You have {len(live)} unfinished runs, and the limit is {limit}. Wait for one with "
                f"sub_agent_status, or sub_agent_cancel one: {shortened(', '.join(live), 400)}.",
            )

    async def _stop_counting(self, run: Run) -> None:
        patch = {"metadata": {"labels": {COUNTED_LABEL: None}}}
        with explained(), contextlib.suppress(NotFound):
            await self._client.kube.patch(RUNS, run.namespace, run.name, patch)


def _name(caller: Caller, call: Delegate) -> str:
    """The API server keeps names unique, so a name made from the key lets only one retry through."""
    if call.idempotency_key:
        return NAME_PREFIX + digest(caller.owner, caller.requester.chat or "", call.idempotency_key)[:16]
    return NAME_PREFIX + secrets.token_hex(5)


def _joinable(caller: Caller, call: Delegate) -> str | None:
    """Callers fan out with identical calls that do not wait. With a key, they say which run they mean."""
    if call.idempotency_key or not call.wait:
        return None
    servers = sorted(caller.servers or [])
    return digest(caller.owner, caller.requester.chat or "", _fingerprint(call), *servers)


def _fingerprint(call: Delegate) -> str:
    # A retry is the same task even if it changes the description or how long the call waits.
    ignored = {"prompt", "task", "description", "wait", "timeout_seconds"}
    # A call without the newer arguments has the hash that earlier versions gave it, so a retry survives an
    # upgrade.
    newer = ("files", "pull_request", "can_ask", "output_schema", "profile")
    unused = {name for name in newer if not getattr(call, name)}
    rest = call.model_dump_json(exclude=ignored | unused)
    return digest(call.prompt or call.task, rest)
