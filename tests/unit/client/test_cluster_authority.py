import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from subagent.kube.client import Kube
from tests.certificates import loose_authority, serving_as


@pytest.mark.usefixtures("strict_tls")
async def test_a_loosely_made_cluster_authority_is_trusted_on_any_python(tmp_path):
    async def resources(request):
        return web.json_response({"resources": [{"name": "pods"}]})

    authority, app = loose_authority(), web.Application()
    app.router.add_get("/api/v1", resources)
    server = TestServer(app)
    await server.start_server(ssl=serving_as(authority, "api.example"))
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    cluster = {"server": f"https://127.0.0.1:{server.port}", "certificate-authority": "ca.crt"}
    cluster["tls-server-name"] = "api.example"
    kubeconfig = {
        "clusters": [{"name": "old", "cluster": cluster}],
        "contexts": [{"name": "old", "context": {"cluster": "old", "user": "me"}}],
        "users": [{"name": "me", "user": {"token": "made-up"}}],
        "current-context": "old",
    }
    (tmp_path / "config").write_text(json.dumps(kubeconfig))
    async with server, await Kube.connect(str(tmp_path / "config")) as kube:
        assert await kube.served_plurals("/api/v1") == {"pods"}
        async with await kube.new_session() as kopfs, kopfs.get(f"{cluster['server']}/api/v1") as response:
            assert response.ok
