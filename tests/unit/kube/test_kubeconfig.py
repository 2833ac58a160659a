"""Credential plugins and impersonation."""

import asyncio
import json
import os
import sys

import pytest
from aiohttp import web

from subagent.client import AccessDenied, Client
from subagent.kube.errors import NotConfigured
from subagent.kube.exec import execute
from subagent.kube.resources import RUNS

TOKEN = """echo '{"kind": "ExecCredential", "status": {"token": "from-plugin"}}'"""


def plugin(server, script, **fields):
    path = server.kubeconfig.with_name("login")
    path.write_text(f'#!/bin/sh\ncd "$(dirname "$0")"\n{script}\n')
    path.chmod(0o755)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", **fields}}


@pytest.mark.parametrize(
    ("script", "fields", "said"),
    [
        ("exit 3", {}, "`./login` exited with code 3. Log in again"),
        ("echo a-secret", {}, "printed no ExecCredential"),
        ("""echo '{"status": null}'""", {}, "printed no ExecCredential"),
        ("""echo '{"status": {"clientCertificateData": "a-secret"}}'""", {}, "printed no ExecCredential"),
        ("", {"command": "./absent", "installHint": "Get it\nfrom us."}, "started .* Get it from us."),
        (TOKEN, {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
async def test_a_plugin_that_gives_no_credentials_is_an_error(server, monkeypatch, script, fields, said):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    server.configure(plugin(server, script, **fields))
    with pytest.raises(AccessDenied, match=said) as raised:
        await Client.connect(kubeconfig=str(server.kubeconfig))
    assert "a-secret" not in str(raised.value)


async def test_the_command_shows_a_device_code_while_the_plugin_waits_and_survives_a_429(server):
    wait = "echo 'Enter ABCD-1234' >&2; cat > stdin; until [ -e entered ]; do sleep 0.05; done"
    server.configure(plugin(server, f"{wait}; {TOKEN}"))
    server.refuse = lambda _: web.Response(status=429) if len(server.requests) == 1 else None
    pipe = asyncio.subprocess.PIPE
    words = ["-m", "subagent", "list", "--kubeconfig", server.kubeconfig]
    command = await asyncio.create_subprocess_exec(sys.executable, *words, stdin=pipe, stderr=pipe)
    command.stdin.write(b"a piped prompt")

    assert await command.stderr.readline() == b"Enter ABCD-1234\n"
    server.kubeconfig.with_name("entered").touch()
    await command.communicate()

    assert command.returncode == 0
    assert {headers["Authorization"] for headers, _ in server.requests} == {"Bearer from-plugin"}
    assert server.kubeconfig.with_name("stdin").read_text() == ""


async def test_a_plugin_gets_its_arguments_variables_and_cluster(server):
    script = f'echo "$1 $REALM" > given; echo "$KUBERNETES_EXEC_INFO" > info; {TOKEN}'
    fields = {"args": ["get"], "env": [{"name": "REALM", "value": "ours"}], "provideClusterInfo": True}
    async with server.kube(plugin(server, script, interactiveMode="Never", **fields)):
        info = json.loads(server.kubeconfig.with_name("info").read_text())
    assert server.kubeconfig.with_name("given").read_text() == "get ours\n"
    assert info["spec"] == {"interactive": False, "cluster": {"server": server.url}}


async def test_a_token_beside_a_plugin_is_used_as_kubectl_does(server):
    async with server.kube(plugin(server, "exit 1") | {"token": "static"}) as kube:
        assert await kube.authorization() == "Bearer static"


async def test_requests_whose_token_has_expired_share_one_login(server):
    script = """echo >> logins; echo '{"status": {"token": "'$(($(wc -l < logins)))'"}}'"""
    server.refuse = lambda it: web.Response(status=401) if it.headers["Authorization"] == "Bearer 1" else None
    async with server.kube(plugin(server, script)) as kube:
        await asyncio.gather(*(kube.get(RUNS, "agents", "run") for _ in range(10)))
        assert await kube.authorization() == "Bearer 2"


async def test_requests_execs_and_watches_are_made_as_the_user_that_the_kubeconfig_names(server):
    user = {"as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"acme.com/team": ["x"]}}
    async with server.kube(user) as kube, execute(kube, "agents", "pod", "agent", ["true"]):
        await kube.get(RUNS, "agents", "run")
        async with await kube.new_session() as kopfs:
            await kopfs.get(server.url)
    expected = [("User", "ann"), ("Uid", "7"), ("Group", "a"), ("Group", "b"), ("Extra-acme.com%2Fteam", "x")]
    for_exec, for_get, for_watch = (
        [(name.removeprefix("Impersonate-"), value) for name, value in headers.items() if "Imperson" in name]
        for headers, _ in server.requests
    )
    assert for_exec == for_get == for_watch == expected


async def test_groups_without_a_user_are_an_error(server):
    with pytest.raises(NotConfigured, match="add `as`"):
        async with server.kube({"as-groups": ["a"]}):
            pass
