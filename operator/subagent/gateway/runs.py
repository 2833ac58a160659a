"""Starts and finds runs for one caller, who never learns of another's."""

import asyncio
import contextlib
import logging
import secrets
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from subagent.api.base import GROUP
from subagent.api.profile import Profile
from subagent.api.run import DEFAULT_PROFILE
from subagent.client import Client, Run, RunExists, RunNotFound, SubagentError
from subagent.client.core import NAME_PREFIX, creation_order
from subagent.client.errors import explained
from subagent.gateway import keys, metrics, specs
from subagent.gateway.arguments import Delegate
from subagent.gateway.caller import Caller, digest
from subagent.gateway.errors import Refusal, shortened
from subagent.gateway.settings import Policy
from subagent.kube.errors import NotFound
from subagent.kube.resources import RUNS

OWNER_LABEL = f"{GROUP}/owner"
# On runs not yet seen to have ended, so that checking the limit never lists an owner's whole history.
COUNTED_LABEL = f"{GROUP}/counted"
# Tells a retry from another task under the same idempotency key.
CALL_ANNOTATION = f"{GROUP}/call"
LISTED_FINISHED_RUNS = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Started:
    run: Run
    profile: Profile
    notes: list[str] = field(default_factory=list)


class Runs:
    def __init__(self, client: Client, policy: Policy) -> None:
        self._client = client
        self._policy = policy
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def get(self, caller: Caller, name: str) -> Run:
        if run := await self._find(caller, name):
            return run
        raise Refusal(
            "not_found",
            f'You have no run "{shortened(name)}". It may have expired or be another user\'s: '
            "call sub_agent_list to see yours.",
        )

    async def recent(self, caller: Caller) -> list[Run]:
        """All that are unfinished and the latest finished ones, newest first."""
        unfinished: list[Run] = []
        finished: list[Run] = []
        async for run in self._client.scan(labels=f"{OWNER_LABEL}={caller.owner}"):
            (finished if run.is_final else unfinished).append(run)
            if len(finished) > LISTED_FINISHED_RUNS:
                finished.remove(min(finished, key=creation_order))
        return sorted(unfinished + finished, key=creation_order, reverse=True)

    async def start(self, caller: Caller, call: Delegate) -> Started:
        # One owner's calls take turns, so that a burst cannot slip past the limit.
        async with self._locks.setdefault(caller.owner, asyncio.Lock()):
            name = _name(caller, call)
            if call.idempotency_key and (run := await self._find(caller, name)):
                return await self._rejoin(caller, call, run)
            try:
                return await self._create(caller, call, name)
            except (RunExists, Refusal):
                # Another replica may have taken the same call, and with it the last place.
                if call.idempotency_key and (run := await self._find(caller, name)):
                    return await self._rejoin(caller, call, run)
                raise

    async def _create(self, caller: Caller, call: Delegate, name: str) -> Started:
        earlier = await self._latest_of(caller, call.resume_session_id) if call.resume_session_id else None
        profile = await self._profile(earlier.profile_name if earlier else self._policy.profile)
        plan = specs.plan(call, caller, self._policy, profile, keys.secret_name(name), earlier)
        await self._check_limit(caller)
        run = await self._client.submit(
            plan.spec,
            name=name,
            labels={OWNER_LABEL: caller.owner, COUNTED_LABEL: "true"},
            annotations={CALL_ANNOTATION: _fingerprint(call)},
        )
        metrics.RUNS_STARTED.inc()
        logger.info("Created run %s/%s", run.namespace, run.name)
        try:
            await self._keep_key(caller, run)
        except SubagentError:
            # The run cannot start without its key. Only a retry under the same name can still bring it.
            if not call.idempotency_key:
                await self._client.cancel(run.name)
            raise
        return Started(run, profile, plan.notes)

    async def _rejoin(self, caller: Caller, call: Delegate, run: Run) -> Started:
        if run.metadata.annotations.get(CALL_ANNOTATION) != _fingerprint(call):
            raise Refusal(
                "invalid",
                f"This idempotency_key belongs to run {run.name}, which has other arguments: "
                "use a new key for a new task.",
            )
        if not run.is_final:
            await self._keep_key(caller, run)
        note = "This idempotency_key was used before, so this is that run and no new agent was started."
        return Started(run, await self._profile(run.profile_name), [note])

    async def _keep_key(self, caller: Caller, run: Run) -> None:
        if not self._policy.allow_caller_keys:
            return
        # Until a resuming run has inherited its shape, the run before it has it.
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
        return run if caller.owns(run) else None

    async def _latest_of(self, caller: Caller, session_id: str) -> Run:
        """A run can be resumed only once, so a follow-up goes to the end of its session's chain."""
        latest = None
        waiting: dict[str, Run] = {}
        async for run in self._client.scan(labels=f"{OWNER_LABEL}={caller.owner}"):
            if run.status.session_id == session_id:
                latest = max(latest or run, run, key=creation_order)
            if run.spec.resume_from and not run.is_final:
                waiting[run.spec.resume_from] = run
        if not latest:
            raise Refusal(
                "not_found",
                f'You have no session "{shortened(session_id)}". It may have expired or be another user\'s: '
                "leave out resume_session_id, and put what the agent needs to know in the prompt.",
            )
        while following := await self._successor(caller, latest) or waiting.pop(latest.name, None):
            latest = following
        return latest

    async def _successor(self, caller: Caller, run: Run) -> Run | None:
        successor = await self._find(caller, run.status.resumed_by) if run.status.resumed_by else None
        # One that ended before it inherited anything leaves the run free to be resumed.
        return successor if successor and (successor.status.inherited or not successor.is_final) else None

    async def _profile(self, name: str | None) -> Profile:
        name = name or DEFAULT_PROFILE
        if profile := await self._client.profile(name):
            return profile
        raise Refusal(
            "no_profile",
            f'There is no SubAgentProfile "{name}" in namespace "{self._client.namespace}": '
            "an administrator must create it, or point the gateway at another.",
        )

    async def _check_limit(self, caller: Caller) -> None:
        limit = self._policy.max_runs_per_owner
        counted = await self._client.list(labels=f"{OWNER_LABEL}={caller.owner},{COUNTED_LABEL}")
        if len(counted) < limit:
            return
        await asyncio.gather(*(self._stop_counting(run) for run in counted if run.is_final))
        unfinished = [run.name for run in counted if not run.is_final]
        if len(unfinished) >= limit:
            raise Refusal(
                "limit",
                f"You have {len(unfinished)} unfinished runs, and the limit is {limit}. Wait for one with "
                f"sub_agent_status, or sub_agent_cancel one: {shortened(', '.join(unfinished), 400)}.",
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


def _fingerprint(call: Delegate) -> str:
    # A retry may wait differently, and still be the same task.
    rest = call.model_dump_json(exclude={"prompt", "task", "description", "wait", "timeout_seconds"})
    return digest(call.prompt or call.task, rest)
