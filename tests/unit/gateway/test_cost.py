"""What one call costs, in requests and in lines of Python. It must not grow with other callers' runs."""

import asyncio
import collections
import contextlib
import sys
from unittest.mock import Mock

import pytest
from mcp import types

from subagent.gateway import counting
from subagent.gateway.counting import COUNTED_LABEL, OWNER_LABEL, CountedRuns
from subagent.gateway.profiles import Profiles
from subagent.gateway.settings import Policy
from tests.unit.client.fake_api import PROFILES, RUNS


@pytest.fixture
async def client(api):
    async with api.client() as client:
        yield client


@pytest.fixture
def requests(api):
    seen = collections.Counter()
    api.refuse = lambda request: seen.update([(request.method, request.match_info["plural"])])
    return seen


@contextlib.contextmanager
def lines_run_in(*files):
    lines, earlier = [], sys.gettrace()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(files):
            return None
        lines.append(frame.f_lineno)
        return trace

    sys.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(earlier)


def put_run(api, name, owner):
    api.put(name, metadata={"labels": {OWNER_LABEL: owner, COUNTED_LABEL: "true"}})


async def test_a_call_reads_its_profile_and_creates_its_run(gateway, requests):
    await gateway.start()
    requests.clear()
    await gateway.start()
    assert requests == {("GET", PROFILES): 1, ("POST", RUNS): 1}


async def test_the_checks_before_a_run_do_not_walk_other_owners_runs(api, client):
    async def cost_with(others):
        for number in range(others):
            put_run(api, f"run-{number}", f"owner-{number}")
        counted = CountedRuns(client)
        for run in await client.list():
            counted.created(run)
        await counted.is_well_below(10, "ada")  # fills the cache
        with lines_run_in("gateway/counting.py", "client/cache.py") as lines:
            assert await counted.is_well_below(10, "ada")
            assert await counted.has_none_to_join("label", "ada")
        return len(lines)

    put_run(api, "hers", "ada")
    assert await cost_with(1) == await cost_with(200)


async def test_a_replica_forgets_the_runs_that_it_created(api, client, monkeypatch):
    monkeypatch.setattr(counting, "_OWN_SECONDS", -1)
    put_run(api, "gone", "ada")
    counted = CountedRuns(client)
    counted.created(await client.get("gone"))
    api.delete("gone")

    assert await counted.is_well_below(2, "ada")
    assert not counted._just_created._by_owner


async def test_a_burst_shares_one_read_of_its_profile(client, requests):
    profiles = Profiles(client, Policy())
    leaving, *staying = (asyncio.create_task(profiles.read("default")) for _ in range(50))
    await asyncio.sleep(0)
    leaving.cancel()

    await asyncio.gather(*staying)

    assert requests == {("GET", PROFILES): 1}


async def test_a_shared_read_hides_no_edit_from_a_later_call(api, client, requests, monkeypatch):
    profiles, read = Profiles(client, Policy()), client.profile
    answered, delivered = asyncio.Event(), asyncio.Event()

    async def delayed(name):
        profile = await read(name)
        answered.set()
        await delivered.wait()
        return profile

    monkeypatch.setattr(client, "profile", delayed)
    first = asyncio.create_task(profiles.read("default"))
    await answered.wait()
    api.put("default", PROFILES, spec={"image": "edited"})
    later = asyncio.gather(*(profiles.read("default") for _ in range(50)))
    await asyncio.sleep(0)
    delivered.set()

    assert (await first).spec.image == "sandbox"
    assert {profile.spec.image for profile in await later} == {"edited"}
    assert requests == {("GET", PROFILES): 2}


async def test_a_call_in_the_2026_protocol_does_not_list_the_tools(api, gateway, monkeypatch):
    list_result = Mock(wraps=types.ListToolsResult)
    monkeypatch.setattr(types, "ListToolsResult", list_result)
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "sub_agent", "arguments": {"prompt": "Work.", "wait": False}, "_meta": meta}
    headers = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "sub_agent"}

    await gateway.request("tools/call", params, headers)

    assert (len(api.all()), list_result.call_count) == (1, 0)
