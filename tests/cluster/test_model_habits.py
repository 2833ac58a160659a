"""What real models do all the time: think, call tools in parallel, delegate, run long and tidy up."""

from hack.scripted import FOREVER, Bash, Blocks, Fail, Say, Usage
from tests.cluster.harness import unique

THINKING = {"type": "thinking", "thinking": "Not for the summary.", "signature": "c2lnbmVk"}


def text(words):
    return {"type": "text", "text": words}


def tool(name, **arguments):
    return {"type": "tool_use", "id": unique("toolu"), "name": name, "input": arguments}


def delegate(script):
    return tool("Agent", description="Help", prompt=script.marker, subagent_type="general-purpose")


def test_helpers_count_toward_usage_but_neither_answer_nor_fail_the_run(agents, scripted):
    helper = scripted.script(Bash("true", text="The helper looks."), Say("The helper's report."))
    failing = scripted.script(Fail(400, "no such model", times=FOREVER))
    script = scripted.script(
        Blocks([THINKING, text("First."), delegate(helper), text("Also."), delegate(failing)]),
        Blocks([THINKING, text("A long answer")], "max_tokens"),
        Blocks([text("goes on"), THINKING, text("and ends.")], "end_turn"),
    )
    run = agents.run(script.marker)

    status = run.succeeded()
    assert (status.summary, status.usage.turns) == ("A long answer\ngoes on\nand ends.", 5)
    results = "\n".join(script.requests()[1].tool_results)  # in the order that they finished
    assert "The helper's report." in results
    assert "no such model" in results

    endless = scripted.script(Blocks([text("More")], "max_tokens", times=FOREVER))
    status = agents.run(endless.marker, resumeFrom=run.name).wait_for("Failed", "ModelError")
    assert "output token maximum" in status.message


def test_a_compaction_is_paid_for_and_is_not_the_answer(agents, scripted):
    afterwards = scripted.script(Say("The answer."))
    script = scripted.script(
        Bash("true"),
        Bash("true", usage=Usage(input_tokens=990_000)),
        Say(f"<summary>The story so far. {afterwards.marker}</summary>"),
    )
    status = agents.run(script.marker).succeeded()
    assert (status.summary, status.usage.turns) == ("The answer.", 4)


def test_an_agent_that_tidies_up_ends_neither_itself_nor_its_terminal(agents, scripted):
    script = scripted.script(
        Bash("tmux new -d -s dev sleep 999 && tmux kill-server && echo own tmux"),
        Bash("pkill -f '[s]erve[r]'; pkill -f '[v]ite'; pkill python3; rm -rf /tmp/tmux-*"),
        Bash("nohup sleep 999 >/dev/null 2>&1 &"),
        Say("Tidy."),
    )
    run = agents.run(script.marker, name=unique("vite-upgrade"))

    assert run.succeeded().summary == "Tidy."
    assert script.requests()[1].tool_results == ["own tmux"]
    run.attach().wait_for("Tidy.")
