"""Rank the places for a capture, and keep learning the tree in the background."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..embedding_text import documents, gist
from ..embedding_vectors import Integers, Vectors
from ..embedding_worker import Worker
from ..meaning import Meaning, sharing_words
from . import hints
from .context import Context, poorness
from .evidence import SHORTLIST, Evidence
from .likeness import Likeness
from .model import Model, prior, softmax
from .sheet import Sheet, read
from .study import study
from .table import Flags, Table
from .values import Clues, Lesson, Place, Ranking

if TYPE_CHECKING:
    from .. import Document, Entry, Snapshot, Store

Accepts = Callable[["Entry"], bool]

# The most unread text that a waiting person pays for; the background reads the rest.
_BYTES_AT_ONCE = 400_000
_MOST_CANDIDATES = 5000
_EMBEDDED_ENOUGH = 0.9
# So many entries may lack a vector even in a small tree.
_JUST_WRITTEN = 20
# The tree is studied again when this share of its entries is new.
_NEW_ENOUGH = 0.15
_REST_SECONDS = 2.0


class Ranker:
    """Thread-safe. It answers at once; `start` or `wait` makes the answers better."""

    def __init__(self, store: Store, meaning: Meaning) -> None:
        self._store, self._meaning = store, meaning
        self._lock = threading.RLock()
        self._sheets: dict[str, Sheet] = {}
        self._table = Table({})
        self._model: Model | None = None
        self._model_has_meaning = False
        self._studied: tuple[Integers, bool] = np.zeros(0, np.int64), False
        self._work: Iterator[None] | None = None
        self._changed_at = -_REST_SECONDS
        self._worker = Worker("org-agent-ranker", self._step)
        store.subscribe(self._changed)
        meaning.subscribe(self._worker.wake)

    def start(self) -> None:
        self._worker.start()

    def wait(self) -> None:
        """Return when the tree as it stands is embedded and learnt."""
        with self._worker.ahead():
            self._meaning.wait()
            self._worker.finish()

    def stop(self) -> None:
        self._worker.stop()

    def rank(
        self,
        clues: Clues,
        *,
        limit: int = 5,
        eligible: Accepts | None = None,
        visible: Accepts | None = None,
        lessons: Sequence[Lesson] = (),
    ) -> Ranking:
        """Return refile targets of the current snapshot that are eligible and visible."""
        with self._ahead():
            alike, snapshot = self._likeness(clues, visible)
            table = alike.table
            if not table.size or limit < 1:
                return Ranking((), False)
            evidence = Evidence(alike)
            context = Context(alike, clues, lessons, snapshot, self._meaning.index)
            places, offered = _candidates(evidence, context, limit, (visible, eligible))
            if not offered.any():
                return Ranking((), False)
            measured = evidence.measure(places)
            model = self._model if self._model_has_meaning == (alike.meaning is not None) else None
            logits = prior(measured) + (model.correction(measured) if model else 0)
            shares = softmax(logits + context.logits(places))
            order = [n for n in np.argsort(-shares, kind="stable").tolist() if offered[n]][:limit]
            # The record is of the tree's evidence alone: context can take confidence, not give it.
            share = min(shares[order[0]], softmax(logits + poorness(table, places))[order[0]])
            confident = (
                model is not None
                and len(table.sheets) == len(documents(snapshot))
                and not table.poor[places[order[0]]]
                and model.is_sure(measured, order[0], float(share))
            )
            ranked = []
            for number in order:
                near = map(table.entries.__getitem__, evidence.neighbours(places[number]))
                neighbour = next((it for it in near if visible is None or visible(it)), None)
                score = float(shares[number]) * (model.reach if model else 1)
                ranked.append(Place(table.entries[places[number]], score, neighbour))
            return Ranking(tuple(ranked), confident)

    def duplicates(self, clues: Clues, visible: Accepts | None = None) -> list[tuple[Entry, float]]:
        """Return up to three entries that seem to say the same, open ones first."""
        with self._ahead():
            alike, _ = self._likeness(clues, visible)
            return hints.duplicates(alike, clues.text, visible)

    def tags(self, clues: Clues, visible: Accepts | None = None) -> list[tuple[str, float]]:
        """Return up to three of the user's own tags that the capture lacks, likeliest first."""
        with self._ahead():
            alike, snapshot = self._likeness(clues, visible)
            return hints.tags(alike, clues.tags, snapshot.settings.private_tags, visible)

    @contextlib.contextmanager
    def _ahead(self) -> Iterator[None]:
        with self._worker.ahead(), self._meaning.ahead():
            yield

    def _likeness(self, clues: Clues, visible: Accepts | None) -> tuple[Likeness, Snapshot]:
        said = gist(clues.text)
        with self._lock:
            snapshot = self._store.snapshot()
            for document in self._urgent(clues, said, snapshot):
                for _ in self._read(document, snapshot):
                    pass
            table = self._current(snapshot)
        index, vectors = self._meaning.index, self._vectors(table)
        vector = index.vector(said) if index and vectors else None
        return Likeness(
            table, said, clues.tags, vectors, vector, table.row(clues.entry), visible
        ), snapshot

    def _unread(self, snapshot: Snapshot) -> list[Document]:
        return [
            document
            for name, document in documents(snapshot).items()
            if not self._is_current(self._sheets.get(name), snapshot)
        ]

    @staticmethod
    def _is_current(sheet: Sheet | None, snapshot: Snapshot) -> bool:
        return (
            sheet is not None
            and sheet.settings is snapshot.settings
            and sheet.document is snapshot.documents.get(sheet.document.name)
        )

    def _urgent(self, clues: Clues, said: str, snapshot: Snapshot) -> Iterator[Document]:
        """Yield what to read before answering: all that is unread, or the likeliest of it."""
        unread = {document.name: document for document in self._unread(snapshot)}
        # A file that has been read before costs little, as only its changes are read.
        cost = {
            name: len(document.data) // (20 if name in self._sheets else 1)
            for name, document in unread.items()
        }
        order = sorted(unread, key=cost.__getitem__)
        if sum(cost.values()) > _BYTES_AT_ONCE:
            likely = [clues.origin, clues.clocked, *sharing_words(self._store, said, 20, None)]
            changed = [name for name in order if name in self._sheets]
            order = [*changed, *(it.file for it in likely if it and it.file in unread), *order]
        spent = 0
        for name in dict.fromkeys(order):
            if spent < _BYTES_AT_ONCE:
                spent += cost[name]
                yield unread[name]

    def _read(self, document: Document, snapshot: Snapshot) -> Iterator[None]:
        name = document.name
        for sheet in read(document, snapshot, self._sheets.get(name)):
            # Between two steps, a ranking may have read this file, or a later text of it.
            if sheet and not self._is_current(self._sheets.get(name), self._store.snapshot()):
                self._sheets[name] = sheet
            yield

    def _current(self, snapshot: Snapshot) -> Table:
        sheets = {name: it for name, it in self._sheets.items() if self._is_current(it, snapshot)}
        if sheets != self._table.sheets:
            self._table = Table(sheets, self._table)
        return self._table

    def _vectors(self, table: Table) -> Vectors | None:
        """Return the vectors once most entries have one; until then they would mislead."""
        index = self._meaning.index
        if index is None:
            return None
        embedded = np.count_nonzero(table.slots(index.vectors))
        wanted = np.count_nonzero(table.keys)
        enough = embedded and embedded >= min(_EMBEDDED_ENOUGH * wanted, wanted - _JUST_WRITTEN)
        return index.vectors if enough else None

    def _changed(self, name: str, _old: Document | None, _new: Document | None) -> None:
        if not name.startswith("home:"):
            self._changed_at = time.monotonic()
            self._worker.wake()

    def _step(self, hurry: bool) -> float | None:
        with self._lock:
            if self._work is None:
                rest = self._changed_at + _REST_SECONDS - time.monotonic()
                if rest > 0 and self._sheets and not hurry:
                    return rest
                self._work = self._next_work()
            work, self._work = self._work, None
            if work is None:
                return None
            for _ in work:
                self._work = work
                break
            return 0

    def _next_work(self) -> Iterator[None] | None:
        snapshot = self._store.snapshot()
        for name in self._sheets.keys() - snapshot.documents.keys():
            del self._sheets[name]
        if unread := self._unread(snapshot):
            return (pause for document in unread for pause in self._read(document, snapshot))
        table = self._current(snapshot)
        vectors = self._vectors(table)
        keys, had_meaning = self._studied
        new = np.count_nonzero(~np.isin(table.keys, keys)) + max(len(keys) - table.size, 0)
        if had_meaning == bool(vectors) and new <= _NEW_ENOUGH * len(keys):
            return None
        self._studied = table.keys, bool(vectors)
        return self._study(table, vectors)

    def _study(self, table: Table, vectors: Vectors | None) -> Iterator[None]:
        model = None
        for model in study(table, vectors):  # noqa: B007
            yield
            if vectors is None and self._vectors(table):
                return  # the vectors have come, and this model would never be used
        self._model, self._model_has_meaning = model, vectors is not None


def _candidates(
    evidence: Evidence, context: Context, limit: int, checks: Sequence[Accepts | None]
) -> tuple[Integers, Flags]:
    """Return the places to weigh, and which of them may be offered.

    Refused places near the top stay in, so that the others do not inherit their probability.
    """

    def accepted(row: int) -> bool:
        entry = evidence.table.entries[row]
        return all(check(entry) for check in checks if check)

    first = [*evidence.shortlist(SHORTLIST).tolist(), *context.favourites()]
    offered = {row: accepted(row) for row in dict.fromkeys(first)}
    missing = limit + SHORTLIST // 4 - sum(offered.values())
    if missing > 0:
        for row in evidence.shortlist(max(limit, _MOST_CANDIDATES)).tolist():
            if missing and row not in offered and accepted(row):
                offered[row] = True
                missing -= 1
    return np.array(list(offered), np.int64), np.array(list(offered.values()), np.bool_)
