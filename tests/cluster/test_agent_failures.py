"""The model, the CLI or the image fails, and status names the cause and the cure."""

from hack.scripted import FOREVER, Bash, Fail, Hold, Say, Stall
from tests.cluster.harness.sandbox import variables


def test_a_wrong_key_is_not_retried_for_minutes(agents, scripted):
    script = scripted.script(Say("Never."), keys=["another-key"])
    status = agents.run(script.marker).wait_for("Failed", "ModelError")

    assert "401" in status.message
    assert "credentialsSecretRef" in status.message
    assert len(script.requests()) <= 4  # of Claude Code's 11 attempts, which would take three minutes


def test_a_passing_overload_is_retried_and_shows_in_activity(agents, scripted):
    script = scripted.script(Fail(429), Fail(529, "overloaded"), Hold(), Say("Got through."))
    run = agents.run(script.marker)
    run.wait(lambda status: "HTTP 529" in (status.activity or ""), "the retry to show")
    script.release()

    status = run.succeeded()
    assert status.summary == "Got through."
    assert "HTTP 429" in status.recent_actions[0].text


def test_a_model_that_errors_or_stalls_is_a_model_error(agents, scripted):
    no_retries = variables(CLAUDE_CODE_MAX_RETRIES="0")
    script = scripted.script(Bash("true", text="So far, so good."), Fail(500, "melted", times=FOREVER))
    status = agents.run(script.marker, env=no_retries).wait_for("Failed", "ModelError")
    assert "HTTP 500: melted" in status.message
    assert status.summary == "So far, so good."

    impatient = no_retries + variables(API_TIMEOUT_MS="1000")
    stalled = agents.run(scripted.script(Stall(times=FOREVER)).marker, env=impatient)
    assert "timed out" in stalled.wait_for("Failed", "ModelError").message


def test_a_refused_connection_points_at_the_network_policy(agents):
    profile = agents.profile(baseURL="http://127.0.0.1:9", env=variables(CLAUDE_CODE_MAX_RETRIES="0"))
    message = agents.run("Hello.", profile=profile).wait_for("Failed", "ModelError").message
    assert "127.0.0.1:9" in message
    assert message.startswith("Cannot connect")
    assert message.count("NetworkPolicy") == 1


def test_a_killed_cli_or_tmux_server_is_agent_exited(agents, scripted):
    earlier = {}
    for kill, cause in (
        ("kill -KILL $(tmux display -p '#{pane_pid}')", "killed by signal 9"),
        ("kill -KILL $(tmux display -p '#{pid}')", "tmux server"),
    ):
        # The runner is process 1, and must outlive an agent that signals it.
        script = scripted.script(Bash("kill 1; sleep 1", text="Still here."), Stall())
        run = agents.run(script.marker, **earlier)
        script.wait(lambda stats: stats.waiting)
        run.exec(kill)
        status = run.wait_for("Failed", "AgentExited")
        assert cause in status.message
        assert status.summary == "Still here."
        earlier = {"resumeFrom": run.name}


def test_running_out_of_memory_is_oom_killed(agents, scripted):
    # A file in memory counts toward no process, so the memory guard finds no command to kill, and the
    # kernel picks the largest process. The file grows until that one, the agent, has gone.
    grow = "while os.path.exists('/proc/$PPID/exe'): os.write(file, bytes(2**20)); time.sleep(0.01)"
    hog = f"python3 -c \"import os, time; file = os.memfd_create('big')\n{grow}\""
    profile = agents.profile(resources={"requests": {"memory": "128Mi"}, "limits": {"memory": "400Mi"}})
    run = agents.run(scripted.script(Bash(hog, text="Loading it all."), Stall()).marker, profile=profile)

    status = run.wait_for("Failed", "OOMKilled")
    assert "memory" in status.message
    assert status.summary == "Loading it all."


def test_an_image_without_the_programs_names_them(agents, system):
    pod = system.get("deployment", "subagent-operator")["spec"]["template"]["spec"]
    profile = agents.profile(image=pod["containers"][0]["image"])  # it has Python and bash, and no more
    message = agents.run("Hello.", profile=profile).wait_for("Failed", "SandboxFailed").message
    assert "no claude and no tmux" in message


def test_a_cli_that_is_too_old_says_so(agents, scripted):
    # Like a real old release, the stand-in knows its version but not our flags.
    old = '[ "$1" = --version ] && echo "1.0.40 (Claude Code)" || { echo "error: unknown option"; exit 1; }'
    profile = agents.profile(env=variables(PATH="/home/agent/bin:/usr/local/bin:/usr/bin:/bin"))
    first = agents.run(scripted.script(Say("Done.")).marker, profile=profile)
    first.succeeded()
    first.exec("install -D /dev/stdin ~/bin/claude", stdin=f"#!/bin/bash\n{old}\n")

    message = agents.run("Go on.", resumeFrom=first.name).wait_for("Failed", "SandboxFailed").message
    assert "Claude Code 1.0.40 is too old" in message
