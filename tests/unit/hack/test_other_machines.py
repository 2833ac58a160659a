"""Machines unlike this one, played by programs that only note how they were called."""

import platform
import socket
import sys

import pytest

from hack import objects, publish, settings, tools
from hack.cluster.embedded import Embedded
from hack.cluster.kind import Kind
from hack.shell import Failure, run


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """`machine(docker="exit 1")` has just these programs, and returns the file of their calls."""
    monkeypatch.setattr(settings, "BIN", tmp_path)
    monkeypatch.setattr(settings, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(tools, "find", lambda program: (tmp_path / program).exists())
    calls = tmp_path / "calls"
    calls.touch()
    monkeypatch.setattr(tools, "install_conda", lambda _, *packages: run("conda", *packages))

    def install(**programs):
        for name, script in programs.items():
            (tmp_path / name).write_text(f'#!/bin/sh\necho "{name} $*" >> {calls}\n{script}\n')
            (tmp_path / name).chmod(0o755)
        return calls

    return install


def test_with_kind_the_users_own_clients_are_enough(machine):
    calls = machine(docker="", kind="", kubectl="", helm="", conda="")
    Kind().install()
    assert "conda" not in calls.read_text()


def test_a_missing_client_is_installed_without_the_servers(machine):
    calls = machine(docker="", kind="", kubectl="", conda="")
    Kind().install()
    assert ("kubernetes-helm" in calls.read_text(), "kubernetes-server" in calls.read_text()) == (True, False)


@pytest.mark.parametrize(
    ("docker", "cure"), [("exit 1", "Start Docker"), ('test "$1" != buildx', "install docker-buildx")]
)
def test_a_docker_that_cannot_build_is_named_and_nothing_takes_its_place(machine, docker, cure):
    machine(docker=docker, kind="")
    assert Kind.available()
    for command in (Kind().install, lambda: publish.push("registry.example.com")):
        with pytest.raises(Failure, match=cure):
            command()


@pytest.mark.parametrize(("system", "processor"), [("darwin", "arm64"), ("linux", "aarch64")])
def test_where_the_embedded_cluster_cannot_run_nothing_is_installed(machine, monkeypatch, system, processor):
    calls = machine(conda="", **{"apt-get": ""})
    monkeypatch.setattr(Embedded, "exists", lambda _: False)
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    with pytest.raises(Failure, match="install Docker and kind"):
        Embedded().install()
    assert calls.read_text() == ""


def test_images_are_pushed_for_the_nodes_platforms_and_not_the_laptops(machine):
    calls = machine(docker="")
    publish.push("registry.example.com")
    printed = publish.push("registry.example.com", agents=["codex"], platforms="linux/amd64,linux/arm64")
    builds = [line.split()[4] for line in calls.read_text().splitlines() if "--push" in line]
    assert builds == ["--platform=linux/amd64"] * 3 + ["--platform=linux/amd64,linux/arm64"] * 4
    assert "registry.example.com/subagent-sandbox:codex-" in printed
    assert printed.count("-amd64-arm64") == 4


@pytest.mark.parametrize(
    ("url", "address", "opened"),
    [
        ("http://host.docker.internal:4000", None, [("192.168.0.0/16", 4000)]),
        ("https://llm.corp.example", "10.1.2.3", [("10.1.2.3/32", 443)]),
        ("https://llm.example.com", "93.184.216.34", []),
    ],
)
def test_the_network_policy_opens_the_demos_repository_and_a_private_model(monkeypatch, url, address, opened):
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, port: [(0, 0, 0, "", (address, port))])
    servers, *model = objects.profile_spec(url)["network"]["egress"]
    assert objects.SCRIPTED in str(servers)
    assert [(rule["to"][0]["ipBlock"]["cidr"], rule["ports"][0]["port"]) for rule in model] == opened


def test_pushing_with_a_docker_that_is_missing_says_so(machine):
    with pytest.raises(Failure, match="Docker is not installed"):
        publish.push("registry.example.com", builder_name="docker")


def test_the_release_workflow_is_valid():
    assert run("actionlint", *settings.ROOT.glob(".github/workflows/*")) == ""
