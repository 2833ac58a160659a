"""Walks the router, so that a new route cannot forget authorization."""

import copy
import dataclasses
from hashlib import sha256

import aiohttp
import pytest
from itsdangerous import URLSafeSerializer

from subagent.client.links import FileLink, Link, LinkSigner
from tests.unit.dashboard.whole.conftest import BASE, DONE
from tests.unit.dashboard.whole.people.conftest import PRIVATE
from tests.unit.dashboard.whole.people.routes import ONE_RUN, routes, run_routes

# These show nothing of any run, or carry a credential of their own.
WITHOUT_LOGIN = ("/healthz", "/static/", "/login", "/link/", "/file/")
# Before adding a route here, make it ask Permission.allows about all that it shows or counts.
OTHERS = {("GET", "/"), ("GET", "/live"), ("GET", "/new"), ("POST", "/new"), ("POST", "/logout")}
OTHERS |= {("GET", "/usage"), ("GET", "/usage/csv")}
FORM = {"text": "Stop.", "prompt": "Work."}


async def answer(session, method, path):
    """The status and what comes first, from a page or from a socket."""
    if not path.partition("?")[0].endswith(("/live", "/socket")):
        response = await session.request(method, path, data=FORM if method != "GET" else None)
        return response.status, await response.text()
    try:
        async with session.ws_connect(path) as socket:
            message = await socket.receive()
            return 101, message.json().get("html") if message.type is aiohttp.WSMsgType.TEXT else ""
    except aiohttp.WSServerHandshakeError as refusal:
        return refusal.status, ""


def test_every_route_is_of_a_kind_that_is_tested_here(app):
    assert {each for each in routes(app) if not each[1].startswith((ONE_RUN, *WITHOUT_LOGIN))} == OTHERS


@pytest.mark.parametrize("name", ["bob", "al\N{LATIN SMALL LETTER DOTLESS I}ce", "\xa0alice"])
@pytest.mark.parametrize("status", [{}, DONE], ids=["live", "ended"])
async def test_anothers_run_is_like_no_run_at_all(app, api, log_in, audit_lines, name, status):
    api.put("first", status=status)
    bob, before, asked = await log_in(name, "users"), copy.deepcopy(api.all()), run_routes(app)
    asked += [*(each for each in OTHERS if each[0] == "GET"), ("GET", f"/?q={PRIVATE[:3]}")]
    asked += [("GET", f"{BASE}/terminal/socket?mode=control")]

    with_run = [await answer(bob, *each) for each in asked]
    assert api.all() == before
    api.delete("first")

    assert with_run == [await answer(bob, *each) for each in asked]
    refusals = [("refusal", f"{name}@example.com", "first", "not_owner")] * (len(run_routes(app)) + 1)
    assert [line for line in audit_lines("action", "user", "run", "reason") if "first" in line] == refusals


@pytest.mark.parametrize(("name", "group"), [("alice", "users"), ("root", "admins"), ("vera", "viewers")])
async def test_the_owner_an_admin_and_a_viewer_can_read(app, api, pod, log_in, name, group):
    session = await log_in(name, group)
    api.checkpoint("first", log=b"log")
    for method, path in run_routes(app):
        if method == "GET":
            assert (await answer(session, method, path))[0] not in (401, 403, 404), path
    for path in ("/", "/live", BASE, f"{BASE}/live"):
        assert PRIVATE in (await answer(session, "GET", path))[1], path


async def test_a_viewer_changes_nothing_and_is_offered_nothing(app, api, log_in):
    vera, before = await log_in("vera", "viewers"), copy.deepcopy(api.all())
    forms = [each for each in run_routes(app) + sorted(OTHERS) if each[0] != "GET" and each[1] != "/logout"]

    for each in [*forms, ("GET", "/new"), ("GET", f"{BASE}/terminal/socket?mode=control")]:
        assert (await answer(vera, *each))[0] == 403, each
    for path in ("/", f"{BASE}/terminal", f"{BASE}/conversation"):
        _, page = await answer(vera, "GET", path)
        assert not [word for word in ("New run", "Kill", "Take over", ">Send<") if word in page]
    assert api.all() == before


