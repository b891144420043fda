"""Shortlist places for a capture, and measure what speaks for each.

Rows that are not shown count nowhere, not even in a place's size, so that an entry of the
tree can be measured as if it had just been captured.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..embedding_vectors import Floats, Integers, best
from .likeness import NEIGHBOURS, Likeness
from .sheet import DONE, LINKED, TARGET

SHORTLIST = 40

Reals = NDArray[np.float64]


def _sums(groups: Integers, values: NDArray[np.floating], count: int) -> Reals:
    return np.asarray(np.bincount(groups, values, count), np.float64)


class Evidence:
    def __init__(self, alike: Likeness, linked: bool) -> None:
        self.alike, self._linked = alike, linked
        table = self.table = alike.table
        self._member = alike.shown & table.filed
        # A project or a bare heading says less of its parent than a task does.
        self._voice: Reals = np.where(table.leaf & ~table.bare, 1, 0.3) * self._member
        self._near = best(alike.both * self._member, NEIGHBOURS)
        self._votes = alike.votes(self._near) * self._voice[self._near]
        self._size = _sums(table.home, self._voice, table.size)
        self._file_size = np.add.reduceat(self._voice, table.roots)
        self._pull = alike.both * alike.both * alike.both * self._voice
        self._pull /= self._pull.sum() + 1e-4
        self._file_pull = np.add.reduceat(self._pull, table.roots)
        self._place_pull = _sums(table.home, self._pull, table.size)

    def shortlist(self, count: int = SHORTLIST) -> Integers:
        """Return likely places by a rough measure, best first."""
        table, alike = self.table, self.alike
        above = table.home[table.home[self._near]]
        rough = self._place_pull + _sums(above, 0.1 * self._pull[self._near], table.size)
        rough += (self._size + 0.02) * ((self._file_pull + 0.002) / (self._file_size + 1))[
            table.file
        ]
        rough += alike.both**2 * np.where(table.leaf & ~table.bare, 0.03, 0.5)
        rough[table.poor] *= 0.1
        return best(rough * (alike.shown & table.has(TARGET)), count)

    def measure(self, places: Integers) -> dict[str, Floats]:
        """Return each kind of evidence by name, with a value for each place."""
        found = self._shape(places) | self._children(places) | self._file(places)
        found |= self._heading(places, "words", self.alike.words)
        if self.alike.meaning is not None:
            found |= self._heading(places, "meaning", self.alike.meaning)
        return {name: np.asarray(values, np.float32) for name, values in found.items()}

    def neighbours(self, place: int) -> Sequence[int]:
        """Return the entries of a place that are most like the capture."""
        table = self.table
        below = slice(place, table.end[place])
        there = self._member[below] & (table.home[below] == place)
        return [place + int(row) for row in best(self.alike.both[below] * there, 8)]

    def _shape(self, places: Integers) -> dict[str, Reals]:
        table = self.table
        size, root = self._size[places], table.parent[places] == places
        empty = (size == 0) & ~root
        return {
            "size": np.log(size + 0.3),
            "share of file": np.log((size + 0.3) / (self._file_size[table.file[places]] + 1)),
            "top of file": root * 1.0,
            "top level": (np.isin(table.parent[places], table.roots) & ~root) * 1.0,
            "task": table.task[places] * 1.0,
            "empty": empty * 1.0,
            "lone entry": (empty & ~table.bare[places]) * 1.0,
            "few": 1 / (1 + size),
        }

    def _children(self, places: Integers) -> dict[str, Reals]:
        table, alike, count = self.table, self.alike, len(places)
        number = np.full(table.size, count)
        number[places] = np.arange(count)
        group = np.where(self._member, number[table.home], count)
        rows = np.flatnonzero(group < count)
        groups, voice, size = group[rows], self._voice[rows], self._size[places]

        def total(values: NDArray[Any]) -> Reals:
            return _sums(groups, values * voice, count)

        def most(values: Floats) -> Reals:
            found = np.zeros(count)
            np.maximum.at(found, groups, values * np.sqrt(voice))
            return found

        tasks = total(table.task[rows] & table.leaf[rows])
        votes = _sums(group[self._near], self._votes, count + 1)[:count]
        inside = (self._near > places[:, None]) & (self._near < table.end[places, None])
        found = {
            "tasks": np.log(tasks + 0.5),
            "share done": total(table.has(DONE, rows)) / (size + 2),
            "same form": np.log((total(table.has(LINKED, rows) == self._linked) + 1) / (size + 2)),
            "pull": np.log(self._place_pull[places] + 0.002),
            "votes": votes,
            "firm votes": np.log(np.maximum(votes, 0) + 0.02),
            "votes below": (inside @ self._votes) * (table.parent[places] != places),
            "best words": most(alike.words[rows]),
            "mean words": np.sqrt(total(alike.words[rows]) / (size + 2)),
            "vocabulary": self._vocabulary(group[alike.rows], size),
        }
        if alike.meaning is not None:
            found["best meaning"] = most(alike.meaning[rows])
            found["mean meaning"] = total(alike.meaning[rows]) / (size + 2)
        return found

    def _file(self, places: Integers) -> dict[str, Reals]:
        table, alike = self.table, self.alike
        files, size = table.file[places], self._file_size
        votes = _sums(table.file[self._near], self._votes, len(size))[files]
        listed, back = np.unique(files, return_inverse=True)
        number = np.full(len(size), len(listed))
        number[listed] = np.arange(len(listed))
        group = np.where(self._member[alike.rows], number[table.file[alike.rows]], len(listed))
        found = {
            "file size": np.log(size[files] + 1),
            "file pull": np.log(self._file_pull[files] + 0.005),
            "file votes": votes,
            "file firm votes": np.log(np.maximum(votes, 0) + 0.03),
            "file best": np.maximum.reduceat(alike.both * self._member, table.roots)[files],
            "file vocabulary": self._vocabulary(group, size[listed])[back],
        }
        if alike.meaning is not None:
            sums = np.add.reduceat(alike.meaning * self._voice, table.roots)
            found["file meaning"] = (sums / (size + 3))[files]
        return found

    def _heading(self, places: Integers, kind: str, alike: Floats) -> dict[str, Reals]:
        table = self.table
        roots = table.roots[table.file[places]]
        lone = (self._size[places] == 0) & ~table.bare[places]
        parent = table.parent[places]
        path = np.maximum(alike[parent] * (parent != roots), 0)
        return {
            f"heading {kind}": alike[places] * ((places != roots) & ~lone) * 1.0,
            f"lone {kind}": alike[places] * lone * 1.0,
            f"top {kind}": alike[places] * (places == roots) * 1.0,
            f"parent {kind}": path * 1.0,
            f"file name {kind}": alike[roots] * 1.0,
        }

    def _vocabulary(self, group: Integers, size: Reals) -> Reals:
        """Return how much likelier the capture's terms are in each group than anywhere."""
        alike, count, width = self.alike, len(size), len(self.alike.terms)
        cells = np.bincount(group * width + alike.which, minlength=(count + 1) * width)
        held = cells.reshape(count + 1, width)[:count]
        usual = (alike.counts + 1) / (self.table.size + 8)
        lift = np.log(0.7 + 0.3 * (held + 20 * usual) / ((size[:, None] + 20) * usual))
        return np.asarray(lift.sum(axis=1) / np.sqrt(width + 1))
