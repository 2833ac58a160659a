"""A model's answer of 100 tokens, in each form that it can arrive in."""

import gzip
import json

USAGE = {
    "input_tokens": 1,
    "cache_read_input_tokens": 2,
    "cache_creation_input_tokens": 3,
    "output_tokens": 94,
}
START = {"type": "message_start", "message": {"usage": {**USAGE, "output_tokens": 1}}}
DELTA = {"type": "message_delta", "usage": {"output_tokens": 94}}
WHOLE = json.dumps({"type": "message", "usage": USAGE}).encode()
ANSWERS = {
    "streamed": lambda far: far.send_events([START, DELTA]),
    "whole": lambda far: far.send(200, WHOLE),
    "compressed": lambda far: far.send(200, gzip.compress(WHOLE), {"content-encoding": "gzip"}),
}
