"""The work queue, the store, the resync and the Lease."""

import asyncio
import contextlib
import contextvars
import json
import time
from types import SimpleNamespace

import kopf
import pytest

from subagent.controller import watches
from subagent.controller.election import Election
from subagent.controller.queue import Key, Priority, WorkQueue
from subagent.controller.resync import Resync
from subagent.controller.store import Store
from subagent.kube.errors import Forbidden, NotFound, Unreachable
from subagent.kube.lease import Lease, Timing
from subagent.kube.resources import LEASES, RUNS
from tests.unit.client.fake_api import eventually
from tests.unit.controller.world import NAMESPACE, World


async def nothing():
    pass


class Kube:
    def __init__(self, api):
        self.api = api
        self.hangs = False
        self.may_watch = True

    async def find(self, resource, namespace, name):
        if self.hangs:
            await asyncio.Event().wait()
        try:
            return self.api.get(resource, name)
        except NotFound:
            return None

    @contextlib.asynccontextmanager
    async def stream(self, method, path, params):
        """A watch of the Lease."""

        async def readline(max_line_length):
            await self.change_since(params["resourceVersion"])
            return json.dumps({"type": "MODIFIED", "object": self.api.get(LEASES, "lock")}).encode()

        if not self.may_watch:
            raise Forbidden(403, "no right to watch")
        yield SimpleNamespace(content=SimpleNamespace(readline=readline))

    async def change_since(self, version):
        await eventually(lambda: self.api.get(LEASES, "lock")["metadata"]["resourceVersion"] != version)

    async def create(self, resource, namespace, body):
        return self.api.create(resource, body)

    async def replace(self, resource, body):
        return self.api.patch(resource, body["metadata"]["name"], body, body["metadata"]["resourceVersion"])

    async def pages(self, resource, namespace, **_):
        yield {"items": list(self.api.objects[resource].values())}


async def pass_ticks(count):
    for _ in range(count):
        await asyncio.sleep(0)


async def test_a_key_is_never_reconciled_twice_at_once_and_a_failure_is_retried():
    key, log, done = Key("kind", "namespace", "name"), [], asyncio.Event()

    async def reconcile(_):
        log.append("begin")
        if len(log) == 1:
            queue.add(key)
            queue.add(key)
        await asyncio.sleep(0)
        log.append("end")
        if len(log) == 4:
            raise Unreachable("down")
        if len(log) == 6:
            done.set()

    queue = WorkQueue(reconcile, lambda _: Priority.NORMAL)
    queue.add(key)
    workers = asyncio.create_task(queue.serve(nothing))
    await done.wait()
    workers.cancel()
    assert log == ["begin", "end"] * 3


async def test_urgent_work_passes_a_backlog_whose_workers_are_all_busy():
    priorities, begun, never = {}, [], asyncio.Event()

    async def reconcile(key):
        begun.append(key.name)
        await never.wait()

    queue = WorkQueue(reconcile, lambda key: priorities.get(key.name, Priority.LOW))
    workers = asyncio.create_task(queue.serve(nothing))
    for number in range(1000):
        queue.add(Key("kind", "namespace", f"queued-{number}"))
    await pass_ticks(10)
    priorities["queued-999"] = Priority.HIGH
    queue.add(Key("kind", "namespace", "queued-999"))
    await pass_ticks(10)
    assert begun == ["queued-0", "queued-1", "queued-999"]

    never.set()
    await eventually(lambda: not len(queue))
    workers.cancel()
    assert len(begun) == 1000


def test_the_store_never_goes_back_in_time():
    world, store = World(), Store()
    old = world.submit("run")
    new = world.api.patch(RUNS, "run", {"spec": {"cancel": True}})
    store.runs.put(new)
    store.runs.put(old)
    assert store.runs.get(NAMESPACE, "run").spec.cancel
    store.runs.observe("DELETED", new)
    store.runs.put(new)
    assert store.runs.get(NAMESPACE, "run") is None


def test_a_spec_that_our_models_cannot_read_fails_the_run_by_name(stage):
    status = stage.start(timeoutSeconds="soon")
    assert (status.reason, "spec.timeoutSeconds" in status.message) == ("InvalidSpec", True)


