"""The container's first process: it opens the control channel, then only waits for signals."""

from __future__ import annotations

import os
import signal
import threading
from typing import NoReturn

from subagent.runner import processes
from subagent.runner.supervisor import Supervisor
from subagent.runner.terminal import CLIENTS_CHANGED

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGCHLD, CLIENTS_CHANGED}
_RECOUNT_SECONDS = 15  # only while somebody is attached, in case tmux misses a departure


def serve() -> NoReturn:
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # before any thread starts, so that all inherit it
    supervisor = Supervisor()
    supervisor.open()
    while True:
        if supervisor.attached:
            received = signal.sigtimedwait(_SIGNALS, _RECOUNT_SECONDS)
        else:
            received = signal.sigwaitinfo(_SIGNALS)
        if received is None or received.si_signo == CLIENTS_CHANGED:
            threading.Thread(target=supervisor.count_clients, daemon=True).start()
        elif received.si_signo == signal.SIGCHLD:
            processes.reap_orphans()
        elif received.si_pid == 0:  # from outside the container, and so not the agent's `pkill python3`
            supervisor.record.close()
            os._exit(0)
