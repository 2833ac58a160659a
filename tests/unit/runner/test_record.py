from subagent.runner import record
from subagent.runner.journal import Journal
from subagent.runner.text import Cleaner


def test_whoever_sees_a_line_of_the_log_finds_its_event_in_the_conversation(tmp_path, monkeypatch):
    conversation, seen = tmp_path / "conversation", []
    conversation.touch()
    monkeypatch.setattr(record, "CONVERSATION", conversation)
    monkeypatch.setattr(record.Record, "log", lambda _, line: seen.append(conversation.read_text()))
    journal = Journal(Cleaner([]))
    journal.write("Claude", "Hello.")
    journal.message("assistant", "Hello.", now=1)

    record.Record().drain(journal)

    assert ["Hello." in each for each in seen] == [True]