async def test_a_resync_notices_what_a_watch_gap_hid():
    world, store = World(), Store()
    store.runs.put(world.submit("deleted"))
    store.profiles.put(world.api.get(store.profiles.resource, "default"))
    world.api.delete(RUNS, "deleted")
    world.submit("created")
    resync = Resync(Kube(world.api), store, [NAMESPACE], seconds=1)
    assert resync.unready
    assert await resync.catch_up() == 2
    assert [run.name for run in store.runs] == ["created"]
    assert (await resync.catch_up(), resync.unready) == (0, None)


async def test_a_new_leader_does_not_wait_for_a_periodic_check(monkeypatch):
    monkeypatch.setattr("subagent.controller.resync._WATCH_GRACE_SECONDS", 10_000)
    world, store = World(), Store()
    resync = Resync(Kube(world.api), store, [NAMESPACE], seconds=0)
    checks = asyncio.create_task(resync.serve())
    await eventually(lambda: not resync.unready)
    world.submit("unseen")
    await pass_ticks(20)  # for the check to find it, and to begin its wait for the watch

    assert await asyncio.wait_for(resync.catch_up(), 30) == 1
    checks.cancel()


async def test_watches_that_keep_missing_changes_fail_the_probes(monkeypatch):
    monkeypatch.setattr("subagent.controller.resync._WATCH_GRACE_SECONDS", 0)
    world = World()
    resync = Resync(Kube(world.api), Store(), [NAMESPACE], seconds=0.001)
    checks = asyncio.create_task(resync.serve())
    for number in range(10_000):
        world.submit(f"run-{number}")
        await asyncio.sleep(0)
        if resync.dead:
            break
    checks.cancel()
    assert "watches missed" in resync.dead
    assert resync.unready


def test_a_replica_whose_lease_ran_out_writes_and_sends_nothing(stage):
    stage.start("cancelled")
    stage.api.patch(RUNS, "cancelled", {"spec": {"cancel": True}})
    stage.world.submit("new")
    writes = sum(map(len, stage.api.history.values()))

    stage.operator.is_leading = False
    stage.go(5)

    assert sum(map(len, stage.api.history.values())) == writes
    assert stage.sandbox("cancelled").is_working and stage.sandbox("cancelled").proxy.armed


@pytest.fixture
def leases():
    api = World().api
    timing = Timing(duration=1, renew_deadline=0.5, renew_every=0.01, retry_every=0.01)
    kubes = [Kube(api), Kube(api)]
    return (
        api,
        kubes[0],
        *(Lease(kube, NAMESPACE, "lock", name, timing) for kube, name in zip(kubes, "ab", strict=True)),
    )


async def test_a_leader_whose_renewal_hangs_has_stopped_before_the_next_one_starts(leases):
    _, first_kube, first, second = leases
    await first.acquire()
    first_kube.hangs = True
    holding = asyncio.create_task(first.hold())
    await second.acquire()
    assert not first.is_held
    await holding


async def test_the_lease_is_renewed_while_the_main_loop_is_blocked_and_released_after_the_work_ends():
    api, seen = World().api, asyncio.Queue()

    def holder():
        return api.get(LEASES, "lock")["spec"]["holderIdentity"]

    async def connect():
        return contextlib.nullcontext(Kube(api))

    async def lead(is_leading):
        wanted, give_up_at = len(api.history[LEASES]) + 5, time.monotonic() + 60
        while len(api.history[LEASES]) < wanted and time.monotonic() < give_up_at:
            time.sleep(0.01)
        seen.put_nowait(len(api.history[LEASES]) >= wanted and is_leading())
        try:
            await asyncio.Event().wait()
        finally:
            seen.put_nowait(holder())

    election = Election(connect, lambda kube: Lease(kube, NAMESPACE, "lock", "a", Timing(renew_every=0.01)))
    serving = asyncio.create_task(election.serve(nothing, lead))
    assert await seen.get() is True
    serving.cancel()
    await asyncio.wait([serving])
    assert (await seen.get(), holder()) == ("a", "")


async def test_a_released_lease_is_free_at_once(leases):
    api, _, first, _ = leases
    await first.acquire()
    await first.release()
    assert (first.is_held, api.get(LEASES, "lock")["spec"]["holderIdentity"]) == (False, "")


