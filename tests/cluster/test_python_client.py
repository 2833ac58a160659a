"""`subagent.client` against a real API server."""

import asyncio
import contextlib

import pytest

from subagent.client import (
    Client,
    Deleted,
    InvalidRun,
    NotInstalled,
    Phase,
    RunExists,
    RunNotFound,
    RunSpec,
    Synced,
)
from tests.cluster.harness import unique


@pytest.fixture
async def client(agents):
    async with await Client.connect(agents.namespace) as client:
        yield client


@pytest.fixture
def held(agents):
    """A spec whose run stays in the queue, and so needs no pod."""
    return RunSpec(prompt="Work.", profile=agents.profile(maxConcurrentRuns=0))


async def test_a_run_is_submitted_followed_cancelled_and_seen_to_go(agents, client, held):
    label = unique()
    handle = agents.adopt((await client.submit(held, labels={label: "a"})).name)
    assert [run.name for run in await client.list(labels=label, all_namespaces=True)] == [handle.name]

    async for run in client.follow(handle.name):
        if run.status.reason == "Queued":
            await client.cancel(run.name)
    assert run.status.phase is Phase.CANCELLED

    async with contextlib.aclosing(client.changes(name=run.name)) as changes:
        async for change in changes:
            if isinstance(change, Synced):
                handle.delete()
            if isinstance(change, Deleted):
                break
    assert change.uid == run.uid


async def test_the_api_servers_refusals_become_the_clients_errors(agents, client, held):
    name = agents.adopt((await client.submit(held)).name).name

    with pytest.raises(RunExists):
        await client.submit(held, name=name)
    with pytest.raises(InvalidRun, match=r"spec\.prompt.*must not be blank"):
        await client.submit(RunSpec(prompt=" "), dry_run=True)
    with pytest.raises(NotInstalled, match="check the namespace"):
        await client.submit(held, namespace=unique())
    for missing in (unique(), "a,b=c\\", "Ü b", "100%", ""):
        for ask in (client.get, client.wait):
            with pytest.raises(RunNotFound):
                await ask(missing)


@pytest.mark.disruptive
async def test_a_wait_outlasts_a_restart_of_the_api_server(agents, client, cluster, held):
    run = agents.adopt((await client.submit(held)).name)
    states = client.follow(run.name)
    await anext(states)

    await asyncio.to_thread(cluster.restart_api_server, 1)
    run.patch(cancel=True)

    assert [each async for each in states][-1].status.phase is Phase.CANCELLED
