"""Which profile a call's run gets, and whether the caller's own model key may go with it."""

import asyncio
from collections import defaultdict
from urllib.parse import urlsplit

from subagent.api.profile import Profile
from subagent.api.run import DEFAULT_PROFILE
from subagent.client import Client, Run
from subagent.gateway.errors import CallRefused, shortened
from subagent.gateway.settings import Policy


def default(policy: Policy) -> str:
    return policy.profile or DEFAULT_PROFILE


def offered(policy: Policy) -> dict[str, str]:
    """The names that a call may give, with their descriptions. Empty if there is no choice.

    The default is always among them, because some providers make a model fill in every argument.
    """
    return {default(policy): "", **policy.profiles} if policy.profiles else {}


def choose(asked: str, policy: Policy, earlier: Run | None) -> str:
    """`earlier` is the run to resume, if any. Its session keeps its profile, even one no longer offered."""
    names = offered(policy)
    if asked and not names:
        raise CallRefused("invalid", "profile: this tool has no such argument. Leave it out and call again.")
    if earlier and asked not in ("", earlier.profile_name):
        raise CallRefused(
            "invalid",
            f'A resumed session keeps its profile, "{earlier.profile_name}": leave out `profile`, '
            "or leave out `resume_session_id` to start afresh.",
        )
    if earlier:
        return earlier.profile_name
    if asked and asked not in names:
        raise CallRefused(
            "invalid",
            f'"{shortened(asked)}" is not a profile that you can choose. '
            f"Leave out `profile`, or give one of: {', '.join(names)}.",
        )
    return asked or default(policy)


class Profiles:
    """Reads profiles. A burst of calls shares its requests, but no call gets an answer older than itself."""

    def __init__(self, client: Client, policy: Policy) -> None:
        self._client = client
        self._policy = policy
        self._unsent: dict[str, asyncio.Task[Profile | None]] = {}
        self._in_flight: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def read(self, name: str) -> Profile:
        if profile := await self._find(name):
            return profile
        others = [each for each in offered(self._policy) if each != name]
        meanwhile = f" A new session can have another `profile`: {', '.join(others)}." if others else ""
        raise CallRefused(
            "no_profile",
            f'There is no SubAgentProfile "{name}" in namespace "{self._client.namespace}": '
            f"an administrator must create it, or point the gateway at another.{meanwhile}",
        )

    async def shares_default_endpoint(self, profile: Profile) -> bool:
        """A caller's key is for the default profile's endpoint. A model's choice must not redirect it."""
        if profile.metadata.name == default(self._policy):
            return True
        usual = await self._find(default(self._policy))
        return usual is not None and _origin(usual) == _origin(profile)

    async def _find(self, name: str) -> Profile | None:
        if name not in self._unsent:
            self._unsent[name] = asyncio.create_task(self._request(name))
        return await asyncio.shield(self._unsent[name])

    async def _request(self, name: str) -> Profile | None:
        async with self._in_flight[name]:
            # A later call must not join: this answer could lack an edit that was made before it arrived.
            del self._unsent[name]
            return await self._client.profile(name)


def _origin(profile: Profile) -> tuple[str, str]:
    url = urlsplit(profile.spec.base_url)
    return url.scheme, url.netloc
