"""Git's smart HTTP protocol, served by `git http-backend` from a temporary directory."""

import base64
import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from .exchange import Exchange
from .records import Request

Files = dict[str, str]
ENVIRONMENT = {
    "PATH": os.environ.get("PATH", os.defpath),
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Scripted",
    "GIT_AUTHOR_EMAIL": "scripted@example.com",
    "GIT_COMMITTER_NAME": "Scripted",
    "GIT_COMMITTER_EMAIL": "scripted@example.com",
}


class Host:
    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="scripted-git-")
        self._root = Path(self._directory.name)
        self._tokens: dict[str, str] = {}

    def close(self) -> None:
        self._directory.cleanup()

    def create(
        self, name: str, files: Files, branches: dict[str, Files], tags: dict[str, str], token: str
    ) -> None:
        with tempfile.TemporaryDirectory() as directory:
            work = Path(directory)
            git(work, "init", "--initial-branch=main")
            commit(work, files, "Start")
            for branch, changes in branches.items():
                git(work, "checkout", "-b", branch)
                commit(work, changes, f"Work on {branch}")
                git(work, "checkout", "main")
            for tag, ref in tags.items():
                git(work, "tag", "--annotate", "--message", tag, tag, ref)
            git(work, "clone", "--bare", ".", str(self._root / f"{name}.git"))
        self.run(name, ["config", "http.receivepack", "true"])
        self.run(name, ["config", "uploadpack.allowAnySHA1InWant", "true"])
        self._tokens[name] = token

    def run(self, name: str, arguments: list[str]) -> str:
        return git(self._root / f"{name}.git", *arguments)

    def answer(self, exchange: Exchange, request: Request, name: str) -> None:
        token = self._tokens.get(name.removesuffix(".git"))
        if token and token not in credentials(request):
            exchange.send(401, b"Wrong or missing token\n", {"www-authenticate": 'Basic realm="git"'})
            return
        url = urlsplit(request.path)
        variables = {
            "GIT_PROJECT_ROOT": str(self._root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REQUEST_METHOD": request.method,
            "PATH_INFO": url.path.removeprefix("/git"),
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
        }
        backend = subprocess.run(
            ["git", "http-backend"], input=exchange.body, env=ENVIRONMENT | variables, capture_output=True
        )
        head, _, body = backend.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        exchange.send(int(headers.pop("Status", "200")[:3]), body, headers)


def credentials(request: Request) -> list[str]:
    """A token may come as a bearer token, or as either half of basic authentication."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    return base64.b64decode(value).decode().split(":", 1) if scheme.lower() == "basic" else [value]


def commit(work: Path, files: Files, message: str) -> None:
    for name, text in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text, encoding="utf-8")
    git(work, "add", "--all", "--force")
    git(work, "commit", "--allow-empty", "--message", message)


def git(directory: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=directory, env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"git {' '.join(arguments)}: {done.stderr}")
    return done.stdout
