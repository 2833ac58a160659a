import pytest

from subagent.kube import watch
from tests.unit.client.fake_api import FakeApi


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(watch, "_FIRST_PAUSE_SECONDS", 0.002)
    monkeypatch.setattr(watch, "_LONGEST_PAUSE_SECONDS", 0.01)
    return FakeApi()


@pytest.fixture
async def client(api):
    async with api.client() as client:
        yield client
