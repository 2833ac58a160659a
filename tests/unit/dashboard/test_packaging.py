"""The terminal emulator comes from npm when the package is built."""

import base64
import hashlib
import io
import runpy
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from subagent.dashboard.assets import find_assets

HOOK = runpy.run_path(str(Path(__file__).parents[3] / "operator/hatch_build.py"))


@pytest.fixture
def package(tmp_path):
    """In a registry that is a folder."""
    path = tmp_path / "@scope/term/-/term-1.0.0.tgz"
    path.parent.mkdir(parents=True)
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo("package/lib/term.mjs")
        member.size = 4
        archive.addfile(member, io.BytesIO(b"code"))
    digest = base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()
    return HOOK["Package"]("@scope/term", "1.0.0", f"sha512-{digest}", {"term.js": "lib/term.mjs"})


def test_an_installation_has_every_pinned_file():
    assert {name for package in HOOK["PACKAGES"] for name in package.files} <= find_assets().keys()


def test_a_second_build_needs_no_registry(package, tmp_path):
    for registry in (tmp_path, tmp_path / "gone"):
        HOOK["fetch"]([package], tmp_path / "vendor", registry.as_uri())
        assert (tmp_path / "vendor/term.js").read_bytes() == b"code"


def test_a_package_with_another_digest_is_refused(package, tmp_path):
    with pytest.raises(RuntimeError, match="pinned digest"):
        HOOK["fetch"]([package._replace(integrity="sha512-x")], tmp_path / "vendor", tmp_path.as_uri())
    assert not (tmp_path / "vendor/term.js").exists()


def test_a_registry_that_fails_names_the_cures(package, tmp_path):
    with pytest.raises(RuntimeError, match=r"NPM_CONFIG_REGISTRY.*SUBAGENT_WITHOUT_TERMINAL"):
        HOOK["fetch"]([package], tmp_path / "vendor", (tmp_path / "gone").as_uri())


def test_without_npm_the_package_is_built_without_the_terminal(tmp_path):
    hook = shutil.copy(HOOK["__file__"], tmp_path)  # it fetches into a folder beside itself
    subprocess.run([sys.executable, hook], env={"PATH": str(tmp_path)}, check=True)
    assert not (tmp_path / "subagent").exists()
