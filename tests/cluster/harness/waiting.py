import time

# Generous, because a ceiling only matters when something is broken or the machine is busy.
CEILING_SECONDS = 180


def eventually(probe, what="", timeout=CEILING_SECONDS):
    """Returns the probe's first true result. An AssertionError in the probe means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.1
    while True:
        try:
            if last := probe():
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or probe.__name__}; last saw: {last}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.5)
