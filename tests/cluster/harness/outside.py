"""Hosts outside the cluster: one web server on made-up addresses, all within the embedded node's network."""

import io
import json
import socket
import ssl
import subprocess
import sys
import tarfile
import zipfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread

import trustme

from hack import settings
from hack.node.layout import HOSTS
from hack.scripted.git import commit, git
from hack.shell import as_root
from tests.gitea_server import UNTIL_INPUT_CLOSES

# The first two are set aside for examples, and a policy takes them for public.
PUBLIC, OTHER_PUBLIC = "203.0.113.10", "203.0.113.11"
PRIVATE, OTHER_PRIVATE, LINK_LOCAL = "192.168.77.7", "192.168.77.8", "169.254.77.7"
NAMES = {
    PUBLIC: ["packages.example.com", "docs.example.org", "example.org", "neighbour.example.com"],
    OTHER_PUBLIC: ["other.example.com"],
    PRIVATE: ["ruled.example.org", "mixed.example.org"],
    OTHER_PRIVATE: ["private.example.org", "mixed.example.org"],
    LINK_LOCAL: ["link-local.example.org"],
}
PAGE = "A page from outside"
# The label of the namespaces whose NetworkPolicies a test enforces.
ENFORCED = "subagent.dev/test-enforced"


@dataclass(frozen=True)
class Outside:
    folder: Path
    certificate_authority: str

    def visits(self, path):
        """The host named by each request for this path."""
        lines = (self.folder / "requests").read_text().splitlines()
        return {host for host, asked in map(json.loads, lines) if asked == path}


@contextmanager
def serve(cluster, folder):
    authority, names = trustme.CA(), [name for each in NAMES.values() for name in each]
    authority.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "requests").touch()
    _fill(folder / "site")
    with ExitStack() as stack:
        for address, own_names in NAMES.items():
            cluster.run_on_node("ip", "route", "replace", "local", address, "dev", "lo")
            stack.callback(cluster.run_on_node, "ip", "route", "delete", "local", address, "dev", "lo")
            cluster.run_on_node("sh", "-c", 'echo "$@" >>"$0"', HOSTS, address, *own_names)
            stack.callback(cluster.run_on_node, "sed", "-i", f"/^{address} /d", HOSTS)
        in_node = as_root(sys.executable, "-Bm", "hack.node", "run", *UNTIL_INPUT_CLOSES)
        command = [*in_node, "env", f"--chdir={settings.ROOT}", sys.executable, "-Bm", __name__, folder]
        process = subprocess.Popen(command, cwd=settings.ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        stack.callback(process.communicate)
        assert process.stdout.readline() == b"listening\n"
        yield Outside(folder, authority.cert_pem.bytes().decode())


def _fill(site):
    """A page, a package index, an npm registry and a git repository, each as static files."""
    for name in ("simple/sample", "npm"):
        (site / name).mkdir(parents=True)
    (site / "index.html").write_text(PAGE)
    with zipfile.ZipFile(site / "simple/sample/sample-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sample.py", "print('from pip')")
        wheel.writestr("sample-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n")
        wheel.writestr("sample-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("sample-1.0.dist-info/RECORD", "")
    package = {"name": "sample", "version": "1.0.0"}
    with tarfile.open(site / "npm/sample.tgz", "w:gz") as archive:
        for name, text in {
            "package.json": json.dumps(package),
            "index.js": "console.log('from npm')",
        }.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    versions = {"1.0.0": {**package, "dist": {"tarball": "https://packages.example.com/npm/sample.tgz"}}}
    (site / "npm/sample").write_text(json.dumps({"dist-tags": {"latest": "1.0.0"}, "versions": versions}))
    git(site, "init", "--initial-branch=main", "work")
    commit(site / "work", {"README": "from git\n"}, "Start")
    git(site, "clone", "--bare", "work", "sample.git")
    git(site / "sample.git", "update-server-info")


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        with (Path(self.directory).parent / "requests").open("a") as log:
            print(json.dumps([self.headers["host"], self.path]), file=log)


def _listen(folder):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.pem")
    socket.getfqdn = str  # http.server would ask a DNS server that the node cannot reach
    for address in NAMES:
        for port in (53, 80, 443, 8000):
            server = ThreadingHTTPServer((address, port), partial(_Handler, directory=folder / "site"))
            if port == 443:
                server.socket = tls.wrap_socket(
                    server.socket, server_side=True, do_handshake_on_connect=False
                )
            Thread(target=server.serve_forever).start()
    print("listening", flush=True)
    Event().wait()


if __name__ == "__main__":
    _listen(Path(sys.argv[1]))
