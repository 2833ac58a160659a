"""The life of a profile's Squid, and what a run's status says of it."""

import pytest

from subagent.api import labels
from subagent.kube.resources import CONFIG_MAPS, DEPLOYMENTS, NETWORK_POLICIES, PROFILES, SERVICES
from subagent.wire.reports import MAX_REFUSED_HOSTS
from tests.unit.controller.world import over_quota

LIST = {"allowedHosts": ["packages.example.com"]}


@pytest.fixture
def filtered(stage_with):
    stage = stage_with(network=LIST)
    stage.start()
    return stage


def test_a_profile_without_a_list_gets_no_squid(stage):
    stage.start()
    stage.sweep()
    assert not stage.api.objects[DEPLOYMENTS] | stage.api.objects[SERVICES]


def test_a_sweep_restores_squid_and_gives_it_a_new_image(filtered):
    (name,) = filtered.api.objects[DEPLOYMENTS]
    filtered.api.remove(SERVICES, name)
    filtered.operator.squid_image = "squid:new"
    filtered.operator.restart()
    filtered.sweep()
    (container,) = filtered.api.get(DEPLOYMENTS, name)["spec"]["template"]["spec"]["containers"]
    assert (container["image"], list(filtered.api.objects[SERVICES])) == ("squid:new", [name])


def test_an_edited_list_leaves_the_old_squid_until_its_last_sandbox_has_gone(filtered):
    (old,) = filtered.api.objects[DEPLOYMENTS]
    filtered.api.patch(PROFILES, "default", {"spec": {"network": {"allowedHosts": []}}})
    filtered.go()
    filtered.sweep()
    assert old in filtered.api.objects[CONFIG_MAPS]

    filtered.edit(keepAliveSeconds=0)
    filtered.answer()
    filtered.sweep()
    left = [*filtered.api.objects[CONFIG_MAPS], *filtered.api.objects[NETWORK_POLICIES]]
    assert not any(name.startswith(old) for name in left)


def test_no_sandbox_starts_without_its_policy(filtered):
    (name,) = filtered.api.objects[DEPLOYMENTS]
    filtered.api.remove(NETWORK_POLICIES, name)
    filtered.api.rejections[NETWORK_POLICIES] = over_quota(NETWORK_POLICIES)
    assert filtered.start("second").reason == "QuotaExceeded"
    assert len(filtered.world.pods) == 1


@pytest.mark.parametrize("archive", [True, False])
def test_a_resume_never_goes_on_in_a_sandbox_from_before_the_list(stage_with, archive):
    stage = stage_with(archive=archive)
    first = stage.start("first")
    stage.answer("first")
    stage.api.patch(PROFILES, "default", {"spec": {"network": LIST}})
    second = stage.start("second", resumeFrom="first")
    (pod,) = stage.world.pods
    if archive:
        assert second.phase == "Running"
        assert pod["metadata"]["labels"][labels.NETWORK] in stage.api.objects[DEPLOYMENTS]
    else:
        assert (second.reason, pod["metadata"]["uid"]) == ("ResumeUnavailable", first.pod_uid)


def test_status_keeps_the_first_refused_hosts(filtered):
    hosts = [f"{number}.example.com" for number in range(MAX_REFUSED_HOSTS + 1)]
    for reported in (hosts[:2], hosts[1:]):
        filtered.report(refused_hosts=reported)
        filtered.go(10)
    assert filtered.status().refused_hosts == hosts[:-1]
