"""Fetches the dashboard's terminal emulator and fonts from their npm packages, when the package is built.

It asks npm which registry this machine uses. What it has fetched is kept, so a second build needs no network.
"""

import base64
import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import urllib.request
from pathlib import Path
from typing import Any, NamedTuple

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TARGET = Path(__file__).parent / "subagent/dashboard/vendor"
REGISTRY_VARIABLE = "NPM_CONFIG_REGISTRY"
SKIP_VARIABLE = "SUBAGENT_WITHOUT_TERMINAL"


class Package(NamedTuple):
    name: str
    version: str
    integrity: str  # npm view NAME@VERSION dist.integrity
    files: dict[str, str]  # the path in the package, by the name that it is served under


PACKAGES = [
    Package(
        "@xterm/xterm",
        "6.0.0",
        "sha512-TQwDdQGtwwDt+2cgKDLn0IRaSxYu1tSUjgKarSDkUM0ZNiSRXFpjxEsvc/Zgc5kq5omJ+V0a8/kIM2WD3sMOYg==",
        {"xterm.js": "lib/xterm.mjs", "xterm.css": "css/xterm.css", "xterm.license": "LICENSE"},
    ),
    Package(
        "@xterm/addon-fit",
        "0.11.0",
        "sha512-jYcgT6xtVYhnhgxh3QgYDnnNMYTcf8ElbxxFzX0IZo+vabQqSPAjC3c1wJrKB5E19VwQei89QCiZZP86DCPF7g==",
        {"xterm-fit.js": "lib/addon-fit.mjs", "xterm-fit.license": "LICENSE"},
    ),
    Package(
        "@fontsource/noto-sans-symbols",
        "5.3.0",
        "sha512-Al5jMC2ivI5JkBP3RpcEhkY3zel9CyS199TfKC/B1SAFVj8BJghUNX0tMif0CuhVLpVwZMacM/lHJx3wxdJZBQ==",
        {"symbols.woff2": "files/noto-sans-symbols-symbols-400-normal.woff2", "symbols.license": "LICENSE"},
    ),
    Package(
        "@fontsource/noto-sans-symbols-2",
        "5.3.0",
        "sha512-hFnEnIXOIgLLJ61SO9icRXKoS+LSWoq7ZqKJQ/NaQR7ptdC6+7yW4ci6EuXgsS1S9JmWpciX6w0AFZkU1DKn1A==",
        {
            "symbols-2.woff2": "files/noto-sans-symbols-2-symbols-400-normal.woff2",
            "symbols-2.license": "LICENSE",
        },
    ),
]


def fetch(packages: list[Package], target: Path, registry: str) -> None:
    stamp, pins = target / ".pins", repr(packages)
    if stamp.exists() and stamp.read_text() == pins:
        return
    target.mkdir(parents=True, exist_ok=True)
    (target / ".gitignore").write_text("*\n")
    for package in packages:
        with tarfile.open(fileobj=io.BytesIO(_download(package, registry))) as archive:
            for name, path in package.files.items():
                if not (file := archive.extractfile(f"package/{path}")):
                    raise RuntimeError(f"{path} in {package.name} is not a file.")
                (target / name).write_bytes(file.read())
    stamp.write_text(pins)


def _download(package: Package, registry: str) -> bytes:
    url = f"{registry.rstrip('/')}/{package.name}/-/{package.name.rpartition('/')[2]}-{package.version}.tgz"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content: bytes = response.read()
    except (OSError, ValueError) as error:
        raise RuntimeError(
            f"The npm package {package.name} could not be fetched ({error}). Set {REGISTRY_VARIABLE} to a "
            f"registry that has it, or {SKIP_VARIABLE}=1 to install without the dashboard's Terminal page."
        ) from error
    if f"sha512-{base64.b64encode(hashlib.sha512(content).digest()).decode()}" != package.integrity:
        raise RuntimeError(f"The npm package {package.name} does not have its pinned digest.")
    return content


def configured_registry() -> str:
    """Empty if this machine names none."""
    stated = os.environ.get(REGISTRY_VARIABLE) or os.environ.get(REGISTRY_VARIABLE.lower(), "")
    if stated or not shutil.which("npm"):
        return stated
    return subprocess.check_output(["npm", "config", "get", "registry"], text=True).strip()


def main() -> None:
    """Only the dashboard's Terminal page needs the files, and it says how to get them."""
    if not os.environ.get(SKIP_VARIABLE) and (registry := configured_registry()):
        fetch(PACKAGES, TARGET, registry)


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        main()


if __name__ == "__main__":
    main()
