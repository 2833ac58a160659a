"""Runs that meet every kind of fault at once lose nothing. `make soak` is this with many more of them."""

import asyncio
import json
import math
import urllib.request

import pytest

from hack import simulated
from hack.cluster.embedded import Embedded
from hack.scripted import KEY
from subagent.api.labels import RUN_UID
from subagent.client import Client
from tests.cluster.harness import eventually
from tests.cluster.harness.release import RECORDS
from tests.cluster.harness.space import manifest
from tests.cluster.soak import counts
from tests.cluster.soak.outages import Outages
from tests.cluster.soak.plan import Fate, plan
from tests.cluster.soak.runs import PATIENCE_SECONDS, SIMULATED_AT_ONCE, Runs
from tests.direct import direct_opener

PLANTED = "planted"
COLLECTED_A_SECOND = 10  # Kubernetes' garbage collector is rate-limited to about 13 objects


@pytest.fixture
def soaked(release, cluster, request):
    """An installation with a standby, and simulated nodes with room for pods that are on their way out."""
    if not isinstance(cluster, Embedded):
        pytest.skip("simulated nodes need the embedded cluster")
    space = release.install(operator={"replicas": 2}, archive={"sweepSeconds": 5})
    total, is_crowded = map(request.config.getoption, ("--soak-simulated", "--soak-crowded"))
    pods = total if is_crowded else 2 * min(total, SIMULATED_AT_ONCE)
    with cluster.simulating(math.ceil(pods / simulated.PODS_PER_NODE)):
        yield release
        space.kubectl("delete", "subagentruns,pods", "--all", "--wait=false")


def plant_faults(release, witnessed):
    """Does to one good run what each count is there to find."""
    name, kubectl = witnessed.job.name, release.space.kubectl
    opening = {"model": "sonnet", "messages": [{"role": "user", "content": witnessed.script.marker}]}
    url = f"{witnessed.script.server.url}/v1/messages"
    request = urllib.request.Request(url, json.dumps(opening).encode(), {"x-api-key": KEY})
    direct_opener().open(request).close()  # and it is not paid for
    kubectl.patch("subagentrun", name, {"status": {"summary": "Another answer."}}, "--subresource=status")
    witnessed.times_messaged += 1
    release.in_archive(f"rm -r {RECORDS}/*/{kubectl.get('run', name)['metadata']['uid']}/packs")
    witnessed.repository.commit({"again": "again"}, "again")
    witnessed.repository.open_pull_request("again")
    kubectl.create(manifest("ConfigMap", PLANTED) | {"metadata": {"name": PLANTED, "labels": {RUN_UID: "x"}}})


@pytest.mark.disruptive
@pytest.mark.timeout(0)  # each wait has its own bound, and their number grows with the sizes
async def test_nothing_is_lost_doubled_or_leaked_and_planted_faults_are_counted(
    soaked, cluster, scripted, gitea, request
):
    options = (request.config.getoption(f"--soak-{name}") for name in ("seed", "real", "simulated"))
    real_jobs, simulated_jobs = plan(*options)
    space = soaked.space
    async with await Client.connect(space.namespace) as client:
        runs = Runs(space, client, scripted, gitea.user(), Outages(soaked, cluster))
        if request.config.getoption("--soak-crowded"):
            await asyncio.gather(*map(runs.start, simulated_jobs))
        witnessed = await runs.perform(real_jobs, simulated_jobs)
        await asyncio.to_thread(eventually, lambda: not space.kubectl.list("pod"), "the pods to go")

        found = await counts.count(client, witnessed, simulated_jobs)
        print(json.dumps(found, indent=2))
        assert not any(found.values()), found

        victim = next(each for each in witnessed if each.job.fate is Fate.LEFT_ALONE)
        plant_faults(soaked, victim)
        found = await counts.count(client, [victim], [])
        assert all(found.values()), found

    def only_the_planted_object_is_left():
        assert counts.leaked(soaked) == [f"configmap/{PLANTED}"]
        return True

    space.kubectl("delete", "subagentruns", "--all", "--wait=false")
    eventually(
        only_the_planted_object_is_left, timeout=PATIENCE_SECONDS + len(simulated_jobs) / COLLECTED_A_SECOND
    )
