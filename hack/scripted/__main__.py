"""Serve until terminated."""

import argparse
import signal
import sys

from .server import Server
from .steps import KEY

parser = argparse.ArgumentParser(description="A scripted model API, MCP servers and git host.")
parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 in a pod")
parser.add_argument("--port", type=int, default=8080)
parser.add_argument("--key", default=KEY, help="the made-up key that clients must send")
options = parser.parse_args()

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with Server(options.host, options.port, options.key) as server:
    print(f"Scripted servers listen on {server.url}", flush=True)
    server.serve_forever()
