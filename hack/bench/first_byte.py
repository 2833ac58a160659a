"""Runs in a sandbox. Prints, for each URL, the median milliseconds from a request to its first streamed byte.

The URLs take turns, so that a busy moment slows them alike.
"""

import json
import sys
import time
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlsplit

REQUEST_BYTES = 100_000  # about what Claude Code sends early in a session


def first_byte_ms(connection: HTTPConnection, body: str, key: str) -> float:
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", body, {"authorization": f"Bearer {key}"})
    response = connection.getresponse()
    response.read(1)
    elapsed = time.perf_counter() - began
    rest = response.read()
    if response.status != 200:
        sys.exit(f"{connection.host} answered {response.status}: {rest!r}")
    return elapsed * 1000


def main(samples: str, marker: str, key: str, *urls: str) -> None:
    messages = [{"role": "user", "content": marker}]
    body = json.dumps(
        {"stream": True, "max_tokens": 100, "system": "x" * REQUEST_BYTES, "messages": messages}
    )
    connections = [HTTPConnection(urlsplit(url).netloc) for url in urls]
    rounds = [[first_byte_ms(each, body, key) for each in connections] for _ in range(int(samples))]
    print(json.dumps([median(times) for times in zip(*rounds, strict=True)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
