"""Run long work in the background, in short steps that give way to a person who is waiting."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator

log = logging.getLogger(__name__)

# Not lower: the thread holds the interpreter's lock at times, and must get to release it.
_NICENESS = 10

_free = threading.Condition()
_urgent = 0


@contextlib.contextmanager
def urgently() -> Iterator[None]:
    """Pause every worker of the process during the block, which must be short.

    SQLite gives up the interpreter's lock at each row, and waits long for it beside a busy thread.
    """
    global _urgent
    with _free:
        _urgent += 1
    try:
        yield
    finally:
        with _free:
            _urgent -= 1
            _free.notify_all()


def advance(work: Iterator[None]) -> Iterator[None] | None:
    """Run `work` up to its next pause. Return it if it has more to do."""
    for _ in work:
        return work
    return None


class Worker:
    """A Worker calls `step` on a thread of its own until nothing is left, and then sleeps.

    `step(hurry)` does a little, and returns the seconds until it has more to do, or None
    if that takes a `wake`. In a hurry it puts nothing off. Steps never overlap.

    `nice` lowers the thread's priority. It is for steps that mostly run outside the interpreter:
    on a busy machine, a niced thread that holds the interpreter's lock holds up every other.
    """

    def __init__(
        self, name: str, step: Callable[[bool], float | None], *, nice: bool = False
    ) -> None:
        self._step, self._nice = step, nice
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._stepping = threading.Lock()
        self._changed = threading.Condition()
        self._woken = True
        self._stopped = False
        self._ahead = 0

    def start(self) -> None:
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify_all()

    def finish(self) -> None:
        """Do all that is left on the calling thread, at its priority."""
        with self.ahead():
            while not self._stopped:
                with self._stepping:
                    if self._step(True) is None:
                        return

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            # Only a download takes longer, and that ends with the process.
            self._thread.join(2)

    @contextlib.contextmanager
    def ahead(self) -> Iterator[None]:
        """Pause the steps during the block: numpy is slow beside another busy thread."""
        with self._changed:
            self._ahead += 1
        try:
            yield
        finally:
            with self._changed:
                self._ahead -= 1
                self._changed.notify_all()

    def _run(self) -> None:
        if self._nice and sys.platform == "linux":  # elsewhere it is the whole process's
            with contextlib.suppress(OSError):
                os.nice(_NICENESS)
        delay: float | None = 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._woken or self._stopped, delay)
                self._changed.wait_for(lambda: not self._ahead or self._stopped)
                if self._stopped:
                    return
                self._woken = False
            with _free:
                _free.wait_for(lambda: not _urgent)
            try:
                with self._stepping:
                    delay = self._step(False)
            except Exception:
                log.exception("%s failed, and goes on after the next change", self._thread.name)
                delay = None
