"""Installs the programs that the other commands need, and links them into .local/bin."""

import fcntl
import hashlib
import shutil
import sys
import tempfile
from pathlib import Path

from hack import settings
from hack.shell import Failure, as_root, attempt, environment, run, say

CLIENTS = ("kubectl", "helm")
KUBERNETES = settings.CACHE / f"kubernetes-{settings.KUBERNETES_VERSION}"
CLIENT_PACKAGES = (f"kubernetes-client={settings.KUBERNETES_VERSION}", "kubernetes-helm=4.2.0")
# conda-forge builds these for Linux on x86-64 only.
SERVER_PACKAGES = (
    *(f"kubernetes-{part}={settings.KUBERNETES_VERSION}" for part in ("server", "node")),
    "coredns=1.8.4",
)
GITEA = settings.CACHE / "gitea"
GITEA_PACKAGES = ("gitea=1.25.5", "git-lfs=3.7.1")
NODE_PACKAGES = (
    "catatonit",
    "conntrack",
    "containernetworking-plugins",
    "iproute2",
    "iptables",
    "nftables",
    "procps",
    "socat",
)
BUILD_PACKAGES = ("buildah", "debian-archive-keyring", "mmdebstrap", "skopeo")

# A Debian package starts its service on the host and enables it for the next boot. In a private mount
# namespace the programs that would do so can be silenced without changing the host's own policy.
INSTALL_WITHOUT_SERVICES = """
for helper in invoke-rc.d update-rc.d deb-systemd-helper deb-systemd-invoke; do
  mount --bind /bin/true "$(command -v $helper)"
done
apt-get update -q || true  # one broken third-party source should not stop us
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends --no-remove "$@"
"""


def find(program: str) -> str | None:
    return shutil.which(program, path=environment()["PATH"])


def link(program: Path) -> None:
    settings.BIN.mkdir(parents=True, exist_ok=True)
    name = settings.BIN / program.name
    if name.resolve() != program.resolve():
        name.unlink(missing_ok=True)
        name.symlink_to(program)


def _require_apt(wanted: str) -> None:
    if not find("apt-get"):
        raise Failure(f"this needs {wanted}: install that with your package manager, and try again")


def _installed(package: str) -> bool:
    return attempt("dpkg-query", "-W", "-f=${db:Status-Status}", package).stdout == "installed"


def install_debian(*packages: str) -> None:
    _require_apt(", ".join(packages))
    if missing := [package for package in packages if not _installed(package)]:
        say(f"Installing Debian packages: {' '.join(missing)}")
        run(*as_root("unshare", "--mount", "sh", "-ec", INSTALL_WITHOUT_SERVICES, "install", *missing))


def install_program(program: str, package: str) -> None:
    """Installs the package only if the program is missing, as Debian's containerd conflicts with Docker's."""
    if not find(program):
        install_debian(package)


def install_conda(prefix: Path, *packages: str) -> None:
    """Makes a conda environment with exactly these packages, unless an earlier call has finished it."""
    finished = prefix / "packages"
    wanted = " ".join(packages)
    if finished.exists() and finished.read_text() == wanted:
        return
    say(f"Installing from conda-forge: {wanted}")
    shutil.rmtree(prefix, ignore_errors=True)
    run(sys.executable, "-m", "hack.conda", prefix, *packages)
    finished.write_text(wanted)


def install_python(requirements: str) -> Path:
    """Returns a Python that has the packages of one file in requirements/, and none of the project's."""
    pins = settings.ROOT / "requirements" / requirements
    home = settings.CACHE / f"{pins.stem}-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}"
    python, uv = home / "bin/python", (sys.executable, "-m", "uv")
    if not python.exists():
        run(*uv, "venv", "--clear", "--python", sys.executable, home)
    run(*uv, "pip", "sync", "--python", python, "--require-hashes", pins)
    return python


def install_kubernetes() -> None:
    install_conda(KUBERNETES, *SERVER_PACKAGES, *CLIENT_PACKAGES)
    for client in CLIENTS:
        link(KUBERNETES / "bin" / client)


def install_clients() -> None:
    """The user's own will do."""
    if missing := [client for client in CLIENTS if not find(client)]:
        install_conda(settings.CACHE / "clients", *CLIENT_PACKAGES)
        for client in missing:
            link(settings.CACHE / "clients/bin" / client)


def install_actionlint() -> None:
    if not find("actionlint"):
        install_conda(settings.CACHE / "actionlint", "actionlint=1.7.12")
        link(settings.CACHE / "actionlint/bin/actionlint")


def install_node() -> None:
    install_kubernetes()
    install_debian(*NODE_PACKAGES)
    for program, package in (("containerd", "containerd"), ("runc", "runc"), ("etcd", "etcd-server")):
        install_program(program, package)


def install_builder() -> None:
    install_debian(*BUILD_PACKAGES)


def install_promtool() -> None:
    """Debian 12 ships promtool inside the Prometheus server's package, so take only that file."""
    if find("promtool"):
        return
    promtool = settings.CACHE / "promtool"
    if not promtool.exists():
        _require_apt("promtool")
        say("Unpacking promtool from Debian's package")
        settings.CACHE.mkdir(parents=True, exist_ok=True)
        attempt(*as_root("apt-get", "update", "-q"))
        with tempfile.TemporaryDirectory() as folder:
            download = "apt-get download -q promtool || apt-get download -q prometheus"
            run("sh", "-ec", f'cd "$0"; {download}; dpkg-deb -x ./*.deb .', folder)
            shutil.move(Path(folder, "usr/bin/promtool"), promtool)
    link(promtool)


def install_gitea() -> None:
    """Installs Gitea and git-lfs. Several test processes may ask at once."""
    settings.CACHE.mkdir(parents=True, exist_ok=True)
    with GITEA.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        install_conda(GITEA, *GITEA_PACKAGES)
        link(GITEA / "bin/git-lfs")


def install_unit_test_tools() -> None:
    missing = [program for program in ("git", "tmux", "npm", "promtool") if not find(program)]
    if missing and not find("apt-get"):
        raise Failure(f"the tests need {', '.join(missing)}: install that with your package manager")
    install_clients()
    install_gitea()
    install_promtool()
    install_actionlint()
    for program in ("git", "tmux", "npm"):
        install_program(program, program)
    run(sys.executable, settings.ROOT / "operator/hatch_build.py")  # it had no npm to ask, perhaps


def install_browser() -> None:
    if not find("chromium"):
        install_debian("chromium", "fonts-dejavu-core")
