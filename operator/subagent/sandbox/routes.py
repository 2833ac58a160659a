"""Decides where a run's traffic goes, and which Secret goes with it to each place."""

from dataclasses import dataclass
from urllib.parse import quote, unquote, urlsplit

from subagent.api.fields import SecretRef
from subagent.api.profile import Profile, ProfileSpec
from subagent.api.spec import GitSource, Inheritable
from subagent.sandbox.names import digest
from subagent.sandbox.settings import InvalidSpec
from subagent.wire.commands import Routes, Upstream


@dataclass(frozen=True)
class Routing:
    routes: Routes
    secrets: dict[str, SecretRef]  # by slot


def slot_of(secret: SecretRef) -> str:
    return digest([secret.name, secret.key]).upper()


def route(fields: Inheritable, profile: Profile) -> Routing:
    secrets: dict[str, SecretRef] = {}

    def upstream(url: str, secret: SecretRef | None) -> Upstream:
        if secret:
            secrets[slot_of(secret)] = secret
        return Upstream(url, slot_of(secret) if secret else None)

    model_key = fields.credentials_secret_ref or profile.spec.credentials_secret_ref
    git = fields.workspace.git if fields.workspace else None
    user = fields.requester.user if fields.requester else None
    routes = Routes(
        model=upstream(profile.spec.base_url.rstrip("/"), model_key),
        mcp_servers={name: upstream(*_server(name, profile, model_key)) for name in fields.mcp_servers or []},
        git=upstream(git.url, _git_secret(git, profile.spec)) if git else None,
        # Braces too are escaped, because Claude Code expands ${...} in mcp.json.
        user=quote(user, safe="@+'=!#&*/?^`|") if user else None,
    )
    return Routing(routes, secrets)


def profile_secrets(profile: ProfileSpec) -> dict[str, SecretRef]:
    references = [
        profile.credentials_secret_ref,
        *(server.credentials_secret_ref for server in profile.mcp.servers.values()),
        *(credential.secret_ref for credential in profile.git.credentials),
    ]
    return {slot_of(secret): secret for secret in references if secret}


def _server(name: str, profile: Profile, model_key: SecretRef | None) -> tuple[str, SecretRef | None]:
    if not profile.permits_server(name):
        raise InvalidSpec(
            f"spec.mcpServers names {name}, which profile {profile.name} does not allow. "
            "Leave it out, or change the profile's mcp.allowed or mcp.blocked."
        )
    base_url, mcp = profile.spec.base_url.rstrip("/"), profile.spec.mcp
    server = mcp.servers.get(name)
    url = server.url if server else mcp.url_template.replace("{name}", name).replace("{baseURL}", base_url)
    if server and server.credentials_secret_ref:
        return url, server.credentials_secret_ref
    return url, model_key if _origin(url) == _origin(base_url) else None


def _git_secret(git: GitSource, profile: ProfileSpec) -> SecretRef | None:
    matching = [each for each in profile.git.credentials if _is_below(git.url, each.url_prefix)]
    best = max(matching, key=lambda each: len(each.url_prefix), default=None)
    return git.secret_ref or (best.secret_ref if best else None)


def _is_below(url: str, prefix: str) -> bool:
    path, start = _segments(url), _segments(prefix)
    climbs = any(segment.startswith("..") or "\\" in segment for segment in path)
    return _origin(url) == _origin(prefix) and path[: len(start)] == start and not climbs


def _segments(url: str) -> list[str]:
    path = unquote(urlsplit(url).path).rstrip("/").removesuffix(".git")
    return [segment for segment in path.split("/") if segment]


def _origin(url: str) -> tuple[str, str | None, int]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError as error:
        raise InvalidSpec(
            f"{url} is not a valid URL ({error}). Correct it in the run or its profile."
        ) from error
