"""The socket of the Conversation page."""

import re

from subagent.dashboard import conversation
from tests.unit.dashboard.views import MARKUP, elements
from tests.unit.dashboard.whole.conftest import BASE, DONE, called, lines, result, said

SOCKET = f"{BASE}/conversation/socket"


async def first_message(session, path=SOCKET):
    async with session.ws_connect(path) as socket:
        return await socket.receive_json()


async def news(socket):
    return await anext(html async for message in socket if (html := message.json()["html"].strip()))


async def test_it_goes_on_from_the_pod_to_the_archive_and_repeats_nothing(api, user, pod):
    start, rest = lines(said("Fix it.", "user"), called("1", command="make")), lines(result("1", "built"))
    (pod.root / "conversation").write_bytes(start + rest[:9])
    async with user.ws_connect(SOCKET) as socket:
        first = await news(socket)
        api.checkpoint("first", conversation=start + rest + lines(said("**Done.**")))
        api.put("first", status=DONE)
        second = await news(socket)

    assert "Fix it." in first and "1 tool call" in first and "built" not in first
    assert "Fix it." not in second and "built" in second and "<strong>Done.</strong>" in second
    assert re.findall('id="(at-.*?)"', second)[0] == re.findall('id="(at-.*?)"', first)[1]


async def test_it_follows_an_agent_whose_status_does_not_change(user, pod, monkeypatch):
    monkeypatch.setattr(conversation, "POLL_SECONDS", 0)
    async with user.ws_connect(SOCKET) as socket:
        await socket.receive_json()
        (pod.root / "conversation").write_bytes(lines(said("Later.")))
        assert "Later." in await news(socket)


async def test_whatever_the_agent_wrote_there_stays_text(stranger, pod, link):
    events = [
        *(said(MARKUP, role) for role in ("user", "person", "assistant")),
        called(MARKUP, MARKUP, **{MARKUP: {"a": MARKUP}}),
        result(MARKUP, MARKUP),
        {"type": "question", "text": MARKUP, "options": [MARKUP]},
        {"type": "start", "run": MARKUP},
        {"type": "end", "reason": MARKUP, "message": MARKUP},
        {"type": "message", "text": 1},
        {"type": "later"},
    ]
    junk = b"\xff\n[]\n" + b"[" * 100_000 + b"\n" + b"x" * 3 * 2**20 + b"\n"
    (pod.root / "conversation").write_bytes(junk + lines(*events))

    html = (await first_message(stranger, f"{link(may_control=False)}/conversation/socket"))["html"]

    assert html.count('id="at-') == 7
    assert not {"script", "img"} & {tag for tag, _ in elements(html)}


async def test_a_long_one_is_shown_in_parts_and_downloaded_whole(user, pod, monkeypatch):
    monkeypatch.setattr(conversation, "MAX_EVENTS", 2)
    content = lines(*(said(f"n{number}") for number in range(3)))
    (pod.root / "conversation").write_bytes(content)

    latest = await first_message(user)
    earlier = await first_message(user, f"{SOCKET}?until={latest['earlier']}")

    assert [re.findall(r"n\d", part["html"]) for part in (earlier, latest)] == [["n0"], ["n1", "n2"]]
    assert earlier["earlier"] is None
    assert await (await user.get(f"{BASE}/conversation/download")).read() == content
    assert (await user.get(f"{BASE}/conversation?until=x")).status == 400


async def test_an_archive_that_is_down_is_named_and_waited_for(api, user, monkeypatch):
    monkeypatch.setattr(conversation, "POLL_SECONDS", 0)
    api.put("first", status=DONE)
    api.checkpoint("first", conversation=lines(said("Kept.")))
    api.archive_fault = "down"
    async with user.ws_connect(SOCKET) as socket:
        assert "does not answer" in (await socket.receive_json())["note"]
        api.archive_fault = None
        assert "Kept." in await news(socket)
