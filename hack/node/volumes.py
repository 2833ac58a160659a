"""The node's storage provisioner: a hostPath volume for each claim of the default class.

Kubernetes' own hostPath provisioner makes folders that only root can write, which no sandbox could use.
"""

import asyncio
import logging
import shutil
from contextlib import suppress
from typing import Any

from kubernetes.aio import client, config, watch

from hack.node.layout import VOLUMES
from hack.settings import STORAGE_CLASS

PROVISIONER = "subagent.dev/local"


async def provision(core: client.CoreV1Api, claim: client.V1PersistentVolumeClaim) -> None:
    metadata: Any = claim.metadata
    spec: Any = claim.spec
    if spec.storage_class_name != STORAGE_CLASS or spec.volume_name or metadata.deletion_timestamp:
        return
    folder = VOLUMES / f"pvc-{metadata.uid}"
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    volume: Any = {
        "metadata": {"name": folder.name, "annotations": {"pv.kubernetes.io/provisioned-by": PROVISIONER}},
        "spec": {
            "storageClassName": STORAGE_CLASS,
            "accessModes": spec.access_modes,
            "capacity": {"storage": spec.resources.requests["storage"]},
            "claimRef": {"namespace": metadata.namespace, "name": metadata.name, "uid": metadata.uid},
            "persistentVolumeReclaimPolicy": "Delete",
            "hostPath": {"path": str(folder), "type": "Directory"},
        },
    }
    with suppress(client.exceptions.ConflictException):  # the claim changed again before it was bound
        await core.create_persistent_volume(volume)


async def reclaim(core: client.CoreV1Api, volume: Any) -> None:
    folder = VOLUMES / volume.metadata.name
    if volume.status.phase == "Released" and folder.exists():
        await core.delete_persistent_volume(volume.metadata.name)
        await asyncio.to_thread(shutil.rmtree, folder)


async def follow(core: client.CoreV1Api, listing: Any, handle: Any) -> None:
    """Each new watch starts with all objects, so an error only delays the work."""
    while True:
        try:
            async with watch.Watch().stream(listing, timeout_seconds=240) as events:
                async for event in events:
                    if event["type"] != "DELETED":
                        await handle(core, event["object"])
        except Exception:
            logging.exception("watching again in a second")
            await asyncio.sleep(1)


async def main() -> None:
    await config.load_kube_config()
    async with client.ApiClient() as api:
        storage_class: Any = {
            "metadata": {
                "name": STORAGE_CLASS,
                "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
            },
            "provisioner": PROVISIONER,
        }
        await client.StorageV1Api(api).create_storage_class(storage_class)
        core = client.CoreV1Api(api)
        await asyncio.gather(
            follow(core, core.list_persistent_volume_claim_for_all_namespaces, provision),
            follow(core, core.list_persistent_volume, reclaim),
        )


if __name__ == "__main__":
    asyncio.run(main())
