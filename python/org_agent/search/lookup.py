"""Answer a search that someone has typed: by words and meaning, and despite a typo."""

from __future__ import annotations

from itertools import chain, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from org_agent.search.query import Fit, Term

if TYPE_CHECKING:
    from org_agent.search.meaning import Meaning
    from org_agent.search.words import Visible
    from org_agent.store import Entry

# A word that no entry has may be right, and found by its meaning. So only a few corrections lead.
_LEADING_CORRECTIONS = 3


class Results(NamedTuple):
    """The entries that were found, best first, and the terms by which to mark their words."""

    entries: list[Entry]
    terms: list[Term]


def look_up(
    meaning: Meaning, text: str, limit: int, visible: Visible | None = None, *, typing: bool = False
) -> Results:
    """Return what `text` finds. If `typing`, its last word may go on.

    No guess comes before an entry that has all the words as they are written.
    """
    with meaning.ahead():
        terms = meaning.words.guess(text, visible, typing=typing)
        plain = [entry for entry, _ in meaning.search(text, limit, visible)]
        if not any(term.guesses for term in terms):
            return Results(plain, terms)
        hits = meaning.words.hits(terms, limit, visible)
    exact, completed, corrected, partial = ([it.entry for it in hits if it.fit is f] for f in Fit)
    places = {entry: place for place, entry in enumerate(plain, 1)}
    end = max((places.get(entry, len(plain)) for entry in exact), default=0)
    leading = [*plain[:end], *exact, *completed, *corrected[:_LEADING_CORRECTIONS]]
    in_turn = zip_longest(plain[end:], corrected[_LEADING_CORRECTIONS:] + partial)
    entries = dict.fromkeys(filter(None, chain(leading, *in_turn)))
    return Results(list(entries)[:limit], terms)
