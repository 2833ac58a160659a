"""Carries every request to the API server: credentials, TLS, and waiting out a 429."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, Self, TypeVar, cast
from urllib.request import getproxies

import aiohttp
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject

from subagent import __version__
from subagent.kube.backoff import Backoff
from subagent.kube.config import Cluster, Headers
from subagent.kube.errors import ApiError, Unreachable, api_error

T = TypeVar("T")
Params = dict[str, str]

REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=20)
# How long one request waits out 429s, and the longest Retry-After that is believed.
THROTTLED_SECONDS = 30


class Transport:
    """A request is repeated only after 401 and 429, which say that the server has not acted on it."""

    def __init__(
        self, cluster: Cluster, settings: Configuration, namespace: str, impersonation: Headers = ()
    ) -> None:
        self.cluster = cluster
        self.default_namespace = namespace
        self.on_response: Callable[[str, int], None] = lambda method, status: None
        self._use(settings, impersonation)
        self._logging_in = asyncio.Lock()
        # No limit on connections: each live sandbox holds exec streams, which would starve a pool.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            trust_env=bool(getproxies()),  # it costs each request two trips to a thread
            headers={"User-Agent": f"subagent/{__version__}"},
        )

    @classmethod
    async def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        cluster = Cluster(kubeconfig, context)
        return cls(cluster, *await cluster.load())

    async def close(self) -> None:
        await self._session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @contextlib.asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Params | None = None,
        headers: Params | None = None,
        timeout: aiohttp.ClientTimeout = REQUEST_TIMEOUT,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield a successful response whose body is not yet read: for logs and watches.

        `body` is JSON, or a function that yields the bytes anew for each attempt.
        """
        is_json = body is not None and not callable(body)
        encoded = json.dumps(body, ensure_ascii=False).encode(errors="replace") if is_json else None
        headers = {"Content-Type": "application/json", **(headers or {})}

        async def send() -> aiohttp.ClientResponse:
            options = await self._options(headers)
            url, data = self.settings.host + path, body() if callable(body) else encoded
            response = await self._session.request(
                method, url, data=data, params=params, timeout=timeout, **options
            )
            self.on_response(method, response.status)
            if response.ok:
                return response
            async with response:
                raise await _error_of(response)

        with self._reaching():
            async with await self._retrying(send) as response:
                yield response

    async def websocket(
        self, path: str, params: list[tuple[str, str]], protocols: list[str]
    ) -> aiohttp.ClientWebSocketResponse:
        async def connect() -> aiohttp.ClientWebSocketResponse:
            options = await self._options({})
            try:
                async with asyncio.timeout(REQUEST_TIMEOUT.total):
                    socket = await self._session.ws_connect(
                        self.settings.host + path, params=params, protocols=protocols, heartbeat=30, **options
                    )
            except TimeoutError as error:
                raise Unreachable("The pod's node did not answer in time.") from error
            except aiohttp.WSServerHandshakeError as refusal:
                self.on_response("CONNECT", refusal.status)
                refused = api_error(refusal.status, f"exec was refused with HTTP {refusal.status}")
                refused.retry_after = _retry_after(refusal.headers or {})
                raise refused from refusal
            self.on_response("CONNECT", 101)
            return cast(aiohttp.ClientWebSocketResponse, socket)

        with self._reaching():
            return await self._retrying(connect)

    async def new_session(self) -> aiohttp.ClientSession:
        """For a library that makes its own requests. It has the credentials of this moment."""
        options = await self._options({})

        async def name_server(
            request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
        ) -> aiohttp.ClientResponse:
            request.server_hostname = options["server_hostname"]  # a session has no such setting
            return await send(request)

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=options["ssl"]),
            headers=options["headers"],
            proxy=options["proxy"],
            trust_env=self._session.trust_env,
            middlewares=[name_server],
        )

    async def reload_credentials(self) -> None:
        """A kubeconfig's exec plugin hands out tokens that expire."""
        access = await self.cluster.load()
        self._use(access.settings, access.impersonation)

    async def authorization(self) -> str | None:
        return await self.settings.get_api_key_with_prefix("BearerToken")

    def _use(self, settings: Configuration, impersonation: Headers) -> None:
        self.settings = settings
        self._impersonation = impersonation
        self._tls = RESTClientObject(settings).ssl_context  # it holds the client's certificate

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        backoff, give_up = Backoff(), time.monotonic() + THROTTLED_SECONDS
        may_log_in = True
        while True:
            used = self.settings
            try:
                return await attempt()
            except ApiError as error:
                if error.status == HTTPStatus.UNAUTHORIZED and may_log_in:
                    may_log_in = False
                    await self._replace_credentials(used)
                    continue
                pause = backoff.pause(error)
                if error.status != HTTPStatus.TOO_MANY_REQUESTS or time.monotonic() + pause > give_up:
                    raise
            await asyncio.sleep(pause)

    async def _replace_credentials(self, refused: Configuration) -> None:
        """Requests that were refused together share one login, which may ask something of the user."""
        async with self._logging_in:
            if self.settings is refused:
                await self.reload_credentials()

    async def _options(self, headers: Params) -> dict[str, Any]:
        sent = [*headers.items(), *self._impersonation]
        if authorization := await self.authorization():
            sent.append(("Authorization", authorization))
        return {
            "headers": sent,
            "ssl": self._tls,
            "proxy": self.settings.proxy,
            "server_hostname": self.settings.tls_server_name,
        }

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = str(error) or "no answer in time"
            raise Unreachable(f"The API server at {self.settings.host} cannot be reached: {cause}") from error


async def _error_of(response: aiohttp.ClientResponse) -> ApiError:
    if response.content_type == "application/json":
        status = await response.json()
        resource = (status.get("details") or {}).get("kind")
        error = api_error(response.status, status.get("message", response.reason), resource)
        error.reason = status.get("reason")
    else:
        error = api_error(response.status, (await response.text(errors="replace")).strip()[:500])
    error.retry_after = _retry_after(response.headers)
    return error


def _retry_after(headers: Mapping[str, str]) -> float:
    """The API server gives whole seconds, never a date."""
    seconds = headers.get("Retry-After", "")
    return min(float(seconds), THROTTLED_SECONDS) if seconds.isdecimal() else 0
