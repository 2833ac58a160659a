import signal
import time

import pexpect
import pyte

from hack.shell import environment
from tests.cluster.harness.waiting import CEILING_SECONDS, eventually

ESCAPE = "\x1b"


class _Screen(pyte.Screen):
    """tmux sends private variants of these two sequences, which pyte does not expect."""

    def report_device_status(self, *args, private=False):
        pass

    def select_graphic_rendition(self, *attributes, private=False):
        if not private:
            super().select_graphic_rendition(*attributes)


def _heed_ctrl_c():
    """A shell starts a background job with SIGINT ignored, which the command would inherit."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    """A command on a real pseudo-terminal, and the screen that a person would see."""

    def __init__(self, *command, columns=120, rows=40, env=None):
        self.screen = _Screen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)
        variables = environment() | {"TERM": "xterm-256color", "LANG": "C.UTF-8"} | (env or {})
        self.process = pexpect.spawn(
            command[0], list(command[1:]), env=variables, dimensions=(rows, columns), preexec_fn=_heed_ctrl_c
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def text(self):
        # Bounded, since an animated screen never falls silent.
        deadline = time.monotonic() + 0.3
        try:
            while not self.process.closed and time.monotonic() < deadline:
                self._stream.feed(self.process.read_nonblocking(65536, timeout=0.02))
        except (pexpect.TIMEOUT, pexpect.EOF):
            pass
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, text, timeout=CEILING_SECONDS):
        """Returns the screen once it shows `text`."""

        def shown():
            ended = not self.process.isalive()
            screen = self.text
            if ended and text not in screen:
                raise EOFError(f"the command ended without showing {text!r}:\n{screen}")
            assert text in screen, f"\n{screen}"
            return screen

        return eventually(shown, f"{text!r} on the screen", timeout)

    def send(self, keys):
        self.process.send(keys.encode())

    def say(self, message):
        """Types a line. Enter comes after the echo and a pause, or it would be taken for part of a paste."""
        self.send(message)
        self.wait_for(message[-20:])
        time.sleep(0.5)
        self.send("\r")

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.process.setwinsize(rows, columns)

    def detach(self):
        """Behind a report of lost focus, in one piece, as a slow network delivers keys."""
        self.send("\x1b[O\x02d")
        return self.wait_for_exit()

    def wait_for_exit(self):
        """Returns the exit status."""
        eventually(lambda: self.text is not None and not self.process.isalive(), "the command to end")
        return self.process.exitstatus

    def close(self):
        """Drops the connection without a word."""
        if self.process.isalive():  # pexpect's own force gives a killed command only 0.1 s to go
            self.process.kill(signal.SIGKILL)
            self.process.wait()
        self.process.close()
