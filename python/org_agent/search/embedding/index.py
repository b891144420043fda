"""Keep a vector for every entry of the store, a step at a time."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from org_agent.search.content import entry_excerpt, fingerprint, passage, text_hash
from org_agent.search.embedding.cache import VectorCache
from org_agent.search.embedding.vectors import Floats, Integers, Vectors, best
from org_agent.search.worker import advance

if TYPE_CHECKING:
    from org_agent.store import Document, Entry, Store

# A file is embedded once it has rested for this long: half-typed text is not worth it.
REST_SECONDS = 10.0
_STEP_ENTRIES = 500
_WRITE_EVERY = 64
_QUERIES_KEPT = 1024


class EmbeddingModel(Protocol):
    identity: str
    dimensions: int

    def embed(self, text: str) -> NDArray[np.int8]: ...


@dataclass(frozen=True, slots=True)
class _Keyed:
    """This holds a document and, for each of its entries, the text's hash and the vector's key."""

    document: Document
    hashes: Integers
    keys: Integers


class EmbeddingIndex:
    """An EmbeddingIndex embeds the store's entries, and finds those nearest to a vector."""

    def __init__(
        self,
        store: Store,
        model: EmbeddingModel,
        cache: VectorCache,
        progress: Callable[[int, int], None],
        failed: Callable[[Exception], None],
    ) -> None:
        self._failed = failed
        self.vectors = Vectors(model.dimensions)
        self._store, self._model, self._cache, self._progress = store, model, cache, progress
        self._keyed: dict[str, _Keyed] = {}
        self._changed_at: dict[str, float] = {}
        self._work: Iterator[None] | None = None
        self._unwritten: dict[int, bytes] = {}
        self._queries: OrderedDict[int, NDArray[np.int8]] = OrderedDict()
        self._lock = threading.Lock()
        self._last_slots: Integers = np.zeros(0, np.int64)

    def changed(self, name: str) -> None:
        with self._lock:
            self._changed_at[name] = time.monotonic()

    def step(self, hurry: bool) -> float | None:
        """Do a little of the embedding, and return the seconds until more is due; see `Worker`."""
        if self._work is None:
            with self._lock:
                rested = float("inf") if hurry else time.monotonic() - REST_SECONDS
                self._changed_at = {n: at for n, at in self._changed_at.items() if at > rested}
                busy = dict(self._changed_at)
            present = self._store.snapshot().user_documents
            keyed = self._keyed
            due = [
                document
                for name, document in present.items()
                if name not in busy and (name not in keyed or keyed[name].document is not document)
            ]
            gone = keyed.keys() - present.keys() - busy.keys()
            if not due and not gone:
                return max(min(busy.values()) - rested, 0.01) if busy else None
            self._work = self._update(due, gone)
        self._work = advance(self._work)
        return 0

    def flush(self) -> None:
        with self._lock:
            unwritten, self._unwritten = self._unwritten, {}
        self._cache.write(unwritten)

    def vector(self, excerpt: str, *, compute: bool = True) -> Floats | None:
        """Return the centred vector of an excerpt. That of a query is never written to disk."""
        text = passage(excerpt)
        key = fingerprint(text)
        if slot := self.vectors.slots.get(key):
            return self.vectors.at(np.array([slot])).ravel()
        vector = self._queries.get(key)
        if vector is None:
            if not (compute and text) or (vector := self._run(text)) is None:
                return None
            with self._lock:
                self._queries[key] = vector
                if len(self._queries) > _QUERIES_KEPT:
                    self._queries.popitem(last=False)
        return self.vectors.centred(vector)

    def nearest(self, vector: Floats, count: int, least: float) -> Iterator[Entry]:
        """Yield entries of the current snapshot that are at least this alike, best first."""
        known = dict(self._keyed)
        files = [
            _finished(_key(document, known[name]))
            for name, document in self._store.snapshot().user_documents.items()
            if name in known
        ]
        if not files:
            return
        keys = np.concatenate([file.keys for file in files])
        # Most of the last answer still holds, and to look up every key takes long.
        slots = np.resize(self._last_slots, len(keys))
        self.vectors.locate(keys, slots)
        self._last_slots = slots
        alike = self.vectors.likeness(vector)[slots]
        starts = np.cumsum([0, *(len(file.keys) for file in files)])
        for row in best(alike - least, count):
            number = int(np.searchsorted(starts, row, "right")) - 1
            yield files[number].document.at_position(int(row - starts[number]))

    def _update(self, due: list[Document], gone: set[str]) -> Iterator[None]:
        for name in gone:
            del self._keyed[name]
        missing: dict[int, Entry] = {}
        for document in due:
            for keyed in _key(document, self._keyed.get(document.name)):
                if keyed is not None:
                    self._keyed[document.name] = keyed
                yield
            keys = self._keyed[document.name].keys.tolist()
            wanted = [key for key in keys if key and key not in self.vectors.slots]
            self.vectors.add(self._cache.read(wanted))
            for position, key in enumerate(keys):
                if key and key not in self.vectors.slots:
                    missing[key] = document.at_position(position)
        for done, (key, entry) in enumerate(missing.items()):
            if done % _WRITE_EVERY == 0:
                self.flush()
                self._progress(done, len(missing))
            if not self._embed(key, entry):
                break
            yield
        self.flush()
        self._prune()
        self.vectors.centre()
        if missing:
            self._progress(len(missing), len(missing))

    def _embed(self, key: int, entry: Entry) -> bool:
        vector = self._queries.get(key)
        if vector is None and (vector := self._run(passage(entry_excerpt(entry)))) is None:
            return False
        self.vectors.add({key: vector.tobytes()})
        with self._lock:
            self._unwritten[key] = vector.tobytes()
        return True

    def _run(self, text: str) -> NDArray[np.int8] | None:
        try:
            return self._model.embed(text)
        except Exception as error:  # the runtime's errors have no base class of their own
            self._failed(error)
            return None

    def _prune(self) -> None:
        held = np.fromiter(self.vectors.slots, np.int64)
        used = [held[:0], *(keyed.keys for keyed in self._keyed.values())]
        # A text that has moved may now be in a file that is still resting.
        with self._lock:
            resting = set(self._changed_at)
        present = self._store.snapshot().user_documents
        for name in resting & present.keys():
            used.append(_finished(_key(present[name], self._keyed.get(name))).keys)
        stale = held[~np.isin(held, np.concatenate(used))].tolist()
        self.vectors.remove(stale)
        # Most of a large tree goes when a disk is unmounted, and comes back: let those age.
        if len(stale) <= max(len(held) // 2, _STEP_ENTRIES):
            self._cache.delete(stale)
        self._cache.keep(self.vectors.slots.keys())


def _key(document: Document, earlier: _Keyed | None) -> Iterator[_Keyed | None]:
    """Compute the keys of a document's entries: yield None at each pause, and the result last.

    Unchanged entries are not read again.
    """
    if earlier and earlier.document is document:
        yield earlier
        return
    known = (
        dict(zip(earlier.hashes.tolist(), earlier.keys.tolist(), strict=True)) if earlier else {}
    )
    hashes, keys = [], []
    for position, entry in enumerate((document.root, *document.entries)):
        hashed = text_hash(entry)
        key = known.get(hashed) if position else None
        hashes.append(hashed)
        keys.append(fingerprint(passage(entry_excerpt(entry))) if key is None else key)
        if position % _STEP_ENTRIES == _STEP_ENTRIES - 1:
            yield None
    yield _Keyed(document, np.array(hashes, np.int64), np.array(keys, np.int64))


def _finished(steps: Iterator[_Keyed | None]) -> _Keyed:
    return next(filter(None, steps))
