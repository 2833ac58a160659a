"""Whole jobs in Chromium, through the dashboard that the chart deploys."""

import json
import ssl
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest
import trustme
from playwright.sync_api import expect

from hack import settings, tools
from hack.scripted import Bash, Call, Hold, Say
from hack.shell import exclusive
from tests.cluster.chat.browser import download, guarded_page, launched, open_tab
from tests.cluster.harness import Space, eventually
from tests.cluster.harness.conversation import await_report
from tests.cluster.harness.operator import ChartOperator
from tests.cluster.harness.waiting import CEILING_SECONDS
from tests.direct import direct_opener
from tests.ports import free_port

TRAEFIK = settings.CACHE / "traefik"
OUTAGE_SECONDS = 60
DEPLOYMENT = f"deployment/{settings.RELEASE}-dashboard"


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def space():
    space = Space(settings.NAMESPACE, ChartOperator())
    yield space
    space.close()


@contextmanager
def traefik(folder, backend):
    """A real Traefik on loopback that ends TLS in front of `backend`. Yields its address."""
    with exclusive():  # other clusters share the cache
        tools.install_conda(TRAEFIK, "traefik=3.7.1")
    authority, port = trustme.CA(), free_port()
    certificate = str(folder / "server.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    routes = {
        "http": {
            "routers": {"all": {"rule": "PathPrefix(`/`)", "service": "dashboard", "tls": {}}},
            "services": {"dashboard": {"loadBalancer": {"servers": [{"url": backend}]}}},
        },
        "tls": {
            "stores": {"default": {"defaultCertificate": {"certFile": certificate, "keyFile": certificate}}}
        },
    }
    (folder / "routes.yaml").write_text(json.dumps(routes))
    flags = [
        f"--entrypoints.tls.address=127.0.0.1:{port}",
        f"--providers.file.filename={folder / 'routes.yaml'}",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
    ]
    address, trust = f"https://127.0.0.1:{port}", ssl.create_default_context()
    authority.configure_trust(trust)
    opener = direct_opener(urllib.request.HTTPSHandler(context=trust))

    def answers():
        try:
            return opener.open(f"{address}/healthz", timeout=10).read()
        except OSError as error:
            raise AssertionError(error) from None

    with subprocess.Popen([TRAEFIK / "bin/traefik", *flags], cwd=folder, env={}) as process:
        try:
            eventually(answers, "Traefik to start")
            yield address
        finally:
            process.kill()


def log_in(page, address, front_ends):
    page.goto(address)
    page.get_by_label("Token").fill(front_ends["SUBAGENT_DASHBOARD_TOKEN"])
    page.get_by_role("button", name="Log in").click()
    expect(page.locator("#connection")).to_have_text("Live")


def shown_run(page, space):
    return space.adopt(page.url.split("/")[-2])


def write(page, text, button):
    page.get_by_label("Message").fill(text)
    page.get_by_role("button", name=button, exact=True).click()


