"""Fit the fixed weights of org_agent.filing.prior to several people's trees, and print them.

    python -m bench.filing_weights SPLITS...

Each SPLITS is one person's folder, as split-by-time writes it. The examples are its captures, and
the latest entries of its trees.
"""

import re
import sys
from pathlib import Path

import numpy as np
from bench.filing import INBOXES, captures, embedded, splits_in

from org_agent.filing.activity import Moment
from org_agent.filing.evidence import SHORTLIST, Evidence
from org_agent.filing.likeness import Likeness
from org_agent.filing.model import softmax
from org_agent.filing.reader import Reader
from org_agent.filing.training import Example, chosen, example
from org_agent.search.content import excerpt_of

ENTRIES_OF_A_SPLIT = 120
DECAY = 0.05
# More likeness never counts against a place, whatever the overlap of the measures suggests.
NEVER_NEGATIVE = re.compile(
    "fit|vote|words|meaning|form|name|tags|term|vocabulary|best|nearest|week|season"
)
# Large trees say little of these, and a new heading has little else. Each weighs at least so much.
LEAST = {
    "new list": 2.5,
    "name": 1.0,
    "heading words": 3.0,
    "heading meaning": 3.5,
    "top words": 2.0,
    "top meaning": 2.0,
}


def examples(split: Path, model: str) -> tuple[list[Example], list[Example]]:
    """Return the examples that a split's captures make, and those that its entries make."""
    store, meaning = embedded(split, model)
    reader = Reader(store, meaning.words)
    reader.inboxes = INBOXES
    list(reader.read_all())
    table, index = reader.tabulate(store.snapshot()), meaning.index
    vectors = index.vectors if index else None
    captured = []
    for capture in captures(split):
        excerpt, today = excerpt_of(capture.text), capture.now.toordinal()
        alike = Likeness(table, excerpt, (), vectors, index.vector(excerpt) if index else None)
        right = table.row(capture.place(store))
        assert right is not None
        captured.append(Example.of(Evidence(alike, Moment(today, today)), right))
    rows, days = (
        it[:ENTRIES_OF_A_SPLIT].tolist() for it in chosen(table, vectors, today, notes=False)
    )
    pairs = enumerate(zip(rows, days, strict=True))
    return captured, [example(table, row, day, vectors, n) for n, (row, day) in pairs]


def fit(people: list[Path], model: str) -> dict[str, float]:
    """Return the weights that make the right places likeliest, no one person counting for much."""
    found: list[Example] = []
    shares: list[float] = []
    for person in people:
        both = [examples(split, model) for split in splits_in(person)]
        for kind, share in enumerate((1.0, 0.5)):
            some = [it for pair in both for it in pair[kind] if it.answer >= 0]
            found += some
            shares += [share * min(len(some), 300) ** 0.5 / len(some) for _ in some]
    names = list(found[0].evidence)
    evidence = np.zeros((len(found), SHORTLIST, len(names)), np.float32)
    offsets = np.full((len(found), SHORTLIST), -1e4, np.float32)
    for number, it in enumerate(found):
        evidence[number, : len(it.penalties)] = np.stack(list(it.evidence.values()), axis=-1)
        offsets[number, : len(it.penalties)] = it.penalties
    spread = np.maximum(evidence[offsets > -1e4].std(axis=0), 0.05)
    evidence /= spread
    floor = [LEAST.get(name, 0 if NEVER_NEGATIVE.search(name) else -np.inf) for name in names]
    share = (np.array(shares) / sum(shares)).astype(np.float32)
    weights = speed = np.zeros(len(names), np.float32)
    for _ in range(600):
        error = softmax(evidence @ weights + offsets)
        error[np.arange(len(found)), [it.answer for it in found]] -= 1
        slope = np.tensordot(error * share[:, None], evidence, 2) + DECAY * weights
        speed = 0.9 * speed - 0.02 * slope
        weights = np.maximum(weights + speed, floor * spread).astype(np.float32)
    return dict(zip(names, (weights / spread).tolist(), strict=True))


def main() -> None:
    people = [Path(folder) for folder in sys.argv[1:]]
    if not people:
        print("skipped: name the folders of splits to fit the weights to")
        return
    with_meaning, by_words = fit(people, ""), fit(people, "none")
    for name, weight in with_meaning.items():
        pair = round(weight, 2) + 0.0, round(by_words.get(name, 0), 2) + 0.0
        if any(pair):
            print(f'    "{name}": {pair},')


if __name__ == "__main__":
    main()
