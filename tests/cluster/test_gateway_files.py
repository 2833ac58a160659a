"""Files in and out of the chart's gateway, which has no right to pods."""

import base64
import hashlib
import re

import pytest
import urllib3

from hack.scripted import Bash, Echo, Hold, Say
from tests.cluster.chat import work
from tests.cluster.chat.clients import Chat
from tests.cluster.harness import eventually, unique


@pytest.fixture
def chat(front_ends, agents):
    gateway = Chat(front_ends["SUBAGENT_MCP_URL"], front_ends["SUBAGENT_MCP_TOKEN"], agents)
    return gateway.sending(f"X-User-Email: {unique('ada')}@example.com")


def read(chat, run, path, offset=0):
    """All pages from `offset` on."""
    reply = chat.call("sub_agent_read", run=run.name, path=path, offset=offset)
    assert not reply.is_error, reply.text
    following = reply.data["next_offset"]
    return reply.data["content"].encode() + (read(chat, run, path, following) if following else b"")


def test_a_chat_model_reads_a_runs_work_after_its_pod_has_gone(chat, scripted):
    script, repository = work.script_and_repository(scripted)

    reply = chat.call(prompt=f"Report. {script.marker}", repository=repository.url)

    run = chat.run(reply)
    log, patch = work.log_and_patch_then_no_pod(run)
    if re.search("still on its way|could not be listed", reply.text):  # a result waits only 3 s for the seal
        reply = chat.call("sub_agent_status", run=run.name)
    requests = len(script.requests())
    (offset,) = re.findall(r'path="answer", offset=(\d+)', reply.text)
    assert reply.data["summary"].encode() + read(chat, run, "answer", int(offset)) == work.ANSWER.encode()
    assert read(chat, run, "answer") == work.ANSWER.encode()
    assert (read(chat, run, "log"), read(chat, run, "diff")) == (log, patch)
    assert read(chat, run, "./log") == work.FILES["log"]
    assert read(chat, run, "out").decode() == '"out/plot (1).png" 6\n"out/résumé.html" 40\n'

    links = dict(re.findall(r'- "(?:\./)?(.+)" .* \[download\]\((\S+)\)', reply.text))
    assert {path: urllib3.request("GET", link).data for path, link in links.items()} == work.FILES
    picture = chat.call("sub_agent_read", run=run.name, path="out/plot (1).png").data
    assert (picture["kind"], picture["size"]) == ("binary", 6)
    assert urllib3.request("GET", picture["link"]).data == work.FILES["out/plot (1).png"]
    assert len(script.requests()) == requests

    stranger = chat.sending(f"X-User-Email: {unique('bob')}@example.com")
    for path in ("", "answer", "notes.txt"):
        assert stranger.call("sub_agent_read", run=run.name, path=path).text.startswith("You have no run")
    assert urllib3.request("GET", links["notes.txt"].replace("notes.txt", "README")).status == 403


def test_files_are_handed_to_a_new_session_and_to_a_resumed_one(chat, scripted):
    picture, table = bytes(range(256)) * 4000, "name,é\r\n$(id),{{ x }}\n"
    files = [
        {"path": "in/a b.png", "content": base64.b64encode(picture).decode(), "encoding": "base64"},
        {"path": "in/table.csv", "content": table},
    ]

    def hashing(**arguments):
        script = scripted.script(Bash("cat in/* | sha256sum"), Echo("tool"))
        reply = chat.call(prompt=script.marker, **arguments)
        assert reply.data["files"] == [], "an input is not the agent's work"
        return reply.data

    first = hashing(files=files)
    assert first["summary"].split()[0] == hashlib.sha256(picture + table.encode()).hexdigest()

    more = [{"path": "in/z.bin", "content": "AP8=", "encoding": "base64"}]
    second = hashing(files=more, resume_session_id=first["session_id"])
    assert second["summary"].split()[0] == hashlib.sha256(picture + table.encode() + b"\0\xff").hexdigest()


def test_a_working_agents_files_are_read_from_its_latest_checkpoint(chat, scripted):
    script = scripted.script(Bash("echo draft > draft.txt"), Hold(), Say("Done."))
    run = chat.run(chat.call(prompt=script.marker, wait=False))

    def checkpointed():
        reply = chat.raw_call("sub_agent_read", run=run.name, path="draft.txt")
        assert not reply.is_error, reply.text
        return reply

    script.wait(lambda stats: stats.waiting)
    run.wait(lambda status: status.archive.checkpoint_time, "a checkpoint")
    reply = eventually(checkpointed)

    assert reply.data["content"] == "draft\n"
    assert re.search(r"latest checkpoint, taken \d+ s ago", reply.text)
