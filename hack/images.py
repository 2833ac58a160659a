"""Builds the images from the shipped Dockerfiles, with Docker or with buildah.

An image's tag is a digest of all that goes into it, so an unchanged image is neither built nor loaded again.
"""

import hashlib
import os
import ssl
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

from hack import settings, tools
from hack.endpoint import Endpoint
from hack.shell import Failure, Word, as_root, attempt, run, say, succeeds

FORWARDED_VARIABLES = ("PIP_INDEX_URL", "NPM_CONFIG_REGISTRY")
_OTHER_PLATFORMS = (
    "If that is about platforms: two at once need `docker buildx create --use`. On Linux, one that is not "
    "this machine's also needs QEMU, as from the package qemu-user-static."
)


@dataclass(frozen=True)
class Image:
    role: str
    inputs: tuple[str, ...] = ()
    suite: str = "bookworm"  # the Debian release that it starts from
    target: str = ""  # by default the Dockerfile's last stage
    source: Path = settings.ROOT  # the checkout that it is built from

    @property
    def name(self) -> str:
        return f"subagent-{self.role}"

    @property
    def repository(self) -> str:
        return f"localhost/{self.name}"

    @property
    def dockerfile(self) -> Path:
        return self.source / "images" / self.role / "Dockerfile"

    @cached_property
    def tag(self) -> str:
        digest = hashlib.sha256(self.suite.encode())
        for path in (self.dockerfile, *(self.source / each for each in self.inputs)):
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if file.is_file() and "__pycache__" not in file.parts:
                    digest.update(bytes(file.relative_to(self.source)))
                    digest.update(hashlib.sha256(file.read_bytes()).digest())
        return "-".join(filter(None, [self.target, digest.hexdigest()[:12]]))

    @property
    def reference(self) -> str:
        return f"{self.repository}:{self.tag}"


# Debian 12's Node.js 18 is too old for many projects.
SANDBOX = Image("sandbox", ("images/sandbox/download",), suite="trixie")
SLIM_SANDBOX = replace(SANDBOX, target="slim")
OTHER_AGENTS = {name: replace(SANDBOX, target=name) for name in ("codex", "opencode")}
SQUID = Image("squid", suite="trixie")
OPERATOR = Image(
    "operator",
    (
        "operator",
        "pyproject.toml",
        "README.md",
        "LICENSE",
        "requirements/build.txt",
        "requirements/runtime.txt",
    ),
)


def _build_arguments(image: Image, base: str, tag: str = "") -> list[Word]:
    arguments: list[Word] = [
        "--file",
        image.dockerfile,
        "--tag",
        tag or image.reference,
        f"--build-arg=BASE={base}",
    ]
    if image.target:
        arguments += ["--target", image.target]
    for name in FORWARDED_VARIABLES:
        if os.environ.get(name):
            arguments += ["--build-arg", name]
    if bundle := ssl.get_default_verify_paths().cafile:
        arguments += ["--secret", f"id=ca-bundle,src={bundle}"]
    return [*arguments, image.source]


class Builder(Protocol):
    def build(self, image: Image) -> None: ...

    def push(self, image: Image, destination: str, platforms: str) -> None:
        """Builds it first. `platforms` is as for Docker: linux/amd64,linux/arm64."""


class Docker:
    @staticmethod
    def check() -> None:
        if not tools.find("docker"):
            raise Failure("Docker is not installed. Install it, or on Debian use BUILDER=buildah as root.")
        engine = attempt("docker", "info")
        if engine.returncode:
            raise Failure(
                "`docker info` fails. Start Docker, or join the group `docker` and log in again:\n"
                + engine.stderr.strip()[-500:]
            )
        if not succeeds("docker", "buildx", "version"):
            raise Failure("Docker lacks its buildx plugin. On Ubuntu: sudo apt-get install docker-buildx")

    def build(self, image: Image) -> None:
        if not succeeds("docker", "image", "inspect", image.reference):
            say(f"Building {image.reference}")
            arguments = _build_arguments(image, f"debian:{image.suite}-slim")
            run("docker", "buildx", "build", "--load", *arguments)

    def push(self, image: Image, destination: str, platforms: str) -> None:
        arguments = _build_arguments(image, f"debian:{image.suite}-slim", destination)
        try:
            run("docker", "buildx", "build", "--push", f"--platform={platforms}", *arguments)
        except Failure as failure:
            raise Failure(f"{failure.message}\n{_OTHER_PLATFORMS}") from None


def _isolated(*command: Word) -> list[Word]:
    """Wraps a command to run as root in its own mount namespace, so that it leaves no mounts behind."""
    return as_root("unshare", "--mount", *command)


class Buildah:
    """Needs no daemon and no registry: the base image is bootstrapped from Debian's packages."""

    STORE = Path("/var/cache/subagent-operator")
    IMAGES = STORE / "images"
    RUN_STATE = Path("/run/subagent-operator-images")

    def __init__(self) -> None:
        tools.install_builder()

    def _command(self, *arguments: Word) -> list[Word]:
        return _isolated("buildah", "--root", self.IMAGES, "--runroot", self.RUN_STATE, *arguments)

    def _has(self, reference: str) -> bool:
        return succeeds(*self._command("inspect", "--type=image", reference))

    def _bootstrap(self, suite: str, base: str) -> None:
        say(f"Bootstrapping a Debian {suite} base image")
        with tempfile.TemporaryDirectory() as folder:
            options = ("--variant=apt", "--include=ca-certificates", "--dpkgopt=force-unsafe-io")
            run(*_isolated("mmdebstrap", *options, suite, f"{folder}/root.tar"))
            Path(folder, "Dockerfile").write_text("FROM scratch\nADD root.tar /\n")
            run(*self._command("build", "--isolation=chroot", "--tag", base, folder))

    def build(self, image: Image) -> None:
        if self._has(image.reference):
            return
        base = f"localhost/subagent-base:{image.suite}"
        if not self._has(base):
            self._bootstrap(image.suite, base)
        say(f"Building {image.reference}")
        options = ("--isolation=chroot", "--pull-never", "--layers")
        run(*self._command("build", *options, *_build_arguments(image, base)))

    def export(self, image: Image) -> Path:
        """Adds the image to an OCI layout, where images share their layers, and returns that folder."""
        layout = self.STORE / "layout"
        source = f"containers-storage:[{self.IMAGES}+{self.RUN_STATE}]{image.reference}"
        # buildah itself would compress every layer anew.
        copy = ("skopeo", "copy", "--dest-oci-accept-uncompressed-layers")
        run(*_isolated(*copy, source, f"oci:{layout}:{image.reference}"))
        return layout

    def push(self, image: Image, destination: str, platforms: str) -> None:
        own = f"linux/{run('dpkg', '--print-architecture').strip()}"
        if platforms != own:
            raise Failure(f"buildah builds only for this machine: set PLATFORMS={own}, or use Docker")
        self.build(image)
        # Like Docker, trust a registry on loopback without TLS.
        local = Endpoint.of(f"https://{destination}").is_loopback
        run(*self._command("push", f"--tls-verify={not local}", image.reference, f"docker://{destination}"))
