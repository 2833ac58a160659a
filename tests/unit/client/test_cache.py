import asyncio

import pytest

from subagent.client import AccessDenied
from subagent.client.cache import RunCache
from tests.unit.client.fake_api import eventually


@pytest.fixture
def cache(client):
    return RunCache(client.changes, lambda run: None if run.is_final else run.name)


def names(cache):
    return sorted(cache.by_uid.values())


async def test_many_users_share_one_list_and_then_the_watch(api, cache):
    for name in "abc":
        api.put(name)
    await asyncio.gather(*(cache.fill() for _ in range(20)))
    assert (names(cache), cache.trouble) == (["a", "b", "c"], None)

    listed, heard = api.listed, []
    with cache.listening(heard.append):
        api.put("a", status={"activity": "Nothing that is kept."})
        api.put("b", status={"phase": "Succeeded"})
        api.delete("c")
        api.put("d")
        await eventually(lambda: names(cache) == ["a", "d"])
    await cache.fill()

    assert heard == [["b"], ["c"], ["d"]]
    assert listed == api.listed == 4  # one was to learn the version


async def test_it_is_not_trusted_in_an_outage_and_then_has_missed_nothing(api, cache):
    api.put("a")
    await cache.fill()
    api.refuse = lambda request: 503
    api.break_watches(forget_history=True)
    await eventually(lambda: cache.trouble)
    api.delete("a")
    api.put("b")
    api.refuse = lambda request: None
    await eventually(lambda: not cache.trouble)
    assert names(cache) == ["b"]


async def test_a_first_list_that_fails_is_raised_and_tried_again(api, cache):
    api.put("a")
    api.refuse = lambda request: 403
    with pytest.raises(AccessDenied):
        await cache.fill()
    api.refuse = lambda request: None
    await cache.fill()
    assert (names(cache), cache.trouble) == (["a"], None)


async def test_the_index_follows_each_change_and_keeps_no_empty_key(api, client):
    cache = RunCache(client.changes, lambda run: run.spec.prompt, index_by=lambda prompt: prompt[0])
    for name, prompt in {"a": "x1", "b": "x2", "c": "y1"}.items():
        api.put(name, spec={"prompt": prompt})
    await cache.fill()
    assert [list(cache.indexed(key)) for key in "xyz"] == [["x1", "x2"], ["y1"], []]

    api.delete("c")
    api.put("a", spec={"prompt": "z1"})
    await eventually(lambda: cache.indexed("z"))

    assert [list(cache.indexed(key)) for key in "xyz"] == [["x2"], [], ["z1"]]
    assert "y" not in cache._index
