"""Choose the words that tell an entry from the rest of the tree."""

import math
from collections import Counter
from itertools import islice, pairwise
from typing import NamedTuple

from org_agent.search.content import entry_excerpt
from org_agent.search.folding import COMMON_WORDS, UNSPACED, words
from org_agent.store import Entry, Snapshot
from org_agent.store.details import links_as_shown

MOST_KEYWORDS = 16
_SAMPLE = 1500
# An entry with fewer words than this is also described by the start of each entry below it.
_FEW_WORDS = 30
_MOST_BELOW = 40
_START_BELOW = 300
_IN_TITLE, _BELOW = 2.0, 0.5
# A search takes time for each entry that has one of its words, so a large tree does without some.
_MOST_HOLDERS = 600


def terms(text: str) -> list[str]:
    """Return the words of a text that can name a subject.

    In a script without spaces, those are the pairs of characters.
    """
    found = words(links_as_shown(text))
    pairs = [a + b for a, b in pairwise(found) if UNSPACED.match(a) and UNSPACED.match(b)]
    return pairs + [it for it in found if it[1:] and not it.isdigit() and it not in COMMON_WORDS]


class _Sample(NamedTuple):
    """A sample has every `step`th entry of a tree of `size` bytes: so many `entries`."""

    size: int
    step: int
    entries: int
    holding: Counter[str]  # How many of them have each word.

    @classmethod
    def of(cls, snapshot: Snapshot, size: int) -> "_Sample":
        entries = [
            it for each in snapshot.user_documents.values() for it in (each.root, *each.entries)
        ]
        step = len(entries) // _SAMPLE + 1
        chosen = [it for it in entries[::step] if not it.private]
        holding = Counter(word for it in chosen for word in set(terms(entry_excerpt(it))))
        return cls(size, step, len(chosen), holding)

    def rarity(self, word: str) -> float:
        return math.log((self.entries + 2) / (self.holding[word] + 1))

    def affordable(self, ranked: list[str], room: int) -> list[str]:
        """Return the first words that about `room` entries have between them; at least one."""
        chosen = []
        for word in ranked:
            if (entries := self.holding[word] * self.step) <= room:
                room -= entries
                chosen.append(word)
        return chosen[:MOST_KEYWORDS] or ranked[:1]


class Keywords:
    """Keywords knows how common each word is, from a sample of the entries that are not private.

    It takes a new sample when the tree has grown or shrunk by a tenth. It is thread-safe.
    """

    def __init__(self) -> None:
        self._sample = _Sample(0, 1, 0, Counter())

    def of(self, entry: Entry, snapshot: Snapshot) -> tuple[list[str], list[str]]:
        """Return the most telling words of the entry, and those of its title."""
        size, sample = sum(len(it.data) for it in snapshot.user_documents.values()), self._sample
        if abs(size - sample.size) > sample.size // 10:
            sample = self._sample = _Sample.of(snapshot, size)
        weights, title = _weights(entry), set(terms(entry.title))
        for word in title & weights.keys():
            weights[word] += _IN_TITLE
        ranked = sorted(weights, key=lambda word: (-weights[word] * sample.rarity(word), word))
        return (
            sample.affordable(ranked, _MOST_HOLDERS),
            sample.affordable([word for word in ranked if word in title], _MOST_HOLDERS // 2),
        )


def _weights(entry: Entry) -> dict[str, float]:
    """Return how much each word counts in the entry, whatever the rest of the tree has."""
    own = Counter(terms(entry_excerpt(entry)))
    weights = {word: 1 + math.log(times) for word, times in own.items()}
    below = islice(entry.subtree(), 1, _MOST_BELOW if len(own) < _FEW_WORDS else 1)
    starts = (entry_excerpt(it)[:_START_BELOW] for it in below if it.private == entry.private)
    for word, times in Counter(word for it in starts for word in set(terms(it))).items():
        weights[word] = weights.get(word, 0) + _BELOW * (1 + math.log(times))
    return weights
