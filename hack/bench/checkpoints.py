"""What the archive costs: checkpoints and restores against a piped tar, and the time to a summary."""

import asyncio
import contextlib
import subprocess
from collections import defaultdict
from collections.abc import AsyncIterator
from datetime import datetime
from pathlib import Path

from hack import settings
from hack.bench import replicas
from hack.bench.contenders import ANSWER, Runs, is_final, time_one
from hack.bench.lab import NAMESPACE, Lab, Tracked
from hack.bench.meter import scrape
from hack.bench.rows import Row, Sizes, bounded, compare
from hack.scripted import Bash, Say
from hack.shell import Failure, environment, run
from subagent.kube.client import Json
from subagent.kube.resources import PODS
from subagent.runner.checkpoints.checkpointer import INTERVAL_SECONDS

_PEER = Path(__file__).with_name("tar_peer.py")
_PEER_PORT = 9000
_SYSTEM = settings.SYSTEM_NAMESPACE
_FILL = """python3 - <<'END'
import os
for number in range({files}):
    os.makedirs(f"data/{{number // 100}}", exist_ok=True)
    with open(f"data/{{number // 100}}/{{number}}", "wb") as file:
        for _ in range({blocks}):
            file.write(os.urandom({block_bytes}))
END"""
_EDIT = "printf edited | dd of=data/0/0 bs=1 seek=100 conv=notrunc"

Samples = dict[str, list[float]]


async def checkpoints(lab: Lab, sizes: Sizes) -> list[Row]:
    pods = await lab.kube.list_all(PODS, _SYSTEM, labels="app.kubernetes.io/component=archive")
    [archive] = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    runs = await Runs.pooled(lab)
    workspaces = {
        f"{sizes.files:,} files": _FILL.format(files=sizes.files, blocks=1, block_bytes=4096),
        f"{sizes.mebibytes:,} MiB": _FILL.format(files=4, blocks=sizes.mebibytes // 4, block_bytes=2**20),
    }
    rows, sent, memory = [], [], []
    for name, fill in workspaces.items():
        samples: Samples = defaultdict(list)
        for _ in range(min(sizes.samples, 3)):
            await lab.settle(pool=runs.profile)
            await _round_trip(runs, archive, fill, samples)
        for step, measure in (("checkpoint", "First checkpoint"), ("restore", "Restore")):
            contenders = {"archive": samples[step], "tar": samples[f"tar {step}"]}
            rows.append(compare(f"{measure}, {name}", contenders, at_most=2))
        sent += samples["sent"]
        memory += samples["memory"]
    return [
        *rows,
        bounded("Sent after one edit in either, at most", max(sent) / 2**10, 1024, " KiB"),
        bounded("The runner's peak memory meanwhile", max(memory), 100, " MiB"),
        bounded("The archive's", _peak_mebibytes(_SYSTEM, archive["metadata"]["name"]), 200, " MiB"),
    ]


async def archive_overhead(lab: Lab, sizes: Sizes) -> list[Row]:
    runs = await Runs.pooled(lab)

    async def time_some() -> list[float]:
        times = []
        for _ in range(1 + sizes.samples):
            await lab.settle(pool=runs.profile)
            times.append((await time_one(lab, runs)).done)
        return times[1:]

    samples: Samples = defaultdict(list)
    for _ in range(2):
        async with _without_archive(lab):
            samples["no archive"] += await time_some()
        samples["archive"] += await time_some()
    return [compare("Create to result, warm, with an archive", dict(reversed(samples.items())), at_most=1.05)]


async def _round_trip(runs: Runs, archive: Json, fill: str, samples: Samples) -> None:
    """One run fills its workspace and seals it. Another restores that in a warm pod, and edits one file."""
    lab = runs.lab
    first = await runs.start(lab.model.script(Bash(fill), Say(ANSWER)))
    answered = await runs.finish(first)
    sealed, status = await first.first(_is_archived)
    if _took_longer_than_an_interval(status):
        raise Failure("filling the workspace took so long that the seal was not the first checkpoint")
    samples["checkpoint"].append(sealed - answered)
    samples["memory"].append(_peak_mebibytes(NAMESPACE, status["podName"]))
    run("kubectl", "delete", "pod", status["podName"])
    await lab.await_pool(runs.profile)

    before = await _received_bytes(lab, archive)
    second = await runs.start(lab.model.script(Bash(_EDIT), Say(ANSWER)), resumeFrom=first.name)
    await runs.finish(second)
    _, status = await second.first(_is_archived)
    samples["restore"].append(await _seconds_to_launch(second))
    samples["sent"].append(await _received_bytes(lab, archive) - before)
    samples["memory"].append(_peak_mebibytes(NAMESPACE, status["podName"]))

    there, back = await asyncio.to_thread(_pipe_tar, status["podName"], archive)
    samples["tar checkpoint"].append(there)
    samples["tar restore"].append(back)


def _is_archived(status: Json) -> bool:
    return any(
        (each["type"], each["reason"]) == ("Archived", "Sealed") for each in status.get("conditions", [])
    )


def _took_longer_than_an_interval(status: Json) -> bool:
    began, ended = (datetime.fromisoformat(status[key]) for key in ("startTime", "completionTime"))
    return (ended - began).total_seconds() >= INTERVAL_SECONDS - 1


async def _seconds_to_launch(task: Tracked) -> float:
    _, status = await task.first(is_final)
    return datetime.fromisoformat(status["startTime"]).timestamp() - task.created


def _pipe_tar(sandbox: str, archive: Json) -> tuple[float, float]:
    """Seconds there, and back."""
    socket = f"/dev/tcp/{archive['status']['podIP']}/{_PEER_PORT}"
    command = ["kubectl", "exec", f"--namespace={_SYSTEM}", archive["metadata"]["name"], "--"]
    command += ["python3", "-c", _PEER.read_text(), str(_PEER_PORT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as peer:
        assert peer.stdout
        peer.stdout.readline()
        _in_pod(NAMESPACE, sandbox, f"tar -c data > {socket}")
        there = float(peer.stdout.readline())
        back = f"mkdir back; TIMEFORMAT=%R; {{ time tar -x -C back < {socket}; }} 2>&1"
        return there, float(_in_pod(NAMESPACE, sandbox, back))


async def _received_bytes(lab: Lab, archive: Json) -> float:
    path = f"{PODS.path(_SYSTEM, archive['metadata']['name'])}:8080/proxy/metrics"
    [sample] = await scrape(lab.kube, path, "subagent_archive_received_bytes_total")
    return sample.value


def _peak_mebibytes(namespace: str, pod: str) -> float:
    return int(_in_pod(namespace, pod, "grep VmHWM /proc/1/status").split()[1]) / 1024


def _in_pod(namespace: str, pod: str, script: str) -> str:
    return run("kubectl", "exec", f"--namespace={namespace}", pod, "--", "bash", "-ec", script)


@contextlib.asynccontextmanager
async def _without_archive(lab: Lab) -> AsyncIterator[None]:
    arguments = (await replicas.container(lab.kube))["args"]
    try:
        await replicas.restart_with(
            lab.kube, args=[each for each in arguments if not each.startswith("--archive")]
        )
        yield
    finally:
        await replicas.restart_with(lab.kube, args=arguments)
