"""A caller's own model key, in a Secret that goes when the last run that uses it goes.

The Secret is written after its run, so no crash can leave a key that nothing owns.
"""

import contextlib

from subagent.api.run import Run
from subagent.client import Client
from subagent.client.errors import explained
from subagent.kube.client import Json
from subagent.kube.errors import Conflict, NotFound
from subagent.kube.resources import SECRETS

_SUFFIX = "-caller-key"
# With no usual key's name, the sandbox tells an API key from a bearer token by its value.
_DATA_KEY = "key"
# This kind of patch adds to a list of owners, where a merge patch would replace it.
_STRATEGIC = {"Content-Type": "application/strategic-merge-patch+json"}


def secret_name(run_name: str) -> str:
    return run_name + _SUFFIX


def is_callers(name: str) -> bool:
    """Any other Secret is somebody's own, and must never be given an owner that deletes it."""
    return name.endswith(_SUFFIX)


async def keep(client: Client, name: str, run: Run, key: str | None) -> None:
    """Make the run an owner of the Secret, and store the key if there is one."""
    owner = {"apiVersion": run.api_version, "kind": run.kind, "name": run.name, "uid": run.uid}
    secret: Json = {"metadata": {"name": name, "ownerReferences": [owner]}}
    if key:
        secret["stringData"] = {_DATA_KEY: key}
    with explained():
        try:
            await client.kube.request("PATCH", SECRETS.path(run.namespace, name), secret, headers=_STRATEGIC)
        except NotFound:
            if key:
                with contextlib.suppress(Conflict):  # another replica has the same call
                    await client.kube.create(SECRETS, run.namespace, secret)
