import asyncio

import pytest
import yaml

from subagent.cli import batches, following
from subagent.cli.failures import ExitCode
from subagent.cli.selection import Selection
from subagent.client import RunNotFound, RunSpec
from tests.unit.client.fake_api import eventually

BATCH = Selection(selector="batch=bump")
IN_BATCH = {"labels": {"batch": "bump"}}
DONE = {"phase": "Succeeded"}


@pytest.mark.parametrize("command", [["run"], ["resume", "earlier"]])
def test_labels_go_into_the_manifest(subagent, command):
    printed = subagent(*command, "Go.", "--label", "example.com/batch=a.b-1", "-l", "empty=", "--dry-run")
    assert yaml.safe_load(printed.out)["metadata"]["labels"] == {"example.com/batch": "a.b-1", "empty": ""}


async def test_labels_go_onto_the_run(api, client):
    await following.start(client, RunSpec(prompt="Go."), [], "a", None, attach=False, detach=True, **IN_BATCH)
    assert api.all()["a"]["metadata"]["labels"] == {"batch": "bump"}


@pytest.mark.parametrize("text", ["batch", "=a", "repo=team/app", "a=b,c=d", "a=-b", "a=é", "a=" + "b" * 64])
def test_a_label_that_kubernetes_would_refuse_is_a_usage_error(subagent, text):
    code, _, err = subagent("run", "Go.", "--label", text, "--dry-run")
    assert (code, "write it as KEY=VALUE" in err) == (ExitCode.USAGE, True)


@pytest.mark.parametrize("command", ["wait", "cancel", "delete"])
@pytest.mark.parametrize("words", [[], ["-l", ""], ["-l", " "], ["a", "-l", "batch=bump"]])
def test_a_command_needs_either_names_or_a_selector_that_is_not_blank(subagent, command, words):
    code, _, err = subagent(command, *words)
    assert (code, "Give either" in err) == (ExitCode.USAGE, True)


async def test_wait_takes_the_runs_that_match_and_lists_even_one(api, client, capsys):
    api.put("a", metadata=IN_BATCH)
    api.put("other")
    command = asyncio.create_task(batches.wait(client, BATCH, "name"))
    await eventually(lambda: api.watches)
    api.put("a", status=DONE)

    assert await command == ExitCode.SUCCEEDED
    assert capsys.readouterr().out == "subagentrun.subagent.dev/a\n"


async def test_a_selector_that_matches_nothing_fails_only_a_wait(api, client, capsys):
    api.put("other")

    assert await batches.wait(client, BATCH, None) == ExitCode.FAILED
    assert await batches.cancel(client, BATCH, wait=True) == ExitCode.SUCCEEDED
    assert await batches.delete(client, BATCH, force=True) == ExitCode.SUCCEEDED
    assert capsys.readouterr() == ("", "No run in namespace agents matches batch=bump.\n" * 3)
    assert api.all()["other"]["spec"] == {"prompt": "Work."}


async def test_cancel_takes_the_runs_that_match(api, client):
    api.put("a", metadata=IN_BATCH)
    api.put("other")

    assert await batches.cancel(client, BATCH, wait=False) == ExitCode.SUCCEEDED
    assert [name for name, run in api.all().items() if run["spec"].get("cancel")] == ["a"]


async def test_cancel_waits_for_all_its_runs_at_once(api, client):
    names = tuple(api.put(f"run-{number}")["metadata"]["name"] for number in range(40))
    command = asyncio.create_task(batches.cancel(client, Selection(names), wait=True))
    await eventually(lambda: api.listed >= len(names))  # each wait has read its run
    for name in names:
        api.put(name, status={"phase": "Cancelled"})
    assert await command == ExitCode.SUCCEEDED


async def test_cancel_succeeds_for_a_run_that_goes_while_another_is_waited_for(api, client, capsys):
    for name in "ab":
        api.put(name)
    command = asyncio.create_task(batches.cancel(client, Selection(("a", "b")), wait=True))
    await eventually(lambda: api.all()["b"]["spec"].get("cancel"))
    api.delete("b")
    api.put("a", status={"phase": "Cancelled"})

    assert await command == ExitCode.SUCCEEDED
    assert capsys.readouterr().out == "a has ended: Cancelled\nb has ended: it has been deleted\n"


@pytest.mark.parametrize("phase", ["Pending", "Running", "TimedOut"])
async def test_delete_spares_a_run_that_has_not_ended_unless_it_is_forced(api, client, capsys, phase):
    api.put("live", metadata=IN_BATCH, status={"phase": phase})
    api.put("ended", metadata=IN_BATCH, status=DONE)
    api.put("other", status=DONE)

    assert await batches.delete(client, BATCH, force=False) == ExitCode.FAILED
    out, err = capsys.readouterr()
    assert (set(api.all()), out) == ({"live", "other"}, "ended is deleted\n")
    assert "'subagent cancel live', or use --force" in err

    assert await batches.delete(client, BATCH, force=True) == ExitCode.SUCCEEDED
    assert set(api.all()) == {"other"}


async def test_delete_goes_on_after_a_wrong_name(api, client, capsys):
    api.put("a", status=DONE)

    assert await batches.delete(client, Selection(("typo", "a", "a")), force=False) == ExitCode.FAILED
    assert (api.all(), capsys.readouterr().err.count("There is no run")) == ({}, 1)


async def test_the_client_deletes_no_later_run_of_the_same_name(api, client):
    api.put("a")
    with pytest.raises(RunNotFound):
        await client.delete("a", uid="of-an-earlier-run")
    await client.delete("a")
    with pytest.raises(RunNotFound):
        await client.delete("a")


@pytest.mark.parametrize(
    "command",
    [
        lambda client: batches.wait(client, BATCH, None),
        lambda client: batches.cancel(client, BATCH, wait=True),
        lambda client: batches.delete(client, BATCH, force=False),
    ],
)
async def test_a_selected_run_that_reaches_its_ttl_meanwhile_is_no_error(api, client, monkeypatch, command):
    api.put("a", metadata=IN_BATCH, status=DONE)
    listing = client.list

    async def list_and_expire(**selection):
        runs = await listing(**selection)
        api.delete("a")
        return runs

    monkeypatch.setattr(client, "list", list_and_expire)
    assert await command(client) == ExitCode.SUCCEEDED
