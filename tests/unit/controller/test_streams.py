"""The exec streams, over a node that lives in memory."""

import asyncio
import contextlib
import subprocess
import weakref
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest

from subagent.api.labels import RUN_UID
from subagent.controller import relay, turnstile
from subagent.controller import streams as module
from subagent.controller.hearing import Listener
from subagent.controller.needs import Need
from subagent.controller.store import Store
from subagent.controller.streams import Streams
from subagent.kube import backoff
from subagent.wire import commands
from subagent.wire.reports import ProxyReport, RunnerReport, encode
from tests.unit.client.fake_api import eventually

STOP = commands.Stop("run", "Cancelled", "")


class Node:
    """A stream is named "pod/container". The pod "dead" never answers."""

    def __init__(self):
        self.store, self.tried, self.heard = Store(), [], []
        self.open = {}  # what each was started as, and then what it was sent
        self.reports = defaultdict(asyncio.Queue)
        self.streams = Streams(None, self.store)
        self._versions = count(1)

    def add(self, name, *, age=3600, containers=("agent",), **spec):
        """A run and its pod. An `age` of None is a run that has not started."""
        now, states = datetime.now(UTC), [{"name": each, "state": {"running": {}}} for each in containers]
        metadata = {"name": name, "namespace": "n", "uid": name, "creationTimestamp": now, "generation": 1}
        metadata |= {"resourceVersion": str(next(self._versions)), "labels": {RUN_UID: name}}
        status = {"startTime": age and now - timedelta(seconds=age), "observedGeneration": 1}
        self.store.runs.put({"metadata": metadata, "spec": {"prompt": "p", **spec}, "status": status})
        self.store.pods.put(
            {"metadata": metadata, "spec": {"containers": states}, "status": {"containerStatuses": states}}
        )
        return self.store.pods.by_uid(name)

    def leading(self):
        listener = Listener(lambda _: self.heard.append("change"), lambda _: self.heard.append("activity"))
        return self.streams.leading(listener)

    @contextlib.asynccontextmanager
    async def execute(self, kube, namespace, pod, container, command, **options):
        name = f"{pod}/{container}"

        async def output():
            while report := await self.reports[name].get():
                if isinstance(report, Exception):
                    raise report
                yield encode(report)

        async def write(data):
            self.open[name].append(data)

        self.tried.append(name)
        if pod == "dead":
            await asyncio.Event().wait()
        self.open[name] = [command]
        try:
            yield SimpleNamespace(output=output, write=write)
        finally:
            self.open.pop(name, None)


@pytest.fixture
async def node(monkeypatch):
    """One stream connects at a time."""
    monkeypatch.setitem(module.AT_ONCE, Need.IN_TURN, 1)
    monkeypatch.setitem(module.AT_ONCE, Need.PARKED, 1)
    monkeypatch.setattr(module, "REVIEW_SECONDS", 0.01)
    monkeypatch.setattr(turnstile, "LONGEST_TURN_SECONDS", 3600)
    monkeypatch.setattr(backoff, "FIRST_SECONDS", 0.002)
    node = Node()
    monkeypatch.setattr(relay, "execute", node.execute)
    serving = asyncio.create_task(node.streams.serve())
    yield node
    serving.cancel()
    await asyncio.wait([serving])
    assert not node.open


@pytest.fixture
async def leader(node):
    async with node.leading():
        yield node


async def test_a_start_and_a_stop_go_first_and_a_wait_for_the_turn_is_not_silence(leader):
    *_, stopped = (leader.add(name) for name in ("dead", "working", "stopped"))
    leader.add("starting", age=None)
    assert leader.streams.sandbox("starting").since
    await eventually(lambda: sorted(leader.tried) == ["dead/agent", "starting/agent"])

    await leader.streams.send(stopped, "agent", STOP)

    await eventually(lambda: leader.tried[2:] == ["stopped/agent"])
    assert leader.streams.sandbox("dead").since
    assert leader.streams.sandbox("working").since is None


async def test_a_stream_that_is_hung_up_is_freed_without_the_collector(leader, no_collector):
    leader.add("pod")
    await eventually(lambda: leader.open)
    [opened] = (weakref.ref(each.open) for each in leader.streams._streams.values())

    leader.store.pods.forget("pod")

    await eventually(lambda: opened() is None)


async def test_a_run_with_a_message_does_not_wait_for_its_turn(leader):
    for name in ("dead", "working", "messaged"):
        leader.add(name)
    await eventually(lambda: leader.tried == ["dead/agent"])

    leader.add("messaged", messages=[{"id": "1", "text": "Hello."}])

    await eventually(lambda: leader.tried == ["dead/agent", "messaged/agent"])


