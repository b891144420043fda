"""Put the arrays of all files in one table, so that one numpy call measures every entry.

There is no inverted index to maintain: a scan of every term takes milliseconds, and an
edit costs one document's reading and a copy of the columns, but not of the terms.
"""

from __future__ import annotations

import bisect
import functools
import posixpath
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from org_agent.filing.blocks import Blocks
from org_agent.filing.document_arrays import (
    ARCHIVED,
    DATED,
    DONE,
    INBOX,
    REPEATS,
    ROW,
    SHORT,
    TASK,
    DocumentArrays,
)
from org_agent.filing.terms import name_key, weight
from org_agent.search.content import text_hash
from org_agent.search.embedding.vectors import Floats, Integers, Vectors

if TYPE_CHECKING:
    from org_agent.store import Entry

Flags = NDArray[np.bool_]

# Rarity is worked out anew when this share of the terms has come or gone.
_DRIFT = 0.05
# With fewer terms than this, it is worked out at every change.
_FEW_TERMS = 8192


class RowRef(NamedTuple):
    """A RowRef finds an entry again in a later table, without keeping its document alive."""

    file: str
    hash: int
    position: int


class Table:
    """A Table has a row for every entry of the tree, and an array for each column.

    It never changes, but for the slots of its vectors.
    """

    def __init__(
        self,
        file_arrays: Mapping[str, DocumentArrays],
        inboxes: frozenset[str] = frozenset(),
        earlier: Table | None = None,
    ) -> None:
        self.inboxes = inboxes
        self.file_arrays = dict(sorted(file_arrays.items()))
        self.entries: list[Entry] = []
        for arrays in self.file_arrays.values():
            self.entries += (arrays.document.root, *arrays.document.entries)
        folders = [posixpath.dirname(name) for name in self.file_arrays]
        numbers = {folder: number for number, folder in enumerate(folders)}
        self.folder: Integers = np.array([numbers[folder] for folder in folders], np.int64)
        sizes = np.array([len(arrays.rows) for arrays in self.file_arrays.values()], np.int64)
        self.roots: Integers = np.cumsum(sizes) - sizes
        self._root_of: dict[str, int] = dict(
            zip(self.file_arrays, self.roots.tolist(), strict=True)
        )
        # Joined as bytes: numpy is slow to compare the fields of a thousand arrays.
        rows = np.frombuffer(
            b"".join(arrays.rows.tobytes() for arrays in self.file_arrays.values()), ROW
        )
        self.size = len(rows)
        self.file: Integers = np.repeat(np.arange(len(sizes)), sizes)
        offset = self.roots[self.file]
        self.parent: Integers = rows["parent"] + offset
        self.end: Integers = rows["end"] + offset
        self.filed: Flags = rows["place"] >= 0
        # A row that is not `filed` counts for no place: its `place` is given no weight.
        self.place: Integers = np.maximum(rows["place"], 0) + offset
        self.flags: NDArray[np.uint16] = rows["flags"].copy()
        self._set_inboxes_apart(rows["name"])
        self.keys: Integers = rows["key"].copy()
        self.forms: NDArray[np.uint32] = rows["form"].copy()
        self.hashes: Integers = rows["hash"].copy()
        self.lengths: NDArray[np.int32] = rows["length"].copy()
        self.first: NDArray[np.int32] = rows["first"].copy()
        self.last: NDArray[np.int32] = rows["last"].copy()
        self.since: NDArray[np.int32] = rows["since"].copy()
        self.leaf: Flags = (self.end == np.arange(1, self.size + 1)) & (rows["level"] > 0)
        self.task: Flags = self.has(TASK)
        # A name and nothing else, as a new project is, or the name of a list.
        self.bare: Flags = self.has(SHORT) & ~self.task
        self.penalized: Flags = self.has(DONE | ARCHIVED | DATED | INBOX)
        self.penalized |= self.has(REPEATS) & self.leaf
        self._starts: Integers = np.concatenate([[0], np.cumsum(self.lengths)])
        self._terms: Blocks = Blocks(self.file_arrays.values(), earlier._terms if earlier else None)
        self.norms: Floats = np.zeros(self.size, np.float32)
        self._slots: Integers = np.zeros(self.size, np.int64)
        self._located: tuple[Vectors, int] | None = None
        self._frequency: NDArray[np.uint16]
        self._counted: int
        self._drift: int
        self._weigh(earlier)

    def has(self, flags: int, rows: Integers | slice = slice(None)) -> Flags:
        found: Flags = (self.flags[rows] & flags) != 0
        return found

    def row(self, entry: Entry | None) -> int | None:
        """Return the row of an entry, which may be from an earlier snapshot."""
        if entry is None or entry.file not in self.file_arrays:
            return None
        document, root = self.file_arrays[entry.file].document, self._root_of[entry.file]
        if not entry.level:
            return root
        if entry.document is not document:
            return self._moved(entry, root)
        return root + 1 + bisect.bisect_left(document.entries, entry.line, key=lambda e: e.line)

    def ref(self, row: int) -> RowRef:
        name = self.entries[row].file
        return RowRef(name, int(self.hashes[row]), row - self._root_of[name])

    def find_ref(self, ref: RowRef) -> int | None:
        """Return the row that an earlier table's `ref` means, unless its text has changed."""
        if (root := self._root_of.get(ref.file)) is None:
            return None
        same = np.flatnonzero(self.hashes[root : self.end[root]] == ref.hash)
        return root + int(same[np.abs(same - ref.position).argmin()]) if len(same) else None

    def slots(self, vectors: Vectors) -> Integers:
        if self._located != (state := (vectors, vectors.version)):
            vectors.locate(self.keys, self._slots)
            self._located = state
        return self._slots

    def rarity(self, terms: NDArray[np.integer]) -> Floats:
        rare = np.log(np.float32(self._counted + 8) / (self._frequency[terms] + np.float32(1)))
        return np.asarray(rare * weight(terms), np.float32)

    def holding(self, terms: Sequence[int]) -> tuple[Integers, Integers]:
        """Return each row that has one of the terms, and which of them it is."""
        positions, which = self._terms.find(terms)
        return np.searchsorted(self._starts, positions, "right") - 1, which

    def shared_words(self, rows: Integers) -> Floats:
        """Return the cosine between the terms of each two rows."""
        held = [self._terms_of(row) for row in rows.tolist()]
        distinct, which = np.unique(
            np.concatenate([np.zeros(0, np.int32), *held]), return_inverse=True
        )
        weights = np.zeros((len(rows), len(distinct)), np.float32)
        weights[np.repeat(np.arange(len(rows)), self.lengths[rows]), which] = 1
        weights *= self.rarity(distinct) / self.norms[rows, None]
        cosines: Floats = weights @ weights.T
        return cosines

    def _terms_of(self, row: int) -> NDArray[np.int32]:
        name = self.entries[row].file
        start = self._starts[row] - self._starts[self._root_of[name]]
        return self.file_arrays[name].terms[start : start + self.lengths[row]]

    def written_like(self, form: int) -> Floats:
        """Return the cosine between a form and that of each row, rare marks counting more."""
        kinds, bits, weights = self._forms
        wanted = weights * (form >> np.arange(32) & 1)
        alike: Floats = (bits @ (wanted / np.linalg.norm(wanted)).astype(np.float32))[kinds]
        return alike

    @functools.cached_property
    def _forms(self) -> tuple[Integers, Floats, Floats]:
        forms, kinds, counts = np.unique(self.forms, return_inverse=True, return_counts=True)
        bits = (forms[:, None] >> np.arange(32, dtype=np.uint32) & 1).astype(np.float32)
        weights = np.log((self.size + 2) / (counts @ bits + 1)).astype(np.float32)
        bits *= weights
        return kinds, bits / np.linalg.norm(bits, axis=1, keepdims=True), weights

    def _set_inboxes_apart(self, names: NDArray[np.uint32]) -> None:
        """Flag the inboxes, so that their entries count neither for them nor for places above."""
        if wanted := {name_key(name) for name in self.inboxes} - {name_key("")}:
            named = np.isin(names, list(wanted))
            stems = [name_key(arrays.document.stem) for arrays in self.file_arrays.values()]
            named[self.roots] |= np.isin(stems, list(wanted))
            self.flags[named] |= INBOX
        for inbox in np.flatnonzero(self.has(INBOX)).tolist():
            below = slice(inbox + 1, self.end[inbox])
            self.filed[below] &= self.place[below] > inbox

    def _moved(self, entry: Entry, root: int) -> int | None:
        hashes = self.hashes[root : self.end[root]]
        same = (root + np.flatnonzero(hashes == text_hash(entry))).tolist()
        if not same:
            same = [root]
            for depth in range(1, len(entry.olp) + 1):
                below = np.flatnonzero(np.isin(self.parent[root + 1 : self.end[root]], same))
                rows = (root + 1 + below).tolist()
                same = [row for row in rows if self.entries[row].olp == entry.olp[:depth]]

        def distance(row: int) -> tuple[bool, int]:
            found = self.entries[row]
            return found.olp != entry.olp, abs(found.line - entry.line)

        return min(same, key=distance, default=None)

    def _weigh(self, earlier: Table | None) -> None:
        """Count in how many entries each term is, and give each row its length as a vector."""
        old = earlier.file_arrays if earlier else {}
        self._drift = (earlier._drift if earlier else 0) + sum(
            abs(_terms_in(self.file_arrays.get(name)) - _terms_in(old.get(name))) + 1
            for name in old.keys() | self.file_arrays.keys()
            if old.get(name) is not self.file_arrays.get(name)
        )
        anew = earlier is None or self._drift > _DRIFT * (self._terms.size - _FEW_TERMS)
        if earlier and not anew:
            self._frequency, self._counted = earlier._frequency, earlier._counted
        else:
            self._frequency = self._terms.frequencies()
            self._counted, self._drift = self.size, 0
        for name, arrays in self.file_arrays.items():
            here = slice(self._root_of[name], self._root_of[name] + len(arrays.rows))
            if earlier and old.get(name) is arrays:
                there = slice(earlier._root_of[name], earlier._root_of[name] + len(arrays.rows))
                self._slots[here] = earlier._slots[there]
                if not anew:
                    self.norms[here] = earlier.norms[there]
                    continue
            owners = np.repeat(np.arange(len(arrays.rows)), self.lengths[here])
            squares = np.bincount(owners, self.rarity(arrays.terms) ** 2, len(arrays.rows))
            self.norms[here] = np.sqrt(squares + 1)


def _terms_in(arrays: DocumentArrays | None) -> int:
    return len(arrays.terms) if arrays else 0
