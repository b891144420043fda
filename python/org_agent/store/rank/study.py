"""Make examples of the tree's own entries: each is hidden in turn, and filed again."""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np

from ..embedding_text import entry_gist
from ..embedding_vectors import Integers, Vectors
from .context import poorness
from .evidence import SHORTLIST, Evidence
from .likeness import Likeness
from .model import Examples, Model, learn, prior
from .table import Table

MOST_EXAMPLES = 2500
# Every example is compared with every entry, so a huge tree gives fewer.
_FEWEST_OF_MANY = 800
_COMPARISONS = 30_000_000
_ENOUGH_TASKS = 200


def study(table: Table, vectors: Vectors | None) -> Iterator[Model | None]:
    """Yield None at each pause, and the model last if the tree has enough to teach."""
    data = yield from examples(table, vectors)
    if data is not None:
        yield from learn(data)


def examples(table: Table, vectors: Vectors | None) -> Generator[None, None, Examples | None]:
    rows = _chosen(table, vectors)
    data = None
    for number, row in enumerate(rows.tolist()):
        vector = vectors.at(table.slots(vectors)[row : row + 1]).ravel() if vectors else None
        # Without its tags, which most captures do not have yet.
        alike = Likeness(table, entry_gist(table.entries[row]), (), vectors, vector, row)
        evidence = Evidence(alike)
        places = evidence.shortlist()
        measured = evidence.measure(places)
        data = data or Examples.empty(list(measured), len(rows), SHORTLIST)
        data.evidence[number, : len(places)] = np.stack(list(measured.values()), axis=-1)
        data.offsets[number, : len(places)] = prior(measured) + poorness(table, places)
        data.answers[number] = next(iter(np.flatnonzero(places == table.home[row])), -1)
        yield
    return data


def _chosen(table: Table, vectors: Vectors | None) -> Integers:
    """Return entries that could have been captures, in places that still take them."""
    fit = (
        table.leaf & table.filed & ~table.poor[table.home] & ~table.poor[table.parent] & ~table.bare
    )
    fit &= table.lengths > 1
    # A step or two under an entry were written there, not filed there.
    sizes = np.bincount(table.home[table.filed], minlength=table.size)
    fit &= ((sizes > 3) | table.bare | (table.parent == np.arange(table.size)))[table.home]
    if vectors is not None:
        fit &= table.slots(vectors) != 0
    if (fit & table.task).sum() >= _ENOUGH_TASKS:
        fit &= table.task
    count = min(MOST_EXAMPLES, max(_FEWEST_OF_MANY, _COMPARISONS // max(table.size, 1)))
    return np.random.default_rng(0).permutation(np.flatnonzero(fit))[:count]
