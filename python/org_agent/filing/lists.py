"""Know a list by its title, in English, so that it is a place before it has any entries."""

from __future__ import annotations

import re

from org_agent.search.folding import words

# The word that a capture opens with, and the other words by which its list may be named.
_NAMES = {
    "read": "reading books",
    "watch": "watchlist films movies",
    "buy": "shopping groceries",
    "order": "buy shopping",
    "cook": "recipes",
    "idea": "ideas",
    **dict.fromkeys(("see", "visit", "try", "learn", "listen", "play", "write", "call"), ""),
}
_NOUNS = {*" ".join(_NAMES.values()).split(), "someday", "maybe", "errands"} - _NAMES.keys()
_TITLE = re.compile(
    rf"(?:\b(?:to[ -]?(?:do|{'|'.join(_NAMES)})(?: to)?|\w*lists?|{'|'.join(sorted(_NOUNS))})"
    r"|\[\d*(?:%|/\d*)\])$",
    re.IGNORECASE,
)


def is_list(title: str) -> bool:
    """Return whether a title names a list, as "Books to read" and "Packing [0/0]" do."""
    return bool(_TITLE.search(title))


def names_for(excerpt: str) -> set[str]:
    """Return the words of which the list for a capture has one: "shopping" for "Buy milk"."""
    first = next(iter(words(excerpt[:20])), "")
    return {first, *_NAMES[first].split()} if first in _NAMES else set()
