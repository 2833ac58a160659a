"""People log in through a real Gitea, in Chromium."""

import dataclasses
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect
from yarl import URL

from subagent.dashboard.app import serving
from subagent.gateway.settings import Listener, Resource
from subagent.oidc.people import ClaimMapping
from subagent.oidc.settings import ClientSettings, IssuerSettings
from tests import gitea as real_gitea
from tests.unit.client.fake_api import PROFILES, eventually
from tests.unit.dashboard.whole.conftest import BASE
from tests.unit.dashboard.whole.people.conftest import PRIVATE
from tests.unit.dashboard.whole.people.routes import run_routes
from tests.unit.gateway.conftest import serve  # noqa: F401

MAPPING = ClaimMapping(admin_groups=("team:admins",), user_groups=("team:users",))
OPEN_SOCKET = """path => new Promise(resolve => {
    const socket = new WebSocket(location.origin.replace("http", "ws") + path);
    socket.onopen = () => resolve(true);
    socket.onerror = () => resolve(false);
})"""
FETCH = "async ([method, path]) => (await fetch(path, {method})).status"


@pytest.fixture(scope="module")
def gitea(tmp_path_factory):
    with real_gitea.serve(tmp_path_factory.mktemp("gitea")) as gitea:
        people = {name: gitea.user(name) for name in ("alice", "bob", "root", "stranger")}
        gitea.organization("team", users=[people["alice"], people["bob"]], admins=[people["root"]])
        yield gitea


@pytest.fixture
def settings(settings, gitea):
    client = gitea.oauth_client(f"{settings.url}/login/callback")
    return dataclasses.replace(
        settings, token=None, oidc=ClientSettings(IssuerSettings(gitea.url, MAPPING), *client)
    )


async def sign_in(page, name):
    await page.locator("#user_name").fill(name)
    await page.locator("#password").fill(real_gitea.PASSWORD)
    await page.locator("#password").press("Enter")
    await page.get_by_role("button", name="Authorize Application").click()


@pytest.fixture
async def log_in(app, port, browser, settings):
    async def log_in(name, path="/"):
        page = await (await browser.new_context(base_url=settings.url)).new_page()
        page.set_default_timeout(60_000)
        page.visited = []
        page.on("request", lambda request: page.visited.append(request.url))
        await page.goto(path)
        await page.get_by_role("link", name="Log in with").click()
        await sign_in(page, name)
        await page.wait_for_url(f"{settings.url}/**")
        return page

    async with serving(app, "127.0.0.1", port):
        yield log_in


async def assert_shut_out(app, page, run, word):
    """By every route of the run, and by the search."""
    for method, path in run_routes(app, run):
        assert await page.evaluate(FETCH, [method, path]) == 404, path
    for path in ("/live", "/conversation/socket", "/terminal/socket", "/terminal/socket?mode=control"):
        assert not await page.evaluate(OPEN_SOCKET, f"/runs/agents/{run}{path}")
    await page.goto("/")
    await expect(page.locator("#connection")).to_have_text("Live")
    await expect(page.locator(".runs tbody tr")).to_have_count(1)
    await expect(page.locator("#filters .count").first).to_have_text("1")
    await page.get_by_role("searchbox").fill(word)
    await expect(page.get_by_text("No run matches")).to_be_visible()


async def assert_in_control(page, pod, keys):
    await page.goto(f"{BASE}/files")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="notes.txt").first.click()
    assert (await (await download.value).path()).read_text() == PRIVATE
    await page.goto(f"{BASE}/terminal")
    await page.get_by_role("button", name="Take over").click()
    await expect(page.locator("#mode")).to_have_text("In control")
    await expect(page.locator("#screen")).to_contain_text("ready")
    await page.keyboard.type(keys)
    await eventually(lambda: keys in pod.screen())
    await page.get_by_role("button", name="Leave").click()


