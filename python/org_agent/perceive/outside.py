"""Tell changes that came from outside Emacs from the saves of Emacs itself."""

import threading
from collections import deque
from collections.abc import Callable

from org_agent.store import Document

# The disk may tell of a save before Emacs does, and a sync writes in bursts.
SETTLE_SECONDS = 2.0


class Outside:
    def __init__(self, changed: Callable[[str], None]) -> None:
        self._changed = changed
        self._lock = threading.Lock()
        self._own: deque[tuple[str, str]] = deque(maxlen=1000)
        self._waiting: dict[str, set[str]] = {}
        self._timer: threading.Timer | None = None

    def claim(self, name: str, digest: str) -> None:
        """Emacs has had this text in its buffer."""
        with self._lock:
            self._own.append((name, digest))

    def notice(self, name: str, _old: Document | None, new: Document | None) -> None:
        if new is None:
            return
        with self._lock:
            self._waiting.setdefault(name, set()).add(new.digest)
            if self._timer is None:
                self._timer = threading.Timer(SETTLE_SECONDS, self._settle)
                self._timer.daemon = True
                self._timer.start()

    def _settle(self) -> None:
        with self._lock:
            waiting, self._waiting, self._timer = self._waiting, {}, None
            own = set(self._own)
        for name, digests in waiting.items():
            if any((name, digest) not in own for digest in digests):
                self._changed(name)