async def test_further_work_is_told_apart_and_an_unforeseen_error_does_not_end_the_listening(leader):
    leader.add("working")
    for item in (
        RunnerReport(started_at=1.0),
        RunnerReport(started_at=1.0, activity="more"),
        LookupError(),
        RunnerReport(started_at=1.0, outcome="Completed"),
    ):
        leader.reports["working/agent"].put_nowait(item)

    await eventually(lambda: len(leader.heard) == 4)
    assert leader.heard == ["change", "activity", "change", "change"]
    assert leader.streams.sandbox("working").runner.outcome == "Completed"


async def heard_once(node, **fields):
    pod = node.add("run", containers=("agent", "proxy"))
    node.reports["run/proxy"].put_nowait(ProxyReport("run", armed=True, **fields))
    await eventually(lambda: node.streams.sandbox("run").proxy)
    return pod


async def test_a_working_runs_proxy_is_heard_once_and_called_again_by_the_runners_end(leader):
    await heard_once(leader)
    await eventually(lambda: list(leader.open) == ["run/agent"])
    known = leader.streams.sandbox("run")
    assert known.proxy.armed and not (known.proxy_connected or known.proxy_called_at)

    leader.reports["run/agent"].put_nowait(RunnerReport(run_uid="run", outcome="ModelError"))
    await eventually(lambda: "run/proxy" in leader.open)
    assert leader.streams.sandbox("run").proxy_called_at

    leader.reports["run/proxy"].put_nowait(ProxyReport("run", exhausted=True))
    await eventually(lambda: leader.streams.sandbox("run").proxy.exhausted)
    assert not leader.streams.sandbox("run").proxy_called_at


async def test_a_command_calls_a_resting_proxy_for_a_while(leader, monkeypatch):
    pod = await heard_once(leader)
    await eventually(lambda: "run/proxy" not in leader.open)

    await leader.streams.send(pod, "proxy", STOP)
    await eventually(lambda: "run/proxy" in leader.open)
    assert leader.open["run/proxy"] == [relay.COMMAND]
    monkeypatch.setattr(module, "LINGER_SECONDS", 0)
    await leader.streams.send(pod, "proxy", STOP)

    assert leader.open["run/proxy"] == [relay.COMMAND, commands.encode(STOP)]
    await eventually(lambda: "run/proxy" not in leader.open)


async def test_a_proxy_with_a_meter_stays_connected_though_its_profile_has_no_budget_any_more(leader):
    await heard_once(leader, readings=[{"run_uid": "run", "profile": "default", "user": "ada"}])
    assert leader.streams.sandbox("run").proxy_connected


async def test_a_standby_parks_a_stream_to_each_long_run_and_takes_over_with_no_exec_for_it(node):
    node.add("long", containers=("agent", "proxy"))
    node.add("new", age=1)
    await eventually(lambda: node.open == {"long/agent": [relay.PARKED_COMMAND]})

    async with node.leading():
        assert node.open["long/agent"] == [relay.PARKED_COMMAND, b"\n"]
        node.reports["long/agent"].put_nowait(RunnerReport(run_uid="long", outcome="Completed"))
        await eventually(lambda: node.streams.sandbox("long").runner_connected and "new/agent" in node.open)
        assert node.tried.count("long/agent") == 1

    assert not node.streams.sandbox("long").runner
    await eventually(lambda: node.open == {"long/agent": [relay.PARKED_COMMAND]})


async def test_a_standby_hangs_up_on_a_pod_that_has_gone(node):
    node.add("run")
    await eventually(lambda: node.open)
    node.store.pods.forget("run")
    await eventually(lambda: not node.open)


async def test_a_replica_is_prepared_once_each_sandbox_has_had_its_turn(node, monkeypatch):
    for name in ("first", "dead", "last"):
        node.add(name)
    monkeypatch.setattr(turnstile, "LONGEST_TURN_SECONDS", 0.05)
    streams = Streams(None, node.store)
    node.tried.clear()
    serving = asyncio.create_task(streams.serve())
    await streams.is_prepared.wait()
    assert "last/agent" in node.tried
    serving.cancel()
    await asyncio.wait([serving])


@pytest.mark.parametrize(("sent", "passed_on"), [("", ""), ("\nfirst\nsecond\n", "started\nfirst\nsecond\n")])
def test_a_parked_shell_starts_the_relay_only_for_a_line_and_eats_no_more(sent, passed_on):
    shell = relay.PARKED_COMMAND[: -len(relay.COMMAND)]
    done = subprocess.run(
        [*shell, "sh", "-c", "echo started; cat"], input=sent, capture_output=True, text=True
    )
    assert done.stdout == passed_on
