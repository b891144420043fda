"""Choose the words that tell an entry from the rest of the tree."""

import math
import re
from collections import Counter
from itertools import islice, pairwise

from org_agent.search.content import entry_excerpt
from org_agent.search.folding import COMMON_WORDS, fold
from org_agent.store import Entry, Snapshot
from org_agent.store.details import BRACKET_LINK

MOST_KEYWORDS = 16
_SAMPLE = 1500
# An entry with fewer words than this is also described by the start of each entry below it.
_FEW_WORDS = 30
_MOST_BELOW = 40
_START_BELOW = 300
_IN_TITLE, _BELOW = 2.0, 0.5
# A word in more than this share of a large tree's entries says little, and is slow to search for.
_COMMON_SHARE = 0.1


def terms(text: str) -> list[str]:
    """Return the words of a text that can name a subject.

    In a script without spaces, those are the pairs of characters.
    """
    text = BRACKET_LINK.sub(lambda link: link[2] or link[1], text)
    words = re.findall(r"[0-9a-z\x80-\U0010ffff]+", fold(text).lower())
    pairs = [a + b for a, b in pairwise(words) if len(a + b) == 2 and min(a, b) >= "\u0e00"]
    return pairs + [it for it in words if it[1:] and not it.isdigit() and it not in COMMON_WORDS]


class Keywords:
    """Keywords knows how common each word is, from a sample of the entries that are not private.

    It takes a new sample when the tree has grown or shrunk by a tenth. It is thread-safe.
    """

    def __init__(self) -> None:
        self._sample: tuple[int, int, Counter[str]] = (0, 0, Counter())

    def of(self, entry: Entry, snapshot: Snapshot) -> tuple[list[str], list[str]]:
        """Return the most telling words of the entry, and those of its title."""
        count, holding = self._frequencies(snapshot)
        own = Counter(terms(entry_excerpt(entry)))
        weights = {word: 1 + math.log(times) for word, times in own.items()}
        below = islice(entry.subtree(), 1, _MOST_BELOW if len(own) < _FEW_WORDS else 1)
        starts = (entry_excerpt(it)[:_START_BELOW] for it in below if it.private == entry.private)
        for word, times in Counter(word for it in starts for word in set(terms(it))).items():
            weights[word] = weights.get(word, 0) + _BELOW * (1 + math.log(times))
        title = set(terms(entry.title))

        def value(word: str) -> tuple[float, str]:
            rarity = math.log((count + 2) / (holding[word] + 1))
            return -(weights[word] + _IN_TITLE * (word in title)) * rarity, word

        ranked = sorted(weights, key=value)
        rare = [word for word in ranked if holding[word] <= _COMMON_SHARE * _SAMPLE] or ranked
        return rare[:MOST_KEYWORDS], [word for word in rare if word in title][:MOST_KEYWORDS]

    def _frequencies(self, snapshot: Snapshot) -> tuple[int, Counter[str]]:
        """Return how many entries the sample has, and how many of them have each word."""
        documents = snapshot.user_documents.values()
        size = sum(len(each.data) for each in documents)
        if abs(size - self._sample[0]) > self._sample[0] // 10:
            entries = [it for each in documents for it in (each.root, *each.entries)]
            chosen = [it for it in entries[:: len(entries) // _SAMPLE + 1] if not it.private]
            holding = Counter(word for it in chosen for word in set(terms(entry_excerpt(it))))
            self._sample = (size, len(chosen), holding)
        return self._sample[1:]
