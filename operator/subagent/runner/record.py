"""The run's output that does not need the controller: log, conversation, answer and termination log."""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
import threading
from dataclasses import replace
from pathlib import Path

from subagent.runner.journal import Journal
from subagent.wire import reports, tree
from subagent.wire.layout import STATE_DIR, TERMINATION_LOG

ANSWERS = Path(STATE_DIR, "answers")
# These two go on through all the runs of a conversation.
LOG = Path(STATE_DIR, tree.LOG)
CONVERSATION = Path(STATE_DIR, tree.CONVERSATION)
_MAX_FILE_BYTES = 128 * 2**20  # the kubelet evicts a pod whose volume overflows
_LAST_ACTIONS = 3


class Record:
    """A full disk must not stop a run from being reported, so failed writes are dropped."""

    def __init__(self) -> None:
        self._writing = threading.Lock()
        self._answer = ("", "")

    def log(self, line: str) -> None:
        data = line.encode() + b"\n"
        with contextlib.suppress(OSError):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        _append(LOG, data)

    def drain(self, journal: Journal) -> None:
        """The conversation goes first, because its followers look again only when the log grows."""
        while journal.conversation:
            line = json.dumps(journal.conversation.popleft(), ensure_ascii=False)
            _append(CONVERSATION, line.encode(errors="replace") + b"\n")
        while journal.lines:
            self.log(journal.lines.popleft())

    def replay_log(self) -> None:
        """After a restore, so that the pod's log is the whole run's."""
        with contextlib.suppress(OSError), LOG.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()

    def keep_answer(self, run_uid: str, text: str) -> None:
        if (run_uid, text) == self._answer:
            return
        with contextlib.suppress(OSError):
            ANSWERS.mkdir(exist_ok=True)
            draft = ANSWERS / ".draft"
            draft.write_bytes(text.encode())
            draft.replace(ANSWERS / run_uid)
            self._answer = (run_uid, text)

    def keep_report(self, report: reports.RunnerReport) -> None:
        """Called on every change, since the kernel may kill the whole container without warning."""
        content = fit_termination_log(report)
        with self._writing, contextlib.suppress(OSError):
            Path(TERMINATION_LOG).write_bytes(content)

    def close(self) -> None:
        """Wait for the termination log to be whole, and allow no further write."""
        self._writing.acquire()


def _append(path: Path, data: bytes) -> None:
    with contextlib.suppress(OSError), path.open("ab") as file:
        if file.tell() < _MAX_FILE_BYTES:
            file.write(data)


def fit_termination_log(report: reports.RunnerReport) -> bytes:
    """The report within the kubelet's limit. The summary gets whatever room the rest leaves."""
    failures = report.mcp_failures and dict.fromkeys(list(report.mcp_failures)[:8], "See the run's log.")
    small = replace(report, actions=report.actions[-_LAST_ACTIONS:], mcp_failures=failures)
    small.question = report.question and reports.OpenQuestion(reports.cut(report.question.text, 500))
    small.workspace_gaps = None  # in status since before the agent started
    small.refused_hosts = report.refused_hosts[-2:]  # status keeps the earlier ones
    small.push_error = report.push_error and reports.cut(report.push_error, reports.MAX_MESSAGE_BYTES // 2)
    small.git = report.git and replace(report.git, left_out=report.git.left_out[:2])
    if archive := report.archive:
        error = archive.error and reports.cut(archive.error, reports.MAX_ACTIVITY_BYTES)
        small.archive = replace(archive, left_out=archive.left_out[:2], error=error)
    room = reports.MAX_TERMINATION_BYTES
    while True:
        small.summary = reports.cut(report.summary, max(room, 0))
        small.summary_truncated = report.summary_truncated or small.summary != report.summary
        content = reports.encode(small)
        excess = len(content) - reports.MAX_TERMINATION_BYTES
        if excess <= 0 or not (small.summary or small.actions):
            return content
        if not small.summary:
            small.actions = []
        room = len(small.summary.encode()) - (excess + 1) // 2  # JSON can double a character
