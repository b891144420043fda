"""Measure where the user has been working lately, by the timestamps of the entries."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from org_agent.filing.days import UNKNOWN
from org_agent.filing.document_arrays import DONE
from org_agent.filing.table import Flags, Table
from org_agent.filing.totals import Measures, Totals
from org_agent.search.embedding.vectors import Floats

# An entry counts a quarter when it is this many days old.
_SPANS = {"week": 7, "season": 90}
# The age of an entry that has no timestamp, and the most that any has.
_OLDEST = np.float32(2000)


@dataclass(frozen=True)
class Moment:
    """A Moment is the day of a capture, and the last day whose timestamps are known by then."""

    today: int
    known_until: int

    @classmethod
    def unknown(cls) -> Moment:
        return cls(UNKNOWN, UNKNOWN)


class Activity:
    """Activity holds each row's `age`, the days since it was worked on, and if it is `open`."""

    def __init__(self, table: Table, weight: Floats, moment: Moment) -> None:
        self.open: Flags = table.task & ~table.has(DONE)
        self.age: Floats = np.full(table.size, _OLDEST)
        if moment.today != UNKNOWN:
            later = table.last > moment.known_until
            self.open |= table.task & later
            days = np.abs(moment.today - np.where(later, table.first, table.last))
            self.age = np.minimum(days.astype(np.float32), _OLDEST)
        dated: Floats = weight * (self.age < _OLDEST)
        self.lately: dict[str, Floats] = {
            name: np.divide(dated, np.square(1 + self.age / span)) for name, span in _SPANS.items()
        }

    def measure(self, totals: Totals) -> Measures:
        """Measure how many recent entries each place has, and its file.

        The count is squared, so that one entry hardly draws others after it, and a run does.
        """
        found: Measures = {}
        for name, recent in self.lately.items():
            found[name] = np.log1p(totals.here(recent) ** 2)
            found[f"file {name}"] = np.log1p(totals.in_file(recent) ** 2)
        return found
