"""Take the text of buffers from Emacs, which sends one change at a time, in order."""

from collections.abc import Mapping
from typing import Any

from org_agent.perceive.outside import Outside
from org_agent.store import DiskFeeder, Store


class Feed:
    def __init__(self, store: Store, disk: DiskFeeder, outside: Outside) -> None:
        self.disk, self._store, self._outside = disk, store, outside
        self._parts: list[str] = []

    def take(self, change: Mapping[str, Any]) -> bool:
        """False if the change does not fit the store's text, and Emacs must send the whole."""
        name, digest = change["file"], change.get("digest")
        if change.get("first"):
            self._parts = []
        self._parts.append(change.get("text") or "")
        if change.get("more"):
            return True
        text, self._parts = "".join(self._parts), []
        unsaved = bool(change.get("unsaved"))
        if digest:
            self._outside.claim(name, digest)
        if change["kind"] == "patch":
            base, head, tail = change["base"], change["head"], change["tail"]
            return self._store.patch(
                name, base=base, head=head, tail=tail, text=text, digest=str(digest), unsaved=True
            )
        if not unsaved:
            self._store.release(name)
        if change["kind"] == "whole":
            self._store.put(name, text, unsaved=unsaved, digest=digest)
        else:
            self.disk.reload(name)
        return True
