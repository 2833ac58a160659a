"""Pods on the local cluster reach the one chosen model endpoint."""

import pytest

from hack.model import Model
from hack.scripted import KEY, Say, Scripted
from hack.scripted.server import serving


@pytest.mark.disruptive  # the node has one route to the host, which a test of the archive also takes
def test_a_run_reaches_a_model_on_the_hosts_loopback(agents, cluster):
    with serving() as server:
        script = Scripted(server.url).script(Say("Answered from the host."))
        try:
            url = Model(server.url, KEY).url_at(cluster.route_to_model(server.url))
            answering = agents.run(f"Hello. {script.marker}", profile=agents.profile(baseURL=url))
            assert answering.succeeded().summary == "Answered from the host."
        finally:
            cluster.route_to_model(None)
        assert answering.exec(f"curl -s --max-time 5 {url}/healthz || echo closed") == "closed"
