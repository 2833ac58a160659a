"""The controller's view of the cluster, fed by the watches and by the responses to its own writes.

Both can be late, so an object is only ever replaced by a newer one, and a deleted one stays deleted.
"""

import contextlib
import functools
import logging
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from subagent.api.base import Model
from subagent.api.profile import Profile
from subagent.api.run import Run, read_run
from subagent.api.status import ConditionType
from subagent.controller.pod import Pod
from subagent.kube.client import Json
from subagent.kube.resources import PODS, PROFILES, RUNS, Resource

log = logging.getLogger(__name__)

Item = TypeVar("Item", Run, Profile, Pod)
_REMEMBERED_DELETIONS = 500


class Table(Generic[Item]):
    def __init__(self, resource: Resource, parse: Callable[[Json], Item | None]) -> None:
        self.resource = resource
        self.listeners: list[Callable[[Item | None, Item | None], None]] = []
        self._parse: Callable[[Json], Item | None] = parse
        self._namespaces: dict[str, dict[str, Item]] = defaultdict(dict)
        self._by_uid: dict[str, Item] = {}
        self._deleted: OrderedDict[str, Item] = OrderedDict()

    def __iter__(self) -> Iterator[Item]:
        return iter(list(self._by_uid.values()))

    @contextlib.contextmanager
    def listening(self, listener: Callable[[Item | None, Item | None], None]) -> Iterator[None]:
        self.listeners.append(listener)
        try:
            yield
        finally:
            self.listeners.remove(listener)

    def get(self, namespace: str, name: str) -> Item | None:
        return self._namespaces[namespace].get(name)

    def by_uid(self, uid: str | None) -> Item | None:
        return self._by_uid.get(uid or "")

    def within(self, namespace: str) -> list[Item]:
        return list(self._namespaces[namespace].values())

    def last_seen(self, uid: str | None) -> Item | None:
        return self._deleted.get(uid or "")

    def is_behind(self, metadata: Json) -> bool:
        known = self.get(metadata["namespace"], metadata["name"])
        is_newer = not known or int(metadata["resourceVersion"]) > int(known.metadata.resource_version)
        return is_newer and metadata["uid"] not in self._deleted

    def put(self, body: Json) -> None:
        if not self.is_behind(body["metadata"]) or not (item := self._parse(body)):
            return
        _share_field_sets(item)
        old = self.get(item.namespace, item.name)
        if old and old.uid != item.uid:
            self.forget(old.uid)
            old = None
        self._namespaces[item.namespace][item.name] = self._by_uid[item.uid] = item
        self._announce(old, item)

    def restore(self, body: Json) -> None:
        """For an object that was just read. To a watch, leaving its label selector is a deletion."""
        self._deleted.pop(body["metadata"]["uid"], None)
        self.put(body)

    def forget(self, uid: str) -> None:
        if not (old := self._by_uid.pop(uid, None)):
            return
        del self._namespaces[old.namespace][old.name]
        self._deleted[uid] = old
        if len(self._deleted) > _REMEMBERED_DELETIONS:
            self._deleted.popitem(last=False)
        self._announce(old, None)

    def observe(self, event: str | None, body: Json) -> None:
        self.put(body)  # a deleted pod's last state says why it went
        if event == "DELETED" and (known := self.by_uid(body["metadata"]["uid"])):
            was_restored = int(known.metadata.resource_version) > int(body["metadata"]["resourceVersion"])
            if not was_restored:
                self.forget(known.uid)

    def _announce(self, old: Item | None, new: Item | None) -> None:
        for listener in self.listeners:
            listener(old, new)


