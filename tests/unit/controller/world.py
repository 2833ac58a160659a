"""A model of the API server, the kubelet and the sandboxes, for the real store, reconciler and effects."""

import itertools
import json
import pickle
import re
import uuid
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from subagent.api import labels
from subagent.kube.errors import Conflict, NotFound, api_error
from subagent.kube.resources import CLAIMS, CONFIG_MAPS, PODS, PROFILES, RUNS
from tests.unit.controller.modelled_archive import Archive
from tests.unit.controller.modelled_sandbox import Sandbox

NAMESPACE = "agents"
WITH_PULL_REQUEST = {
    "workspace": {"git": {"url": "https://github.com/a/b", "secretRef": {"name": "git"}}},
    "pullRequest": {},
}
ETCD_LIMIT = 1536 * 1024


def clone(body):
    return pickle.loads(pickle.dumps(body))  # several times faster than deepcopy


def merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value


def over_quota(resource):
    return api_error(403, f'{resource.plural} "one-more" is forbidden: exceeded quota: few', resource.plural)


def encoded_size(body):
    """As Go's JSON encoder writes it."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    return len(re.sub("[<>&\u2028\u2029]", "uXXXX_", text).encode())


class ApiServer:
    """Versions and preconditions as in Kubernetes, but no validation: a final phase could change here."""

    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.objects = defaultdict(dict)
        self.history = defaultdict(list)
        self.rejections = {}  # the error for a create, by resource
        self.refused = 0
        self.pod_quota = 1000
        self._versions = itertools.count(1)

    def get(self, resource, name):
        if name not in self.objects[resource]:
            raise NotFound(404, f"{name} not found")
        return clone(self.objects[resource][name])

    def create(self, resource, body):
        if resource in self.rejections:
            self.refused += 1
            raise self.rejections[resource]
        if resource == PODS and len(self.objects[PODS]) >= self.pod_quota:
            raise over_quota(PODS)
        body, number = json.loads(json.dumps(body)), next(self._versions)
        metadata = body["metadata"]
        metadata.setdefault("name", f"{metadata.get('generateName')}{number}")
        if metadata["name"] in self.objects[resource]:
            raise Conflict(409, "already exists")
        metadata |= {"namespace": NAMESPACE, "uid": str(uuid.UUID(int=number)), "generation": 1}
        metadata["creationTimestamp"] = self.now.isoformat()
        return self._save(resource, body)

    def patch(self, resource, name, patch, version=None):
        body = self._current(resource, name, version)
        merge(body, patch)
        body["metadata"]["generation"] += "spec" in patch
        return self._save(resource, body)

    def replace(self, resource, body):
        old = self._current(resource, body["metadata"]["name"], body["metadata"].get("resourceVersion"))
        return self._save(resource, clone(body) | {"metadata": old["metadata"] | body["metadata"]})

    def replace_status(self, resource, name, status, version):
        body = self._current(resource, name, version)
        if encoded_size(body | {"status": status}) > ETCD_LIMIT:
            raise api_error(500, "etcdserver: request is too large")
        return self._save(resource, body | {"status": status})

    def delete(self, resource, name, version=None):
        body = self._current(resource, name, version)
        if resource == PODS:
            grace_ends = (self.now + timedelta(seconds=10)).isoformat()
            return self.patch(PODS, name, {"metadata": {"deletionTimestamp": grace_ends}})
        self.remove(resource, name)
        return body

    def remove(self, resource, name):
        self._save(resource, self.get(resource, name), "DELETED")
        del self.objects[resource][name]

    def _current(self, resource, name, version):
        body = self.get(resource, name)
        if version not in (None, body["metadata"]["resourceVersion"]):
            raise Conflict(409, "changed")
        return body

    def _save(self, resource, body, event="MODIFIED"):
        body["metadata"]["resourceVersion"] = str(next(self._versions))
        self.objects[resource][body["metadata"]["name"]] = body
        self.history[resource].append((event, body))
        return clone(body)


class World:
    def __init__(self, archive=False, multi_user=False, **profile):
        self.multi_user = multi_user
        self.api = ApiServer()
        self.archive = Archive(self.api)
        self.archive_service = "system/archive" if archive else None
        self.sandboxes = {}
        self.starts = Counter()
        self.prompts = Counter()  # how often each run's task was given to an agent
        self.answers = {}
        self.heard = defaultdict(list)  # the messages that each run's agents were given
        self.billed = Counter()  # what the model has charged, by user
        self.pull_requests = {}  # their numbers, by branch
        self.cut_off = []  # sandboxes that run on, on a node that nobody reaches
        self.services = set()  # what the cluster's DNS knows
        self.vanished = set()  # runs whose pod went before anybody could read it
        self.api.create(PROFILES, {"metadata": {"name": "default"}, "spec": {"image": "sandbox", **profile}})

    @property
    def pods(self):
        return list(self.api.objects[PODS].values())

    @property
    def runs(self):
        return list(self.api.objects[RUNS].values())

    def submit(self, name, **spec):
        return self.api.create(RUNS, {"metadata": {"name": name}, "spec": {"prompt": "Go.", **spec}})

    def send(self, name, text):
        earlier = self.api.get(RUNS, name)["spec"].get("messages", [])
        messages = [*earlier, {"id": f"m{len(earlier) + 1}", "text": text}]
        self.api.patch(RUNS, name, {"spec": {"messages": messages}})

    def run_kubelet(self):
        for sandbox in self.sandboxes.values():
            sandbox.launch()
            sandbox.read_messages()
            sandbox.push()
            sandbox.call_host()
            if sandbox.runner.outcome or sandbox.runner.suspended:
                sandbox.checkpoint(sealed=True)
        for pod in self.pods:
            name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
            if "deletionTimestamp" in pod["metadata"]:
                self.terminate(pod)
                self.api.remove(PODS, name)
            elif "status" not in pod:
                self.sandboxes[uid] = Sandbox(self, uid)
                states = [{"name": each, "state": {"running": {}}} for each in ("agent", "proxy")]
                status = {"phase": "Running", "containerStatuses": states}
                self.api.patch(PODS, name, {"spec": {"nodeName": "node"}, "status": status})

    def collect_garbage(self):
        owners = {
            each["metadata"]["uid"] for kind in (RUNS, PROFILES) for each in self.api.objects[kind].values()
        }
        for resource in (PODS, CONFIG_MAPS, CLAIMS):
            for name, body in list(self.api.objects[resource].items()):
                owner = body["metadata"].get("ownerReferences", [{}])[0].get("uid")
                if owner and owner not in owners and "deletionTimestamp" not in body["metadata"]:
                    self.api.delete(resource, name)

    def evict(self, pod, reason="EvictionByEvictionAPI"):
        conditions = [{"type": "DisruptionTarget", "status": "True", "reason": reason}]
        if "status" in pod:
            self.api.patch(PODS, pod["metadata"]["name"], {"status": {"conditions": conditions}})
        self.api.delete(PODS, pod["metadata"]["name"])

    def terminate(self, pod, **status):
        """SIGTERM."""
        if sandbox := self.sandboxes.get(pod["metadata"]["uid"]):
            sandbox.checkpoint(sealed=True)
        self.kill(pod, "Completed", **status)

    def kill(self, pod, how="OOMKilled", **status):
        """The containers end and the pod stays, with the runner's termination message."""
        if sandbox := self.sandboxes.pop(pod["metadata"]["uid"], None):
            end = {"terminated": {"reason": how, "message": sandbox.runner.model_dump_json()}}
            states = [{"name": "agent", "state": end}]
            if how == "Completed" and (proxy := sandbox.proxy).run_uid:
                sandbox.close_meter()
                word = sandbox.proxy.readings[-1].model_dump() if proxy.readings else {}
                message = json.dumps(word | {"run_uid": proxy.run_uid, "tokens": proxy.tokens})
                states.append({"name": "proxy", "state": {"terminated": {"message": message}}})
            status |= {"phase": "Failed", "containerStatuses": states}
            self.api.patch(PODS, pod["metadata"]["name"], {"status": status})

    def lose(self, pod):
        self.sandboxes.pop(pod["metadata"]["uid"], None)
        self.vanished.add(pod["metadata"]["labels"].get(labels.RUN_UID))
        self.api.remove(PODS, pod["metadata"]["name"])
