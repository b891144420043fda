"""Measure how like a capture every entry is, in its words and in its meaning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from org_agent.filing.document_arrays import PRIVATE
from org_agent.filing.table import Flags, Table
from org_agent.filing.terms import terms, weight
from org_agent.search.embedding.vectors import Floats, Integers, Vectors, best

if TYPE_CHECKING:
    from org_agent.store import Entry

NEIGHBOURS = 64
_WORDS_SHARE = 0.6


def blend(words: Floats, meaning: Floats | None) -> Floats:
    """Return one likeness from 0 to 1. Squaring leaves little of a vague meaning."""
    if meaning is None:
        return words
    both: Floats = _WORDS_SHARE * words + (1 - _WORDS_SHARE) * np.maximum(meaning, 0) ** 2
    return both


class Likeness:
    """A Likeness holds, for each row of a table, how similar that entry is to one capture.

    Rows that are not `shown` score 0: the capture's own, invisible ones and those not `present`.
    """

    def __init__(
        self,
        table: Table,
        excerpt: str,
        tags: Sequence[str],
        vectors: Vectors | None,
        vector: Floats | None,
        own: int | None = None,
        visible: Callable[[Entry], bool] | None = None,
        present: Flags | None = None,
    ) -> None:
        self.table, self.excerpt, self.vector = table, excerpt, vector
        self._vectors = vectors
        self.terms = terms(excerpt, tags)
        self.shown: Flags = np.ones(table.size, np.bool_) if present is None else present
        if own is not None:
            self.shown[own : table.end[own]] = False
        if visible is not None:
            self._hide_private(visible)
        rows, which = table.holding(self.terms)
        kept = self.shown[rows]
        self.rows, self.which = rows[kept], which[kept]
        self.counts = np.bincount(self.which, minlength=len(self.terms))
        self.weights = weight(np.array(self.terms, np.int64))
        self.rarity = self.weights * np.log((table.size + 8) / (self.counts + 2))
        self.norm = float(np.sqrt((self.rarity**2).sum() + 1))
        shared = np.bincount(self.rows, (self.rarity**2)[self.which], table.size)
        self.words: Floats = np.minimum(shared / (table.norms * self.norm), 1).astype(np.float32)
        self.meaning: Floats | None = None
        if vectors is not None and vector is not None:
            slots = table.slots(vectors)
            # Words stand in for an entry that is not embedded yet.
            self.meaning = np.where(slots, vectors.likeness(vector)[slots], self.words) * self.shown
        self.both = blend(self.words, self.meaning)
        if visible is not None:
            self._hide(visible)

    def nearest(self, count: int = NEIGHBOURS) -> Integers:
        return best(self.both, count)

    def shared_meaning(self, rows: Integers) -> Floats | None:
        """Return the cosine between the vectors of each two rows, if meaning is measured."""
        if self._vectors is None or self.meaning is None:
            return None
        vectors = self._vectors.at(self.table.slots(self._vectors)[rows])
        cosines: Floats = vectors @ vectors.T
        return cosines

    def _hide_private(self, visible: Callable[[Entry], bool]) -> None:
        """Hide private subtrees, so that not even their number or their dates move a ranking."""
        table, private = self.table, self.table.has(PRIVATE)
        rows = np.flatnonzero(private)
        for top in rows[~private[table.parent[rows]] | (table.parent[rows] == rows)].tolist():
            if not visible(table.entries[top]):
                self.shown[top : table.end[top]] = False

    def _hide(self, visible: Callable[[Entry], bool]) -> None:
        """Hide what is invisible for another reason, among the entries most like the capture."""
        seen = 0
        for row in self.nearest(8 * NEIGHBOURS).tolist():
            self.shown[row] = visible(self.table.entries[row])
            seen += int(self.shown[row])
            if seen == NEIGHBOURS:
                break
        self.words, self.both = self.words * self.shown, self.both * self.shown
        if self.meaning is not None:
            self.meaning *= self.shown
