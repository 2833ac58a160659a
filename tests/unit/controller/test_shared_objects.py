"""The NetworkPolicies and the bundle."""

from subagent.api import labels
from subagent.kube.resources import CONFIG_MAPS, NETWORK_POLICIES, PROFILES
from tests.policies import namespaces


def open_namespaces(stage):
    (pod,) = stage.world.pods
    specs = [policy["spec"] for policy in stage.api.objects[NETWORK_POLICIES].values()]
    assert all(
        spec["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items() for spec in specs
    )
    return [name for spec in specs for name in namespaces(spec)]


def test_a_sweep_restores_a_needed_policy_and_removes_an_unused_one(stage):
    stage.start()
    (name,) = stage.api.objects[NETWORK_POLICIES]
    stage.api.remove(NETWORK_POLICIES, name)
    stage.api.create(NETWORK_POLICIES, {"metadata": {"name": "unused", "labels": {labels.SHARED: "true"}}})
    stage.sweep()
    assert list(stage.api.objects[NETWORK_POLICIES]) == [name]
    assert len(stage.api.objects[CONFIG_MAPS]) == 2


def test_a_policy_that_was_swept_away_returns_with_the_profile_that_needs_it(stage):
    stage.start("before", keepAliveSeconds=0)
    stage.answer("before")
    (policy,) = stage.api.objects[NETWORK_POLICIES]
    stage.api.patch(PROFILES, "default", {"spec": {"baseURL": "http://other.llm"}})
    stage.go()
    stage.sweep()
    assert not stage.api.objects[NETWORK_POLICIES]

    stage.api.patch(PROFILES, "default", {"spec": {"baseURL": None}})
    stage.start("after")

    assert list(stage.api.objects[NETWORK_POLICIES]) == [policy]


def test_a_host_of_two_labels_opens_a_namespace_only_if_it_is_a_service(stage_with):
    servers = {"docs": {"url": "http://litellm.llm:4000/mcp"}}
    stage = stage_with(baseURL="https://openrouter.ai/api", mcp={"servers": servers})
    stage.world.services.add("litellm.llm")
    stage.start()
    assert open_namespaces(stage) == ["llm"]


def test_a_service_that_appears_later_is_opened_to_live_runs_and_outlasts_a_dns_outage(stage_with):
    stage = stage_with(baseURL="http://litellm.llm:4000")
    stage.start()
    assert open_namespaces(stage) == []
    stage.world.services.add("litellm.llm")
    stage.sweep()
    stage.world.services.clear()
    stage.operator.restart()
    stage.sweep()
    assert open_namespaces(stage) == ["llm"]
