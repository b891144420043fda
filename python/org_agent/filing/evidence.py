"""Shortlist places for a capture, and measure what counts for each.

Rows that are not shown count nowhere, not even in a place's size, so that an entry of the
tree can be measured as if it had just been captured.
"""

from __future__ import annotations

import functools
from collections import defaultdict

import numpy as np

from org_agent.filing import nearest
from org_agent.filing.activity import Activity, Moment
from org_agent.filing.document_arrays import LINKED, LIST, TARGET
from org_agent.filing.likeness import NEIGHBOURS, Likeness
from org_agent.filing.terms import form, trigrams
from org_agent.filing.totals import Measures, Totals, sums
from org_agent.search.embedding.vectors import Floats, Integers, best

SHORTLIST = 48
_NAME_LENGTH = 60
_FAINT = 0.3
# A tree of so many entries is half new.
_NEW_TREE_SIZE = 40
_BARE_WEIGHT = np.float32(0.3)


class Evidence:
    """Evidence measures how well one capture fits each place.

    Each entry *votes* for its own place, with a high power of its likeness to the capture.
    """

    def __init__(self, alike: Likeness, moment: Moment) -> None:
        self.alike = alike
        table = self.table = alike.table
        self._member = alike.shown & table.filed
        # A bare heading says less of its parent than a task or a note does.
        self._weight: Floats = np.where(table.bare, _BARE_WEIGHT, np.float32(1)) * self._member
        self._near = best(alike.both * self._member, NEIGHBOURS)
        self._size = sums(table.place, self._weight, table.size)
        self._file_size = np.add.reduceat(self._weight, table.roots)
        self._vote = self._shares(alike.both, 3)
        self._file_vote = np.add.reduceat(self._vote, table.roots)
        self._activity = Activity(table, self._weight, moment)
        self._fit = nearest.weights(alike, self._weight, self._activity.age)

    def shortlist(self, count: int = SHORTLIST) -> Integers:
        """Return likely places by a rough measure, best first."""
        table, alike, size = self.table, self.alike, self._size
        rough = sums(table.place, self._vote, table.size) * np.minimum((size + 1) / 6, 1)
        np.add.at(rough, table.place[table.place[self._near]], 0.1 * self._vote[self._near])
        rough += (size + 0.02) * ((self._file_vote + 0.002) / (self._file_size + 1))[table.file]
        rough += alike.both**2 * np.where(table.bare, np.float32(0.5), np.float32(0.01))
        recent = self._activity.lately["season"]
        recent = recent / (recent.sum() + 1) * (0.1 + alike.both)
        rough += sums(table.place, recent + 0.3 * np.maximum(self._fit, 0), table.size)
        rough[table.penalized] *= 0.1
        return best(rough * (alike.shown & table.has(TARGET)), count)

    def measure(self, places: Integers) -> dict[str, Floats]:
        """Return each kind of evidence by name, with a value for each place."""
        alike, totals = self.alike, Totals(self.table, places, self._member)
        found = self._shape(places) | self._contents(totals) | self._activity.measure(totals)
        found |= self._entries(totals) | self._terms(places, totals.group)
        found |= self._names(places) | self._heading(places, "words", alike.words)
        if alike.meaning is not None:
            found |= self._heading(places, "meaning", alike.meaning)
        return {name: np.asarray(values, np.float32) for name, values in found.items()}

    def neighbours(self, place: int) -> list[int]:
        """Return the entries of a place that are most like the capture."""
        below = slice(place, self.table.end[place])
        there = self._member[below] & (self.table.place[below] == place)
        return [place + int(row) for row in best(self.alike.both[below] * there, 8)]

    def _shares(self, alike: Floats, power: int) -> Floats:
        # Every entry votes a little, so that one faint likeness does not take it all.
        faint = np.float32(_FAINT**power / (self._file_size.sum() + 1))
        # Multiplying is many times faster than numpy's power.
        vote = (functools.reduce(np.multiply, [alike] * power) + faint) * self._weight
        shares: Floats = vote / (vote.sum() + faint)
        return shares

    def _shape(self, places: Integers) -> Measures:
        """Measure what each place is, whatever the capture."""
        table = self.table
        size, root = self._size[places], table.parent[places] == places
        file_size, empty = self._file_size[table.file[places]], (size == 0) & ~root
        parent = table.parent[places]
        return {
            "size": np.log(size + 0.3),
            "few": 1 / (1 + size),
            "newness": np.full(len(places), 1 / (1 + self._file_size.sum() / _NEW_TREE_SIZE)),
            "file size": np.log(file_size + 1),
            "top of file": root,
            "top level": (table.parent[parent] == parent) & ~root,
            "task": table.task[places],
            "bare": table.bare[places],
            "bookmark": table.has(LINKED, places) & ~root,
            "length": np.log1p(table.lengths[places]) * ~root,
            "empty": empty,
            "new list": (table.has(LIST, places) & table.bare[places]) / (1 + size) ** 2,
            "lone entry": empty & ~table.bare[places],
        }

    def _contents(self, totals: Totals) -> Measures:
        """Measure what each place holds, whatever the capture."""
        table, weight, size = self.table, self._weight, self._size[totals.places]
        tasks, still_open = weight * (table.task & table.leaf), weight * self._activity.open
        return {
            "tasks": np.log(totals.here(tasks) + 0.3),
            "file tasks": np.log(totals.in_file(tasks) + 1),
            "open": np.log(totals.here(still_open) + 0.3),
            "open below": np.log(totals.below(still_open)[0] + 0.3),
            "size below": np.log(totals.below(weight)[0] + 0.3),
            "share of sections": totals.here(table.bare & ~table.leaf) / (size + 1),
        }

    def _entries(self, totals: Totals) -> Measures:
        """Measure how like the capture the entries of each place are, and those of its file."""
        table, alike, places, files = self.table, self.alike, totals.places, totals.files
        here, in_file = totals.here, totals.in_file
        size, file_size = self._size[places], self._file_size[files]
        # A bare heading counts for itself as one of its entries would.
        named = table.bare[places] / _BARE_WEIGHT
        fit = here(self._fit) + named * self._fit[places]
        below, below_parent = totals.below(self._vote)
        folders = sums(table.folder, self._file_vote, len(table.folder))
        found: Measures = {
            "share of fit": fit,
            "fit": np.log(np.maximum(fit, 0) + 0.02),
            "file fit": np.log(np.maximum(in_file(self._fit), 0) + 0.02),
            "nearest five": np.bincount(totals.group[self._near[:5]], None, len(places) + 1)[:-1],
            "vote": np.log(here(self._vote) + named * self._vote[places] + 0.002),
            "share of vote": here(self._vote),
            "vote below": np.log(below + 0.002),
            "parent vote": np.log(below_parent + 0.002),
            "file vote": np.log(self._file_vote[files] + 0.005),
            "folder vote": np.log(folders[table.folder[files]] + 0.01),
            "file best": np.maximum.reduceat(alike.both * self._member, table.roots)[files],
        }
        views = {"words": (alike.words, 2), "form": (table.written_like(form(alike.excerpt)), 3)}
        if alike.meaning is not None:
            views["meaning"] = alike.meaning, 6
        total_weight = self._file_size.sum() + 5
        for kind, (values, power) in views.items():
            vote = self._shares(np.maximum(values, 0), power)
            found[f"{kind} vote"] = np.log(here(vote) + named * vote[places] + 0.003)
            found[f"file {kind} vote"] = np.log(in_file(vote) + 0.003)
            weighted = values * self._weight
            usual = weighted.sum() / total_weight
            # In a small tree, the spread is mostly assumed: chance differences stay small.
            spread = np.sqrt((weighted @ values + 0.3) / total_weight - usual**2)
            found[f"mean {kind}"] = (here(weighted) - usual * size) / (size + 3) / spread
            found[f"file {kind}"] = (
                (in_file(weighted) - usual * file_size) / (file_size + 5) / spread
            )
            if kind != "form":
                found[f"best {kind}"] = totals.most_here(weighted)
        return found

    def _terms(self, places: Integers, group: Integers) -> Measures:
        """Measure how far the capture's terms belong to each place, and to its file."""
        table, alike = self.table, self.alike
        files, back = np.unique(table.file[places], return_inverse=True)
        number = np.full(len(table.roots), len(files))
        number[files] = np.arange(len(files))
        in_file = np.where(self._member[alike.rows], number[table.file[alike.rows]], len(files))
        width = len(alike.terms)

        def counts(groups: Integers, count: int) -> Integers:
            cells = np.bincount(groups * width + alike.which, minlength=(count + 1) * width)
            return cells.reshape(count + 1, width)[:count]

        found: Measures = {}
        usual = (alike.counts + 1) / (table.size + 8)
        for scope, held, size in (
            ("", counts(group[alike.rows], len(places)), self._size[places]),
            ("file ", counts(in_file, len(files))[back], self._file_size[files][back]),
        ):
            expected = size[:, None] * usual
            lift = np.log(0.7 + 0.3 * (held + 20 * usual) / (expected + 20 * usual))
            surprise = held * np.log((held + 0.5) / (expected + 0.5))
            found[f"{scope}vocabulary"] = lift @ alike.weights**2 / np.sqrt(width + 1)
            own = held / (alike.counts + 2) * alike.weights**2
            found[f"{scope}own term"] = own.max(axis=1, initial=0)
            found[f"{scope}distinctive term"] = np.log1p(surprise.max(axis=1, initial=0))
            found[f"{scope}terms known"] = (held > 0) @ alike.rarity**2 / alike.norm**2
        # The same for every place: it tells the network how far to trust the rest.
        found["brevity"] = np.full(len(places), 1 / (width + 1))
        found["terms"] = np.full(len(places), np.log1p(width))
        found["address"] = np.full(len(places), "://" in alike.excerpt)
        return found

    def _names(self, places: Integers) -> Measures:
        """Measure whether the capture spells a place's name, and its neighbours carry its tags."""
        entries, near = self.table.entries, self._near[: NEIGHBOURS // 2]
        votes: defaultdict[str, float] = defaultdict(float)
        for row, vote in zip(near.tolist(), self._vote[near].tolist(), strict=True):
            for tag in entries[row].tags:
                votes[tag] += vote
        letters = trigrams(self.alike.excerpt[: 5 * _NAME_LENGTH])

        def measures(row: int) -> tuple[float, float]:
            name = _name(entries[row].title[:_NAME_LENGTH])
            tagged = max([0, *(votes.get(tag, 0) for tag in entries[row].tags)])
            return (len(name & letters) / (len(name) + 1)) ** 2, tagged**0.5

        roots = self.table.roots[self.table.file[places]]
        known = {row: measures(row) for row in {*places.tolist(), *roots.tolist()}}
        own = np.array([known[row] for row in places.tolist()]).T * (places != roots)
        file = np.array([known[row] for row in roots.tolist()]).T
        return {"name": own[0], "tags": own[1], "file name": file[0], "file tags": file[1]}

    def _heading(self, places: Integers, kind: str, alike: Floats) -> Measures:
        """Measure how like the capture each place's own text is, and that above it."""
        table = self.table
        roots, parent = table.roots[table.file[places]], table.parent[places]
        lone = (self._size[places] == 0) & ~table.bare[places] & (places != roots)
        return {
            f"heading {kind}": alike[places] * ((places != roots) & ~lone),
            f"lone {kind}": alike[places] * lone,
            f"top {kind}": alike[places] * (places == roots),
            f"parent {kind}": np.maximum(alike[parent] * (parent != roots), 0),
            f"title {kind}": alike[roots],
        }


_name = functools.lru_cache(maxsize=2048)(trigrams)
