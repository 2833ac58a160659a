from hack.scripted import Bash, Call, Echo, Hold, Say
from subagent.api import labels
from tests.cluster.harness import eventually


def pool_of(space, profile):
    return {pod["metadata"]["uid"] for pod in space.pool(profile)}


def counts(space, profile):
    status = space.kubectl.get("profile", profile).get("status", {})
    return tuple(status.get(each) for each in ("ready", "running", "queued"))


def test_a_warm_sandbox_takes_everything_but_a_secret_or_a_volume_of_the_runs_own(agents, scripted):
    repository, server = scripted.repository({"a.txt": "cloned"}, token="git-token-0123"), scripted.mcp()
    credentials = [
        {"urlPrefix": repository.url, "secretRef": {"name": agents.secret(token="git-token-0123")}}
    ]
    profile = agents.profile(warmPool={"size": 1}, git={"credentials": credentials}, models={"opus": "big"})
    eventually(lambda: counts(agents, profile) == (1, 0, 0), "a warm sandbox")
    (warm,) = pool_of(agents, profile)

    cold = agents.run(
        "Hello.", profile=profile, envFrom=[{"secretRef": {"name": agents.secret(A="a value")}}]
    )
    assert "own Secret" in cold.succeeded().cold_start_reason

    script = scripted.script(
        Call(server.tool, {"text": "hi"}), Hold(), Bash("echo $GREETING $(cat a.txt)"), Echo("tool")
    )
    run = agents.run(
        script.marker,
        profile=profile,
        model="opus",
        mcpServers=[server.name],
        env=[{"name": "GREETING", "value": "warm and"}],
        workspace={"git": {"url": repository.url}},
    )
    script.wait(lambda stats: stats.waiting)
    refill = eventually(lambda: pool_of(agents, profile), "the refill")
    agents.kubectl.patch("sap", profile, {"spec": {"models": {"opus": "other"}, "limits": {"maxTurns": 1}}})
    eventually(
        lambda: pool_of(agents, profile) - refill and not pool_of(agents, profile) & refill, "a new pool"
    )
    script.release()

    status = run.succeeded()
    assert (status.summary.strip(), status.warm_start, status.pod_uid) == ("warm and cloned", True, warm)
    assert {request.model for request in script.requests()} == {"big"}
    assert f"{server.name} echoes: hi" in script.requests()[1].tool_results[0]
    assert (
        run.exec("cat ~/.mcp.json") + "\n"
        == agents.kubectl.get("configmap", status.config_map_name)["data"]["mcp.json"]
    )


def test_a_burst_never_shares_a_pod_nor_exceeds_the_cap_and_goes_in_order(agents, scripted):
    profile = agents.profile(warmPool={"size": 2}, maxConcurrentRuns=3)
    eventually(lambda: counts(agents, profile) == (2, 0, 0), "a full pool")
    script = scripted.script(Hold(), Say("done"))
    runs = [agents.run(script.marker, profile=profile) for _ in range(6)]

    script.wait(lambda stats: stats.waiting == 3)
    eventually(lambda: counts(agents, profile)[1:] == (3, 3), "three running and three queued")
    assert [run.status.reason for run in runs[3:]] == ["Queued"] * 3
    script.release()

    ends = [run.succeeded() for run in runs]
    assert len({end.pod_uid for end in ends}) == 6
    assert [end.warm_start for end in ends[:2]] == [True, True]
    assert (script.stats().peak_concurrent, script.stats().openings) == (3, 6)
    admitted = [end.waiting_since for end in ends[3:]]
    assert admitted == sorted(admitted)
    eventually(lambda: sum(run.pod() is not None for run in runs) <= 3, "finished sandboxes to be evicted")


def test_a_deleted_run_keeps_its_slot_until_its_agent_has_stopped(agents, scripted):
    profile = agents.profile(maxConcurrentRuns=1)
    script = scripted.script(Hold(), Say("done"))
    first = agents.run(script.marker, profile=profile)
    script.wait(lambda stats: stats.waiting)
    second, owned = agents.run("Hello.", profile=profile), f"{labels.RUN_UID}={first.get().uid}"
    second.wait_for("Pending", "Queued")

    # An orphaned pod is what any deleted run's pod is until the garbage collector gets to it.
    agents.kubectl("delete", "sar", first.name, "--cascade=orphan")
    third = agents.run("Hello.", profile=profile)
    eventually(lambda: counts(agents, profile)[1:] == (1, 2), "one running and two queued")
    assert (second.status.reason, third.status.reason) == ("Queued", "Queued")

    agents.kubectl("delete", "pod,configmap", "-l", owned)
    second.succeeded()
    third.succeeded()
