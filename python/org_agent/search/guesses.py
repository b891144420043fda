"""Guess what a term of a query stands for: the word that is being typed, or one without its typo.

There is no list of words to keep. Every spelling that is one slip away is looked up in the index.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from string import ascii_lowercase

from org_agent.search.folding import UNSPACED, fold, words
from org_agent.search.query import Phrase, Term, read_terms
from org_agent.search.stemming import stems_of

_MOST_CORRECTED = 4
_MOST_PARTS = 4
_LONGEST = 30
# A shorter word is one slip away from too many others.
_SHORTEST = 3
_SHORTEST_WITH_A_WRONG_LETTER = 4
_SHORTEST_UNFINISHED = 5
# What the stemmer takes off. A word that stops within one of these is longer than its stem.
_ENDINGS = """ing ings ied ies ed ation ations ational ator ators ization izations izing ized izer
ating ated ately ative atively ance ances ancy ence ences ency able ably ability ible ibility ant
ants ent ents ently ement ements ment ments ion ions ional ionally ism ity ities ality ivity icity
ous ously ive ively iveness ful fulness ness al ally ical ically ication ications ize ate"""

Test = Callable[[Phrase], bool]


def with_guesses(query: str, occurs: Test, *, typing: bool) -> list[Term]:
    """Return the terms of a query, each with the guesses at it of which `occurs` holds."""
    terms, corrected = read_terms(query), 0
    ending = "".join(words(query[-1:]))
    for number, term in enumerate(terms):
        whole = term.exact.words
        if term.quoted or len(whole) > _MOST_PARTS:
            continue
        is_last = number == len(terms) - 1
        unfinished = typing and is_last and bool(ending) and whole[-1].endswith(ending)
        unknown = corrected < _MOST_CORRECTED and not occurs(term.exact)
        corrected += unknown
        longer = (
            _distinct(_completions(whole), occurs) if is_last and (unfinished or unknown) else ()
        )
        corrections = _distinct(_corrections(whole, occurs), occurs) if unknown else ()
        if unfinished and unknown and not (longer or corrections):
            corrections = _distinct(_corrected_beginnings(whole), occurs)
        terms[number] = replace(
            term,
            unknown=unknown,
            completions=longer if unfinished else (),
            corrections=corrections if unfinished else longer + corrections,
        )
    return terms


def _distinct(phrases: Iterable[Phrase], occurs: Test) -> tuple[Phrase, ...]:
    """Return the phrases that occur. Of those with the same stems one is kept, to count once."""
    found = [phrase for phrase in dict.fromkeys(phrases) if occurs(phrase)]
    stems = stems_of(word for phrase in found for word in phrase.words) if found else {}
    return tuple({(*map(stems.get, it.words), it.open): it for it in found}.values())


def _is_spelt(word: str) -> bool:
    """Return whether the word is of letters alone. A number or an emoji is never guessed at."""
    letters = all(unicodedata.category(each)[0] in "LM" for each in word)
    return letters and len(word) <= _LONGEST and not UNSPACED.match(word)


def _completions(whole: tuple[str, ...]) -> Iterator[Phrase]:
    """Yield the phrases that find each word which begins like the last."""
    *before, word = whole
    if not (_is_spelt(word) or (word.isascii() and len(word) <= _LONGEST)):
        return
    # The index stems a beginning too, so "bus" would find "build" and "key" miss "keyboard".
    beginnings = [word]
    for _ in range(3):
        stems = stems_of(beginnings) if beginnings else {}
        yield from (Phrase((*before, it), open=True) for it in beginnings if stems[it] == it)
        beginnings = [it + more for it in beginnings if stems[it] != it for more in ascii_lowercase]
    for ending in _ENDINGS.split():
        for typed in range(1, len(ending)):
            if word.endswith(ending[:typed]) and len(word) - typed >= _SHORTEST:
                yield Phrase((*before, word + ending[typed:]))


def _corrections(whole: tuple[str, ...], occurs: Test) -> Iterator[Phrase]:
    """Yield the phrase with one slip mended. A missing space or apostrophe is one too."""
    for at, word in enumerate(whole):
        if len(word) < _SHORTEST or not _is_spelt(word):
            continue
        if len(whole) > 1 and occurs(Phrase((word,))):
            continue
        before, after = whole[:at], whole[at + 1 :]
        yield from (Phrase((*before, other, *after)) for other in _one_slip_away(word))
        for cut in range(_SHORTEST, len(word)):
            yield Phrase((*before, word[:cut], word[cut:], *after))


def _corrected_beginnings(whole: tuple[str, ...]) -> Iterator[Phrase]:
    *before, word = whole
    if len(word) >= _SHORTEST_UNFINISHED and _is_spelt(word):
        stems = stems_of(_one_slip_away(word))
        yield from (Phrase((*before, it), open=True) for it, stem in stems.items() if stem == it)


def _one_slip_away(word: str) -> Iterator[str]:
    """Yield the word with a letter added, dropped or changed, or with two neighbours swapped."""
    letters = sorted({letter for each in set(word) for letter in _alphabet(each)})
    for at in range(len(word) + 1):
        start, rest = word[:at], word[at:]
        yield from (start + letter + rest for letter in letters)
        if len(rest) > 1:
            yield start + rest[1] + rest[0] + rest[2:]
        if rest and len(word) >= _SHORTEST_WITH_A_WRONG_LETTER:
            yield from (start + letter + rest[1:] for letter in ("", *letters))


@cache
def _alphabet(letter: str) -> str:
    """Return the letters of this one's script that a normal spelling can have."""
    if letter.isascii():
        return ascii_lowercase
    script, block = unicodedata.name(letter, "").partition(" ")[0], ord(letter) & ~0xFF
    nearby = map(chr, range(block, block + 0x100))
    return "".join(
        each
        for each in nearby
        if unicodedata.name(each, "").startswith(script) and _is_spelt(each) and fold(each) == each
    )
