"""Read what a user types as a query: its terms, and the phrases by which each is found."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from org_agent.search.folding import UNSPACED, join_affixes, words

MOST_TERMS = 64
_MOST_CHARACTERS = 10_000


class Phrase(NamedTuple):
    """Words in a row, in their normal spelling. If it is `open`, the last may go on."""

    words: tuple[str, ...]
    open: bool = False

    def __str__(self) -> str:
        """Return it for FTS5. It is quoted, so nothing that a user types is query syntax."""
        return f'"{" ".join(self.words)}"{"*" * self.open}'


@dataclass(frozen=True)
class Term:
    """A Term is what stands between spaces or in double quotes, with the guesses at what it means.

    `completions` go on from a term that is being typed. Only a term that no entry has is `unknown`,
    and has `corrections`.
    """

    exact: Phrase
    quoted: bool = False
    unknown: bool = False
    completions: tuple[Phrase, ...] = ()
    corrections: tuple[Phrase, ...] = ()

    @property
    def guesses(self) -> tuple[Phrase, ...]:
        return self.completions + self.corrections

    @property
    def parts(self) -> list[Phrase]:
        """The phrases of a partial hit."""
        whole = self.exact.words
        if self.quoted or len(whole) == 1:
            return [self.exact]
        # In an unspaced script, most words are two characters long.
        return [
            Phrase((word, following) if UNSPACED.match(word) else (word,))
            for word, following in zip(whole, [*whole[1:], ""], strict=True)
            if not UNSPACED.match(word) or UNSPACED.match(following)
        ]


def read_terms(text: str) -> list[Term]:
    """Return the first `MOST_TERMS` terms of a query, each once, and without guesses."""
    terms: list[Term] = []
    for quoted, bare in re.findall(r'"([^"]+)"|([^\s"]+)', join_affixes(text[:_MOST_CHARACTERS])):
        if found := words(quoted or bare):
            terms.append(Term(Phrase(tuple(found)), quoted=bool(quoted)))
    return list(dict.fromkeys(terms))[:MOST_TERMS]
