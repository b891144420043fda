"""Sum a value of every row over each shortlisted place, its file or its subtree."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from org_agent.filing.table import Flags, Table
from org_agent.search.embedding.vectors import Floats, Integers

Measures = dict[str, NDArray[Any]]


def sums(groups: Integers, values: NDArray[Any], count: int) -> Floats:
    return np.bincount(groups, values, count).astype(np.float32)


class Totals:
    """Totals take an array with a value for each row, and give one for each of `places`.

    `group` is the number of the place that each row counts for, or one past the last.
    """

    def __init__(self, table: Table, places: Integers, member: Flags) -> None:
        self.table, self.places, self.files = table, places, table.file[places]
        number = np.full(table.size, len(places))
        number[places] = np.arange(len(places))
        self.group: Integers = np.where(member, number[table.place], len(places))
        self._rows = np.flatnonzero(self.group < len(places))
        self._groups = self.group[self._rows]

    def here(self, values: NDArray[Any]) -> Floats:
        return sums(self._groups, values[self._rows], len(self.places))

    def most_here(self, values: Floats) -> Floats:
        most = np.zeros(len(self.places), np.float32)
        np.maximum.at(most, self._groups, values[self._rows])
        return most

    def in_file(self, values: NDArray[Any]) -> Floats:
        found: Floats = np.add.reduceat(values, self.table.roots)[self.files]
        return found

    def below(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the sums over each place's subtree, and over that of its parent."""
        running = np.concatenate([[0], np.cumsum(values)])
        own, above = (
            np.maximum(running[self.table.end[rows]] - running[rows], 0)
            for rows in (self.places, self.table.parent[self.places])
        )
        return own, above