def test_a_person_does_a_whole_job_with_no_kubectl(browser, front_ends, space, scripted):
    question = {"question": "Sum or count?", "options": ["Sum", "Count"]}
    script = scripted.script(
        Bash("cat numbers.csv", text="Reading the **numbers**."),
        Hold(),
        Bash("true"),
        Call("mcp__caller__ask", question),
        Bash("cat numbers.csv shot.png | wc -c > result.txt"),
        Say("The result is ready."),
    )
    follow_up = scripted.script(Bash("echo total: $(cat result.txt)"), Say("It is still there."))
    profile = space.profile(defaults={"keepAliveSeconds": 0})
    files = {"numbers.csv": b"17,25\n", "shot.png": b"\0\xff"}

    with guarded_page(browser) as page:
        log_in(page, front_ends["SUBAGENT_DASHBOARD_URL"], front_ends)
        page.get_by_role("link", name="New run").click()
        page.get_by_label("Task").fill(f"Look at the numbers. {script.marker}")
        page.get_by_label("Attach files").set_input_files(
            [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
        )
        page.get_by_role("combobox", name="Profile").select_option(profile)
        page.get_by_role("button", name="Start").click()

        thread = page.locator("#thread")
        expect(thread.locator(".assistant strong")).to_have_text("numbers")
        run = shown_run(page, space)
        thread.locator(".tools > summary").first.click()
        thread.locator(".call").first.click()
        expect(thread.get_by_text("17,25")).to_be_visible()

        script.wait(lambda stats: stats.waiting)
        write(page, "Count bytes, not lines.", "Send")
        expect(page.locator(".user", has_text="Count bytes, not lines.")).to_have_count(1)
        await_report(run, "messages_received", 1)  # the page shows it as soon as it is in the spec
        script.release()
        run.wait(lambda status: status.messages_delivered and status.question, "the question")

        page.get_by_role("link", name="Sub-agents").click()
        row = page.get_by_role("row").filter(has_text=run.name)
        expect(row).to_contain_text("Sum or count?")
        row.get_by_role("link").click()
        page.get_by_role("button", name="Count", exact=True).click()
        expect(thread).to_contain_text("The result is ready.")
        assert "Count bytes, not lines." in script.requests()[-1].body
        assert not run.succeeded().holds("TakenOver")

        run.archived()
        run.await_pod_gone()
        open_tab(page, "Files")
        assert download(page, "result.txt").path().read_text() == "8\n"
        open_tab(page, "Conversation")
        expect(thread).to_contain_text("Count bytes, not lines.")

        write(page, f"Is it still there? {follow_up.marker}", "Continue")
        expect(thread).to_contain_text("It is still there.")
        assert shown_run(page, space).get().spec.resume_from == run.name
        expect(thread).to_contain_text("The result is ready.")
        expect(thread).to_contain_text("total: 8")


@pytest.mark.disruptive
def test_a_takeover_survives_a_restart_of_the_dashboard_behind_traefik(
    browser, front_ends, system, space, scripted, tmp_path
):
    script = scripted.script(Hold(), Say("The first answer."))
    run = space.run(f"Take your time. {script.marker}")
    script.wait(lambda stats: stats.waiting)
    selector = "app.kubernetes.io/component=dashboard"

    with (
        traefik(tmp_path, front_ends["SUBAGENT_DASHBOARD_URL"]) as address,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        context.set_default_timeout(CEILING_SECONDS * 1000)
        page = context.new_page()
        log_in(page, address, front_ends)
        assert [cookie["secure"] for cookie in context.cookies()] == [True]
        page.goto(f"{address}/runs/{space.namespace}/{run.name}/terminal")
        mode, screen = page.locator("#mode"), page.locator("#screen")

        def say(words):
            expect(mode).to_have_text("In control")
            expect(screen).to_contain_text(script.marker)
            page.keyboard.type(words)
            expect(screen).to_contain_text(words)
            page.keyboard.press("Enter")

        page.get_by_role("button", name="Take over").click()
        say("Use the blue one")
        run.wait_for("Running", "TakenOver")
        script.release()
        expect(screen).to_contain_text("You said: Use the blue one")

        try:
            system("scale", DEPLOYMENT, "--replicas=0")
            expect(mode).to_have_text("Connecting")
            eventually(lambda: not system.list("pod", selector), "the dashboard to go")
            eventually(lambda: not run.exec("tmux list-clients"), "the terminal to detach")
            time.sleep(OUTAGE_SECONDS)  # the outage's length is what is tested
        finally:
            system("scale", DEPLOYMENT, "--replicas=1")
            system("rollout", "status", "--timeout=4m", DEPLOYMENT)

        assert run.status.reason == "TakenOver"
        say("Now the red one")
        expect(screen).to_contain_text("You said: Now the red one")
        page.get_by_role("button", name="Leave").click()
        assert run.succeeded().summary == "You said: Now the red one"


def test_a_logout_reaches_the_charts_config_map(browser, front_ends, space):
    def logouts():
        return set(space.kubectl.get("configmap", f"{settings.RELEASE}-dashboard").get("data", {}))

    with guarded_page(browser) as page:
        log_in(page, front_ends["SUBAGENT_DASHBOARD_URL"], front_ends)
        before, cookies = logouts(), page.context.cookies()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_role("heading")).to_have_text("Log in")

        page.context.add_cookies(cookies)
        assert page.reload().status == 401
        assert logouts() - before
