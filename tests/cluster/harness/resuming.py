"""The scripts of a run and of the one that resumes it."""

from hack.scripted import Bash, Echo, Hold, Say


def writes_a_file(scripted):
    return scripted.script(Bash("echo from the first run > note"), Hold(), Say("I wrote a note."))


def reads_the_file(scripted):
    return scripted.script(Bash("cat note"), Echo("tool"))


def assert_continued(status, first, script):
    assert (status.summary.strip(), status.session_id) == ("from the first run", first.session_id)
    conversation = script.requests()[0]
    assert "I wrote a note." in conversation.body
    assert script.marker in conversation.user_texts[-1]
    assert status.usage.turns == 2
