import json
import sys
from dataclasses import dataclass, field

import yaml

from hack.shell import run
from subagent.api.run import Run
from subagent.api.status import Phase
from subagent.wire.layout import AGENT_CONTAINER, PROXY_CONTAINER, TMUX_SESSION
from tests.cluster.harness.kubectl import Kubectl
from tests.cluster.harness.terminal import Terminal
from tests.cluster.harness.waiting import CEILING_SECONDS, eventually


class EndedOtherwise(Exception):
    """The run is final, so what a test waits for cannot happen any more."""


@dataclass
class RunHandle:
    """A SubAgentRun on the cluster. Every property reads it anew, and every wait returns its RunStatus."""

    kubectl: Kubectl
    name: str
    terminals: list[Terminal] = field(default_factory=list, repr=False)

    def get(self):
        """The typed Run, or None once it is deleted."""
        found = self.kubectl.get("run", self.name)
        return found and Run.model_validate(found)

    @property
    def status(self):
        run = self.get()
        assert run, f"there is no run {self.name}"
        return run.status

    def condition(self, kind):
        return next((each for each in self.status.conditions if each.type == kind), None)

    def wait(self, predicate, what="a predicate", timeout=CEILING_SECONDS, *, past_the_end=False):
        """Waits until predicate(status) holds. A final phase ends the wait, unless `past_the_end`."""
        __tracebackhide__ = True

        def reached():
            status = self.status
            if predicate(status):
                return status
            seen = f"{status.phase}/{status.reason}: {status.message}"
            if status.phase.is_final and not past_the_end:
                raise EndedOtherwise(f"{self.name} ended as {seen}, while waiting for {what}")
            raise AssertionError(seen)

        return eventually(reached, f"{what} on {self.name}", timeout)

    def wait_for(self, phase, reason=None, timeout=CEILING_SECONDS):
        __tracebackhide__ = True
        return self.wait(
            lambda status: status.phase == phase and reason in (None, status.reason),
            f"{phase}/{reason or '*'}",
            timeout,
        )

    def finished(self, timeout=CEILING_SECONDS):
        return self.wait(lambda status: status.phase.is_final, "a final phase", timeout)

    def succeeded(self, timeout=CEILING_SECONDS):
        return self.wait_for(Phase.SUCCEEDED, timeout=timeout)

    def git_state(self):
        """`status.git` of a run that succeeds. When git is slow, the last count comes after the outcome."""
        self.succeeded()
        return self.wait(lambda status: status.git, "the last count of its changes", past_the_end=True).git

    def report(self):
        """The runner's own, from its termination log. That is empty for a moment while it is rewritten."""
        return json.loads(self.exec("cat /dev/termination-log") or "{}")

    def archived(self, timeout=CEILING_SECONDS):
        """The Archived condition, once it is True."""
        self.wait(lambda status: status.holds("Archived"), "its record's seal", timeout, past_the_end=True)
        return self.condition("Archived")

    def evict(self):
        name = self.pod_name
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"/api/v1/namespaces/{self.kubectl.namespace}/pods/{name}/eviction"
        self.kubectl("create", f"--raw={path}", "--filename=-", stdin=json.dumps(eviction))

    def await_pod_gone(self):
        eventually(lambda: self.pod() is None, f"the pod of {self.name} to go")

    def subagent(self, command, *arguments):
        """What `subagent COMMAND RUN ARGUMENTS` prints."""
        return run(
            sys.executable, "-m", "subagent", "-n", self.kubectl.namespace, command, self.name, *arguments
        )

    def patch(self, **spec):
        self.kubectl.patch("subagentrun", self.name, {"spec": spec})

    def delete(self):
        self.kubectl("delete", "subagentrun", self.name, "--wait=false")

    @property
    def pod_name(self):
        return self.wait(lambda status: status.pod_name, "a pod").pod_name

    def pod(self):
        """The pod as a dict, or None once it has gone."""
        return self.kubectl.get("pod", self.pod_name)

    def exec(self, script, container=AGENT_CONTAINER, stdin=""):
        """Runs a bash script in the sandbox and returns its output."""
        command = ("bash", "-c", script)
        return self.kubectl(
            "exec", "-i", self.pod_name, f"--container={container}", "--", *command, stdin=stdin
        )

    def logs(self, container=AGENT_CONTAINER):
        return self.kubectl("logs", self.pod_name, f"--container={container}")

    def events(self):
        return self.kubectl.list(
            "event", fields=f"involvedObject.name={self.name},involvedObject.kind={Run.KIND}"
        )

    def attach(self, **size):
        """`kubectl exec -it POD -- tmux attach -t agent` on a real terminal."""
        kubectl = ("kubectl", f"--namespace={self.kubectl.namespace}", "exec", "-it", self.pod_name)
        self.terminals.append(Terminal(*kubectl, "--", "tmux", "attach", "-t", TMUX_SESSION, **size))
        return self.terminals[-1]

    def diagnose(self):
        """All that helps to see why a test failed."""
        status = (self.kubectl.get("run", self.name) or {}).get("status", {})
        parts = {"status": yaml.safe_dump(status, width=200)[-6000:]}
        if pod := status.get("podName"):
            commands = {
                "pod": ("get", "pod", pod),
                "events": ("events", f"--for=pod/{pod}"),
                "agent log": ("logs", pod, "--tail=40", f"--container={AGENT_CONTAINER}"),
                "proxy log": ("logs", pod, "--tail=15", f"--container={PROXY_CONTAINER}"),
                "screen": ("exec", pod, "--", "tmux", "capture-pane", "-p", "-t", TMUX_SESSION),
            }
            for title, command in commands.items():
                done = self.kubectl.attempt("--request-timeout=20s", *command)
                parts[title] = (done.stdout + done.stderr).strip()[-6000:]
        return "\n".join(f"--- {title}\n{text}" for title, text in parts.items())