async def test_two_people_cannot_reach_each_others_runs_and_an_admin_can(app, api, pod, log_in, audit_lines):
    pod.write({"notes.txt": PRIVATE.encode()})
    alice, bob = await log_in("alice", BASE), await log_in("bob", "/new")
    await expect(alice.locator("h1")).to_contain_text(PRIVATE)
    await bob.get_by_label("Task").fill("Pick a medlar.")
    await bob.get_by_role("button", name="Start").click()
    await expect(bob.locator("h1")).to_have_text("Pick a medlar.")
    [bobs] = set(api.all()) - {"first"}

    with pod.agent():
        await assert_shut_out(app, bob, "first", PRIVATE)
        await assert_shut_out(app, alice, bobs, "medlar")
        assert not any(api.run(name).spec.cancel or api.run(name).spec.messages for name in api.all())
        await assert_in_control(alice, pod, "from-alice")

        root = await log_in("root")
        await expect(root.locator(".runs tbody tr")).to_have_count(2)
        await assert_in_control(root, pod, "from-root")
    for name in ("first", bobs):
        await root.goto(f"/runs/agents/{name}")
        await root.get_by_role("button", name="Kill", exact=True).click()
        await root.get_by_role("button", name="Kill the run").click()
        await expect(root.get_by_role("button", name="Stopping")).to_be_visible()

    assert [line[1:] for line in audit_lines("action", "user", "owner") if line[0] == "cancel"] == [
        ("root@example.com", "Alice@example.com"),
        ("root@example.com", "bob@example.com"),
    ]


async def test_an_account_without_a_role_and_a_replayed_login_get_nowhere(log_in, settings):
    stranger = await log_in("stranger")
    await expect(stranger.get_by_role("alert")).to_contain_text("stranger@example.com is in no group")
    assert await stranger.evaluate(FETCH, ["GET", "/"]) == 401

    alice = await log_in("alice")
    [callback] = [url for url in alice.visited if url.startswith(f"{settings.url}/login/callback")]
    assert (await stranger.goto(callback)).status == 401

    cookies = await alice.context.cookies()
    await alice.get_by_role("button", name="Log out").click()
    await expect(alice.get_by_role("link", name="Log in with")).to_be_visible()
    await stranger.context.add_cookies(cookies)
    assert (await stranger.goto(BASE)).status == 401


async def test_the_gateway_takes_giteas_token_only_for_its_audience(api, gitea, browser, serve, settings):  # noqa: F811
    redirect_uri = f"{gitea.url}/robots.txt"
    client, secret = gitea.oauth_client(redirect_uri)
    asked = {"client_id": client, "redirect_uri": redirect_uri}
    page = await browser.new_page()
    query = urlencode(asked | {"response_type": "code", "scope": "openid email groups", "state": "made-up"})
    await page.goto(f"{gitea.url}/login/oauth/authorize?{query}")
    await sign_in(page, "bob")
    await page.wait_for_url(f"{redirect_uri}?*")
    form = asked | {
        "grant_type": "authorization_code",
        "client_secret": secret,
        "code": URL(page.url).query["code"],
    }
    tokens = gitea.http.post("/login/oauth/access_token", data=form).json()
    headers = {"Authorization": f"Bearer {tokens['id_token']}", "X-User-Email": "alice@example.com"}
    api.put("default", PROFILES, spec={"image": "sandbox"})

    def gateway_for(audience):
        return serve(
            Listener(None, resource=Resource(settings.oidc.issuer, "https://mcp.example.com", (audience,)))
        )

    ours, anothers = await gateway_for(client), await gateway_for(settings.oidc.id)
    assert api.run(await ours.start(headers)).spec.requester.user == "bob@example.com"
    assert (await ours.call("sub_agent_cancel", headers, run="first")).is_error
    # Gitea's access tokens name no issuer and no audience.
    for gateway, token in ((anothers, tokens["id_token"]), (ours, tokens["access_token"])):
        response = await gateway.session.post(
            f"{gateway.url}/mcp", headers={"Authorization": f"Bearer {token}"}
        )
        assert response.status == 401
