"""The work of the commands that take several runs: `wait`, `cancel` and `delete`."""

import asyncio

from subagent.api.run import Run
from subagent.api.status import Phase
from subagent.cli import asking, conversation, delivery, views
from subagent.cli.answers import tell_outcome
from subagent.cli.failures import ExitCode
from subagent.cli.selection import Selection
from subagent.cli.session import again
from subagent.cli.text import note, say
from subagent.client import Client, RunNotFound, needs_caller

_CANCEL_PATIENCE_SECONDS = 60


async def wait(client: Client, selection: Selection, output: str | None) -> ExitCode:
    if selection.names:  # a mistyped name fails now, and not in an hour
        runs = {name: await client.get(name) for name in selection.names}
    else:
        runs = {run.name: run for run in await _matching(client, selection.selector)}
    if not runs:
        return ExitCode.FAILED
    wanted = len(runs)
    try:
        await _see_through(client, runs)
    except asyncio.CancelledError:  # asyncio turns Ctrl-C into a cancellation
        words = runs if selection.names else ("-l", selection.selector)
        note(f"The runs go on. Return to them with '{again('wait', *words)}'.")
        raise
    views.print_runs(list(runs.values()), output)
    if with_question := [run for run in runs.values() if run.open_question]:
        for run in with_question:
            conversation.tell(run)
        return ExitCode.NEEDS_INPUT
    succeeded = sum(run.status.phase is Phase.SUCCEEDED for run in runs.values())
    return ExitCode.SUCCEEDED if succeeded == wanted else ExitCode.FAILED


async def _see_through(client: Client, runs: dict[str, Run]) -> None:
    """Keeps `runs` current, and drops those that are deleted.

    It ends early at a question that nobody here answers, which might expire while the other runs work.
    """

    def noted(run: Run) -> bool:
        runs[run.name] = run
        return needs_caller(run)

    async def next_need(name: str) -> Run:
        return runs[name] if runs[name].is_final else await client.wait(name, until=noted)

    def await_need(name: str) -> None:
        task = asyncio.create_task(next_need(name))
        task.add_done_callback(done.put_nowait)
        waits[task] = name

    waits: dict[asyncio.Task[Run], str] = {}
    done: asyncio.Queue[asyncio.Task[Run]] = asyncio.Queue()  # asyncio.wait would walk all for each
    for name in runs:
        await_need(name)
    try:
        while waits:
            task = await done.get()
            name = waits.pop(task)
            try:
                if (run := task.result()).is_final:
                    _tell_end(run)
                elif later := await asking.ask(client, run):
                    runs[name] = later
                    await_need(name)
                else:
                    return
            except RunNotFound as error:
                note(f"error: {error}")
                del runs[name]
    finally:
        for task in waits:
            task.cancel()
        await asyncio.gather(*waits, return_exceptions=True)


def _tell_end(run: Run) -> None:
    tell_outcome(run)
    delivery.tell(run)
    conversation.tell(run)


async def cancel(client: Client, selection: Selection, *, wait: bool) -> ExitCode:
    """Every run is asked to stop before any is waited for, and a wrong name does not stop the loop."""
    code, asked = ExitCode.SUCCEEDED, []
    for name in await _names(client, selection):
        try:
            asked.append(await client.cancel(name))
        except RunNotFound as error:
            if selection.names:  # one that a selector found may have reached its TTL since
                note(f"error: {error}")
                code = ExitCode.FAILED
    awaited = [run for run in asked if wait and not run.is_final]
    ends = await asyncio.gather(*(_end_of(client, run) for run in awaited))
    end_by_name = {run.name: end for run, end in zip(awaited, ends, strict=True)}
    for run in asked:
        if run.is_final:
            say(f"{run.name} had already ended: {run.status.phase}")
        elif not wait:
            say(f"{run.name} is being cancelled")
        elif end := end_by_name[run.name]:
            say(f"{run.name} has ended: {end}")
        else:
            note(f"error: Run {run.name} has not stopped yet: '{again('doctor')}' looks for the cause.")
            code = ExitCode.FAILED
    return code


async def _end_of(client: Client, run: Run) -> str | None:
    try:
        run = await client.wait(run.name, timeout=_CANCEL_PATIENCE_SECONDS)
    except RunNotFound:  # a short TTL has deleted it already
        return "it has been deleted"
    return run.status.phase if run.is_final else None


async def delete(client: Client, selection: Selection, *, force: bool) -> ExitCode:
    """A wrong name, or a run that has not ended, does not stop the loop."""
    code = ExitCode.SUCCEEDED
    for name in await _names(client, selection):
        try:
            run = await client.get(name)
            if run.is_final or force:
                await client.delete(name, uid=run.uid)
                say(f"{name} is deleted")
            else:
                stop = again("cancel", name)
                note(f"error: Run {name} has not ended: stop it with '{stop}', or use --force.")
                code = ExitCode.FAILED
        except RunNotFound as error:
            if selection.names:  # one that a selector found may have reached its TTL since
                note(f"error: {error}")
                code = ExitCode.FAILED
    return code


async def _names(client: Client, selection: Selection) -> list[str]:
    if selection.names:
        return list(dict.fromkeys(selection.names))
    return [run.name for run in await _matching(client, selection.selector)]


async def _matching(client: Client, selector: str) -> list[Run]:
    if not (runs := await client.list(labels=selector)):
        note(f"No run in namespace {client.namespace} matches {selector}.")
    return runs
