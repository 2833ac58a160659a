"""Keeps a credential that an upstream echoes from reaching the agent."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from urllib.parse import quote


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form.encode() for secret in secrets for form in _spellings(secret)}
        self._forms = sorted(forms, key=len, reverse=True)

    def text(self, text: str) -> str:
        return self._apply(text.encode()).decode()

    def stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Whole lines pass at once, since a secret is one line. The end of an open line waits for more.

        How much waits never depends on what it says. Holding back only what looks like the start of a secret
        would let an agent guess the secret letter by letter.
        """
        overlap = len(self._forms[0]) - 1 if self._forms else 0
        held = b""
        for chunk in chunks:
            data = self._apply(held + chunk)
            safe = max(data.rfind(b"\n") + 1, len(data) - overlap)
            held = data[safe:]
            yield data[:safe]
        yield held

    def _apply(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        return data


def _spellings(secret: str) -> list[str]:
    in_json = json.dumps(secret)[1:-1]
    return [secret, in_json, in_json.replace("/", r"\/"), quote(secret, safe="")]
