"""The token limit holds however the agent calls the model."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from subagent.proxy.counting import TokenCounter
from subagent.proxy.dialects.messages import Messages
from tests.unit.proxy.answers import ANSWERS, DELTA, START, USAGE


@pytest.mark.parametrize("form", ANSWERS)
def test_a_loop_stops_at_the_limit(proxy, upstream, form):
    far = upstream(ANSWERS[form])
    proxy.arm(far.url, max_tokens=300)
    answers = [proxy.ask(max_tokens=5000) for _ in range(5)]
    assert [answer.status for answer in answers] == [200, 200, 200, 402, 402]
    assert "used 300 tokens" in answers[-1].message
    assert answers[-1].headers["x-should-retry"] == "false"
    assert len(far.received) == 3
    assert proxy.reports[-1].exhausted


def test_parallel_calls_pass_the_limit_by_at_most_one(proxy, upstream):
    together = threading.Barrier(3)

    def answer(far):
        together.wait(60)  # calls that fit under the limit do run in parallel
        ANSWERS["streamed"](far)

    far = upstream(answer)
    proxy.arm(far.url, max_tokens=250)
    with ThreadPoolExecutor(20) as pool:
        statuses = sorted(pool.map(lambda _: proxy.ask().status, range(20)))
    assert statuses == [200] * 3 + [402] * 17
    assert len(far.received) == 3


def test_hanging_up_before_the_usage_arrives_is_charged_in_full(proxy, upstream):
    far = upstream(lambda far: far.await_hang_up())
    proxy.arm(far.url, max_tokens=1000)
    with proxy.asking(max_tokens=1000):
        assert far.reached.wait(60)
    assert proxy.ask().status == 402


def test_errors_cost_nothing(proxy, upstream):
    proxy.arm(upstream(lambda far: far.send(529)).url, max_tokens=1)
    assert [proxy.ask().status for _ in range(3)] == [529] * 3


@pytest.mark.parametrize("body", ["", "{}", '{"max_tokens": -9}', '{"max_tokens": "9"}', "[" * 100_000])
def test_a_request_without_a_bound_is_refused(proxy, upstream, body):
    far = upstream()
    proxy.arm(far.url)
    assert "max_tokens" in proxy.call("POST", "/v1/messages", body).message
    assert not far.received


def test_a_decoy_does_not_shrink_the_reservation():
    request = rb'{"max\u005ftokens": 9000, "metadata": {"max_tokens": 1}}'
    assert TokenCounter(request, Messages()).most == 9000 + len(request)


@pytest.mark.parametrize(
    ("events", "charge"),
    [
        ([START, DELTA], 100),
        ([START], 6 + 500),
        ([], 19 + 500),
        ([{"type": "message_delta", "usage": {"input_tokens": 0, "output_tokens": 0}}], 19 + 500),
        ([{"type": "message_start", "message": {"usage": {}}}, {**DELTA, "usage": USAGE}], 100),
        ([START, {"type": "content_block_delta", "delta": {"text": f"\ndata: {json.dumps(DELTA)}\n"}}], 506),
    ],
)
def test_only_reported_usage_lowers_the_charge(events, charge):
    counter = TokenCounter(b'{"max_tokens": 500}', Messages())
    counter.answered(200, "text/event-stream")
    for byte in "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode():
        counter.feed(bytes([byte]))
    assert counter.charge() == charge
