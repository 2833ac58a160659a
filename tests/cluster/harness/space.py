import uuid
from collections import defaultdict

from hack import objects
from hack.scripted import KEY
from subagent.api import labels
from subagent.api.base import API_VERSION
from subagent.api.profile import Profile
from subagent.api.run import DEFAULT_PROFILE, Run
from tests.cluster.harness.kubectl import Kubectl
from tests.cluster.harness.operator import LocalOperator
from tests.cluster.harness.runs import RunHandle
from tests.cluster.harness.waiting import eventually

# Long enough to look into a sandbox on a busy machine. Clean-up deletes it sooner.
KEEP_ALIVE_SECONDS = 120


def unique(prefix="test"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def merged(base, changes):
    """As a JSON merge patch: None removes a field."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key, {}), value) if isinstance(value, dict) else value
    return result


def manifest(kind, name, **fields):
    api_version = API_VERSION if kind in (Run.KIND, Profile.KIND) else "v1"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


class Space:
    """Creates objects with unique names in a namespace that an operator serves, and deletes them at the end.

    Spec fields are keyword arguments, spelled as in YAML.
    """

    def __init__(self, namespace, operator):
        self.namespace = namespace
        self.operator = operator
        self.kubectl = Kubectl(namespace)
        self.runs = []
        self._created = defaultdict(list)
        self._plain_profile = None

    @classmethod
    def in_new_namespace(cls, make_operator):
        """Prepared as `agents` is: Pod Security `restricted`, the model's Secret and a default profile."""
        name = unique("scratch")
        profile = manifest(Profile.KIND, DEFAULT_PROFILE, spec=objects.profile_spec(objects.SCRIPTED_POD_URL))
        profile["metadata"]["namespace"] = name
        # An operator outside the cluster cannot ask its DNS whether `scripted.scripted` is a Service.
        servers = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": objects.SCRIPTED}}}
        profile["spec"]["network"] = {"egress": [{"to": [servers]}]}
        objects.apply(objects.namespace(name), objects.model_secret(name, KEY), profile)
        return cls(name, make_operator(name))

    def create(self, whole_manifest):
        """Creates any object in this namespace and returns its name."""
        name = self.kubectl.create(whole_manifest)["metadata"]["name"]
        self._created[whole_manifest["kind"]].append(name)
        return name

    def secret(self, name=None, /, **data):
        return self.create(manifest("Secret", name or unique("secret"), stringData=data))

    def config_map(self, name=None, /, **data):
        return self.create(manifest("ConfigMap", name or unique("config"), data=data))

    def claim(self):
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return self.create(manifest("PersistentVolumeClaim", unique("claim"), spec=spec))

    def profile(self, name=None, /, **changes):
        """A copy of `default` with these changes merged in. Returns its name."""
        default = self.kubectl.get("profile", DEFAULT_PROFILE)["spec"]
        spec = merged(merged(default, {"defaults": {"keepAliveSeconds": KEEP_ALIVE_SECONDS}}), changes)
        return self.create(manifest(Profile.KIND, name or unique("profile"), spec=spec))

    def pool(self, profile):
        """The profile's unclaimed pods, without those that are being deleted."""
        pods = self.kubectl.list("pod", f"{labels.MANAGED_SELECTOR},!{labels.RUN_UID}")
        owned = (pod for pod in pods if pod["metadata"]["ownerReferences"][0]["name"] == profile)
        return [pod for pod in owned if "deletionTimestamp" not in pod["metadata"]]

    def await_warm_pod(self, profile):
        """The profile's count is written late, so alone it may still speak of a pod that was claimed."""

        def is_ready():
            is_running = any(pod["status"]["phase"] == "Running" for pod in self.pool(profile))
            return is_running and self.kubectl.get("profile", profile).get("status", {}).get("ready")

        eventually(is_ready, "a warm pod")

    def run(self, prompt, *, name=None, **spec):
        """Creates a run. Unless it names a profile or resumes a run, it gets one of this test's own."""
        if not spec.keys() & {"profile", "resumeFrom"}:
            spec["profile"] = self._plain_profile = self._plain_profile or self.profile()
        created = self.kubectl.create(
            manifest(Run.KIND, name or unique("run"), spec=merged({"prompt": prompt}, spec))
        )
        return self.adopt(created["metadata"]["name"])

    def adopt(self, name):
        """A handle on a run that something else created. It too is diagnosed and deleted."""
        self.runs.append(RunHandle(self.kubectl, name))
        return self.runs[-1]

    def diagnose(self):
        parts = {f"run {run.name}": run.diagnose() for run in self.runs[-4:]}
        words = [run.name for run in self.runs] + ["ERROR", "Traceback", '"error"']
        lines = self.operator.log().splitlines()
        if not isinstance(self.operator, LocalOperator):
            lines = [line for line in lines if any(word in line for word in words)]
        return parts | {"operator log": "\n".join(line[:2000] for line in lines[-50:])}

    def close(self):
        for run in self.runs:
            for terminal in run.terminals:
                terminal.close()
        doomed = [f"{Run.KIND}/{run.name}" for run in self.runs]
        doomed += [f"{kind}/{name}" for kind, names in self._created.items() for name in names]
        if doomed:
            self.kubectl("delete", "--ignore-not-found", "--wait=false", *doomed)
