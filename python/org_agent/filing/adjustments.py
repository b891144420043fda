"""Adjust a ranking for the user's lessons, where the user was, and which places are past.

Each of these adds to a place's logit, so 0.7 doubles its odds.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from org_agent.filing.document_arrays import ARCHIVED, DATED, DONE, INBOX, LIST, REPEATS, TARGET
from org_agent.filing.likeness import Likeness, blend
from org_agent.filing.lists import names_for
from org_agent.filing.table import Table
from org_agent.filing.terms import terms
from org_agent.filing.values import Clues, Lesson
from org_agent.search.content import excerpt_of
from org_agent.search.embedding.vectors import Floats, Integers
from org_agent.search.folding import words

if TYPE_CHECKING:
    from org_agent.search.embedding.index import EmbeddingIndex
    from org_agent.store import Entry, Snapshot

MOST_LESSONS = 500

_PENALTIES = {DONE: -3.0, ARCHIVED: -6.0, DATED: -6.0, INBOX: -6.0}
_REPEATING = -3.0
_ORIGIN, _CLOCKED, _LINKED, _TAGGED = 1.5, 1.2, 1.5, 1.5
_EMPTY_LIST = 3.0
# A lesson nudges captures like its own, and all but decides for the same text.
_CHOSEN, _REJECTED, _SAME_TEXT = 8.0, 4.0, 12.0
_LATELY, _LATELY_FILE = 0.6, 0.7
_LATELY_DAYS = 5.0
# What one fresh choice weighs. Only what a place has beyond that draws unlike captures.
_ONE_CHOICE = 2.0
_FRESH_VECTORS = 2
_ID_LINK = re.compile(r"\[\[(?:id|denote):([^\[\]:]+)")


def penalty(table: Table, places: Integers, today: date | None = None) -> Floats:
    """Return a negative logit for a finished or archived place, a past day, an inbox or a habit."""
    cost = np.zeros(len(places), np.float32)
    for flag, weight in _PENALTIES.items():
        penalized = table.has(flag, places)
        if flag == DATED and today:
            for number in np.flatnonzero(penalized):
                penalized[number] = today.isoformat() not in table.entries[places[number]].title
        cost += weight * penalized
    cost += _REPEATING * (table.has(REPEATS, places) & table.leaf[places])
    return cost


class Adjustments:
    """Adjustments hold what one capture's clues and the lessons add to each place's logit."""

    def __init__(
        self,
        alike: Likeness,
        clues: Clues,
        lessons: Sequence[Lesson],
        snapshot: Snapshot,
        index: EmbeddingIndex | None,
    ) -> None:
        self._table, self._alike, self._index = alike.table, alike, index
        self._tags = frozenset(clues.tags)
        self._now = clues.now or snapshot.settings.now()
        self._places: defaultdict[int, float] = defaultdict(float)
        self._files: defaultdict[int, float] = defaultdict(float)
        self._fresh = _FRESH_VECTORS
        self._near(clues.origin, _ORIGIN)
        self._near(clues.clocked, _CLOCKED)
        self._empty_lists()
        for name in dict.fromkeys(_ID_LINK.findall(clues.text[:10_000])[:3]):
            for entry in snapshot.by_id(name)[:1]:
                # A capture template links to its origin, which has been counted.
                if entry is not clues.origin:
                    self._near(entry, _LINKED)
        # Of two lessons in one minute, the later in the notebook is the newer.
        self._learn(sorted(lessons, key=lambda it: it.when.timestamp())[::-1][:MOST_LESSONS])

    def favourites(self, count: int = 8) -> list[int]:
        """Return places that belong on the shortlist whatever their text."""
        liked = [row for row, logit in self._places.items() if logit > 0.5]
        liked = [row for row in liked if self._alike.shown[row] and self._table.flags[row] & TARGET]
        return sorted(liked, key=self._places.__getitem__, reverse=True)[:count]

    def logits(self, places: Integers) -> Floats:
        table = self._table
        logits = penalty(table, places, self._now.date())
        for number, row in enumerate(places.tolist()):
            logits[number] += self._places.get(row, 0) + self._files.get(int(table.file[row]), 0)
            if self._tags and not self._tags.isdisjoint(table.entries[row].all_tags):
                logits[number] += _TAGGED
        return logits

    def _near(self, entry: Entry | None, weight: float) -> None:
        """Favour the project that an entry is or is part of, and a little those above it."""
        table = self._table
        row = table.row(entry)
        if row is None or not self._alike.shown[row]:
            return
        if table.leaf[row] and not table.filed[row]:
            return
        if not table.flags[row] & TARGET or (table.leaf[row] and table.task[row]):
            row = int(table.place[row])
        self._files[int(table.file[row])] += weight / 3
        self._places[row] += weight
        if table.filed[row]:
            self._places[int(table.place[row])] += weight / 4

    def _empty_lists(self) -> None:
        """Favour an empty list that the capture's first word asks for: it has no other evidence."""
        table = self._table
        if names := names_for(self._alike.excerpt):
            for row in np.flatnonzero(table.has(LIST) & table.leaf & ~table.task).tolist():
                if not names.isdisjoint(words(table.entries[row].title)):
                    self._places[row] += _EMPTY_LIST

    def _learn(self, newest_first: Sequence[Lesson]) -> None:
        table = self._table
        chosen: defaultdict[int, float] = defaultdict(float)
        rejected: defaultdict[int, float] = defaultdict(float)
        lately: defaultdict[int, float] = defaultdict(float)
        rows = {place: table.row(place) for place in {it.place for it in newest_first}}
        seen: set[tuple[str, int]] = set()
        moved: set[str] = set()
        for lesson, likeness in zip(newest_first, self._likeness(newest_first), strict=True):
            row, excerpt = rows[lesson.place], _read(lesson.text)[0]
            # The last word on a text and a place stands: an undo cancels its choice.
            if row is None or (excerpt, row) in seen:
                continue
            seen.add((excerpt, row))
            if not lesson.good:
                rejected[row] = max(rejected[row], likeness)
            elif excerpt not in moved:
                moved.add(excerpt)
                chosen[row] = max(chosen[row], likeness)
                days = abs(self._now.timestamp() - lesson.when.timestamp()) / 86400
                lately[row] += _ONE_CHOICE * 0.9 ** len(moved) / (1 + days / _LATELY_DAYS)
        in_file: defaultdict[int, float] = defaultdict(float)
        for row, weight in lately.items():
            self._places[row] += _CHOSEN * chosen[row] ** 2 + _SAME_TEXT * chosen[row] ** 6
            self._places[row] += _LATELY * np.log1p(max(weight - _ONE_CHOICE, 0))
            in_file[int(table.file[row])] += weight
        for file, weight in in_file.items():
            self._files[file] += _LATELY_FILE * np.log1p(max(weight - _ONE_CHOICE, 0))
        for row, likeness in rejected.items():
            self._places[row] -= _REJECTED * likeness**2 + _SAME_TEXT * likeness**6

    def _likeness(self, lessons: Sequence[Lesson]) -> list[float]:
        if not lessons:
            return []
        table, alike = self._table, self._alike
        read = [_read(lesson.text) for lesson in lessons]
        joined = np.concatenate([found for _, found in read])
        owners = np.repeat(np.arange(len(read)), [len(found) for _, found in read])
        squares = table.rarity(joined) ** 2
        asked = np.array(alike.terms, np.int32)
        shared = np.bincount(owners, squares * np.isin(joined, asked), len(read))
        norms = np.bincount(owners, squares, len(read)) * (table.rarity(asked) ** 2).sum()
        words = (shared / np.sqrt(norms + 1e-6)).astype(np.float32)
        if self._index is None or alike.vector is None:
            return [float(value) for value in words]
        meaning = words.copy()
        for number, (excerpt, _) in enumerate(read):
            vector = self._index.vector(excerpt, compute=False)
            # Most lessons are about entries that are in the tree; the rest come a few at a time.
            if vector is None and self._fresh and excerpt:
                self._fresh -= 1
                vector = self._index.vector(excerpt)
            if vector is not None:
                meaning[number] = vector @ alike.vector
        return [float(value) for value in blend(words, meaning)]


@functools.lru_cache(maxsize=2 * MOST_LESSONS)
def _read(text: str) -> tuple[str, Integers]:
    excerpt = excerpt_of(text)
    return excerpt, np.array(terms(excerpt), np.int64)
