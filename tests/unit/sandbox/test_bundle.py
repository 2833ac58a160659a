"""What the bundle's programs load before they begin, which every sandbox pays for."""

import ast
import importlib.util
import subprocess
import sys
from typing import NamedTuple

import pytest

from subagent.sandbox.bundle import bundle

# Runs the bundle up to the program's first line, since the rest needs a container.
PROBE = """
import gc, os, runpy, sys

def note_compiling(event, arguments):
    if event == "compile" and str(arguments[1]).startswith(archive + "/subagent/"):
        compiled.append(arguments[1].removeprefix(archive + "/"))

def stop_at_program(frame, event, _):
    if event == "call" and frame.f_code.co_name in ("main", "serve"):
        if frame.f_code.co_name == "serve":
            sys.modules["subagent.runner.agents"].create_agent()
        print((list(sys.modules), compiled, gc.isenabled()), flush=True)
        os._exit(0)

archive, compiled = sys.argv.pop(1), []
sys.addaudithook(note_compiling)
sys.setprofile(stop_at_program)
runpy.run_path(archive, run_name="__main__")
"""
PROGRAMS = ["serve", "proxy", "relay", "terminal", "files"]


class Loaded(NamedTuple):
    modules: list[str]
    compiled: list[str]
    collects_garbage: bool


@pytest.fixture
def load(tmp_path):
    def load(program, content=None):
        archive = tmp_path / "sandbox.pyz"
        archive.write_bytes(content or bundle().archive)
        command = [sys.executable, "-I", "-S", "-c", PROBE, archive, program]
        return Loaded(*ast.literal_eval(subprocess.check_output(command, env={}, text=True)))

    return load


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("serve", ["subagent.proxy", "subagent.hosts", "subagent.runner.exports", "http", "ssl", "tarfile"]),
        ("serve", [f"subagent.runner.agents.{name}" for name in ("codex", "opencode", "served")]),
        ("proxy", ["subagent.runner", "subagent.hosts", "subagent.proxy.pull_requests", "subprocess"]),
        ("relay", ["subagent.runner", "subagent.proxy", "dataclasses", "json", "socket", "threading"]),
    ],
)
def test_a_program_does_not_load_what_its_start_has_no_use_for(load, program, unwanted):
    assert set(load(program).modules).isdisjoint(unwanted)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_begins_from_bytecode_and_with_the_garbage_collector_on(load, program):
    loaded = load(program)
    assert (loaded.compiled, loaded.collects_garbage) == ([], True)


def test_another_version_of_python_compiles_each_module_once(load, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "MAGIC_NUMBER", b"\0\0\r\n")
        foreign = bundle.__wrapped__().archive

    # The top package is found by the importer that found __main__, which is Python's own.
    compiled = [path for path in load("serve", foreign).compiled if path != "subagent/__init__.py"]

    assert "subagent/runner/supervisor.py" in compiled
    assert len(compiled) == len(set(compiled))