async def test_a_user_who_is_also_a_viewer_controls_only_their_own(api, log_in):
    bob = await log_in("bob", "users", "viewers")
    api.put("second", spec={"requester": {"user": "bob@example.com"}})
    assert [(await bob.post(f"/runs/agents/{name}/kill")).status for name in ("first", "second")] == [
        403,
        200,
    ]


@pytest.mark.parametrize("requester", [None, {"chat": "bob@example.com"}, {"name": "bob@example.com"}])
async def test_a_run_without_a_user_is_only_for_admins_and_viewers(api, log_in, requester):
    api.put("second", spec={"requester": requester})
    sessions = [await log_in("bob", group) for group in ("users", "viewers", "admins")]
    assert [(await each.get("/runs/agents/second")).status for each in sessions] == [404, 200, 200]


async def test_a_live_list_is_not_even_sent_again_for_anothers_run(api, log_in):
    bob = await log_in("bob", "users")
    async with bob.ws_connect("/live") as socket:
        await socket.receive()
        api.put("first", status={"phase": "Failed"})
        api.delete("first")
        api.put("second", spec={"requester": {"user": "bob@example.com"}})
        assert "second" in (await socket.receive_json())["html"]


async def test_a_run_is_its_starters_and_stays_so_when_an_admin_continues_it(api, log_in, audit_lines):
    bob, root = await log_in("bob", "users"), await log_in("root", "admins")
    assert (await bob.post("/new", data=FORM | {"user": "alice@example.com"})).status == 200
    api.put("first", status=DONE)
    assert (await root.post(f"{BASE}/continue", data=FORM)).status == 200

    assert [api.run(name).spec.requester.user for name in api.all()][1:] == [
        "bob@example.com",
        "Alice@example.com",
    ]
    assert audit_lines("action", "user", "owner")[2:] == [
        ("start", "bob@example.com", "bob@example.com"),
        ("start", "root@example.com", "Alice@example.com"),
    ]


async def test_each_action_has_one_audit_line_and_no_text(api, pod, log_in, audit_lines, caplog):
    root = await log_in("root", "admins")
    pod.write({"a.txt": b"a"})
    for _ in range(2):
        await root.post(f"{BASE}/send", data={"text": PRIVATE, "id": "m1"})
    with pod.agent():
        for mode in ("watch", "control"):
            await answer(root, "GET", f"{BASE}/terminal/socket?mode={mode}")
    for path in ("/answer", "/files/download?path=a.txt", "/files/download?path=missing"):
        await answer(root, "GET", BASE + path)
    await root.post(f"{BASE}/kill")

    actions = ["message", "takeover", "download", "download", "cancel"]
    assert audit_lines("action", "user", "via", "run")[1:] == [
        (each, "root@example.com", "oidc", "first") for each in actions
    ]
    assert ("a.txt",) in audit_lines("path")
    assert PRIVATE not in str([vars(each) for each in caplog.records if each.name == "subagent.audit"])


async def test_a_link_names_whom_it_was_made_for(api, visitor, link, settings, audit_lines):
    holder, signer = await visitor(), LinkSigner(settings.link_key)
    api.checkpoint("first", {"a.txt": b"a"})
    assert "for Alice@example.com" in await (await holder.get(link())).text()
    assert (await holder.post(f"{link(may_control=False)}/kill")).status == 403
    assert (
        await (await holder.get(signer.file_url("", FileLink.to(api.run("first"), "a.txt")))).read() == b"a"
    )
    await holder.post(f"{link()}/kill")

    assert audit_lines("action", "via", "user", "request") == [
        ("refusal", "link", "Alice@example.com", "POST /link/{link}/kill"),
        ("download", "link", "Alice@example.com", None),
        ("cancel", "link", "Alice@example.com", None),
    ]


async def test_the_token_and_a_link_of_an_earlier_version_still_work(api, visitor, settings):
    holder = await visitor()
    signer = URLSafeSerializer(settings.link_key, "subagent.link", signer_kwargs={"digest_method": sha256})
    earlier = signer.dumps(dataclasses.astuple(Link.to(api.run("first"), may_control=True))[:5])

    assert PRIVATE in await (await holder.get(f"/link/{earlier}")).text()
    assert PRIVATE in await (await holder.post("/login", data={"token": settings.token})).text()
