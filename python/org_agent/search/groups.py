"""Find, among unfiled entries, the groups that share a subject which the filed ones lack.

A group starts from a word of the titles. It stands if chance would hardly bring so many together,
and if no place in the tree is about that word. Embeddings, where there are any, take out an entry
that has only the word, add one that has only the meaning, and tell if filed entries are as near.
The thresholds were set on seed 1 of exobrain in bench/projects.py.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from org_agent.search.content import entry_excerpt
from org_agent.search.embedding.index import EmbeddingIndex
from org_agent.search.embedding.vectors import Floats
from org_agent.search.folding import fold
from org_agent.search.subject_words import Word, people, plain_title, subject_words
from org_agent.store import Entry

MOST_MEMBERS = 50
# A word that the tree lacks counts as being in one of so many titles more than the tree has.
_UNSEEN = 1_000
# How many groups as large chance may be expected to make: by words alone, and if meaning agrees.
_CHANCE, _CHANCE_WITH_MEANING = 0.03, 1.0
# A place is about a word if this share of its entries have it, or its name is so short.
_HOME_SHARE, _NAME_WORDS = 0.2, 2
# A heading with no keyword and no children is an empty list if it has so few words.
_LIST_WORDS = 2
# A word in more of the filed titles than this share, and in more than two, is an everyday one.
_EVERYDAY_SHARE = 0.003
# Two entries need so many words in common, of which all but one are new to the tree.
_PAIR_WORDS = 3
# The mean likeness to the others that a member needs: if the word is evidence enough, if it is not,
# and if the member lacks it. The steps of one project can be quite unlike.
_STAYS, _AGREES, _JOINS = 0.15, 0.3, 0.5
# By how much the nearest filed entries may be more like the members than those are like each other.
_NEARER = 0.2
_MOST_EMBEDDED = 30
_FEW_WORDS = 20
_LETTERS = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Group:
    """Entries on one subject, in the order given, and their shared words as one has them."""

    entries: tuple[Entry, ...]
    words: str


@dataclass
class _Use:
    """How the filed titles use a word: in how many, and under which parents that are still open.

    `names` has, for each open place with the word in its title, how many words that title has.
    """

    count: int = 0
    parents: Counter[Entry] = field(default_factory=Counter)
    names: list[int] = field(default_factory=list)

    @property
    def names_place(self) -> bool:
        return any(words <= _NAME_WORDS or self.count <= 2 for words in self.names)

    def has_home(self, members: int) -> bool:
        """Return whether a place has it as often as a group, or has half its uses and is small."""
        return any(
            count >= max(members, 3)
            or (2 * count >= self.count and count >= _HOME_SHARE * len(parent.children))
            for parent, count in self.parents.items()
        )


class Grouping:
    """The grouping of some `entries`. `title` gives an entry's title as it may be read.

    `is_filed` says which entries of the `tree` count as filed. `index` is None without a model.
    """

    def __init__(
        self,
        entries: Sequence[Entry],
        tree: Iterable[Entry],
        is_filed: Callable[[Entry], bool],
        title: Callable[[Entry], str],
        index: EmbeddingIndex | None,
    ) -> None:
        self._entries, self._tree, self._is_filed = entries, tree, is_filed
        self._title, self._index = title, index
        self._titles = [plain_title(title(entry)) for entry in entries]
        self._words = [subject_words(plain) for plain in self._titles]
        self._stems = [frozenset(word.stem for word in words) for words in self._words]
        self._said = [frozenset(_LETTERS.findall(plain.casefold())) for plain in self._titles]
        self._uses: defaultdict[str, _Use] = defaultdict(_Use)
        self._size = 0
        self._vectors: Floats | None = None

    def groups(self) -> list[Group]:
        """Return the groups, the surest first. No entry is in two."""
        holders: defaultdict[str, list[int]] = defaultdict(list)
        for row, stems in enumerate(self._stems):
            for stem in sorted(stems):
                holders[stem].append(row)
        for person in {stem for plain in self._titles for stem in people(plain)}:
            holders.pop(person, None)
        shared = {stem: rows for stem, rows in holders.items() if self._distinct(rows) > 1}
        if not shared:
            return []
        self._count_uses(set(shared))
        self._vectors = self._embedded()
        found = sorted(
            (self._chance(stem, len(members)), stem, members)
            for stem, rows in shared.items()
            if (members := self._members(stem, rows))
        )
        groups, taken = [], set[int]()
        for _, stem, rows in found:
            if taken.isdisjoint(rows):
                taken.update(rows)
                entries = tuple(self._entries[row] for row in rows)
                groups.append(Group(entries, self._phrase(stem, rows)))
        return groups

    def _members(self, stem: str, rows: list[int]) -> list[int]:
        """Return the rows of the group that starts from the word, or none if it does not stand."""
        use = self._uses[stem]
        if use.count > max(2, _EVERYDAY_SHARE * self._size) or len(rows) > MOST_MEMBERS:
            return []
        if self._chance(stem, len(rows) + 1) > _CHANCE_WITH_MEANING or use.names_place:
            return []
        has_home = use.has_home(len(rows))
        stands = not has_home and self._chance(stem, len(rows)) <= _CHANCE
        if (vectors := self._vectors) is not None and vectors[rows].any(axis=1).all():
            rows = _by_meaning(vectors, rows, _STAYS if stands and len(rows) > 2 else _AGREES)
            if len(rows) < 2 or (nearer := self._filed_nearer(vectors[rows])) > _NEARER:
                return []
            chance = self._chance(stem, len(rows))
            stands = (stands and chance <= _CHANCE) or (
                nearer < 0 and chance <= _CHANCE_WITH_MEANING
            )
        return rows if stands and (self._distinct(rows) > 2 or self._is_pair(rows)) else []

    def _distinct(self, rows: Sequence[int]) -> int:
        """Return how many different things the entries say. A task written twice is no project."""
        return len({self._said[row] for row in rows})

    def _is_pair(self, rows: Sequence[int]) -> bool:
        one, other = self._said[rows[0]], self._said[rows[-1]]
        shared = self._stems[rows[0]] & self._stems[rows[-1]]
        known = sum(self._uses[stem].count > 0 for stem in shared)
        return len(shared) >= _PAIR_WORDS and known <= 1 and one & other not in (one, other)

    def _chance(self, stem: str, count: int) -> float:
        """Return how often chance would give an entry count - 1 others with so rare a word."""
        total = len(self._entries)
        mean = total * (self._uses[stem].count + 1) / (self._size + _UNSEEN)
        # The first term of a Poisson tail, which is most of it while the mean is small.
        return total * math.exp((count - 1) * math.log(mean) - math.lgamma(count))

    def _count_uses(self, stems: set[str]) -> None:
        # Most titles have none of a few words, and this is far quicker than reading them.
        starts = (re.escape(" ".join(fold(stem).split()[:1])) for stem in stems)
        may_have = re.compile("|".join(starts) if len(stems) <= _FEW_WORDS else "").search
        for entry in self._tree:
            self._size += 1
            name = "" if entry.level else f" {entry.file.rpartition('/')[2].partition('.')[0]}"
            if not may_have(fold(entry.title + name)) or not self._is_filed(entry):
                continue
            words = subject_words(plain_title(self._title(entry) + name))
            for stem in stems.intersection(word.stem for word in words):
                use = self._uses[stem]
                use.count += 1
                if not (entry.done or entry.archived or (entry.parent and entry.parent.done)):
                    is_place = entry.children or (not entry.todo and len(words) <= _LIST_WORDS)
                    use.names += [len(words)] if is_place else []
                    use.parents.update(filter(None, [entry.parent]))

    def _embedded(self) -> Floats | None:
        """Return a vector for each entry, which is all zeros if it would take too long to make."""
        if not (index := self._index):
            return None
        vectors = np.zeros((len(self._entries), index.vectors.dimensions), np.float32)
        made = 0
        for row, excerpt in enumerate(map(entry_excerpt, self._entries)):
            if (vector := index.vector(excerpt, compute=False)) is None and made < _MOST_EMBEDDED:
                vector, made = index.vector(excerpt), made + 1
            if vector is not None:
                vectors[row] = vector
        return vectors

    def _filed_nearer(self, members: Floats) -> float:
        """Return how much more the nearest filed entries are like the members than those are."""
        assert self._index
        centre = members.mean(axis=0)
        near = filter(self._is_filed, self._index.nearest(centre, 4 * MOST_MEMBERS, 0))
        vectors = (self._index.vector(entry_excerpt(it), compute=False) for it in islice(near, 3))
        alike = [float(vector @ centre) for vector in vectors if vector is not None]
        return sum(alike) / max(len(alike), 1) - float(_mutual(members).mean())

    def _phrase(self, stem: str, rows: Sequence[int]) -> str:
        """Return the longest run of words around the stem that three in four of the titles have."""
        counts = Counter(each for row in rows for each in self._stems[row])
        usual = {stem, *(each for each, count in counts.items() if 4 * count >= 3 * len(rows))}
        runs = [
            (len(run), self._titles[row][run[0].start : run[-1].end])
            for row in rows
            for run in _runs(self._titles[row], [w for w in self._words[row] if w.stem in usual])
            if any(word.stem == stem for word in run)
        ]
        spelt = Counter(text.casefold() for _, text in runs)
        return max(runs, key=lambda run: (run[0], spelt[run[1].casefold()], -len(run[1])))[1]


def _mutual(vectors: Floats) -> Floats:
    """Return each vector's mean likeness to the others."""
    alike = vectors @ vectors.T
    mean: Floats = (alike.sum(axis=1) - alike.diagonal()) / (len(vectors) - 1)
    return mean


def _by_meaning(vectors: Floats, rows: list[int], least: float) -> list[int]:
    """Return the rows without those of another meaning, and with others of the same."""
    rows = list(rows)
    while len(rows) > 1 and (alike := _mutual(vectors[rows])).min() < least:
        del rows[int(alike.argmin())]
    joining = np.flatnonzero(vectors @ vectors[rows].mean(axis=0) >= _JOINS).tolist()
    return sorted({*rows, *joining})[:MOST_MEMBERS] if len(rows) > 1 else []


def _runs(title: str, words: Sequence[Word]) -> Iterator[list[Word]]:
    """Yield the runs of these words that nothing but a space or a hyphen parts in the title."""
    run: list[Word] = []
    for word in words:
        if run and title[run[-1].end : word.start] not in ("", " ", "-"):
            yield run
            run = []
        run.append(word)
    if run:
        yield run
