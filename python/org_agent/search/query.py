"""Read what a user types as a query: its terms, and the FTS5 expressions that find them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice, product
from typing import NamedTuple

from org_agent.search.folding import UNSPACED, join_affixes, words

MOST_TERMS = 64
_MOST_CHARACTERS = 10_000
_MOST_ROWS = 64


class Fit(IntEnum):
    """How an entry fits a query: it has every term in one of three ways, or only some."""

    EXACT = 0
    COMPLETED = 1
    CORRECTED = 2
    PARTIAL = 3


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


def expressions(terms: Sequence[Term], guessed_in: str) -> dict[str, Fit]:
    """Return the FTS5 expressions to try in turn, each with the fit of its hits.

    `guessed_in` is a filter for the columns in which a guess counts, or empty.
    """

    def either(exact: Sequence[Phrase], guesses: Sequence[Phrase]) -> str:
        return " OR ".join([*map(str, exact), *(f"{guessed_in}{guess}" for guess in guesses)])

    def every(guesses: list[tuple[Phrase, ...]]) -> str:
        pairs = zip(terms, guesses, strict=True)
        return " AND ".join(f"({either([term.exact], each)})" for term, each in pairs)

    def in_a_row(guesses: list[tuple[Phrase, ...]]) -> str:
        if len(terms) == 1 or not any(guesses):
            return ""
        choices = (each or [term.exact] for term, each in zip(terms, guesses, strict=True))
        rows = islice(product(*choices), _MOST_ROWS)
        return either((), [Phrase(sum((it.words for it in row), ()), row[-1].open) for row in rows])

    completions, guesses = [it.completions for it in terms], [it.guesses for it in terms]
    parts = list(dict.fromkeys(part for term in terms for part in term.parts))[:MOST_TERMS]
    tried: dict[str, Fit] = {}
    # A rare word ranks high, but "clock tabel" is "clock table", and not a clock with a label.
    for expression, fit in (
        (every([()] * len(terms)), Fit.EXACT),
        (in_a_row(completions), Fit.COMPLETED),
        (every(completions), Fit.COMPLETED),
        (in_a_row(guesses), Fit.CORRECTED),
        (every(guesses), Fit.CORRECTED),
        (either(parts, [g for it in terms if it.unknown for g in it.guesses]), Fit.PARTIAL),
    ):
        # The partial hits of one word are its exact hits.
        if expression and f"({expression})" not in tried:
            tried.setdefault(expression, fit)
    return tried
