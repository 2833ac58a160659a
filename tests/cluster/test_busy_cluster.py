"""What only a real API server, etcd, kubelet and DNS can show about an untidy cluster."""

from hack import objects, settings
from hack.scripted import Hold, Say
from subagent.api import labels
from subagent.wire.layout import PROXY_URL
from tests.cluster.harness import eventually
from tests.policies import namespaces

KARPENTER = "karpenter.sh/do-not-disrupt"


def test_a_run_that_nearly_fills_its_object_still_ends(agents, scripted):
    script = scripted.script(Say("<" * 30_000))
    tight = agents.run(script.marker + "<" * 258_000)
    too_large = agents.run("<" * 261_000)

    status = tight.succeeded()
    assert (status.summary_truncated, set(status.summary)) == (True, {"<"})
    assert "too large" in too_large.wait_for("Failed", "InvalidSpec").message


def test_a_relabelled_pod_keeps_its_run_and_goes_without_a_ttl(agents, scripted):
    script = scripted.script(Hold(), Say("Done."))
    run = agents.run(script.marker, ttlSecondsAfterFinished=3600)
    script.wait(lambda stats: stats.waiting)
    assert run.pod()["metadata"]["annotations"][KARPENTER] == "true"

    agents.kubectl("label", "--overwrite", "pod", run.pod_name, f"{labels.MANAGED_BY}=other")
    eventually(lambda: run.pod()["metadata"]["labels"][labels.MANAGED_BY] == labels.OPERATOR_NAME)
    script.release()
    assert run.succeeded().summary == "Done."
    eventually(lambda: "No run is active" in run.exec(f"curl -s -d '{{}}' {PROXY_URL}/v1/messages"))
    eventually(lambda: KARPENTER not in run.pod()["metadata"]["annotations"])

    run.patch(ttlSecondsAfterFinished=None, keepAliveSeconds=0)
    eventually(lambda: run.pod() is None, "the pod to go")
    run.wait(lambda status: status.effective.ttl_seconds_after_finished is None, "no TTL", past_the_end=True)


def test_pod_securitys_refusal_has_a_reason_that_alerts_and_the_run_recovers(agents):
    apparmor = {"container.apparmor.security.beta.kubernetes.io/agent": "unconfined"}
    profile = agents.profile(podAnnotations=apparmor)
    run = agents.run("Hello.", profile=profile)
    assert "PodSecurity" in run.wait_for("Pending", "AdmissionDenied").message
    agents.kubectl.patch("sap", profile, {"spec": {"podAnnotations": None}})
    run.succeeded()


def test_a_status_that_cannot_be_read_stops_no_other_run(unserved):
    odd = unserved.run("Hello.")
    # The schema admits this time, but it lies outside the years that Python has.
    unreadable = {"status": {"phase": "Running", "startTime": "0000-01-01T00:00:00Z"}}
    unserved.kubectl.patch("sar", odd.name, unreadable, "--subresource=status")
    unserved.operator.start()
    unserved.run("Hello.").succeeded()
    odd.patch(cancel=True)
    eventually(lambda: unserved.kubectl.get("run", odd.name)["status"]["phase"] == "Cancelled")


def test_the_clusters_dns_says_which_hosts_are_services(agents):
    public = {"servers": {"public": {"url": "https://openrouter.ai/mcp"}}}
    run = agents.run("Hello.", profile=agents.profile(mcp=public))
    run.succeeded()
    name = run.pod()["metadata"]["labels"][labels.NETWORK]
    specs = [policy["spec"] for policy in agents.kubectl.list("networkpolicy")]
    ours = [spec for spec in specs if spec["podSelector"]["matchLabels"] == {labels.NETWORK: name}]
    opened = {each for spec in ours for each in namespaces(spec)}
    assert opened == {objects.SCRIPTED, settings.SYSTEM_NAMESPACE}  # the second has the archive
