import json

from subagent.wire.commands import Price, Routes, Start, Upstream, decode, encode


def test_a_sandbox_ignores_fields_that_a_later_operator_adds():
    upstream = Upstream("https://llm.example.com", "slot")
    routes = Routes(upstream, {"docs": upstream}, upstream, "a@example.com")
    start = Start(
        "uid",
        "run",
        "pod",
        "Go.",
        "session",
        "opus",
        "/",
        60,
        routes,
        True,
        prices={"opus": Price(1, 2, 3, 4)},
    )
    kind, fields = json.loads(encode(start))
    sent = fields["routes"]
    for part in (
        fields,
        fields["prices"]["opus"],
        sent,
        sent["model"],
        sent["git"],
        sent["mcp_servers"]["docs"],
    ):
        part["added_later"] = True

    assert decode(json.dumps([kind, fields])) == start
