"""Cluster tests draw conclusions from the scripted server's counts, so those must be right."""

import json
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from hack.scripted import FOREVER, KEY, Bash, Echo, Fail, Hold, Say, Scripted
from hack.scripted.git import ENVIRONMENT
from hack.scripted.server import serving
from tests.direct import direct_opener


@pytest.fixture(scope="module")
def scripted():
    with serving() as server:
        yield Scripted(server.url)


def post(url, body, key=KEY):
    request = urllib.request.Request(url, json.dumps(body).encode(), {"x-api-key": key})
    try:
        with direct_opener().open(request) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code


def ask(scripted, *turns, session="one", key=KEY):
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(turns)]
    reply = post(f"{scripted.url}/v1/messages", {"messages": messages, "metadata": {"user_id": session}}, key)
    return reply if isinstance(reply, int) else [b.get("text") or b["name"] for b in reply["content"]]


def test_each_session_walks_the_script_by_itself(scripted):
    script = scripted.script(Fail(529, times=2), Say(["a", "b"]), Bash("true", times=FOREVER))
    assert [ask(scripted, script.marker) for _ in range(5)] == [529, 529, ["a", "b"], ["Bash"], ["Bash"]]
    assert ask(scripted, script.marker, session="two") == 529
    assert (script.stats().sessions, len(script.requests())) == (2, 6)


def test_a_follow_up_continues_the_script_or_switches_to_its_own(scripted):
    first, second = scripted.script(Say("one"), Echo(prefix="> ")), scripted.script(Say("other"))
    assert ask(scripted, first.marker) == ["one"]
    assert ask(scripted, first.marker, "one", "more", session="resumed") == ["> more"]
    assert ask(scripted, first.marker, "one", second.marker) == ["other"]
    assert (first.stats().sessions, first.stats().openings) == (1, 1)


def test_held_sessions_count_as_concurrent(scripted):
    script = scripted.script(Hold(), Say("done"))
    with ThreadPoolExecutor() as pool:
        answers = [pool.submit(ask, scripted, script.marker, session=name) for name in "abc"]
        script.wait(lambda stats: stats.waiting == 3)
        script.release()
    assert [answer.result() for answer in answers] == [["done"]] * 3
    assert ask(scripted, script.marker, session="late") == ["done"]
    assert (script.stats().peak_concurrent, script.stats().finished) == (3, 4)


def test_a_wrong_key_is_refused_and_a_free_prompt_is_told_the_truth(scripted):
    assert ask(scripted, "hello", key="wrong") == 401
    assert "scripted" in ask(scripted, "hello")[0]


def test_mcp_servers_check_their_token_and_their_tools(scripted):
    server = scripted.mcp(token="own")
    call = {"id": 1, "method": "tools/call", "params": {"name": "echo", "arguments": {"text": "hi"}}}
    assert post(server.url, call) == 401
    assert post(server.url, call, "own")["result"]["content"][0]["text"] == f"{server.name} echoes: hi"
    assert post(server.url, {**call, "params": {"name": "nope"}}, "own")["error"]["code"] == -32602


def test_a_private_repository_takes_a_clone_and_a_push(scripted, tmp_path):
    repository = scripted.repository({"a": "1"}, branches={"dev": {"a": "2"}}, tags={"v1": "dev"}, token="t")

    def git(*arguments):
        environment = {**ENVIRONMENT, "GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(["git", *arguments], cwd=tmp_path, env=environment).returncode

    assert git("clone", repository.url, ".") != 0
    assert git("clone", "--branch=v1", repository.url.replace("//", "//user:t@"), ".") == 0
    assert git("push", "origin", "HEAD:refs/heads/new") == 0
    assert repository.git("show", "new:a") == "2"
