"""Turn a text into numbered terms: stems, addresses, hosts, links and tags."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from org_agent.search.content import URL
from org_agent.search.embedding.vectors import Floats
from org_agent.search.folding import COMMON_WORDS, UNSPACED, words
from org_agent.store.syntax import without_cookies

# Terms are hashed, so that there is no vocabulary to keep.
SPACE = 1 << 21
MOST_TERMS = 80
# Terms below this number are *light*: however rare in a small tree, they name no subject.
LIGHT = 1 << 14

_PAIR = re.compile(rf"(?=({UNSPACED.pattern}{{2}}))")
_ENDING = re.compile(r"(?<=...)(?:ies|ied|ings?|ed|es|e|y|(?<!s)s)$")
_MARKS = (*"?!.,-(\"'/|@#*=>", "??", "..", "--", " : ", ": ", "][", " - ")
_LENGTHS = (0, 32, 64, 128, 256, 1 << 16)
_ORG_LINK = re.compile(r"\[\[((?:id|denote|file):[^\[\]]+)\]")


def _number(term: str, light: bool = False) -> int:
    hashed = zlib.crc32(term.encode("utf-8", "replace"))
    return hashed % LIGHT if light else LIGHT + hashed % (SPACE - LIGHT)


@functools.lru_cache(maxsize=1 << 14)
def _stem(word: str) -> int:
    """Return the term for a word's stem.

    English loses its endings; cutting long words short does much the same elsewhere.
    """
    if word in COMMON_WORDS:
        return _number(word, light=True)
    if not word.isascii():
        return _number(word[:5])
    return _number(_ENDING.sub("", word)[:8] if word.isalpha() else word)


def weight(numbers: NDArray[np.integer]) -> Floats:
    return np.where(numbers < LIGHT, np.float32(0.4), np.float32(1))


def terms(excerpt: str, tags: Iterable[str] = ()) -> list[int]:
    """Return the distinct terms of an excerpt. A tag also counts as the words that spell it."""
    found: list[int] = []
    for tag in tags:
        found += _number(f"#{tag}"), *map(_stem, words(tag))
    if "://" in excerpt:
        for host, path in URL.findall(excerpt)[:4]:
            found += _number(f"@{host}"), _number("/".join([host, *path.split("/")[:3]]))
        excerpt = URL.sub(r"\1\2", excerpt)
    if "[[" in excerpt:
        found += map(_number, _ORG_LINK.findall(excerpt)[:4])
    spelt = words(excerpt)
    if not excerpt.isascii():
        spelt = [word for word in spelt if not UNSPACED.match(word)]
    # People open captures of one kind with one word: "read", "call", "idea".
    found += (_number(f"^{word}", light=True) for word in spelt[:1])
    found += map(_stem, spelt)
    if not excerpt.isascii():
        found += map(_number, _PAIR.findall(excerpt))
    return list(dict.fromkeys(found))[:MOST_TERMS]


def form(excerpt: str) -> int:
    """Return 32 bits for how an excerpt is written: a bookmark, a question, a quick thought."""
    prose = URL.sub("", excerpt) if "://" in excerpt else excerpt
    marks = [mark in prose for mark in _MARKS]
    marks += prose != excerpt, prose.isascii(), excerpt[:1].islower(), excerpt[:1].isupper()
    marks += excerpt[:1] == "[", *(low <= len(excerpt) < high for low, high in pairwise(_LENGTHS))
    return sum(1 << bit for bit, mark in enumerate(marks) if mark)


def name_key(title: str) -> int:
    """Return a number that titles share if only case, punctuation or a cookie parts them."""
    return zlib.crc32(" ".join(words(without_cookies(title))).encode())


def trigrams(text: str) -> frozenset[str]:
    """Return runs of three letters, which survive typing errors and compound words."""
    spaced = f" {' '.join(words(text))} "
    return frozenset(spaced[start : start + 3] for start in range(len(spaced) - 2))
