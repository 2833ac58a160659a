"""What the credential proxy costs, measured inside a real sandbox while its agent waits for the model."""

import json
from dataclasses import dataclass
from pathlib import Path

from hack import objects, settings
from hack.bench.lab import LABELS, NAMESPACE, PATIENCE_SECONDS, new_name
from hack.scripted import FOREVER, KEY, Hold, Say, Scripted
from hack.shell import run
from subagent.api.base import API_VERSION
from subagent.api.run import Run
from subagent.wire.layout import PROXY_CONTAINER, PROXY_URL

PROBE = Path(__file__).with_name("first_byte.py")
# The proxy and the relay of its control channel. Pages that they share with other pods count in full.
PEAK_KIB = "for pid in $(pgrep python3); do awk '/VmHWM/ {print $2}' /proc/$pid/status; done"


@dataclass(frozen=True)
class Overhead:
    direct_first_byte_ms: float
    added_first_byte_ms: float
    memory_mib: float


def measure(samples: int = 200) -> Overhead:
    model = Scripted(settings.loopback_url(settings.SCRIPTED_PORT))
    waiting, answering = model.script(Hold()), model.script(Say("Hello.", times=FOREVER))
    name = new_name()
    metadata = {"name": name, "labels": LABELS}
    manifest = {"apiVersion": API_VERSION, "kind": Run.KIND, "metadata": metadata}
    kubectl("create", "--filename=-", stdin=json.dumps({**manifest, "spec": {"prompt": waiting.marker}}))
    try:
        waiting.wait(lambda stats: stats.waiting, PATIENCE_SECONDS)
        kubectl("wait", f"subagentrun/{name}", "--for=jsonpath={.status.podName}")
        pod = kubectl("get", "subagentrun", name, "--output=jsonpath={.status.podName}")
        arguments = (str(samples), answering.marker, KEY, objects.SCRIPTED_POD_URL, PROXY_URL)
        medians = kubectl("exec", "-i", pod, "--", "python3", "-", *arguments, stdin=PROBE.read_text())
        peaks = kubectl("exec", pod, f"--container={PROXY_CONTAINER}", "--", "bash", "-c", PEAK_KIB)
    finally:
        kubectl("delete", "subagentrun", name, "--wait=false")
    direct, proxied = json.loads(medians)
    return Overhead(direct, proxied - direct, sum(map(int, peaks.split())) / 1024)


def kubectl(*arguments: str, stdin: str = "") -> str:
    return run("kubectl", f"--namespace={NAMESPACE}", *arguments, stdin=stdin)
