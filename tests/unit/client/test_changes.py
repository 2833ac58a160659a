import asyncio

import pytest

from subagent.client import AccessDenied, Deleted, Disconnected, Synced, Updated
from subagent.client.changes import LISTINGS_AT_ONCE
from tests.unit.client.fake_api import eventually


async def until_synced(changes):
    seen = []
    while not isinstance(change := await anext(changes), Synced):
        match change:
            case Updated(run):
                seen.append(f"{run.name} {run.status.phase}")
            case Deleted(name=name):
                seen.append(f"{name} deleted")
    return seen


async def test_waiters_share_one_watch_and_never_list_other_runs(api, client):
    for number in range(500):
        api.put(f"old-{number}", status={"phase": "Succeeded"})
    names = [api.put(f"new-{number}")["metadata"]["name"] for number in range(20)]

    waiting = asyncio.gather(*(client.wait(name) for name in names))
    await eventually(lambda: api.listed > len(names))
    assert len(api.watches) == 1
    for name in names:
        api.put(name, status={"phase": "Succeeded", "summary": name})

    assert [run.status.summary for run in await waiting] == names
    assert api.listed == len(names) + 1


async def test_many_waiters_share_a_few_connections(api, client):
    names, peers = [api.put(f"run-{number}")["metadata"]["name"] for number in range(300)], set()
    api.refuse = lambda request: peers.add(request.transport.get_extra_info("peername"))

    waiting = asyncio.gather(*(client.wait(name) for name in names))
    await eventually(lambda: api.listed > len(names))
    for name in names:
        api.put(name, status={"phase": "Succeeded"})

    assert len(await waiting) == 300
    assert len(peers) <= LISTINGS_AT_ONCE + 1  # and the watch's


async def test_the_feed_gives_what_exists_and_then_each_change(api, client):
    api.put("a")
    api.put("b", namespace="other")
    changes = client.changes(all_namespaces=True)

    assert await until_synced(changes) == ["a Pending", "b Pending"]
    api.put("a", status={"phase": "Running"})
    assert (await anext(changes)).run.status.phase == "Running"
    uid = api.all()["a"]["metadata"]["uid"]
    api.delete("a")
    assert await anext(changes) == Deleted("agents", "a", uid)


async def test_a_closed_watch_resumes_where_it_was_without_listing(api, client):
    api.put("a")
    changes = client.changes()
    await until_synced(changes)
    listed = api.listed

    api.break_watches()
    api.put("a", status={"phase": "Running"})

    assert (await anext(changes)).run.status.phase == "Running"
    assert api.listed == listed


@pytest.mark.parametrize("gap", ["expired history", "outage", "failed listing"])
async def test_nothing_that_happens_in_a_gap_is_lost(api, client, gap):
    for name in ("changed", "deleted", "same"):
        api.put(name)
    changes = client.changes()
    await until_synced(changes)

    api.break_watches(forget_history=True)
    api.put("changed", status={"phase": "Succeeded"})
    api.put("new")
    api.delete("deleted")
    if gap != "expired history":
        api.refuse = lambda request: 503 if gap == "outage" or "fieldSelector" in request.query else None
        assert isinstance(await anext(changes), Disconnected)
        api.refuse = lambda request: None

    assert await until_synced(changes) == ["changed Succeeded", "new Pending", "deleted deleted"]


async def test_a_slow_reader_gets_the_newest_state_and_holds_up_nobody(api, client):
    api.put("a")
    slow = client.follow("a")
    await anext(slow)
    fast = client.follow("a")
    await anext(fast)

    for number in range(100):
        api.put("a", status={"activity": str(number)})
    api.put("a", status={"phase": "Succeeded"})

    assert [run async for run in fast][-1].is_final
    assert [run.is_final async for run in slow] == [True]


async def test_an_answer_is_not_lost_to_a_deletion_right_after_it(api, client):
    api.put("a")
    slow, fast = client.follow("a"), client.changes()
    await anext(slow)
    await until_synced(fast)

    api.put("a", status={"phase": "Succeeded"})
    api.delete("a")
    while not isinstance(await anext(fast), Deleted):
        pass

    assert (await anext(slow)).is_final


async def test_the_largest_run_passes_through_the_watch(api, client):
    api.put("a", spec={"prompt": "\N{PARTY POPPER}" * 262_144})
    states = client.follow("a")
    await anext(states)
    api.put("a", status={"phase": "Succeeded"})

    assert (await anext(states)).is_final
    assert api.listed == 2


async def test_a_user_who_may_not_watch_is_told_at_once(api, client):
    api.put("a")
    api.refuse = lambda request: 403 if "watch" in request.query else None

    with pytest.raises(AccessDenied):
        await client.wait("a")
