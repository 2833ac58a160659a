"""Makes the agent's words safe for a status, a log and somebody's terminal."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from subagent.wire.environment import MASK_PREFIX, SECRET_PREFIX
from subagent.wire.reports import cut

MASK = "[masked]"
# Masking "true" or "admin" everywhere would garble the text and give the value away.
MIN_SECRET_LENGTH = 6

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROL = re.compile(_ESCAPE_SEQUENCE + r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Cleaner:
    """Strips control characters, repairs invalid Unicode and masks secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # A file such as a private key may be printed a line at a time.
        parts = {
            _printable(part).strip("\ufeff \t\n") for value in secrets for part in [value, *value.split("\n")]
        }
        self._secrets = sorted((part for part in parts if len(part) >= MIN_SECRET_LENGTH), key=len)[::-1]

    def text(self, text: str) -> str:
        text = _printable(text)
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def line(self, text: str, limit: int) -> str:
        """One line of at most `limit` bytes. It is masked first, so that no cut leaves half a secret."""
        return shorten(" ".join(self.text(text).split()), limit)


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in environment.items() if name.startswith((MASK_PREFIX, SECRET_PREFIX))]


def shorten(text: str, limit: int) -> str:
    return text if cut(text, limit) == text else cut(text, limit - 3) + "..."


def _printable(text: str) -> str:
    return _SURROGATE.sub("\ufffd", _CONTROL.sub("", text))
