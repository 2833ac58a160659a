"""The terminal, with the real tmux: only Leave is leaving."""

import time

import pytest
from playwright.async_api import expect

from subagent.client.sandbox import Terminal
from subagent.dashboard.context import SERVICES
from subagent.dashboard.sockets import close_all
from subagent.runner import events
from subagent.runner.presence import RETURN_SECONDS
from tests.unit.client.fake_api import eventually
from tests.unit.dashboard.whole.conftest import BASE
from tests.unit.runner.conftest import agent, drive, make_start  # noqa: F401

SOCKET = f"{BASE}/terminal/socket"


@pytest.fixture(autouse=True)
def running(pod):
    with pod.agent():
        yield


async def attached(session, mode, columns=80):
    socket = await session.ws_connect(f"{SOCKET}?mode={mode}&columns={columns}")
    screen = b""
    while b"ready" not in screen:
        screen += await socket.receive_bytes()
    return socket


async def take_over(page):
    await page.goto(f"{BASE}/terminal")
    await page.get_by_role("button", name="Take over").click()
    await expect(page.locator("#mode")).to_have_text("In control")
    await expect(page.locator("#screen")).to_contain_text("ready")


def test_a_run_waits_for_a_lost_connection_but_not_for_ever(agent):  # noqa: F811
    agent.send(events.Keyboards(1), events.Prompted("Use blue.", "session"))
    agent.answer("Blue it is.")
    agent.send(events.Keyboards(0, awaited_until=agent.now + RETURN_SECONDS))

    assert agent.idle_for(RETURN_SECONDS - 1).outcome is None
    assert agent.idle_for(2).outcome == "Completed"


async def test_a_lost_keyboard_is_awaited_until_somebody_leaves(user, pod):
    await (await attached(user, "watch")).close()
    await eventually(lambda: not pod.clients().attached)
    assert not pod.clients().awaited_until

    before = time.time()
    await (await attached(user, "control")).close()
    assert await eventually(lambda: pod.clients().awaited_until) >= before + RETURN_SECONDS

    socket = await attached(user, "control")
    await socket.send_str("leave")
    assert "closed" in [message async for message in socket][-1].json()["ended"]
    assert pod.clients() == (0, 0, 0)


@pytest.mark.parametrize(
    ("keys", "heard"),
    [(b"\x1b[O", ""), (b"\x1b", "^["), (b"\x02", ""), (b"\x02:", "")],
    ids=["lost focus", "Esc", "prefix", "tmux's prompt"],
)
async def test_leaving_works_after_any_keys_and_types_nothing_of_its_own(user, pod, keys, heard):
    socket = await attached(user, "control")
    await socket.send_bytes(b"last words" + keys)
    await socket.send_str("leave")

    assert "closed" in [message async for message in socket][-1].json()["ended"]
    assert pod.clients() == (0, 0, 0)
    await eventually(lambda: pod.screen().endswith(f"last words{heard}"))


async def test_a_watcher_cannot_leave_for_the_person_in_control(user, pod):
    async with await attached(user, "control"), await attached(user, "watch") as watcher:
        await watcher.send_str("leave")
        await watcher.send_json({"columns": 77})
        await eventually(lambda: "77" in pod.run("tmux", "list-clients", "-F", "#{client_width}"))
        assert pod.clients()[:2] == (2, 1)


@pytest.mark.parametrize("desktop", ["watch", "control"])
async def test_a_phone_that_watches_does_not_shrink_a_desktops_terminal(user, pod, desktop):
    async with await attached(user, desktop, columns=150), await attached(user, "watch", columns=40):
        assert pod.ask("window_width") == "150"


