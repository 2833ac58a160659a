"""Installs a made-up package from a mirror on loopback, whose certificate is from a private authority."""

import hashlib
import io
import json
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import trustme
from rattler import Subdir

from hack.shell import Failure, run
from hack.tools import install_conda
from tests.certificates import serving_as

RECORD = {"name": "hello", "version": "1.0", "build": "0", "build_number": 0, "depends": []}
PACKAGE = "hello-1.0-0.tar.bz2"


def publish(folder, word):
    files = {
        "bin/hello": f"#!/bin/sh\necho {word}\n",
        "info/files": "bin/hello\n",
        "info/index.json": json.dumps(RECORD),
    }
    with tarfile.open(folder / PACKAGE, "w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return hashlib.sha256((folder / PACKAGE).read_bytes()).hexdigest()


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    """Yields the folder that holds the package."""
    folder = tmp_path / "mirror/conda-forge" / str(Subdir.current())
    noarch = folder.with_name("noarch")
    for each in (folder, noarch):
        each.mkdir(parents=True)
    record = RECORD | {"sha256": publish(folder, "Hello")}
    (folder / "repodata.json").write_text(json.dumps({"packages": {PACKAGE: record}}))
    (noarch / "repodata.json").write_text(json.dumps({"packages": {}}))

    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = serving_as(authority, "127.0.0.1").wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"https://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_a_package_is_installed_from_the_users_mirror(tmp_path):
    install_conda(tmp_path / "prefix", "hello=1.0=0*")
    assert run(tmp_path / "prefix/bin/hello") == "Hello\n"


def test_a_mirror_that_nobody_vouches_for_is_refused(tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "authority.pem")
    with pytest.raises(Failure, match="certificate"):
        install_conda(tmp_path / "prefix", "hello=1.0")


def test_a_package_that_differs_from_the_index_is_refused(tmp_path, channel):
    publish(channel, "Changed")
    with pytest.raises(Failure, match="hash"):
        install_conda(tmp_path / "prefix", "hello=1.0")
    assert not (tmp_path / "prefix/packages").exists()


def test_a_missing_version_is_named_without_a_traceback(tmp_path):
    with pytest.raises(Failure, match=r"No candidates were found for hello 2\.0") as failure:
        install_conda(tmp_path / "prefix", "hello=2.0")
    assert "Traceback" not in failure.value.message


def test_a_finished_environment_is_kept_whatever_made_it(tmp_path):
    (tmp_path / "prefix").mkdir()
    (tmp_path / "prefix/packages").write_text("hello=1.0")
    install_conda(tmp_path / "prefix", "hello=1.0")
    assert [each.name for each in (tmp_path / "prefix").iterdir()] == ["packages"]
