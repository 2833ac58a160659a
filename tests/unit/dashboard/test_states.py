"""What the list finds, and what the pages say about a run's state."""

import re

import pytest

from tests.unit.dashboard.views import BASE, views_of_odd


async def found(user, **query):
    return re.findall(r'id="run-uid-(.*?)"', await (await user.get("/", params=query)).text())


@pytest.mark.parametrize("words", ["tidy", "opening", "LAST line", "ada lovelace", "ada@example"])
async def test_the_search_reads_the_description_the_whole_prompt_and_the_requester(user, cluster, words):
    requester = {"user": "ada@example.com", "name": "Ada Lovelace"}
    prompt = "Opening\n" + "filler " * 10_000 + "\nlast line"
    cluster.put("odd", spec={"description": "Tidy up", "prompt": prompt, "requester": requester})
    assert await found(user, q=words) == ["odd"]


async def test_questions_come_first_and_each_phase_has_a_filter(user, cluster):
    question = {"text": "Which?"}
    cluster.put("late", phase="TimedOut")
    cluster.put("queued", phase="Pending")
    cluster.put("waits", question=question)
    cluster.put("told", spec={"messages": [{"id": "a", "text": "That."}]}, question=question)

    assert await found(user) == ["waits", "late", "first", "second", "told", "queued"]
    assert await found(user, show="NeedsInput") == ["waits"]
    assert await found(user, show="Pending") == ["queued"]
    assert await found(user, show="Running") == ["waits", "first", "second", "told"]


async def test_a_working_runs_message_and_activity_are_in_every_view(user, cluster):
    message = "The agent is working. The operator cannot reach the sandbox: refused."
    cluster.put("odd", reason="Working", message=message, activity="Bash: make")
    for view in await views_of_odd(user):
        assert message in view and "Bash: make" in view


async def test_a_run_that_no_operator_has_seen_says_so(user, cluster):
    cluster.put("odd", phase="Pending")
    for view in await views_of_odd(user):
        assert "No operator has seen this run" in view and "subagent doctor -n agents" in view


async def test_a_suspended_run_shows_its_question_and_is_not_called_evicted(user, cluster):
    waiting = {"suspension": {}, "suspensions": 1, "movingSince": "2026-01-01T00:01:00Z"}
    cluster.put("odd", reason="Suspended", question={"text": "Which one?"}, **waiting)
    for view in await views_of_odd(user):
        assert ">Suspended<" in view and ">Needs input<" in view and "Which one?" in view
        assert "Moving" not in view and "Evicted" not in view


async def test_a_checked_output_is_shown_as_text(user, cluster):
    cluster.put("odd", phase="Succeeded", output={"a": "<b>"})
    assert "&#34;a&#34;: &#34;&lt;b&gt;&#34;" in await (await user.get(BASE)).text()
