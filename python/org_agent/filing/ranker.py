"""Rank the places for a capture, and keep learning the tree in the background."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from org_agent.filing import hints
from org_agent.filing.activity import Moment
from org_agent.filing.adjustments import Adjustments, penalty
from org_agent.filing.evidence import SHORTLIST, Evidence
from org_agent.filing.likeness import Likeness
from org_agent.filing.model import RankingModel, softmax
from org_agent.filing.prior import prior
from org_agent.filing.reader import Reader
from org_agent.filing.table import Flags, Table
from org_agent.filing.training import train
from org_agent.filing.values import Clues, Lesson, Place, Ranking
from org_agent.search.content import excerpt_of
from org_agent.search.embedding.vectors import Integers, Vectors
from org_agent.search.meaning import Meaning
from org_agent.search.worker import Worker, advance
from org_agent.store.settings import HOME

if TYPE_CHECKING:
    from org_agent.store import Document, Entry, Snapshot, Store

Accepts = Callable[["Entry"], bool]

_MOST_CANDIDATES = 5000
_EMBEDDED_ENOUGH = 0.9
# So many entries may lack a vector even in a small tree.
_JUST_WRITTEN = 20
# The model is trained again when this share of the tree's entries is new.
_NEW_ENOUGH = 0.15
# The background waits for the tree to rest, but not for ever.
_REST_SECONDS, _PATIENCE_SECONDS = 2.0, 10.0


class _Kind(NamedTuple):
    """A model is for a `note` or else a task, and for ranking with `meaning` or without."""

    note: bool
    meaning: bool


class Ranker:
    """A Ranker suggests places, duplicates and tags for a capture, and is thread-safe.

    It answers at once; `start` or `wait` makes the answers better.
    """

    def __init__(self, store: Store, meaning: Meaning) -> None:
        self._store, self._meaning = store, meaning
        self._lock = threading.RLock()
        self._reader = Reader(store, meaning.words)
        self._models: dict[_Kind, RankingModel | None] = {}
        self._trained: tuple[Integers, bool] = np.zeros(0, np.int64), False
        self._reading: Iterator[None] | None = None
        self._training: Iterator[None] | None = None
        self._behind = True
        self._changed_at = self._caught_up_at = -math.inf
        self._worker = Worker("org-agent-ranker", self._step)
        store.subscribe(self._changed)
        store.follow_settings(self._wake)
        meaning.subscribe(self._wake)

    def start(self) -> None:
        self._worker.start()

    def wait(self) -> None:
        """Return when the tree as it stands is embedded and learnt."""
        with self._worker.ahead():
            self._meaning.wait()
            self._wake()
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
        inboxes: Collection[str] | None = None,
    ) -> Ranking:
        """Return refile targets of the current snapshot that are eligible and visible.

        `inboxes` names the files and headings, besides the notes file, whose entries are not
        filed yet. The names hold until others are given, as the background learns by them too.
        """
        if inboxes is not None and frozenset(inboxes) != self._reader.inboxes:
            self._reader.inboxes = frozenset(inboxes)
            self._wake()
        with self._ahead():
            alike, snapshot = self._likeness(clues, visible)
            table = alike.table
            if not table.size or limit < 1:
                return Ranking((), False)
            today = (clues.now or snapshot.settings.now()).toordinal()
            evidence = Evidence(alike, Moment(today, today))
            adjustments = Adjustments(alike, clues, lessons, snapshot, self._meaning.index)
            places, offered = _candidates(evidence, adjustments, limit, (visible, eligible))
            if not offered.any():
                return Ranking((), False)
            measured = evidence.measure(places)
            # A text that is not in the tree yet is taken for a task.
            own = table.row(clues.entry)
            note = own is not None and not table.task[own]
            model = self._models.get(_Kind(note, alike.meaning is not None))
            logits = prior(measured, note=note) + (model.correction(measured) if model else 0)
            shares = softmax(logits + adjustments.logits(places))
            order = [n for n in np.argsort(-shares, kind="stable").tolist() if offered[n]][:limit]
            # The record is of the tree's evidence alone: adjustments can only lower confidence.
            share = min(shares[order[0]], softmax(logits + penalty(table, places))[order[0]])
            confident = (
                model is not None
                and len(table.file_arrays) == len(snapshot.user_documents)
                and not table.penalized[places[order[0]]]
                and model.is_sure(measured, order[0], float(share))
            )
            ranked = []
            for number in order:
                near = map(table.entries.__getitem__, evidence.neighbours(places[number]))
                neighbour = next((it for it in near if visible is None or visible(it)), None)
                score = float(shares[number]) * (model.shortlist_recall if model else 1)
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
        excerpt = excerpt_of(clues.text)
        with self._lock:
            snapshot = self._store.snapshot()
            self._reader.read_for(clues, excerpt, snapshot)
            table = self._reader.tabulate(snapshot)
        index, vectors = self._meaning.index, self._vectors(table)
        vector = index.vector(excerpt) if index and vectors else None
        return Likeness(
            table, excerpt, clues.tags, vectors, vector, table.row(clues.entry), visible
        ), snapshot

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
        if not name.startswith(HOME):
            self._changed_at = time.monotonic()
            self._wake()

    def _wake(self) -> None:
        self._behind = True
        self._worker.wake()

    def _step(self, hurry: bool) -> float | None:
        """Do a little of the background work, reading before training; see `Worker`."""
        with self._lock:
            due = min(self._changed_at + _REST_SECONDS, self._caught_up_at + _PATIENCE_SECONDS)
            rest = 0 if hurry else max(due - time.monotonic(), 0)
            if self._behind and not rest and not self._reading:
                self._behind, self._reading = False, self._catch_up()
            if self._reading:
                self._reading = advance(self._reading)
            elif self._training:
                self._training = advance(self._training)
            else:
                return rest if self._behind else None
            return 0

    def _is_trained(self, table: Table) -> bool:
        keys, had_meaning = self._trained
        filed = table.keys[table.filed]
        new = int(np.count_nonzero(~np.isin(filed, keys))) + max(len(keys) - len(filed), 0)
        return had_meaning == bool(self._vectors(table)) and new <= _NEW_ENOUGH * len(keys)

    def _catch_up(self) -> Iterator[None]:
        yield from self._reader.read_all()
        table = self._reader.tabulate(self._store.snapshot())
        self._caught_up_at = time.monotonic()
        if not self._training and not self._is_trained(table):
            vectors = self._vectors(table)
            self._trained = table.keys[table.filed], bool(vectors)
            self._training = self._train(vectors)

    def _train(self, vectors: Vectors | None) -> Iterator[None]:
        today = self._store.settings.now().toordinal()
        for notes in False, True:
            model = None
            for model in train(lambda: self._reader.latest, vectors, today, notes=notes):  # noqa: B007
                yield
                if vectors is None and self._vectors(self._reader.latest):
                    self._behind = True
                    return  # the vectors have come, and this model would never be used
            self._models[_Kind(notes, vectors is not None)] = model
        self._behind = True  # What has changed meanwhile may call for more training.


def _candidates(
    evidence: Evidence, adjustments: Adjustments, limit: int, checks: Sequence[Accepts | None]
) -> tuple[Integers, Flags]:
    """Return the places to weigh, and which of them may be offered.

    Refused places near the top stay in, so that the others do not inherit their probability.
    """

    def accepted(row: int) -> bool:
        entry = evidence.table.entries[row]
        return all(check(entry) for check in checks if check)

    first = [*evidence.shortlist(SHORTLIST).tolist(), *adjustments.favourites()]
    offered = {row: accepted(row) for row in dict.fromkeys(first)}
    missing = limit + SHORTLIST // 4 - sum(offered.values())
    if missing > 0:
        for row in evidence.shortlist(max(limit, _MOST_CANDIDATES)).tolist():
            if missing and row not in offered and accepted(row):
                offered[row] = True
                missing -= 1
    return np.array(list(offered), np.int64), np.array(list(offered.values()), np.bool_)
