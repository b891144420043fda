"""Find the line of a text that fits a query best, and the words in it that were searched for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from org_agent.search.folding import COMMON_WORDS, fold, placed_words
from org_agent.search.query import Phrase, Term
from org_agent.search.stemming import stems_of

LENGTH = 300
_MOST_READ = 200_000
_MOST_LINES_TRIED = 12
_COMMON_WEIGHT = 0.3
_ARMOUR = re.compile(r"-----BEGIN PGP MESSAGE-----.*?(?:-----END PGP MESSAGE-----|\Z)", re.DOTALL)
_NEVER_SHOWN = re.compile(
    r"\s*(?:$|:\S+:\s*$|(?:CLOCK|CLOSED|SCHEDULED|DEADLINE|:ID|(?i:#\+title)):|(?i:#\+end))"
)
_SHOWN_IF_IT_FITS = re.compile(r"\s*(?::\S+:\s|#\+|- State )")
_LINK = re.compile(r"\[\[((?:[^\[\]\\]|\\.)+)\](?:\[([^\[\]]+)\])?\]")


class Mark(NamedTuple):
    """The place in a text of the query's term with this number."""

    start: int
    end: int
    term: int = 0


class Passage(NamedTuple):
    """A line, its `number` in the text from 0, and its marks in the order of their places."""

    line: str = ""
    number: int = 0
    marks: Sequence[Mark] = ()

    def pieces(self) -> list[str]:
        """Return at most `LENGTH` characters around the first mark, with … where they are cut.

        Every second piece is marked.
        """
        first = self.marks[0].start if self.marks else 0
        start = max(0, first - LENGTH // 3) if len(self.line) > LENGTH else 0
        end, cuts = start + LENGTH, [start]
        for mark in self.marks:
            if mark.start >= end:
                break
            if len(cuts) > 1 and mark.start <= cuts[-1]:
                cuts[-1] = max(cuts[-1], min(mark.end, end))
            else:
                cuts += mark.start, min(mark.end, end)
        pieces = [self.line[left:right] for left, right in pairwise([*cuts, end])]
        pieces[0] = "…" * (start > 0) + pieces[0].lstrip()
        pieces[-1] = pieces[-1].rstrip() + "…" * (end < len(self.line))
        return pieces


class Marker:
    """A Marker finds the terms of one query in texts, just as the word index does."""

    def __init__(self, terms: Sequence[Term]) -> None:
        phrases = [(*term.parts, *term.guesses) for term in terms]
        self._stems = stems_of(word for each in phrases for it in each for word in it.words)
        self._weights = [
            _COMMON_WEIGHT if COMMON_WORDS.issuperset(term.exact.words) else 1 for term in terms
        ]
        self._phrases: dict[str, list[tuple[Phrase, int]]] = {}
        for number, each in enumerate(phrases):
            for phrase in each:
                self._phrases.setdefault(self._start(phrase), []).append((phrase, number))
        self._starts = [sorted({self._start(phrase) for phrase in each}) for each in phrases]
        self._all_starts = tuple(self._phrases)

    def mark(self, line: str, number: int = 0) -> Passage:
        """Return the line with the place of each term in it."""
        placed = list(placed_words(line))
        found = [word for word, _, _ in placed]
        marks = [
            Mark(placed[at][1], placed[at + len(phrase.words) - 1][2], term)
            for at, phrase, term in self._matches(found)
        ]
        return Passage(line, number, sorted(marks))

    def readable(self, line: str, number: int = 0) -> Passage:
        """Return the line marked as Org shows it, unless that hides a term in a link's address."""
        plain = _LINK.sub(lambda link: link[2] or link[1], line)
        forms = (self.mark(form, number) for form in dict.fromkeys((plain, line)))
        return max(forms, key=self._worth)

    def best_line(self, text: str) -> Passage:
        """Return the line that has most of the terms. Of equals, that is the first of the prose."""
        text = _ARMOUR.sub(lambda found: "\n" * found[0].count("\n"), text[:_MOST_READ])
        lines, folded = text.split("\n"), fold(text).split("\n")
        # A line can be worth no more than the terms whose start it has, and that is quick to find.
        at_most: dict[int, float] = {}
        for starts, weight in zip(self._starts, self._weights, strict=True):
            for number in {n for start in starts for n, it in enumerate(folded) if start in it}:
                at_most[number] = at_most.get(number, 0) + weight
        likely = sorted(
            at_most, key=lambda n: (-at_most[n], bool(_SHOWN_IF_IT_FITS.match(lines[n])), n)
        )
        best = Passage()
        for number in islice(_shown(likely, lines), _MOST_LINES_TRIED):
            if at_most[number] <= self._worth(best):
                break
            best = max(best, self.mark(lines[number], number), key=self._worth)
        if best.marks:
            return best
        prose = (
            n for n in _shown(range(len(lines)), lines) if not _SHOWN_IF_IT_FITS.match(lines[n])
        )
        return next((Passage(lines[number], number) for number in prose), best)

    def _worth(self, passage: Passage) -> float:
        return sum(self._weights[term] for term in sorted({mark.term for mark in passage.marks}))

    def _start(self, phrase: Phrase) -> str:
        """Return what each form of the phrase's first word begins with."""
        stem = self._stems[phrase.words[0]]
        # The stemmer makes "happi" of "happy", "hope" of "hoping" and "possibl" of "possibility".
        return stem[:-1] if len(stem) > 2 and stem[-1] in "iel" else stem

    def _matches(self, found: list[str]) -> Iterator[tuple[int, Phrase, int]]:
        """Yield where a phrase starts among these words, the phrase, and its term's number."""
        tried = [
            (at, phrase, term)
            for at, word in enumerate(found)
            if word.startswith(self._all_starts)
            for start, phrases in self._phrases.items()
            if word.startswith(start)
            for phrase, term in phrases
            if at + len(phrase.words) <= len(found)
        ]
        needed = {word for at, it, _ in tried for word in found[at : at + len(it.words)]}
        if new := needed - self._stems.keys():
            self._stems |= stems_of(new)
        for at, phrase, term in tried:
            wanted = " ".join(self._stems[word] for word in phrase.words)
            there = " ".join(self._stems[word] for word in found[at : at + len(phrase.words)])
            if there == wanted or (phrase.open and there.startswith(wanted)):
                yield at, phrase, term


def _shown(numbers: Iterable[int], lines: list[str]) -> Iterator[int]:
    return (number for number in numbers if not _NEVER_SHOWN.match(lines[number]))
