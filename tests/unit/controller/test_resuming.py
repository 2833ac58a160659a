"""A run that continues another."""

import pytest

from subagent.kube.resources import CLAIMS, PROFILES, RUNS
from tests.unit.controller.world import NAMESPACE


def test_a_resume_waits_then_takes_the_pod_even_with_no_keep_alive(stage):
    first = stage.start("first", keepAliveSeconds=0, ttlSecondsAfterFinished=0, model="opus")
    assert stage.start("second", resumeFrom="first").reason == "Queued"
    stage.answer("first")
    stage.go()
    second = stage.status("second")
    assert (second.phase, second.pod_uid, second.session_id) == ("Running", first.pod_uid, first.session_id)
    assert second.effective.model == "opus"
    assert [run["metadata"]["name"] for run in stage.world.runs] == ["second"]


def test_the_volume_moves_to_the_resuming_run(stage_with):
    stage = stage_with(storage={"size": "1Gi"})
    claim = stage.start("first", keepAliveSeconds=0).claim_name
    stage.answer("first")
    assert stage.start("second", resumeFrom="first").claim_name == claim
    stage.api.delete(RUNS, "first")
    stage.go()
    assert list(stage.api.objects[CLAIMS]) == [claim]


def test_a_resume_that_fails_on_its_spec_does_not_use_up_the_earlier_run(stage):
    stage.start("first")
    stage.answer("first")
    refused = stage.start("wrong", resumeFrom="first", workingDirectory="/workspace/other")
    assert (refused.reason, "spec.workingDirectory" in refused.message) == ("InvalidSpec", True)
    assert stage.start("right", resumeFrom="first", profile="default").phase == "Running"


def test_a_resume_that_the_profile_refuses_takes_nothing_with_it(stage_with):
    stage = stage_with(limits={"maxTurns": 100}, storage={"size": "1Gi"})
    first = stage.start("first")
    stage.answer("first")
    assert stage.start("second", resumeFrom="first", maxTurns=500).reason == "InvalidSpec"
    stage.api.delete(RUNS, "second")
    stage.go()
    second = stage.start("second", resumeFrom="first")
    assert (second.phase, second.pod_uid, second.claim_name) == ("Running", first.pod_uid, first.claim_name)


@pytest.mark.parametrize("name", ["b", "d"])
def test_deleting_a_link_of_a_chain_does_not_let_its_conversation_be_shared(stage_with, name):
    stage = stage_with(storage={"size": "1Gi"})
    stage.start("a")
    stage.answer("a")
    stage.start("b", resumeFrom="a")
    stage.answer("b")
    stage.start("c", resumeFrom="b")
    stage.api.delete(RUNS, "b")
    assert "continued by c" in stage.start(name, resumeFrom="a").message


@pytest.mark.parametrize(
    ("storage", "reason"), [({}, "ResumeUnavailable"), ({"storage": {"size": "1Gi"}}, "Working")]
)
def test_a_sandbox_without_the_profiles_new_secret_is_not_resumed(stage_with, storage, reason):
    stage = stage_with(credentialsSecretRef={"name": "old"}, **storage)
    first = stage.start("first")
    stage.answer("first")
    stage.api.patch(PROFILES, "default", {"spec": {"credentialsSecretRef": {"name": "new"}}})
    stage.start("second", resumeFrom="first")
    stage.go()
    assert stage.status("second").reason == reason
    assert stage.status("second").pod_uid != first.pod_uid


def test_runs_that_resume_each_other_do_not_wait_for_ever(stage):
    stage.world.submit("a", resumeFrom="b")
    stage.start("b", resumeFrom="a")
    assert {stage.state("a"), stage.state("b")} == {
        ("Failed", "InvalidSpec"),
        ("Failed", "ResumeUnavailable"),
    }


def test_an_empty_list_drops_the_inherited_servers_but_not_the_inherited_variables(stage):
    variables, sources = [{"name": "A", "value": "1"}], [{"secretRef": {"name": "mine"}}]
    stage.start("first", env=variables, envFrom=sources, mcpServers=["docs"])
    stage.answer("first")

    stage.start("second", resumeFrom="first", env=[], envFrom=[], mcpServers=[])

    fields = stage.operator.store.runs.get(NAMESPACE, "second").own_or_inherited.to_json()
    assert (fields["env"], fields["envFrom"], fields["mcpServers"]) == (variables, sources, [])
