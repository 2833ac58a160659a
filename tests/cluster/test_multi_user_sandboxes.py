"""Under the admission policies a sandbox is its owner's alone, and ordinary jobs still work."""

import pytest

from hack.scripted import Bash, Echo, Hold, Say
from hack.shell import attempt
from subagent.api.identity import owner_of
from subagent.client import AccessDenied, Client, Input, RunSpec
from subagent.client.sandbox import Sandbox
from tests.cluster.chat.gateways import local_gateway
from tests.cluster.harness import unique
from tests.cluster.harness.people import Team, refusal
from tests.cluster.harness.space import manifest

ONLY_AGENT = 'The only way into a pod here is exec into a sandbox\'s container "agent"'


@pytest.fixture(scope="module")
def team(module_release, tmp_path_factory):
    return Team(module_release, tmp_path_factory.mktemp("accounts"))


@pytest.fixture(scope="module")
def adas(team, scripted):
    """A run of Ada's that has ended, and keeps its sandbox."""
    run = team.ada.run(scripted.script(Bash("echo private > notes"), Say("Done.")).marker)
    run.succeeded()
    return run


def test_resuming_anothers_run_is_refused(team, adas):
    status = team.bob.run(resumeFrom=adas.name).wait_for("Failed", "ResumeUnavailable")

    assert f"Run {adas.name} belongs to {team.ada.name}, not to {team.bob.name}." in status.message
    assert (status.pod_name, status.inherited, adas.status.resumed_by) == (None, None, None)


@pytest.mark.parametrize("websockets", ["true", "false"])
def test_people_exec_only_into_the_agent_container_of_their_own_sandbox(team, adas, websockets):
    def enter(account, container):
        command = ("exec", adas.pod_name, f"--container={container}", "--", "cat", "/workspace/notes")
        protocol = {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": websockets}
        done = attempt("kubectl", f"--kubeconfig={account.kubeconfig}", *command, env=protocol)
        return done.stdout + done.stderr

    for account in (team.ada, team.admin):
        assert enter(account, "agent") == "private\n"
        assert ONLY_AGENT in enter(account, "proxy")
    assert f"Pod {adas.pod_name} belongs to {team.ada.name}" in enter(team.bob, "agent")


def test_attach_port_forward_and_debugging_are_no_way_around(team, adas):
    account, pod = team.add("admin"), adas.pod_name
    for subresource in ("attach", "portforward", "proxy", "ephemeralcontainers"):
        account.grant("--verb=get,create,patch", f"--resource=pods/{subresource}")
    image = adas.pod()["spec"]["containers"][0]["image"]

    for command in (
        ("attach", pod, "-cproxy"),
        ("port-forward", pod, ":15080"),
        ("get", f"--raw=/api/v1/namespaces/{team.space.namespace}/pods/{pod}:15080/proxy/"),
        ("debug", pod, f"--image={image}", "--target=proxy", "--profile=restricted"),
    ):
        assert ONLY_AGENT in refusal(account.kubectl, *command)


def test_a_warm_sandbox_is_closed_until_it_is_ones_own(team, scripted):
    profile = team.space.profile(warmPool={"size": 1})
    team.space.await_warm_pod(profile)
    [pod] = [name for name in team.ada.kubectl("get", "pods", "-oname").split() if profile in name]
    assert "has no requester" in refusal(team.ada.kubectl, "exec", pod, "--", "true")

    status = team.ada.run(scripted.script(Say("Done.")).marker, profile=profile).succeeded()

    assert f"pod/{status.pod_name}" == pod
    team.ada.kubectl("exec", pod, "--", "true")
    team.space.kubectl("delete", "sap", profile)


def test_the_command_line_does_a_whole_job_without_being_told_who_asks(team, scripted):
    steps = (Bash("git config user.email > who"), Say("One."), Say("Two."), Bash("cat who"), Echo("tool"))
    script, url = scripted.script(*steps), scripted.repository({"app.py": ""}).url
    first, second, third = (team.space.adopt(unique("cli")) for _ in range(3))

    def says(account, *arguments):
        done = account.subagent(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    assert says(team.ada, "run", script.marker, f"--git={url}", f"--name={first.name}") == "One."
    assert f"+{team.ada.name}" in says(team.ada, "diff", first.name)
    assert says(team.admin, "resume", first.name, "Go on.", f"--name={second.name}") == "Two."
    assert owner_of(second.get()) == team.ada.name
    assert says(team.ada, "resume", second.name, "Who?", f"--name={third.name}") == team.ada.name

    stolen = team.space.adopt(unique("cli"))
    done = team.bob.subagent("resume", third.name, "Mine now.", f"--name={stolen.name}")
    assert (done.returncode, f"belongs to {team.ada.name}" in done.stderr) == (1, True), done.stderr


def test_the_gateway_works_for_a_user_who_can_go_on_from_the_command_line(team, scripted, tmp_path):
    key = "made-up-key-of-a-caller"
    script = scripted.script(Say("One."), Say("Two."), Say("Three."), keys=[key])
    flags = (f"--kubeconfig={team.gateway.kubeconfig}", "--allow-caller-keys", "--chat-claim=chats")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    team.space.create(manifest("PersistentVolumeClaim", "chats", spec=claim))

    with local_gateway(team.space, tmp_path, *flags) as gateway:
        chat = gateway.sending(f"X-User-Email: {team.ada.name}", f"X-Anthropic-Api-Key: {key}")
        first = chat.call(prompt=script.marker)
        second = chat.call(prompt="Go on.", resume_session_id=first.data["session_id"])

    assert (first.data["summary"], second.data["summary"]) == ("One.", "Two.")
    assert team.ada.subagent("resume", second.data["run"], "Go on.").stdout == "Three.\n"


async def test_the_python_client_names_its_user_and_cannot_touch_anothers_run(team, scripted):
    script = scripted.script(Hold(), Bash("wc -c < blob"), Echo("tool"))
    async with (
        await Client.connect(kubeconfig=str(team.ada.kubeconfig)) as ada,
        await Client.connect(kubeconfig=str(team.bob.kubeconfig)) as bob,
    ):
        spec = RunSpec(prompt=script.marker, requester={"name": "Ada"}, keep_alive_seconds=0)
        run = await ada.submit(spec, inputs=[Input("blob", b"\0\xff")])
        team.space.adopt(run.name)
        assert (owner_of(run), run.spec.requester.name) == (team.ada.name, "Ada")

        with pytest.raises(AccessDenied, match=f"^Run {run.name} belongs to {team.ada.name}"):
            await bob.cancel(run.name)
        with pytest.raises(AccessDenied, match=r"^You may not create a run in the name of"):
            await bob.submit(RunSpec(prompt="Work.", requester={"user": team.ada.name}))
        working = await ada.wait(run.name, until=lambda each: each.status.phase == "Running")
        with pytest.raises(AccessDenied, match="that the run is your own"):
            await Sandbox(bob.kube, working).files()
        script.release()
        assert (await ada.wait(run.name)).status.summary == "2"
