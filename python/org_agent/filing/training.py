"""Train the ranking model on the tree's own entries, each filed again as on the day it was written.

An entry that is only hidden would see its later neighbours, which no capture does. The model would
then be surer of itself than it has a right to be.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from org_agent.filing.activity import Moment
from org_agent.filing.adjustments import penalty
from org_agent.filing.days import UNKNOWN
from org_agent.filing.evidence import SHORTLIST, Evidence
from org_agent.filing.likeness import Likeness
from org_agent.filing.model import Examples, RankingModel, learn
from org_agent.filing.prior import prior
from org_agent.filing.table import Table
from org_agent.search.content import entry_excerpt
from org_agent.search.embedding.vectors import Floats, Integers, Vectors

MOST_EXAMPLES = 2000
# Every example is compared with every entry, so a huge tree gives fewer.
_FEWEST_OF_MANY = 800
_COMPARISONS = 30_000_000
_MOST_NOTES = 600
_ENOUGH_OF_A_KIND = 40
_ENOUGH_DATED = 100
# Captures wait in an inbox, so the tree that an example meets is some days out of date.
_DAYS_BEHIND = 1, 1, 2, 4, 8, 15, 22
# An example that is this many days older than the newest counts about half.
_HALF_DAYS = 120
_LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class Example:
    """An Example is the evidence for each shortlisted place, and which is right, or -1."""

    evidence: dict[str, Floats]
    penalties: Floats
    answer: int

    @classmethod
    def of(cls, evidence: Evidence, right: int) -> Example:
        places = evidence.shortlist()
        answer = next(iter(np.flatnonzero(places == right).tolist()), -1)
        return cls(evidence.measure(places), penalty(evidence.table, places), answer)


def train(
    latest: Callable[[], Table], vectors: Vectors | None, today: int, *, notes: bool
) -> Iterator[RankingModel | None]:
    """Train a model for `notes` or for tasks: yield None at each pause, and the model last, if any.

    Each example is measured in the `latest` table: one kept throughout would keep the old
    text of every file that changes meanwhile.
    """
    rows, days = chosen(latest(), vectors, today, notes=notes)
    refs = [latest().ref(row) for row in rows.tolist()]
    weights = _LEAST_WEIGHT + 1 / (1 + (days.max(initial=0) - days) / _HALF_DAYS)
    if not days.all():
        weights[:] = 1
    data, count = None, 0
    for ref, day, weight in zip(refs, days.tolist(), weights.tolist(), strict=True):
        row = latest().find_ref(ref)
        if row is not None and latest().filed[row]:
            found = example(latest(), row, day, vectors, count)
            data = data or Examples.empty(list(found.evidence), len(refs), SHORTLIST)
            listed = slice(len(found.penalties))
            data.evidence[count, listed] = np.stack(list(found.evidence.values()), axis=-1)
            data.offsets[count, listed] = prior(found.evidence, note=notes) + found.penalties
            data.answers[count], data.weights[count] = found.answer, weight
            count += 1
        yield None
    if data is not None:
        yield from learn(data.first(count), dated=bool(days.all()))


def example(table: Table, row: int, day: int, vectors: Vectors | None, number: int) -> Example:
    """Measure an entry as a capture of `day`, in the tree as it was; `number` varies how long ago.

    If the day is not known, only what follows the entry in its place is taken to be later.
    """
    if day == UNKNOWN:
        moment, present = Moment.unknown(), np.ones(table.size, np.bool_)
        present[row : table.end[table.place[row]]] = False
    else:
        moment = Moment(day, day - _DAYS_BEHIND[number % len(_DAYS_BEHIND)])
        present = table.since <= moment.known_until
    vector = vectors.at(table.slots(vectors)[row : row + 1]).ravel() if vectors else None
    # Without its tags, which most captures do not have yet.
    excerpt = entry_excerpt(table.entries[row])
    alike = Likeness(table, excerpt, (), vectors, vector, row, present=present)
    return Example.of(Evidence(alike, moment), int(table.place[row]))


def chosen(
    table: Table, vectors: Vectors | None, today: int, *, notes: bool
) -> tuple[Integers, Integers]:
    """Return entries that could have been captures, the newest first, and the day of each."""
    fit = (
        table.leaf
        & table.filed
        & ~table.penalized[table.place]
        & ~table.penalized[table.parent]
        & ~table.bare
    )
    fit &= table.lengths > 1
    # A step or two under an entry were written there, not filed there.
    sizes = np.bincount(table.place[table.filed], minlength=table.size)
    fit &= ((sizes > 3) | table.bare | (table.parent == np.arange(table.size)))[table.place]
    # Nor was an entry filed that came with its heading.
    fit &= (table.since[table.place] < table.first) | (table.first == UNKNOWN)
    if vectors is not None:
        fit &= table.slots(vectors) != 0
    if (of_the_kind := fit & (table.task != notes)).sum() >= _ENOUGH_OF_A_KIND:
        fit = of_the_kind
    days = np.where(table.first <= today, table.first, UNKNOWN).astype(np.int64)
    if np.count_nonzero(days[fit]) >= _ENOUGH_DATED:
        fit &= days != UNKNOWN
    count = min(MOST_EXAMPLES, max(_FEWEST_OF_MANY, _COMPARISONS // max(table.size, 1)))
    count = _MOST_NOTES if notes else count
    rows = np.random.default_rng(0).permutation(np.flatnonzero(fit))
    rows = rows[np.argsort(-days[rows], kind="stable")][:count]
    return rows, days[rows]
