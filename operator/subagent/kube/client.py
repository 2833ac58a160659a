"""Requests to the API server, with objects as plain JSON."""

from collections.abc import AsyncIterator
from typing import Any

from subagent.kube.errors import NotFound, Unreachable
from subagent.kube.resources import Resource
from subagent.kube.transport import Transport

Json = dict[str, Any]

METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_MERGE = {"Content-Type": "application/merge-patch+json"}
_PAGE_SIZE = 250


class Kube(Transport):
    """Use as `async with await Kube.connect() as kube`. A call raises KubeError."""

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Json:
        return await self.request("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, namespace: str | None, name: str) -> Json | None:
        try:
            return await self.get(resource, namespace, name)
        except NotFound:
            return None

    async def served_plurals(self, root: str) -> set[str]:
        try:
            return {each["name"] for each in (await self.request("GET", root))["resources"]}
        except NotFound:
            return set()

    async def pages(
        self,
        resource: Resource,
        namespace: str | None,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        size: int = _PAGE_SIZE,
    ) -> AsyncIterator[Json]:
        """Yield a consistent list, a page at a time."""
        params = {"limit": str(size), "labelSelector": labels, "fieldSelector": fields}
        headers = {"Accept": METADATA_ONLY} if metadata_only else {}
        while True:
            page = await self.request("GET", resource.path(namespace), params=params, headers=headers)
            yield page
            if not page["metadata"].get("continue"):
                return
            params["continue"] = page["metadata"]["continue"]

    async def list_all(
        self, resource: Resource, namespace: str | None, *, labels: str = "", metadata_only: bool = False
    ) -> list[Json]:
        pages = self.pages(resource, namespace, labels=labels, metadata_only=metadata_only)
        return [item async for page in pages for item in page["items"] or []]

    async def create(
        self,
        resource: Resource,
        namespace: str | None,
        body: Json,
        dry_run: bool = False,
        *,
        strict: bool = False,
    ) -> Json:
        """Unless `strict`, the API server drops the fields that it does not know."""
        params = ({"dryRun": "All"} if dry_run else {}) | ({"fieldValidation": "Strict"} if strict else {})
        return await self.request("POST", resource.path(namespace), body, params=params)

    async def replace(self, resource: Resource, body: Json) -> Json:
        metadata = body["metadata"]
        return await self.request("PUT", resource.path(metadata["namespace"], metadata["name"]), body)

    async def patch(self, resource: Resource, namespace: str, name: str, patch: Json) -> Json:
        """A merge patch. Put `metadata.resourceVersion` or `uid` in it to get a Conflict on a change."""
        return await self.request("PATCH", resource.path(namespace, name), patch, headers=_MERGE)

    async def patch_status(
        self, resource: Resource, namespace: str, name: str, fields: Json, resource_version: str
    ) -> Json:
        """Merge these fields into the status, unless the object has changed."""
        patch = {"metadata": {"resourceVersion": resource_version}, "status": fields}
        return await self.request("PATCH", f"{resource.path(namespace, name)}/status", patch, headers=_MERGE)

    async def replace_status(
        self, resource: Resource, namespace: str, name: str, status: Json, resource_version: str
    ) -> Json:
        """Replace the whole status without sending the spec, unless the object has changed."""
        patch = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]
        headers = {"Content-Type": "application/json-patch+json"}
        return await self.request("PATCH", f"{resource.path(namespace, name)}/status", patch, headers=headers)

    async def delete(
        self, resource: Resource, namespace: str, name: str, grace: int | None = None, **preconditions: str
    ) -> Json | None:
        """Delete, if `uid` or `resourceVersion` still match. Returns None when the object is already gone."""
        options = {
            "preconditions": preconditions,
            "propagationPolicy": "Background",
            "gracePeriodSeconds": grace,
        }
        try:
            return await self.request("DELETE", resource.path(namespace, name), options)
        except NotFound:
            return None

    async def request(self, method: str, path: str, body: Any = None, **options: Any) -> Json:
        async with self.stream(method, path, body, **options) as response:
            try:
                document: Json = await response.json(content_type=None)
            except ValueError as error:
                raise Unreachable(f"The answer from {self.settings.host} is not JSON: {error}") from error
            return document
