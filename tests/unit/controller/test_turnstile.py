import asyncio

import pytest

from subagent.controller import turnstile
from subagent.controller.turnstile import Turnstile
from tests.unit.client.fake_api import eventually


@pytest.fixture
async def line(monkeypatch):
    """Five who want to pass two at a time, and those who have."""
    monkeypatch.setattr(turnstile, "LONGEST_TURN_SECONDS", 3600)
    gate, passed = Turnstile(2), []

    async def enter(key):
        await gate.enter(key)
        passed.append(key)

    tasks = [asyncio.create_task(enter(key)) for key in range(5)]
    await eventually(lambda: passed == [0, 1])
    yield gate, passed, tasks
    for task in tasks:
        task.cancel()


async def test_the_next_passes_when_one_leaves_and_who_gave_up_is_skipped(line):
    gate, passed, tasks = line
    tasks[2].cancel()
    await asyncio.wait([tasks[2]])
    gate.leave(0)
    gate.leave(0)
    await tasks[3]
    assert passed == [0, 1, 3]


async def test_one_that_is_needed_passes_ahead_of_the_others(line):
    gate, passed, tasks = line
    gate.hurry(4)
    await tasks[4]
    assert passed == [0, 1, 4]


async def test_those_that_hang_do_not_block_the_rest(line, monkeypatch):
    gate, passed, tasks = line
    monkeypatch.setattr(turnstile, "LONGEST_TURN_SECONDS", 0.001)
    gate.leave(0)
    await asyncio.gather(*tasks)
    assert passed == [0, 1, 2, 3, 4]
