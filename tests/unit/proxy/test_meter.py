"""Under a budget, nothing reaches the model unpriced or without a grant."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from subagent.proxy import meter
from subagent.wire.commands import Grant, Metering, Stop, TokenPrice
from subagent.wire.reports import TokenUsage
from tests.unit.proxy.answers import ANSWERS

DOLLAR_A_REQUEST = TokenPrice(10_000, 10_000, 10_000, 10_000)
PRICES = {"sonnet": DOLLAR_A_REQUEST, "haiku": TokenPrice(1e6, 0, 1e7, 1e8), "team/large": DOLLAR_A_REQUEST}
METERING = Metering("default", "ada@example.com", PRICES, {"haiku": "team/small"})


@pytest.fixture
def far(proxy, upstream):
    far = upstream(ANSWERS["streamed"])
    proxy.arm(far.url, metering=METERING)
    return far


def ask(proxy, model="claude-sonnet-5-6"):
    return proxy.call("POST", "/v1/messages", json.dumps({"model": model, "max_tokens": 100}))


def test_each_kind_of_token_has_its_price(proxy, far):
    proxy.control.handle(Grant("run", 1, 5))
    ask(proxy, "team/small")
    assert proxy.control.last_word()["spent"] == {"haiku": asdict(TokenUsage(1, 1, 94, 2, 3, cost_usd=321))}


@pytest.mark.parametrize(
    "model", ["claude-opus-5-6", "claude-haiku-5-5", "claude-opus-5-6,claude-sonnet-5", "Team/Large", ""]
)
def test_a_model_without_a_price_is_refused(proxy, far, model):
    proxy.control.handle(Grant("run", 1, 5))
    assert "no price for" in ask(proxy, model).message
    assert not far.received


@pytest.mark.parametrize("key", ["model", "MODEL", "max_tokens", "max_to\u212aen\u017f"])
def test_a_second_key_that_another_parser_might_prefer_is_refused(proxy, far, key):
    proxy.control.handle(Grant("run", 1, 5))
    for spelling in (json.dumps(key), f'"{key}"'):
        body = f'{{{spelling}: 9, "model": "team/large", "max_tokens": 1}}'
        assert proxy.call("POST", "/v1/messages", body.encode()).status == 400
    assert not far.received


def test_a_request_waits_for_its_grant_and_then_is_told_to_try_again(proxy, far, monkeypatch):
    monkeypatch.setattr(meter, "GRANT_PATIENCE_SECONDS", 0.01)
    answer = ask(proxy)
    assert (answer.status, answer.headers["x-should-retry"], far.received) == (503, "true", [])
    assert any(report.readings[0].is_waiting for report in proxy.reports[1:])


def test_parallel_requests_pass_a_grant_by_at_most_one(proxy, far, monkeypatch):
    monkeypatch.setattr(meter, "GRANT_PATIENCE_SECONDS", 0.2)
    proxy.control.handle(Grant("run", 1, 2.5))
    with ThreadPoolExecutor(20) as pool:
        statuses = sorted(pool.map(lambda _: ask(proxy).status, range(20)))
    assert statuses == [200] * 3 + [503] * 17


def test_a_refusal_is_passed_on_and_a_late_grant_does_not_undo_it(proxy, far):
    proxy.control.handle(Grant("run", 2, 0, "It is used up."))
    proxy.control.handle(Grant("run", 1, 5))
    answer = ask(proxy)
    assert (answer.status, answer.message) == (402, "Sandbox proxy (budget): It is used up.")


def test_a_request_that_is_cut_off_is_in_the_final_reading_also_after_a_resume(proxy, upstream):
    far, final = upstream(lambda far: far.await_hang_up()), threading.Event()
    proxy.arm(far.url, metering=METERING)
    proxy.control.handle(Grant("run", 1, 5))
    asking = threading.Thread(target=lambda: (ask(proxy), final.set()))
    asking.start()
    assert far.reached.wait(60)
    proxy.control.handle(Stop("run", "Cancelled", ""))
    assert final.wait(60)
    proxy.arm(far.url, run="heir", metering=METERING)

    earlier, _ = proxy.reports[-1].readings
    assert (earlier.is_final, earlier.spent["sonnet"].output_tokens) == (True, 100)


def test_no_request_can_run_up_a_charge_that_no_model_could(proxy, far):
    proxy.control.handle(Grant("run", 1, 5))
    body = json.dumps({"model": "team/large", "max_tokens": 10**9})
    assert (proxy.call("POST", "/v1/messages", body).status, far.received) == (400, [])


@pytest.mark.parametrize(
    "content", ["x" * 2_000_000, [{"source": {"type": "url"}}]], ids=["large", "fetched"]
)
def test_input_of_unknown_size_reserves_a_whole_context(proxy, far, content):
    proxy.control.handle(Grant("run", 1, 5))
    proxy.call(
        "POST", "/v1/messages", json.dumps({"model": "team/large", "max_tokens": 0, "content": content})
    )
    assert max(report.readings[0].reserved for report in proxy.reports[1:]) == 10_000