async def test_a_late_renewal_does_not_undo_the_release():
    api = World().api
    kube = Kube(api)
    lease = Lease(kube, NAMESPACE, "lock", "a")
    await lease.acquire()

    async def overtaken(resource, body):
        del kube.replace
        api.patch(LEASES, "lock", {"spec": {"renewTime": "later"}})
        await kube.replace(resource, body)

    kube.replace = overtaken
    await lease.release()
    assert api.get(LEASES, "lock")["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize(("may_watch", "retry_every"), [(True, 10_000), (False, 0.01)], ids=["watch", "poll"])
async def test_a_standby_takes_a_released_lease_without_waiting_for_it_to_expire(may_watch, retry_every):
    kube, timing = Kube(World().api), Timing(duration=10_000, retry_every=retry_every)
    kube.may_watch = may_watch
    leader, standby = (Lease(kube, NAMESPACE, "lock", name, timing) for name in "ab")
    await leader.acquire()
    waiting = asyncio.create_task(standby.acquire())
    await asyncio.sleep(0)
    assert not standby.is_held

    await leader.release()

    await asyncio.wait_for(waiting, 30)
    assert standby.is_held


@pytest.fixture
async def standby():
    """Its Kube, and the task that waits for a Lease that another holds. `kube.change` ends each watch."""
    kube, timing = Kube(World().api), Timing(duration=10_000, retry_every=10_000)
    await Lease(kube, NAMESPACE, "lock", "leader", timing).acquire()
    kube.change = asyncio.Event()
    kube.change_since = lambda _: kube.change.wait()
    waiting = asyncio.create_task(Lease(kube, NAMESPACE, "lock", "standby", timing).acquire())
    await pass_ticks(5)
    yield kube, waiting
    waiting.cancel()


@pytest.mark.parametrize("ticks", range(3))
async def test_a_standby_that_is_stopped_just_as_the_lease_changes_stops(standby, ticks):
    kube, waiting = standby
    kube.change.set()
    kube.change = asyncio.Event()
    await pass_ticks(ticks)
    waiting.cancel()
    await pass_ticks(10)
    assert waiting.cancelled()


async def test_a_standby_that_cannot_read_the_lease_pauses_before_it_tries_again(standby):
    kube, _ = standby
    attempts = []

    async def fail(*_):
        attempts.append(None)
        await asyncio.sleep(0)
        raise Unreachable("down")

    kube.find = fail
    kube.change.set()
    await pass_ticks(100)
    assert len(attempts) == 1


async def test_a_later_wish_for_a_key_does_not_put_off_an_earlier_one():
    done, soon, never = [], Key("Run", NAMESPACE, "soon"), Key("Run", NAMESPACE, "never")

    async def reconcile(key):
        done.append(key)

    queue = WorkQueue(reconcile, lambda key: Priority.NORMAL)
    serving = asyncio.create_task(queue.serve(nothing))
    for key, seconds in ((never, 3600), (soon, 3600), (soon, 0.01), (soon, 3600)):
        queue.add_after(key, seconds)
    await eventually(lambda: done)
    serving.cancel()
    assert done == [soon]


async def test_what_a_watch_event_starts_does_not_keep_kopfs_context_with_its_copy_of_the_object():
    world, store, registry, inherited = World(), Store(), kopf.OperatorRegistry(), []
    world.submit("run")
    store.runs.listeners.append(lambda *_: inherited.append(dict(contextvars.copy_context())))
    watches._feed(registry, store.runs)
    [handler] = registry._watching.get_all_handlers()
    contextvars.ContextVar("cause").set("the whole body")

    await handler.fn(event={"type": "ADDED", "object": world.api.get(RUNS, "run")})

    assert inherited == [{}]


async def test_only_the_highest_priority_is_served_while_a_new_leader_catches_up():
    done, caught_up = [], asyncio.Event()

    async def reconcile(key):
        done.append(key.name)

    queue = WorkQueue(reconcile, lambda key: Priority[key.name])
    for priority in Priority:
        queue.add(Key("SubAgentRun", NAMESPACE, priority.name))
    serving = asyncio.create_task(queue.serve(caught_up.wait))
    await eventually(lambda: done)
    assert (done, len(queue)) == (["HIGH"], 3)
    caught_up.set()
    await eventually(lambda: len(done) == 4)
    serving.cancel()


def test_cached_runs_share_their_sets_of_field_names_and_a_copy_leaves_those_alone():
    world, store = World(), Store()
    for name in ("one", "other"):
        world.submit(name)
        store.runs.put(world.api.get(RUNS, name))
    one, other = (run.spec for run in store.runs)
    assert one.model_fields_set is other.model_fields_set
    assert "cancel" in one.model_copy(update={"cancel": True}).model_fields_set
    assert "cancel" not in other.model_fields_set
