"""For talking with an agent: messages, questions and checked output."""

import json

from hack.scripted import Call
from tests.cluster.harness import eventually

ASK = Call("mcp__caller__ask", {"question": "Postgres or MySQL?", "options": ["Postgres", "MySQL"]})
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
HOSTILE = "/exit `touch /tmp/x` $(id) @/etc/passwd\n!ls 'é' \"😀\""


def send(run, *texts):
    earlier = [each.to_json() for each in run.get().spec.messages or []]
    new = [{"id": f"m{len(earlier) + number}", "text": text} for number, text in enumerate(texts)]
    run.patch(messages=earlier + new)


def heard(request):
    """All text of the conversation, but the model's own."""
    return json.dumps([each for each in request.messages if each["role"] != "assistant"], ensure_ascii=False)


def await_report(run, key, value):
    eventually(lambda: run.report().get(key) == value, f"the runner to report {key}")
