"""Every write that the controller makes. Each response goes into the store, ahead of the watch."""

import contextlib
from collections.abc import Callable
from typing import Any

from subagent.api import labels
from subagent.api.profile import Profile, ProfileStatus
from subagent.api.run import Run
from subagent.api.status import RunStatus
from subagent.controller.pod import Pod
from subagent.controller.store import Store
from subagent.kube.client import Json, Kube
from subagent.kube.errors import Conflict, KubeError, NotFound
from subagent.kube.resources import CLAIMS, CONFIG_MAPS, NETWORK_POLICIES, PODS, PROFILES, RUNS, Resource
from subagent.sandbox import objects
from subagent.sandbox.bundle import bundle
from subagent.sandbox.names import owned_by
from subagent.sandbox.plan import Plan
from subagent.sandbox.pod import run_pod, warm_pod


class NotLeading(KubeError):
    """The Lease ran out, and another replica may be acting."""


class Effects:
    def __init__(self, kube: Kube, store: Store, is_leading: Callable[[], bool]) -> None:
        self._unguarded_kube = kube
        self._store = store
        self._is_leading = is_leading
        # Shared objects that are known to exist, by the profile's UID, since a namespace can be recreated.
        self._shared: set[tuple[str, str]] = set()

    def require_leadership(self) -> None:
        if not self._is_leading():
            raise NotLeading("this replica no longer holds the Lease")

    @property
    def _kube(self) -> Kube:
        self.require_leadership()
        return self._unguarded_kube

    async def write_status(self, run: Run, status: RunStatus) -> None:
        version = run.metadata.resource_version
        self._store.runs.put(
            await self._kube.replace_status(RUNS, run.namespace, run.name, status.to_json(), version)
        )

    async def amend_status(self, run: Run, fields: dict[str, Any]) -> None:
        version = run.metadata.resource_version
        self._store.runs.put(await self._kube.patch_status(RUNS, run.namespace, run.name, fields, version))

    async def write_profile_status(self, profile: Profile, status: ProfileStatus) -> None:
        namespace, name, version = profile.namespace, profile.name, profile.metadata.resource_version
        self._store.profiles.put(
            await self._kube.replace_status(PROFILES, namespace, name, status.to_json(), version)
        )

    async def delete_run(self, run: Run) -> None:
        await self._kube.delete(RUNS, run.namespace, run.name, resourceVersion=run.metadata.resource_version)

    async def save_mcp_config(self, plan: Plan, proxied: bool) -> None:
        config_map = objects.config_map(plan, proxied)
        try:
            await self._kube.create(CONFIG_MAPS, plan.run.namespace, config_map)
        except Conflict:
            await self._kube.replace(CONFIG_MAPS, config_map)

    async def create_run_pod(self, plan: Plan) -> None:
        if plan.new_claim:
            await self._ensure(CLAIMS, objects.claim(plan))
        await self._create_pod(plan.profile, run_pod(plan))

    async def create_warm_pod(self, profile: Profile) -> None:
        await self._create_pod(profile, warm_pod(profile))

    async def claim_pod(self, run: Run, pod: Pod) -> None:
        handover = _handover(run, pod.metadata.resource_version)
        try:
            self._store.pods.put(await self._kube.patch(PODS, pod.namespace, pod.name, handover))
        except NotFound:
            self._store.pods.forget(pod.uid)

    async def adopt_claim(self, run: Run, name: str) -> None:
        """Raises NotFound if the claim has gone or is going."""
        metadata = (await self._kube.get(CLAIMS, run.namespace, name))["metadata"]
        if metadata.get("deletionTimestamp"):
            raise NotFound(404, f"claim {name} is being deleted")
        if metadata.get("labels", {}).get(labels.RUN_UID) != run.uid:
            await self._kube.patch(CLAIMS, run.namespace, name, _handover(run, metadata["resourceVersion"]))

    async def delete_pod(self, pod: Pod) -> None:
        version = pod.metadata.resource_version
        if going := await self._kube.delete(PODS, pod.namespace, pod.name, resourceVersion=version):
            self._store.pods.put(going)
        else:
            self._store.pods.forget(pod.uid)

    async def sweep_shared(self, namespace: str | None) -> None:
        """Delete the bundles and policies that nothing needs, and restore those that somebody deleted."""
        present = set()
        for resource in (CONFIG_MAPS, NETWORK_POLICIES):
            for item in await self._kube.list_all(
                resource, namespace, labels=labels.SHARED, metadata_only=True
            ):
                where, name = item["metadata"]["namespace"], item["metadata"]["name"]
                if self._is_needed(where, name):
                    present.add((where, name))
                else:
                    # A profile that is edited back would need it again.
                    self._shared = {each for each in self._shared if each[1] != name}
                    await self._kube.delete(resource, where, name, uid=item["metadata"]["uid"])
        self._shared = {each for each in self._shared if self._store.profiles.by_uid(each[0])}
        for profile in self._store.profiles.within(namespace) if namespace else self._store.profiles:
            for name in filter(None, (bundle().name, objects.policy_name(profile))):
                if (profile.namespace, name) in present:
                    self._shared.add((profile.uid, name))
                else:
                    self._shared.discard((profile.uid, name))
            if self._store.pods.within(profile.namespace):
                await self._ensure_shared(profile)

    def _is_needed(self, namespace: str, name: str) -> bool:
        profiles, pods = self._store.profiles.within(namespace), self._store.pods.within(namespace)
        return any(name in (bundle().name, objects.policy_name(profile)) for profile in profiles) or any(
            pod.mounts(name) or pod.metadata.labels.get(labels.NETWORK) == name for pod in pods
        )

    async def _create_pod(self, profile: Profile, manifest: Json) -> None:
        await self._ensure_shared(profile)
        self._store.pods.put(await self._kube.create(PODS, profile.namespace, manifest))

    async def _ensure_shared(self, profile: Profile) -> None:
        uid, policy = profile.uid, objects.policy_name(profile)
        if (uid, bundle().name) not in self._shared:
            await self._ensure(CONFIG_MAPS, objects.bundle_config_map(profile.namespace))
            self._shared.add((uid, bundle().name))
        if policy and (uid, policy) not in self._shared:
            await self._ensure(NETWORK_POLICIES, objects.network_policy(profile, policy))
            self._shared.add((uid, policy))

    async def _ensure(self, resource: Resource, manifest: Json) -> None:
        with contextlib.suppress(Conflict):
            await self._kube.create(resource, manifest["metadata"]["namespace"], manifest)


def _handover(run: Run, resource_version: str) -> Json:
    owners = [owner.to_json() for owner in owned_by(run)]
    return {
        "metadata": {
            "resourceVersion": resource_version,
            "labels": {labels.RUN_UID: run.uid},
            "ownerReferences": owners,
        }
    }