async def test_control_lasts_through_a_reload_a_restart_and_another_page(app, page, pod):
    await take_over(page)

    await page.reload()
    await expect(page.locator("#mode")).to_have_text("In control")
    sockets = set(app[SERVICES].sockets)
    await close_all(app)
    await eventually(lambda: len(app[SERVICES].sockets.keys() - sockets) == 2)
    await expect(page.locator("#mode")).to_have_text("In control")
    await page.get_by_role("link", name="Files").click()
    await expect(page.get_by_role("button", name="Leave")).to_be_enabled()
    await eventually(lambda: pod.clients().keyboards == 1)
    await page.get_by_role("link", name="Terminal", exact=True).click()
    await expect(page.locator("#mode")).to_have_text("In control")

    await page.get_by_role("button", name="Leave").click()
    await expect(page.locator("#mode")).to_have_text("Read-only")
    await eventually(lambda: pod.clients() == (1, 0, 0))
    await page.reload()
    await expect(page.locator("#mode")).to_have_text("Read-only")


async def test_leave_works_from_another_page(page, pod):
    await take_over(page)
    await page.get_by_role("link", name="Overview").click()
    await page.get_by_role("button", name="Leave").click()
    await eventually(lambda: pod.clients() == (0, 0, 0) and pod.ask("@left-at"))


@pytest.mark.parametrize("tab", ["Terminal", "Overview"])
async def test_leave_is_repeated_if_the_connection_drops_before_it_is_heard(page, pod, monkeypatch, tab):
    async def drop_once(terminal):
        monkeypatch.setattr(Terminal, "leave", leave)
        raise ConnectionError

    leave = Terminal.leave
    monkeypatch.setattr(Terminal, "leave", drop_once)
    await take_over(page)
    await page.get_by_role("link", name=tab, exact=True).click()
    await page.get_by_role("button", name="Leave").click()
    await eventually(lambda: pod.ask("@left-at") and pod.clients()[1:] == (0, 0))


async def test_a_watcher_scrolls_back_without_moving_anybody_elses_screen(page, pod, link):
    await page.goto(f"{link(may_control=False)}/terminal")
    await expect(page.locator("#screen")).to_contain_text("ready")
    await page.locator(".screen").hover()

    await page.mouse.wheel(0, -100)
    await expect(page.locator("#history")).to_contain_text("line 190")
    await page.mouse.wheel(0, -10_000)
    await expect(page.locator("#history")).to_contain_text("line 1line 2")
    assert pod.ask("pane_in_mode") == "0"
    await page.keyboard.press("Escape")
    await expect(page.locator("#mode")).to_have_text("Read-only")


async def test_in_control_the_wheel_sends_nothing_and_paste_and_shift_enter_work(page, pod):
    await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await take_over(page)
    await page.evaluate("navigator.clipboard.writeText('pasted')")
    await page.locator(".screen").hover()

    await page.mouse.wheel(0, -100)
    await page.get_by_role("button", name="Back to live").click()
    await page.mouse.wheel(0, 100)
    for key in ("Control+v", "Shift+Enter", "Enter"):
        await page.keyboard.press(key)
    await page.keyboard.type("end")

    await expect(page.locator("#screen")).to_contain_text("end")
    got = pod.screen().partition("ready")[2]
    assert got.split() == ["pasted$", "^Mend"]  # as `cat -vE` shows a line feed and a carriage return


async def test_the_agents_symbols_come_from_the_dashboards_own_fonts(page):
    await take_over(page)
    session = await page.context.new_cdp_session(page)
    for domain in ("DOM", "CSS"):
        await session.send(f"{domain}.enable")
    await page.evaluate("""() => Object.assign(document.getElementById("screen").appendChild(
        document.createElement("p")), {id: "sample", textContent: "⏺⎿⏵⏸"}).offsetWidth""")
    root = (await session.send("DOM.getDocument"))["root"]["nodeId"]
    node = await session.send("DOM.querySelector", {"nodeId": root, "selector": "#sample"})

    fonts = (await session.send("CSS.getPlatformFontsForNode", node))["fonts"]

    assert sum(font["glyphCount"] for font in fonts if font["isCustomFont"]) == 4
