"""Budgets with the real Claude Code. The scripted model claims 100 tokens in and 10 out for each request."""

import csv
import json
import sys

import pytest

from hack.scripted import FOREVER, Bash, Echo, Hold, Say
from hack.shell import attempt
from hack.shell import run as shell
from subagent.controller.budget.granting import LARGEST_GRANT_USD
from tests.cluster.harness import eventually
from tests.cluster.harness.kubectl import KubectlError
from tests.cluster.harness.prices import DOLLAR_A_REQUEST

OWN_REQUESTS = """for model in claude-opus-5-6 claude-sonnet-5-6{,,,,}; do
  curl -s -o /dev/null -w '%%{http_code} ' "$ANTHROPIC_BASE_URL/v1/messages" \\
    -d '{"model": "'$model'", "max_tokens": 10, "messages": [{"role": "user", "content": "%s"}]}'
done"""


def usage(agents, *arguments):
    return shell(sys.executable, "-m", "subagent", "-n", agents.namespace, "usage", *arguments)


def await_ledger(agents, profile, requests):
    def settled():
        rows = json.loads(usage(agents, "--by=profile", "-ojson"))
        counted = [(row["turns"], row["costUSD"]) for row in rows if row["profile"] == profile]
        assert counted == [(requests, requests)]
        return True

    eventually(settled, "the ledger")


def test_spend_is_counted_across_a_move_and_a_deletion_and_stops_a_user(agents, scripted):
    profile = agents.profile(prices=DOLLAR_A_REQUEST, budget={"maxCostUSDPerUser": 5})
    ada = {"profile": profile, "requester": {"user": "=ada@example.com"}}
    script = scripted.script(Bash("true"), Bash("sleep 100"), Bash("sleep 101"))
    first = agents.run(script.marker, **ada)
    first.wait(lambda status: "sleep 100" in (status.activity or ""), "the command")
    first.evict()
    first.wait(lambda status: "sleep 101" in (status.activity or ""), "the next pod's command")
    first.delete()
    await_ledger(agents, profile, 3)

    endless = scripted.script(Bash("true", times=FOREVER))
    assert "resets at" in agents.run(endless.marker, **ada).wait_for("Failed", "BudgetExhausted").message
    assert not agents.run(endless.marker, **ada).wait_for("Failed", "BudgetExhausted").pod_name
    assert endless.stats().requests == 2
    assert agents.run(scripted.script(Say("Done.")).marker, profile=profile).succeeded()
    await_ledger(agents, profile, 6)
    rows = csv.DictReader(usage(agents, "--by=profile", "--by=user", "-ocsv").lstrip("\ufeff").splitlines())
    assert [row["user"] for row in rows if row["profile"] == profile] == ["'=ada@example.com", ""]


def test_an_agents_own_requests_count_too(agents, scripted):
    profile = agents.profile(prices=DOLLAR_A_REQUEST, budget={"maxCostUSD": 3})
    side = scripted.script(Say("Hi.", times=FOREVER))
    script = scripted.script(Bash(f"({OWN_REQUESTS % side.marker}) > statuses"), Echo("tool"))
    run = agents.run(script.marker, profile=profile)

    run.wait_for("Failed", "BudgetExhausted")
    assert run.exec("cat statuses").split() == ["403", "200", "200", "402", "402", "402"]
    await_ledger(agents, profile, 3)
    doctor = (sys.executable, "-m", "subagent", "-n", agents.namespace, "doctor", "--skip-run")
    eventually(
        lambda: "spent $3.00 of its $3.00" in attempt(*doctor, f"--profile={profile}").stdout, "doctor"
    )


@pytest.mark.parametrize("changes", [{}, {"prices": DOLLAR_A_REQUEST, "credentialsMode": "Env"}])
def test_a_budget_that_could_not_be_enforced_is_refused(agents, changes):
    with pytest.raises(KubectlError, match=r"spec\.budget.*needs"):
        agents.profile(budget={"maxCostUSD": 1}, **changes)


@pytest.mark.disruptive
@pytest.mark.timeout(900)
def test_thirty_runs_and_a_killed_leader_stay_within_one_request_each(scratch, scripted):
    cap, small = 100, {"requests": {"cpu": "20m", "memory": "128Mi"}}
    profile = scratch.profile(prices=DOLLAR_A_REQUEST, budget={"maxCostUSD": cap}, resources=small)
    script = scripted.script(Hold(), Bash("sleep 1", times=FOREVER))
    runs = [scratch.run(script.marker, profile=profile, requester={"user": f"u{n % 3}"}) for n in range(30)]
    for run in runs:
        run.wait_for("Running", timeout=400)
    # The held requests may have all of the budget in their grants, and then the last runs wait for them.
    script.wait(lambda stats: stats.waiting >= cap / LARGEST_GRANT_USD)
    script.release()

    script.wait(lambda stats: stats.requests >= 45)
    scratch.operator.kill()
    scratch.operator.start()

    for run in runs:
        run.wait_for("Failed", "BudgetExhausted", timeout=400)
    requests = script.stats().requests
    assert cap <= requests <= cap + len(runs)
    await_ledger(scratch, profile, requests)