class Store:
    def __init__(self) -> None:
        self.runs = Table[Run](RUNS, _parse_run)
        self.profiles = Table[Profile](PROFILES, _parse_profile)
        self.pods = Table[Pod](PODS, Pod.model_validate)
        # With these indexes, no reconcile looks at the finished, queued or working runs that pile up.
        self._unfinished: dict[str, dict[str, Run]] = defaultdict(dict)
        self._resuming: dict[tuple[str, str], dict[str, Run]] = {}
        self._pods_by_run: dict[str, dict[str, Pod]] = {}
        self._unclaimed: dict[str, dict[str, Pod]] = defaultdict(dict)
        self._finished_with_pods: dict[str, Run] = {}
        self.runs.listeners.append(self._index_run)
        self.pods.listeners.append(self._index_pod)

    def unfinished(self, namespace: str) -> Iterable[Run]:
        return self._unfinished[namespace].values()

    def successors(self, run: Run) -> list[Run]:
        """The runs that want to resume this one and have not yet left the queue."""
        resuming = self._resuming.get((run.namespace, run.name), {}).values()
        return [each for each in resuming if not (each.is_final or each.status.effective)]

    def pods_of(self, run: Run) -> tuple[Pod, ...]:
        # Anyone may copy a label, so it counts only in the run's own namespace.
        pods = (pod for pod in self._pods_by_run.get(run.uid, {}).values() if pod.namespace == run.namespace)
        return tuple(sorted(pods, key=lambda pod: (pod.created, pod.name)))

    def pool_of(self, profile: Profile) -> list[Pod]:
        unclaimed, uid = self._unclaimed[profile.namespace].values(), profile.uid
        return [pod for pod in unclaimed if any(owner.uid == uid for owner in pod.metadata.owner_references)]

    def finished_with_pods(self, namespace: str) -> list[Run]:
        return [run for run in self._finished_with_pods.values() if run.namespace == namespace]

    def _index_run(self, old: Run | None, new: Run | None) -> None:
        if old:
            self._unfinished[old.namespace].pop(old.uid, None)
            if old.spec.resume_from:
                _unindex(self._resuming, (old.namespace, old.spec.resume_from), old.uid)
        if new and not new.is_final:
            self._unfinished[new.namespace][new.uid] = new
        if new and new.spec.resume_from:
            self._resuming.setdefault((new.namespace, new.spec.resume_from), {})[new.uid] = new
        if run := new or old:
            self._index_finished(run.uid)

    def _index_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.run_uid:
            _unindex(self._pods_by_run, old.run_uid, old.uid)
        elif old:
            del self._unclaimed[old.namespace][old.uid]
        if new and new.run_uid:
            self._pods_by_run.setdefault(new.run_uid, {})[new.uid] = new
        elif new:
            self._unclaimed[new.namespace][new.uid] = new
        for pod in (old, new):
            if pod and pod.run_uid:
                self._index_finished(pod.run_uid)

    def _index_finished(self, run_uid: str) -> None:
        if (run := self.runs.by_uid(run_uid)) and run.is_final and run_uid in self._pods_by_run:
            self._finished_with_pods[run_uid] = run
        else:
            self._finished_with_pods.pop(run_uid, None)


def _share_field_sets(model: Model) -> None:
    """pydantic gives each model a set of its fields' names, which is half of a cached run's memory.

    Few of those sets differ, and a frozen model never changes its own.
    """
    object.__setattr__(model, "__pydantic_fields_set__", _first_set_of(frozenset(model.model_fields_set)))
    for value in vars(model).values():
        for part in value if isinstance(value, list) else (value,):
            if Model in type(part).__mro__:  # isinstance is slow with pydantic's metaclass
                _share_field_sets(part)


@functools.lru_cache(maxsize=1024)
def _first_set_of(names: frozenset[str]) -> set[str]:
    return set(names)


def _unindex(index: dict[Any, dict[str, Any]], key: object, uid: str) -> None:
    del index[key][uid]
    if not index[key]:
        del index[key]


def _parse_run(body: Json) -> Run:
    run = read_run(body)
    if run.unreadable:
        log.warning("Cannot read %s", run.unreadable, extra={"namespace": run.namespace, "run": run.name})
    return _slim(run) if run.is_final else run


def _slim(run: Run) -> Run:
    """Drop what only users read, so that thousands of finished runs take little memory."""
    bulk: dict[str, object] = {"summary": None, "recent_actions": None, "output": None, "question": None}
    archived = run.status.condition(ConditionType.ARCHIVED)
    may_change = archived and (
        archived.status == "Unknown" or (archived.status == "False" and run.status.attach_command)
    )
    if not may_change:
        bulk["conditions"] = ()
    return run.model_copy(
        update={
            "metadata": run.metadata.model_copy(update={"annotations": {}, "labels": {}}),
            "spec": run.spec.model_copy(
                update={"prompt": "", "files": None, "messages": None, "output_schema": None}
            ),
            "status": run.status.model_copy(update=bulk),
        }
    )


def _parse_profile(body: Json) -> Profile | None:
    with contextlib.suppress(ValidationError):
        return Profile.model_validate(body)
    try:
        return Profile.model_validate(body | {"status": {}})  # it follows from the runs, and is written anew
    except ValidationError as error:
        metadata = body["metadata"]
        log.error("Ignoring profile %s/%s: %s", metadata["namespace"], metadata["name"], _first_error(error))
        return None


def _first_error(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
