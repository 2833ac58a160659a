"""A conversation outlives its pod."""

import pytest

from hack.scripted import Bash, Echo, Hold
from tests.cluster.harness.resuming import assert_continued, reads_the_file, writes_a_file


def test_a_resume_continues_from_the_archive(agent, scripted):
    writing, reading = writes_a_file(scripted), reads_the_file(scripted)
    writing.release()
    first = agent.run(writing.marker, keepAliveSeconds=0)
    ended = first.succeeded()
    first.await_pod_gone()

    assert_continued(agent.run(reading.marker, resumeFrom=first.name).succeeded(), ended, reading)


@pytest.mark.parametrize("storage", [None, {"size": "1Gi"}], ids=["archive", "volume"])
def test_an_evicted_run_moves_with_its_conversation_and_files(agent, scripted, storage):
    script = scripted.script(
        Bash("echo kept > note", text="Noted."), Hold(), Hold(), Bash("cat note"), Echo("tool")
    )
    run = agent.run(script.marker, profile=agent.profile(storage=storage))
    script.wait(lambda stats: stats.waiting)
    before = run.wait(lambda status: status.usage and status.usage.turns)

    run.evict()
    script.wait(lambda stats: stats.requests == 3)
    script.release()

    status, conversation = run.succeeded(), script.requests()[-1].body
    assert (status.summary, status.moves, status.usage.turns) == ("kept", 1, 3)
    assert status.session_id == before.session_id
    assert (conversation.count(script.marker), conversation.count("Noted.")) == (1, 1)
