"""Messages, questions and verdicts, as the runner handles them."""

import pytest

from subagent.runner import caller
from subagent.runner import events as e
from subagent.runner.dialogue import MAX_INTERJECTION_BYTES
from subagent.wire.commands import Verdict
from tests.unit.runner.driver import SECRET, TOOLS_DONE


def next_turn(agent):
    """As the supervisor starts it."""
    prompt = agent.run.dialogue.take_due_prompt()
    agent.send(e.Prompted(prompt, "session"))
    return prompt


def ask(agent, **arguments):
    request = {"id": 1, "method": "tools/call", "params": {"name": "ask", "arguments": arguments}}
    return caller.respond(request, lambda event: agent.run.apply(event, agent.now))["result"]


def test_messages_come_with_the_next_tool_results_once_and_in_order(agent):
    for texts in (["One."], ["One.", "Two."], ["One."]):
        report = agent.send(e.MessagesArrived(texts))
    assert (report.messages_received, report.messages_delivered) == (2, 0)

    report = agent.send(TOOLS_DONE)
    assert agent.reply.interjection.endswith("One.\n\nTwo.")
    assert (report.messages_delivered, report.taken_over) == (2, False)
    agent.send(e.MessagesArrived(["One.", "Two."]), TOOLS_DONE)
    assert agent.reply.interjection is None


def test_a_subagent_gets_no_message(agent):
    report = agent.send(e.MessagesArrived(["One."]), e.ToolsFinished([], by_subagent=True))
    assert (agent.reply.interjection, report.messages_delivered) == (None, 0)


def test_a_long_message_gets_a_turn_of_its_own(agent):
    text = "é" * MAX_INTERJECTION_BYTES
    assert agent.send(e.MessagesArrived([text]), TOOLS_DONE).messages_delivered == 0
    assert agent.reply.refusal
    assert next_turn(agent) == text
    assert agent.send().messages_delivered == 1


def test_an_answer_does_not_end_the_run_ahead_of_a_message(agent):
    agent.send(e.MessagesArrived(["In blue."]))
    agent.answer("Red.")
    assert agent.idle_for(100).outcome is None
    prompt = next_turn(agent)
    assert "give your whole answer again" in prompt and prompt.endswith("In blue.")
    report = agent.answer("Blue.")
    assert (report.outcome, report.summary, report.taken_over) == ("Completed", "Blue.", False)


def test_a_move_repeats_no_message(drive):
    before = drive(messages=["One."])
    before.send(TOOLS_DONE, TOOLS_DONE)
    after = drive(messages=["One.", "Two."], moves=1)
    after.run.begin(before.run.progress(), "", 1)
    prompt = after.run.dialogue.prompt_with("Go on.")
    assert "One." not in prompt and prompt.endswith("Two.")


def test_a_moves_prompt_carries_no_message_past_one_that_the_model_has_not_replied_to(drive):
    before = drive(messages=["One."])
    before.send(TOOLS_DONE)
    after = drive(messages=["One.", "Two."], moves=1)
    after.run.begin(before.run.progress(), "", 1)
    assert after.run.dialogue.prompt_with("Go on.") == "Go on."

    report = after.send(e.Prompted("Go on.", "session"), TOOLS_DONE)
    assert "One." not in after.reply.interjection and after.reply.interjection.endswith("Two.")
    assert report.messages_delivered == 2


def test_a_question_waits_for_as_long_as_it_takes_and_shows_no_secret(agent):
    assert not ask(agent, question=f"Is {SECRET} right?", options=["Yes", "No"])["isError"]
    assert ask(agent, question="And another?")["isError"]
    agent.send(TOOLS_DONE)
    report = agent.idle_for(500)
    assert (report.question.text, report.question.options) == ("Is [masked] right?", ["Yes", "No"])
    assert (report.waiting_since, report.outcome, report.taken_over) == (1, None, False)

    report = agent.send(e.MessagesArrived(["Yes"], answer=0))
    assert (report.question, report.waiting_since) == (None, None)
    assert next_turn(agent) == "Yes"


def test_a_message_that_crosses_a_question_is_not_taken_for_its_answer(agent):
    ask(agent, question="Delete all?")
    report = agent.send(e.MessagesArrived(["Yes, use tabs."]), TOOLS_DONE)
    assert report.question is None
    assert "Your question was not sent" in agent.reply.interjection


def test_nor_is_one_that_was_written_before_the_question_could_be_seen(agent):
    ask(agent, question="Delete all?")
    agent.send(TOOLS_DONE, e.MessagesArrived(["Yes, use tabs."]))
    assert "Your question was not sent" in next_turn(agent)


def test_a_message_that_the_agent_has_not_saved_is_given_again_in_the_next_pod(agent):
    agent.send(e.MessagesArrived(["One."]), TOOLS_DONE, e.MessagesArrived(["One.", "Two."]), TOOLS_DONE)
    agent.run.dialogue.take_back()
    progress = agent.run.progress()
    assert (progress.messages_delivered, progress.awaited_reply) == (1, False)


def test_a_person_at_the_terminal_can_answer(agent):
    ask(agent, question="Which?")
    report = agent.send(TOOLS_DONE, e.Keyboards(1), e.Prompted("That one.", "session"))
    assert (report.question, report.waiting_since, report.taken_over) == (None, None, True)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"question": " "},
        {"question": "x" * 5000},
        {"question": "?", "options": "a"},
        {"question": "?", "options": [1]},
    ],
)
def test_a_malformed_question_is_refused_and_the_turn_goes_on(agent, arguments):
    assert ask(agent, **arguments)["isError"]
    assert agent.send(TOOLS_DONE).question is None


def test_an_answer_waits_for_its_own_verdict(drive):
    agent = drive(output_schema="{}")
    first = agent.answer("Three.").candidate
    agent.send(e.Judged(Verdict("uid", first.number, "It is no JSON.")))
    assert "It is no JSON." in next_turn(agent)

    second = agent.answer("3").candidate
    assert agent.send(e.Judged(Verdict("uid", first.number))).outcome is None
    report = agent.send(e.Judged(Verdict("uid", second.number)))
    assert (second.rejections, report.outcome, report.summary) == (1, "Completed", "3")
