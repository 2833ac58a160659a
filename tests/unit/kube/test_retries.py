"""Waiting out 429, and the pauses between attempts."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest
from aiohttp import web

from subagent.kube import backoff, transport
from subagent.kube.backoff import Backoff
from subagent.kube.errors import ApiError, Unreachable
from subagent.kube.exec import execute
from subagent.kube.resources import RUNS


@pytest.fixture
def clock(monkeypatch):
    """The pauses that were taken. Time passes only by them, and by a test's additions to `now`."""
    clock = SimpleNamespace(now=0.0, pauses=[])

    async def sleep(seconds):
        clock.pauses.append(seconds)
        clock.now += seconds

    for module in (backoff, transport):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
        monkeypatch.setattr(module, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return clock


def refusing(server, times, status=429, retry_after="2"):
    refusal = {"status": status, "text": "Too many requests", "headers": {"Retry-After": retry_after}}
    server.refuse = lambda _: web.Response(**refusal) if len(server.requests) <= times else None


async def test_a_throttled_write_is_sent_again_after_the_time_that_the_server_names(server, clock):
    refusing(server, times=2)
    async with server.kube() as kube:
        await kube.create(RUNS, "agents", {"spec": {}})
    assert [body for _, body in server.requests] == [b'{"spec": {}}'] * 3
    assert [int(each) for each in clock.pauses] == [2, 2]


async def test_a_throttled_exec_is_tried_again(server, clock):
    refusing(server, times=1)
    async with server.kube() as kube, execute(kube, "agents", "pod", "agent", ["true"]):
        assert [int(each) for each in clock.pauses] == [2]


@pytest.mark.parametrize("retry_after", ["1", "0", "86400", "-5", "soon", "9" * 5000], ids=lambda it: it[:5])
async def test_endless_throttling_ends_in_its_error_within_the_limit(server, clock, retry_after):
    refusing(server, times=1000, retry_after=retry_after)
    async with server.kube() as kube:
        with pytest.raises(ApiError, match="Too many requests"):
            await kube.get(RUNS, "agents", "run")
    assert clock.now <= transport.THROTTLED_SECONDS
    assert len(server.requests) < 40


async def test_a_write_that_may_have_happened_is_not_repeated(server, clock):
    refusing(server, times=1, status=504)
    async with server.kube() as kube:
        with pytest.raises(ApiError):
            await kube.create(RUNS, "agents", {})
    assert len(server.requests) == 1


async def test_pauses_grow_to_a_limit_and_start_over_only_after_a_connection_that_lasted(clock):
    pauses = Backoff(1, 8)
    for lasted in (0, 0, 0, 0, backoff.STABLE_SECONDS - 1, backoff.STABLE_SECONDS + 1, 0):
        clock.now += lasted
        await pauses.wait()
    for taken, most in zip(clock.pauses, (1, 2, 4, 8, 8, 1, 2), strict=True):
        assert most / 2 <= taken <= most


def test_clients_that_failed_together_do_not_return_together():
    assert len({Backoff().pause() for _ in range(100)}) > 90


def test_each_series_for_a_library_begins_with_the_first_pause():
    series = Backoff(1, 8)
    assert list(itertools.islice(series, 10))[-1] >= 4
    assert next(iter(series)) <= 1


async def test_an_answer_that_is_not_json_is_an_error_that_callers_retry(server):
    server.refuse = lambda _: web.Response(text='{"items": ["cut\n')
    async with server.kube() as kube:
        with pytest.raises(Unreachable, match="is not JSON"):
            await kube.list_all(RUNS, "agents")
