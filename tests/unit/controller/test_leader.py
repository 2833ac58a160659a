"""A new leader serves answers before it has listed everything, so it must not trust its cache."""

from unittest.mock import AsyncMock, Mock

import pytest

from subagent.api.run import Run
from subagent.controller.leader import Leader
from subagent.controller.queue import Key
from subagent.controller.store import Store
from subagent.kube.resources import RUNS
from tests.unit.controller.world import NAMESPACE, World


@pytest.mark.parametrize("has_changed", [False, True])
async def test_before_the_catch_up_a_run_is_reconciled_only_as_the_api_server_has_it(has_changed):
    world, store = World(), Store()
    world.submit("run")
    store.runs.put(world.api.get(RUNS, "run"))
    if has_changed:
        world.api.patch(RUNS, "run", {"spec": {"cancel": True}})
    kube = Mock(find=AsyncMock(return_value=world.api.get(RUNS, "run")))
    leader = Leader(kube, store, Mock(), lambda: True, Mock())
    leader._reconcilers.reconcile = reconcile = AsyncMock(return_value=None)

    await leader._reconcile(Key(Run.KIND, NAMESPACE, "run"))

    assert reconcile.called is not has_changed
    assert bool(store.runs.get(NAMESPACE, "run").spec.cancel) is has_changed
