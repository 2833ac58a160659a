import fcntl

from hack import settings


class Turns:
    """Ordinary tests share the cluster, and a disruptive one has it alone, across all pytest processes.

    A process keeps its share from one ordinary test to the next, so no module's fixture is disrupted.
    """

    def __init__(self):
        self._file = None
        self._mode = None

    def take(self, alone):
        mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        if mode != self._mode:
            self.give_back()
            settings.CACHE.mkdir(parents=True, exist_ok=True)
            self._file = (settings.CACHE / f"{settings.CLUSTER}.tests.lock").open("w")
            fcntl.flock(self._file, mode)
            self._mode = mode

    def give_back(self):
        if self._file:
            self._file.close()
        self._file = self._mode = None
