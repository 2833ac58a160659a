"""Takes each planned job through its run, as a user would who retries while the cluster is away."""

import asyncio
import contextlib
import itertools
from dataclasses import dataclass

from hack import simulated
from hack.scripted import FOREVER, Hold, Say
from hack.scripted.client import Script
from subagent.client import ClusterUnavailable, RunEnded, RunExists, RunSpec, is_delivered
from tests.cluster.harness.prices import DOLLAR_A_REQUEST
from tests.cluster.soak.plan import Fate, RealJob
from tests.gitea import Repository

REAL_AT_ONCE = 6
SIMULATED_AT_ONCE = 500
PATIENCE_SECONDS = 600
MESSAGE_ID = "soak"
_STARTING_AT_ONCE = 8
_NO_QUEUE = 10_000


@dataclass
class Witnessed:
    """What the model saw of a real run. Its server keeps only the latest requests, so this is read early."""

    job: RealJob
    script: Script
    repository: Repository | None
    forked: bool  # a request did not go on from the one before it
    tool_results: list[str]
    times_messaged: int


async def patiently(call, *arguments, **options):
    async with asyncio.timeout(2 * PATIENCE_SECONDS):
        while True:
            with contextlib.suppress(ClusterUnavailable):
                return await call(*arguments, **options)
            await asyncio.sleep(1)


class Runs:
    def __init__(self, space, client, scripted, owner, outages):
        self._client, self._scripted, self._owner, self._outages = client, scripted, owner, outages
        secret = {"name": space.secret(token=owner.token)}
        credential = {"urlPrefix": f"{owner.gitea.url}/{owner.name}", "secretRef": secret, "host": "Gitea"}
        self._real_profile = space.profile(
            git={"push": "Branch", "credentials": [credential]},
            prices=DOLLAR_A_REQUEST,
            budget={"maxCostUSD": 10**7},
        )
        self._simulated_profile = space.profile(maxConcurrentRuns=_NO_QUEUE, **simulated.PLACEMENT)
        self._real_slots = asyncio.Semaphore(REAL_AT_ONCE)
        self._simulated_slots = asyncio.Semaphore(SIMULATED_AT_ONCE)
        self._starting = asyncio.Semaphore(_STARTING_AT_ONCE)

    async def start(self, job):
        """A simulated one, unless it has been started."""
        async with self._starting:
            prompt = simulated.BUSY if job.busy else "Quiet."
            await self._submit(job, {"prompt": prompt, "profile": self._simulated_profile})
            await self._wait(job, until=lambda run: run.status.start_time)

    async def perform(self, real_jobs, simulated_jobs):
        async with asyncio.TaskGroup() as group:
            real = {job.name: group.create_task(self._real(job)) for job in real_jobs}
            for job in simulated_jobs:
                group.create_task(self._simulated(job, real[job.ends_after]))
        return [task.result() for task in real.values()]

    async def _real(self, job):
        async with self._real_slots:
            # A request that is cut off uses up its step, so there are holds and answers to spare.
            steps = (*job.steps, *[Hold()] * 3, Say(job.answer, times=FOREVER))
            script = await asyncio.to_thread(self._scripted.script, *steps)
            spec = {"prompt": script.marker, "profile": self._real_profile, "requester": {"user": job.name}}
            repository = None
            if job.opens_pull_request:
                repository = await asyncio.to_thread(self._owner.repository, {"README": job.name})
                spec |= {"workspace": {"git": {"url": repository.url, "branch": "work"}}, "pullRequest": {}}
            await self._submit(job, spec)
            await asyncio.to_thread(script.wait, lambda stats: stats.requests >= job.moment, PATIENCE_SECONDS)
            if job.outage:
                await asyncio.to_thread(self._outages.cause, job.outage)
            await self._meet_fate(job, job.message)
            if job.fate is not Fate.CANCELLED:
                await asyncio.to_thread(script.release)
            await self._wait(job)
            requests = await asyncio.to_thread(script.requests)
        results = [request.tool_results for request in requests]
        forked = any(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(results))
        return Witnessed(job, script, repository, forked, results[-1], requests[-1].body.count(job.message))

    async def _simulated(self, job, real):
        async with self._simulated_slots:
            await self.start(job)
            await asyncio.wait([real])
            await self._meet_fate(job, "Finish.")
            await self._wait(job)

    async def _meet_fate(self, job, message):
        match job.fate:
            case Fate.EVICTED:
                await asyncio.to_thread(self._outages.evict, job.name)
            case Fate.CANCELLED:
                await patiently(self._client.cancel, job.name)
            case Fate.MESSAGED:
                with contextlib.suppress(RunEnded):
                    await patiently(self._client.send, job.name, message, message_id=MESSAGE_ID)
                # An agent that already waits for its last reply hears of it only after that.
                await self._wait(job, until=lambda run: is_delivered(run, MESSAGE_ID), timeout=10)

    async def _submit(self, job, spec):
        with contextlib.suppress(RunExists):
            spec = RunSpec.model_validate(spec | {"keepAliveSeconds": 0})
            await patiently(self._client.submit, spec, name=job.name)

    async def _wait(self, job, until=None, timeout=PATIENCE_SECONDS):
        """A run that is stuck is left for the counts to name."""
        await patiently(self._client.wait, job.name, until=until, timeout=timeout)
