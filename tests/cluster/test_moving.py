"""An evicted run goes on in a new pod, with its conversation, files, usage and clocks."""

import json

import pytest

from hack.scripted import Bash, Echo, Hold, Say
from tests.cluster.harness import eventually

UNTIDY = r"""
git init -q nested && git -C nested -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m one
mkdir -p empty/inside locked && echo x > locked/file && chmod 555 locked
printf '#!/bin/sh' > 'run me.sh' && chmod 750 'run me.sh' && ln 'run me.sh' twin && ln -s /nowhere dangling
head -c 3000000 /dev/urandom > "$(printf 'caf\351.bin')" && mkfifo pipe && echo changed >> README
mkdir many && (cd many && seq 3000 | xargs touch)
"""
# Git refreshes its index by itself whenever the patch is made.
FINGERPRINT = r"""
cd /workspace; export LC_ALL=C
{ find . -mindepth 1 ! -path './.git/*' ! -path ./.git -printf '%p %y %m %n %l %T@\n'
  find . -type f ! -path ./.git/index -exec sha256sum {} +; } | cat -v
"""


def moved(run, moves=1):
    return run.wait(lambda status: status.moves == moves and status.reason == "Working", "the move's end")


def test_an_untidy_workspace_moves_twice_and_arrives_exactly(agents, scripted):
    repository = scripted.repository({"README": "one\n"})
    script = scripted.script(
        Bash(UNTIDY, text="Making a mess."), *[Hold()] * 3, Bash("git push"), Say("Done.")
    )
    run = agents.run(script.marker, workspace={"git": {"url": repository.url, "branch": "work"}})
    script.wait(lambda stats: stats.waiting)
    before, files = run.wait(lambda status: status.usage and status.usage.turns), run.exec(FINGERPRINT)

    for moves in (1, 2):
        run.evict()
        after = moved(run, moves)
        script.wait(lambda stats, moves=moves: stats.requests == 2 + moves)
        assert set(run.exec(FINGERPRINT).splitlines()) ^ set(files.splitlines()) == set()
    script.release()

    ended = run.succeeded()
    assert after.pod_uid != before.pod_uid
    assert (ended.summary, ended.usage.turns, run.git_state().branch) == ("Done.", 3, "work")
    assert (ended.start_time, ended.session_id) == (before.start_time, before.session_id)
    assert repository.git("branch", "--list", "work") == "work"
    conversation = script.requests()[-1]
    assert conversation.body.count(script.marker) == 1
    assert "Making a mess." in conversation.body
    assert "may not have finished" in conversation.user_texts[-1]
    assert run.subagent("logs").count("Making a mess.") == 1
    assert run.archived().reason == "Sealed"


def test_a_command_that_is_cut_off_is_not_run_again_and_a_warm_pod_takes_over(agents, scripted):
    profile = agents.profile(warmPool={"size": 1})
    script = scripted.script(Bash("echo began >> calls; sleep 100"), Bash("cat calls"), Echo("tool"))
    run = agents.run(script.marker, profile=profile)
    run.wait(lambda status: "sleep" in (status.activity or ""), "the command")
    eventually(lambda: run.exec("cat calls"), "its first half")
    agents.await_warm_pod(profile)

    run.evict()

    status = run.succeeded()
    assert (status.summary, status.moves, status.warm_start) == ("began", 1, True)


def test_a_run_on_a_volume_moves_too(agents, scripted):
    script = scripted.script(Bash("echo kept > note"), Hold(), Hold(), Bash("cat note"), Echo("tool"))
    run = agents.run(script.marker, profile=agents.profile(storage={"size": "1Gi"}))
    script.wait(lambda stats: stats.waiting)

    run.evict()
    moved(run)
    script.release()

    assert run.succeeded().summary == "kept"


def test_an_eviction_for_the_pods_own_disk_does_not_move(agents, scripted):
    script = scripted.script(Bash("head -c 200M /dev/zero > /tmp/large"), Hold(), Say("never"))
    run = agents.run(script.marker, profile=agents.profile(scratchSize="100Mi"))

    assert not run.wait_for("Failed", "Evicted").moves


@pytest.mark.disruptive
@pytest.mark.timeout(900)
def test_a_drain_under_ten_agents_and_their_archive_ends_with_ten_right_answers(release, scripted):
    agents, steps = release.install(), 12
    calls = [Bash(f"echo {step} >> calls; sleep 1") for step in range(steps)]
    script = scripted.script(Hold("start"), *calls, Hold("end"), Bash("cat calls"), Echo("tool"))
    runs = [agents.run(script.marker) for _ in range(10)]
    script.wait(lambda stats: stats.waiting == len(runs))
    script.release("start")
    script.wait(lambda stats: stats.requests >= 4 * len(runs))

    node = runs[0].pod()["spec"]["nodeName"]
    # The cluster has one node, so the main installation and the scripted model must stay on it.
    for kubectl in (release.home, agents.kubectl):
        kubectl("label", "pods", "--all", "drained=yes")
    try:
        agents.kubectl("drain", node, "--pod-selector=drained", "--delete-emptydir-data", "--timeout=5m")
    finally:
        agents.kubectl("uncordon", node)
    script.release("end")

    for run in runs:
        status = run.succeeded(timeout=400)
        ran = [int(step) for step in status.summary.split()]
        events = map(json.loads, run.subagent("logs", "-o", "json").splitlines())
        assert status.moves == 1
        assert ran == sorted(set(ran))
        # The script cannot repeat a call that the model made just as its agent was stopped.
        assert len(ran) >= steps - 1
        assert sum(event["type"] == "start" for event in events) == 2
    assert script.stats().sessions == len(runs)
