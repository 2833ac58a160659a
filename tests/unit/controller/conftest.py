from datetime import timedelta

import pytest

from subagent.api.status import RunStatus
from subagent.kube.resources import RUNS
from tests.unit.controller.simulated import Operator, complete
from tests.unit.controller.world import NAMESPACE, World


class Stage:
    """The modelled world and a controller, without faults, moved on by hand."""

    def __init__(self, **profile):
        self.world = World(**profile)
        self.api = self.world.api
        self.operator = Operator(self.world)

    def go(self, seconds=0, kubelet=True):
        """Let that much time pass, then let everything that can happen at once happen."""
        self.api.now += timedelta(seconds=seconds)
        for _ in range(12):
            if kubelet:
                self.world.collect_garbage()
                self.world.run_kubelet()
            self.operator.resync()
            self.operator.listen()
            self.operator.work()

    def start(self, name="run", **spec):
        self.world.submit(name, **spec)
        self.go()
        return self.status(name)

    def status(self, name="run"):
        return RunStatus.model_validate(self.api.get(RUNS, name)["status"])

    def state(self, name="run"):
        return self.status(name).phase, self.status(name).reason

    def sandbox(self, name="run"):
        return self.world.sandboxes[self.status(name).pod_uid]

    def report(self, name="run", **fields):
        sandbox = self.sandbox(name)
        sandbox.runner = type(sandbox.runner)(**sandbox.runner.model_dump() | fields)
        self.go()

    def answer(self, name="run", text=None):
        self.sandbox(name).answer(text)
        self.go()

    def sweep(self):
        complete(self.operator.effects.shared.sweep(NAMESPACE))

    def edit(self, name="run", **spec):
        self.api.patch(RUNS, name, {"spec": spec})
        self.go()


@pytest.fixture
def stage_with():
    return Stage


@pytest.fixture
def stage():
    return Stage()
