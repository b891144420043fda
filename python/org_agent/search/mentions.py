"""Find where other entries write an entry's title or an alias as plain words."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from org_agent.search.content import STAMP
from org_agent.search.folding import COMMON_WORDS
from org_agent.search.running_text import running_text
from org_agent.search.words import WordIndex
from org_agent.store import Entry
from org_agent.store.details import links_as_shown
from org_agent.store.syntax import without_cookies

MOST_NAMES = 8
# How many of the entries with a name's words are read.
MOST_READ = 100
# A heading of one word that more entries have is taken for a word, and not for a name.
MOST_OF_ONE_WORD = 20
_LONGEST = 200

_OUTLINE = """archive backlog code comments conclusion contents description details done example
examples footnotes general goals ideas inbox index intro introduction issues items journal links
list log meeting meetings misc motivation note notes other others overview personal plans problem
problems project projects question questions references related resources solution someday status
stuff summary task tasks things thoughts todo todos usage work"""
# The English titles that give an outline its shape, and name no subject.
_GENERIC = COMMON_WORDS | frozenset(_OUTLINE.split())

_ALIAS = re.compile(r'"((?:[^"\\]|\\.)+)"|(\S+)')
# A letter or digit of a script that puts spaces between its words, or an accent.
_LETTER = r"(?:[^\W_\u0e00-\u0eff\u2e80-\u9fff]|[\u0300-\u036f\u0900-\u0dff])"
_UNSPACED = r"[\u0e00-\u0eff\u2e80-\u9fff]"
# Not a part of a path, an address, a #tag or a compound either. These are slow to compile, and so
# are no part of each name's pattern.
_START = re.compile(rf"(?<![#@\\\[])(?:(?={_UNSPACED})|(?<!{_LETTER})(?<!{_LETTER}[-_./]))")
_END = re.compile(rf"(?:(?<={_UNSPACED})|(?![-_./@]?{_LETTER}|[+#]))")
_GAP = r"(?:[ \t]*\n[ \t]*|[ \t]+)"


class Mention(NamedTuple):
    """A mention stands from `start` to `end` in the text of its entry."""

    entry: Entry
    start: int
    end: int


class Mentions(NamedTuple):
    """These are the mentions of an entry, and the names that were too common to list."""

    found: list[Mention]
    common: list[str]


def plain_title(entry: Entry) -> str:
    """Return the entry's title with no link, timestamp or statistics cookie in it."""
    title = links_as_shown(without_cookies(entry.title)).replace("\u200b", "")
    return " ".join(STAMP.sub("", title).split()) or re.sub(r"[][<>]", "", title)


def names(entry: Entry) -> list[str]:
    """Return the entry's title and its org-roam aliases, without those too short to be a name."""
    written = _ALIAS.findall(entry.properties.get("ROAM_ALIASES", ""))
    aliases = (re.sub(r"\\(.)", r"\1", quoted) or bare for quoted, bare in written)
    every = dict.fromkeys((plain_title(entry), *aliases))
    fit = (it for it in every if len(it) <= _LONGEST and re.search(r"[^\W_]", it))
    return [it for it in fit if it[2:] or (it[1:] and not it.islower())][:MOST_NAMES]


def _pattern(name: str) -> str:
    words = _GAP.join(map(re.escape, name.split()))
    return words if _is_acronym(name) else f"(?i:{words})"


def _is_acronym(name: str) -> bool:
    """Return whether the name counts only in capitals, so that IT is not in every "it"."""
    return name.isupper() and len(name) <= 3


def first_mention(wanted: list[str], entry: Entry) -> Mention | None:
    """Return the first place where the entry's body has one of the names, or else its title."""
    patterns = [re.compile(_pattern(name)) for name in wanted]
    if not any(pattern.search(entry.text) for pattern in patterns):
        return None
    text = running_text(entry)
    body = len(entry.text.partition("\n")[0]) if entry.level else 0
    for part, start in (text, body), (text[:body], 0):
        if found := [it for pattern in patterns if (it := _first_whole(pattern, part, start))]:
            return Mention(entry, *min(found, key=lambda it: (it.start(), -it.end())).span())
    return None


def _first_whole(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str] | None:
    while found := pattern.search(text, start):
        if _START.match(text, found.start()) and _END.match(text, found.end()):
            return found
        start = found.start() + 1
    return None


def mentions(entry: Entry, words: WordIndex, visible: Callable[[Entry], bool]) -> Mentions:
    """Return the first mention of the entry in each other one that is `visible`."""

    def holders(name: str) -> Iterator[Mention]:
        phrase = '"{}"'.format(name.replace('"', " "))
        for other, _ in words.search(phrase, MOST_READ, visible):
            if mention := first_mention([name], other):
                yield mention

    found: dict[Entry, Mention] = {}
    common = []
    for name in names(entry):
        parts = re.findall(r"[^\W_]+", name.lower())
        if len(parts) <= 2 and _GENERIC.issuperset(parts) and not _is_acronym(name):
            common.append(name)
            continue
        those = list(holders(name))
        word = entry.level and len(parts) == 1 and name == plain_title(entry)
        if word and len(those) > MOST_OF_ONE_WORD:
            common.append(name)
        else:
            found |= {it.entry: it for it in those if it.entry not in found}
    return Mentions(list(found.values()), common)
