"""Every reason for which a run waits, really caused: it recovers by itself, or fails under that reason."""

import pytest

from hack.scripted import KEY, Hold, Say
from tests.cluster.harness import eventually, unique
from tests.cluster.harness.space import manifest


def allow_one_pod(space):
    space.create(manifest("ResourceQuota", "one", spec={"hard": {"pods": "1"}}))
    eventually(lambda: space.kubectl("get", "quota", "one", "-ojsonpath={.status.used}"), "the quota to bind")


def test_a_run_waits_for_its_profile_then_its_secret_and_then_starts_by_itself(agents):
    profile, secret = unique("profile"), unique("secret")
    run = agents.run("Hello.", profile=profile)
    assert profile in run.wait_for("Pending", "ProfileNotFound").message

    agents.profile(profile, credentialsSecretRef={"name": secret})
    assert secret in run.wait_for("Pending", "SecretNotFound").message

    agents.secret(secret, ANTHROPIC_AUTH_TOKEN=f"{KEY}\n")
    run.succeeded()
    expected = {"ProfileNotFound", "SecretNotFound", "Completed"}
    eventually(lambda: expected <= {event["reason"] for event in run.events()}, "the Events")


def test_mending_the_profile_replaces_a_pod_that_cannot_start(agents):
    image = agents.kubectl.get("profile", "default")["spec"]["image"]
    profile = agents.profile(
        image="localhost/absent:1", imagePullPolicy="Never", nodeSelector={"absent": "yes"}
    )
    run = agents.run("Hello.", profile=profile)
    assert "node affinity/selector" in run.wait_for("Pending", "Unschedulable").message

    agents.kubectl.patch("sap", profile, {"spec": {"nodeSelector": None}})
    assert "localhost/absent:1" in run.wait_for("Pending", "ImagePullFailed").message

    agents.kubectl.patch("sap", profile, {"spec": {"image": image}})
    run.succeeded()


def test_the_start_timeout_fails_a_run_with_the_reason_that_it_waited_for(agents):
    run = agents.run("Hello.", profile=agents.profile(nodeSelector={"absent": "yes"}, startTimeoutSeconds=15))
    assert "startTimeoutSeconds" in run.wait_for("Failed", "Unschedulable").message
    eventually(lambda: run.pod() is None, "the pod to go")


def test_a_pod_that_is_lost_before_the_start_is_replaced(agents):
    secret = unique("secret")
    run = agents.run(
        "Hello.", env=[{"name": "A", "valueFrom": {"secretKeyRef": {"name": secret, "key": "a"}}}]
    )
    run.wait_for("Pending", "SecretNotFound")
    lost = run.pod()["metadata"]["uid"]
    agents.kubectl("delete", "pod", run.pod_name, "--wait=false")
    agents.secret(secret, a="a value")
    assert run.succeeded().pod_uid != lost


def test_a_quota_holds_a_run_until_a_finished_sandbox_gives_way(scratch, scripted):
    allow_one_pod(scratch)
    script = scripted.script(Hold(), Say("done"))
    first = scratch.run(script.marker, keepAliveSeconds=3600)
    first.wait_for("Running")
    second = scratch.run(script.marker)
    assert "exceeded quota: one" in second.wait_for("Pending", "QuotaExceeded").message

    script.release()
    assert second.succeeded().summary == first.succeeded().summary == "done"
    assert first.pod() is None


def test_a_limit_range_below_the_default_request_for_disk_names_the_setting(scratch):
    limits = [{"type": "Container", "default": {"ephemeral-storage": "1Gi"}}]
    scratch.create(manifest("LimitRange", "small", spec={"limits": limits}))

    def run(request):
        profile = scratch.profile(resources={"requests": {"ephemeral-storage": request}})
        return scratch.run("Hello.", profile=profile)

    message = run(None).wait_for("Failed", "InvalidSpec").message
    assert "profile's resources differ, it requests 2Gi of ephemeral-storage" in message
    run("0").succeeded()


def test_a_warm_sandbox_gives_way_to_a_run_that_cannot_use_it(scratch):
    allow_one_pod(scratch)
    profile = scratch.profile(warmPool={"size": 1})
    (warm,) = eventually(lambda: scratch.kubectl.list("pod"), "the warm sandbox")

    own_variables = [{"secretRef": {"name": scratch.secret(A="a value")}}]
    status = scratch.run("Hello.", profile=profile, envFrom=own_variables).succeeded()

    assert not status.warm_start
    assert scratch.kubectl.get("pod", warm["metadata"]["name"]) is None


@pytest.mark.parametrize(
    ("profile", "spec", "named"),
    [
        ({"limits": {"maxBudgetUSD": 5}}, {"maxBudgetUSD": 6}, "spec.maxBudgetUSD"),
        ({"mcp": {"blocked": ["shell"]}}, {"mcpServers": ["Shell"]}, "spec.mcpServers"),
        ({"tolerations": [{"operator": "Sometimes"}]}, {}, "tolerations"),
    ],
)
def test_what_only_the_profile_forbids_is_an_invalid_spec(agents, profile, spec, named):
    run = agents.run("Hello.", profile=agents.profile(**profile), **spec)
    assert named in run.wait_for("Failed", "InvalidSpec").message
    agents.kubectl("wait", f"sar/{run.name}", "--for=condition=Finished", "--timeout=30s")
