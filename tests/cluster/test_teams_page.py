"""Runs the commands of docs/teams.md, in order, on an installation of its own."""

import re

import pytest

from hack import settings, stack
from hack.cluster.embedded import Embedded
from hack.images import SQUID
from hack.shell import attempt
from tests.cluster.harness import outside
from tests.cluster.harness.outside import ENFORCED

PAGE = (settings.ROOT / "docs" / "teams.md").read_text()
# A step ends at an empty line. Its last line may say what it prints, and that it fails.
STEPS = [step for block in re.findall(r"(?s)```sh\n(.*?)```", PAGE) for step in block.strip().split("\n\n")]
EXPECTATION = re.compile(r"\n# (Prints|Refused): (.*)$")
DEFINITION = re.compile(r"\w+(=|\(\))")
BEGIN_LOGIN = """
import http.client
connection = http.client.HTTPConnection("127.0.0.1", 8080)
connection.request("GET", "/login/oidc", headers={"Host": "agents.example.com"})
print(connection.getresponse().headers["Location"])
"""


@pytest.fixture
def space(release, cluster, tmp_path_factory):
    """An installation as docs/install.md leaves it, with NetworkPolicies enforced and two hosts outside."""
    assert isinstance(cluster, Embedded), "the outside hosts need the embedded node's network"
    front_end = {"enabled": True, "replicas": 1}
    stack.load(cluster, SQUID)
    release.home("label", "namespace", release.home.namespace, release.space.namespace, f"{ENFORCED}=true")
    with cluster.enforcing(ENFORCED), outside.serve(cluster, tmp_path_factory.mktemp("outside")):
        yield release.install(gateway=front_end, dashboard=front_end)


@pytest.mark.disruptive  # there is one set of outside hosts, and the page applies the CRDs
@pytest.mark.timeout(900)
def test_an_admin_can_follow_the_page(release, space, gitea, tmp_path):
    client_id, secret = gitea.oauth_client("https://agents.example.com/login/callback")
    (tmp_path / "client-secret").write_text(secret)
    for folder in ("charts", "crds"):
        (tmp_path / folder).symlink_to(settings.ROOT / folder)
    own = f"SYSTEM={release.home.namespace} AGENTS={space.namespace} ISSUER={gitea.url} CLIENT_ID={client_id}"
    definitions = [f"cd {tmp_path}", STEPS[0], own, f"SQUID_IMAGE={SQUID.reference}"]
    space.adopt("hello")

    for step in STEPS[1:]:
        done = attempt("bash", "-eo", "pipefail", "-c", "\n".join([*definitions, step]))
        kind, text = found.groups() if (found := EXPECTATION.search(step)) else ("Prints", "")
        output = done.stdout + done.stderr
        assert (bool(done.returncode), text in output) == (kind == "Refused", True), f"{step}\n{output}"
        if DEFINITION.match(step):
            definitions.append(step)

    destination = release.home("exec", "deployment/subagent-dashboard", "--", "python3", "-c", BEGIN_LOGIN)
    assert destination.startswith(f"{gitea.url}/login/oauth/authorize?") and client_id in destination
