"""The real controller on a modelled world, with faults between any two of its effects."""

import contextlib
from collections import Counter
from types import SimpleNamespace

from subagent.api import labels
from subagent.controller import needs, validator
from subagent.controller.checks import Checks
from subagent.controller.defaults import RunDefaults
from subagent.controller.effects import Effects
from subagent.controller.lifecycle.decision import Check
from subagent.controller.lifecycle.output import parse
from subagent.controller.reconcilers import Reconcilers
from subagent.controller.report import SandboxStatus
from subagent.controller.store import Store
from subagent.controller.streams import LINGER_SECONDS
from subagent.kube.errors import KubeError, NotFound, Unreachable
from subagent.kube.resources import PODS
from subagent.wire.layout import PROXY_CONTAINER

FAULTS = ("crash before", "crash after", "lose request", "lose response")


class Crash(BaseException):
    pass


def complete(coroutine):
    """Nothing here really waits, so no event loop is needed."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("it waited")


def is_watched(resource, body):
    return resource != PODS or body["metadata"]["labels"].get(labels.MANAGED_BY) == labels.OPERATOR_NAME


class InlineChecks(Checks):
    """The real validator, without its process."""

    def begin(self, run, wanted):
        schema, answer = run.spec.output_schema, wanted.answer
        problem = (
            validator.check_schema(schema)
            if answer is None
            else validator.check_answer(schema, parse(answer))
        )
        self._results[run.uid] = Check(answer, problem or None)
        self._on_done(run)


class Operator:
    """Stands in for Kube, Streams and the work queue. Only what was woken, or is due, is reconciled."""

    def __init__(self, world):
        self.world = world
        self.is_leading = True
        self.fault = None
        self.calls_until_fault = 0
        self.squid_image = RunDefaults.squid_image
        self.restart()

    def restart(self):
        self.store, self.contacts, self.cursors, self.due = Store(), {}, Counter(), {}
        self.commanded = {}
        self.tables = [self.store.runs, self.store.pods, self.store.profiles]
        for table in self.tables:
            self.skip_events(table)
        self.resync()
        defaults = RunDefaults(
            archive=self.world.archive_service, multi_user=self.world.multi_user, squid_image=self.squid_image
        )
        dns = SimpleNamespace(has_service=self._has_service, servers=["10.0.0.10"])
        self.effects = Effects(self, self.store, lambda: self.is_leading, dns, defaults)
        self.reconcilers = Reconcilers(
            self.store,
            self,
            self.effects,
            self._enqueue,
            lambda: self.world.api.now,
            defaults,
            InlineChecks,
        )
        self._term = contextlib.ExitStack()
        self._term.enter_context(self.reconcilers.following())

    def resync(self):
        for table in self.tables:
            objects = self.world.api.objects[table.resource]
            present = {name: body for name, body in objects.items() if is_watched(table.resource, body)}
            for body in present.values():
                table.put(body)
            for item in table:
                if item.name not in present:
                    table.forget(item.metadata.uid)

    def deliver(self, table, again=0):
        history = self.world.api.history[table.resource]
        for event, body in history[max(0, self.cursors[table.resource] - again) :]:
            table.observe(event if is_watched(table.resource, body) else "DELETED", body)
        self.skip_events(table)

    def skip_events(self, table):
        self.cursors[table.resource] = len(self.world.api.history[table.resource])

    def listen(self):
        before, following = dict(self.contacts), {pod.uid for pod in self.store.pods}
        for uid in following | before.keys():
            known = self.sandbox(uid)
            if uid in following and uid in self.world.sandboxes:
                self.contacts[uid] = self._contact(uid, known)
            elif uid in before:
                lost = {"runner_connected": False, "proxy_connected": False, "proxy_called_at": None}
                self.contacts[uid] = known.model_copy(update=lost)
        for uid in sorted(self.contacts):
            if self.contacts[uid] != before.get(uid):
                self.reconcilers.triggers.on_report(uid)

    def _contact(self, uid, known):
        """A proxy is heard only while it is needed, and one step after the report that made it so."""
        now = self.world.api.now
        heard = self.world.sandboxes[uid].contact().model_copy(update={"since": known.since or now})
        if self._needs_proxy(uid, known):
            return heard
        called_at = now if self._needs_proxy(uid, heard) else None
        return heard.model_copy(
            update={"proxy": known.proxy, "proxy_connected": False, "proxy_called_at": called_at}
        )

    def _needs_proxy(self, uid, known):
        run = self.store.runs.by_uid(self.store.pods.by_uid(uid).run_uid)
        profile = run and self.store.profiles.get(run.namespace, run.profile_name)
        lingers = (
            uid in self.commanded and (self.world.api.now - self.commanded[uid]).seconds < LINGER_SECONDS
        )
        return lingers or needs.of_leader(PROXY_CONTAINER, run, profile, known)

    def work(self):
        """Reconcile once each object that is due now. Returns how many there were."""
        now = self.world.api.now
        keys = [key for key, due in self.due.items() if due <= now]
        try:
            for key in sorted(keys, key=self.reconcilers.triggers.priority_of, reverse=True):
                del self.due[key]
                try:
                    again = complete(self.reconcilers.reconcile(key))
                except KubeError:
                    again = now
                if again:
                    self.due.setdefault(key, again)
        except Crash:
            self.restart()
        return len(keys)

    def _enqueue(self, key):
        self.due[key] = self.world.api.now

    async def _has_service(self, host):
        return host in self.world.services

    def _attempt(self, action, *arguments):
        self.calls_until_fault -= 1
        fault = self.fault if self.calls_until_fault == -1 else None
        if fault in ("crash after", "lose response"):
            with contextlib.suppress(KubeError):
                action(*arguments)
        if fault:
            raise Crash if fault.startswith("crash") else Unreachable(fault)
        return action(*arguments)

    def sandbox(self, pod_uid):
        return self.contacts.get(pod_uid, SandboxStatus())

    async def send(self, pod, container, command):
        known = self.sandbox(pod.uid)
        if container == PROXY_CONTAINER:
            self.commanded[pod.uid] = self.world.api.now
        is_open = known.proxy_connected if container == PROXY_CONTAINER else known.runner_connected
        if pod.uid in self.world.sandboxes and is_open:
            self._attempt(self.world.sandboxes[pod.uid].obey, container, command)

    async def get(self, resource, namespace, name):
        return self._attempt(self.world.api.get, resource, name)

    async def find(self, resource, namespace, name):
        with contextlib.suppress(NotFound):
            return await self.get(resource, namespace, name)

    async def request(self, method, path, headers, timeout):
        return self._attempt(self.world.archive.describe, path.rpartition("/")[2])

    async def list_all(self, resource, namespace, labels, metadata_only):
        key, _, value = labels.partition("=")
        found = (
            each for each in self.world.api.objects[resource].values() if key in each["metadata"]["labels"]
        )
        return [each for each in found if value in ("", each["metadata"]["labels"][key])]

    async def create(self, resource, namespace, body):
        return self._attempt(self.world.api.create, resource, body)

    async def replace(self, resource, body):
        return self._attempt(self.world.api.replace, resource, body)

    async def patch(self, resource, namespace, name, patch):
        version = patch["metadata"]["resourceVersion"]
        return self._attempt(self.world.api.patch, resource, name, patch, version)

    async def patch_status(self, resource, namespace, name, fields, version):
        return self._attempt(self.world.api.patch, resource, name, {"status": fields}, version)

    async def replace_status(self, resource, namespace, name, status, version):
        return self._attempt(self.world.api.replace_status, resource, name, status, version)

    async def delete(self, resource, namespace, name, grace=None, resourceVersion=None, uid=None):
        with contextlib.suppress(NotFound):
            return self._attempt(self.world.api.delete, resource, name, resourceVersion)
