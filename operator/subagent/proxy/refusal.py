"""The errors that the proxy itself answers with."""

from __future__ import annotations

import json

from subagent.wire.layout import PROXY_FAULT

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Refusal(Exception):
    """The message names cause and cure, since it ends up in the run's status."""

    def __init__(self, status: int, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.retry = retry

    def render(self, *, for_git: bool) -> tuple[dict[str, str], bytes]:
        """Headers and body. Git shows its user only plain text; everyone else gets Anthropic's shape."""
        if for_git:
            return {"content-type": "text/plain; charset=utf-8"}, f"{self.message}\n".encode()
        message = PROXY_FAULT + self.message if self.status >= 500 else self.message
        error = {"type": _ERROR_TYPES.get(self.status, "api_error"), "message": message}
        headers = {"content-type": "application/json", "x-should-retry": json.dumps(self.retry)}
        return headers, json.dumps({"type": "error", "error": error}).encode()
