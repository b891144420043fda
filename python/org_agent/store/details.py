"""Read what is inside an entry: timestamps, clocks, checkboxes, log lines and its cookie.

Each function takes the entry's own text, and passes over what Org takes for code or comment.
"""

import datetime as dt
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from org_agent.store.syntax import COOKIE, verbatim_spans
from org_agent.store.timestamp import TIMESTAMP, Timestamp

BRACKET_LINK = re.compile(
    r"\[\[((?>(?:[^\[\]\\]|\\.){1,4000}))\](?:\[((?:(?!\[\[).){1,4000}?)\])?\]", re.DOTALL
)

_LITERAL_LINE = re.compile(r"^[ \t]*(?:[#:](?: .*)?|#\+\S*:.*)$", re.MULTILINE)
_VERSE = re.compile(r"[ \t]*#\+begin_verse\s", re.IGNORECASE)
CODE = re.compile(
    "|".join(
        rf"""{mark}(?<![^-\s('"{{].)(?=\S)(?:[^{mark}\n]*+{mark}){{1,16}}?"""
        r"""(?<=\S.)(?![^-\s.,:!?;'")}\[\\])"""
        for mark in "=~"
    )
)
_INACTIVE = r"\[[0-9]{4}-[0-9]{2}-[0-9]{2}[^\]\n]{0,200}\]"
_CLOCK = re.compile(
    rf"^[ \t]*CLOCK:[ \t]+({_INACTIVE})(?:--({_INACTIVE})(?:[ \t]+=>.*)?)?[ \t]*$", re.MULTILINE
)
_CHECKBOX = re.compile(
    r"^([ \t]*)(?:[-+]|(?<=[ \t])\*|[0-9]+[.)])[ \t]+(?:\[@(?:start:)?(?:[0-9]+|[A-Za-z])\][ \t]*)?"
    r"\[([ X-])\](?:[ \t]+|$)",
    re.MULTILINE,
)
_STATE = re.compile(
    rf'^[ \t]*- +State +(?:"([^"\n]*)" +)?(?:from +(?:"([^"\n]*)" +)?)?({_INACTIVE})', re.MULTILINE
)
_RESCHEDULE = re.compile(
    r"^[ \t]*- +(Rescheduled from|Not scheduled, was|New deadline from|Removed deadline, was)"
    rf' +"?([\[<][^\]>\n]{{10,200}}[\]>])"? +on +({_INACTIVE})',
    re.MULTILINE,
)
# An item of a log, as Org's default org-log-note-headings word it, with the note below it.
LOG_ITEM = re.compile(
    rf"^([ \t]*)- +(?P<head>(?:State|Note taken|CLOSING NOTE|Rescheduled|Not scheduled|New deadline"
    rf"|Removed deadline|Refiled)\b.{{0,300}}(?P<stamp>{_INACTIVE}))"
    r"(?:[ \t]*\\\\(?P<note>(?:\n+\1[ \t]+\S.*)*))?[ \t]*$",
    re.MULTILINE,
)


class Clock(NamedTuple):
    start: dt.datetime
    end: dt.datetime | None  # None while it runs

    @property
    def minutes(self) -> int:
        return int((self.end - self.start).total_seconds() // 60) if self.end else 0


class Checkbox(NamedTuple):
    line: str  # The item's whole first line.
    text: str  # What follows the box on that line.
    state: str  # A space, X or -.
    indent: int

    @property
    def checked(self) -> bool:
        return self.state == "X"


class StateChange(NamedTuple):
    new: str | None
    old: str | None
    when: dt.datetime


class Reschedule(NamedTuple):
    kind: Literal["scheduled", "deadline"]
    was: Timestamp
    when: dt.datetime
    removed: bool


class Cookie(NamedTuple):
    """A Cookie is a statistics cookie: [2/5] is 2 of 5, [40%] is 40 of 100, and [/] is 0 of 0."""

    text: str
    done: int
    total: int


def links_as_shown(text: str) -> str:
    """Return the text with each bracket link as its description, or else its address."""
    return BRACKET_LINK.sub(lambda link: link[2] or link[1], text)


def blanked(text: str, pattern: re.Pattern[str]) -> str:
    """Return `text` with filler for each match, so that all else keeps its place."""
    return pattern.sub(lambda found: "\0" * len(found[0]), text)


def elements(text: str) -> str:
    """Return `text` with filler for verbatim blocks, comments, fixed-width lines and keywords."""
    return "".join(
        "\0" * len(piece) if verbatim else blanked(piece, _LITERAL_LINE)
        for piece, verbatim in _pieces(text)
    )


def prose(text: str) -> str:
    """Return the text in which Org looks for links and timestamps.

    That includes verse, but not clocks or =code=.
    """
    kept = (
        piece
        if _VERSE.match(piece)
        else "\n"
        if verbatim
        else _LITERAL_LINE.sub("", _CLOCK.sub("", piece))
        for piece, verbatim in _pieces(text)
    )
    return blanked("".join(kept), CODE)


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    position = 0
    for start, end in verbatim_spans(text):
        yield text[position:start], False
        yield text[start:end], True
        position = end
    yield text[position:], False


def timestamps(text: str) -> tuple[Timestamp, ...]:
    text = blanked(prose(text), BRACKET_LINK)
    return tuple(filter(None, (Timestamp.parse(found[0]) for found in TIMESTAMP.finditer(text))))


def clocks(text: str) -> tuple[Clock, ...]:
    return tuple(
        Clock(start, _moment(last))
        for first, last in _CLOCK.findall(elements(text))
        if (start := _moment(first))
    )


def checkboxes(text: str) -> tuple[Checkbox, ...]:
    boxes = []
    for found in _CHECKBOX.finditer(elements(text)):
        end = text.find("\n", found.end())
        line = text[found.start() : end if end >= 0 else None]
        boxes.append(Checkbox(line, line[len(found[0]) :].rstrip(), found[2], len(found[1])))
    return tuple(boxes)


def state_changes(text: str) -> tuple[StateChange, ...]:
    return tuple(
        StateChange(new or None, old or None, when)
        for new, old, stamp in _STATE.findall(elements(text))
        if (when := _moment(stamp))
    )


def reschedules(text: str) -> tuple[Reschedule, ...]:
    return tuple(
        Reschedule("deadline" if "deadline" in words else "scheduled", was, when, "was" in words)
        for words, old, stamp in _RESCHEDULE.findall(elements(text))
        if (was := Timestamp.parse(old)) and (when := _moment(stamp))
    )


def cookie(title: str) -> Cookie | None:
    found = COOKIE.search(title)
    if not found or len(found[0]) > 20:
        return None
    total = int(found[2] or 0) if "/" in found[0] else 100 if found[1] else 0
    return Cookie(found[0], int(found[1] or 0), total)


def _moment(text: str) -> dt.datetime | None:
    stamp = Timestamp.parse(text)
    if stamp and " 24:00" in text and stamp.date < dt.date.max:
        return stamp.start + dt.timedelta(minutes=1)
    return stamp.start if stamp else None


Table = tuple[tuple[str, ...], ...]


def tables(body: str) -> tuple[Table, ...]:
    """Return the rows of each table, without its rules."""
    from orgparse.extra import Table as Parsed
    from orgparse.extra import to_rich_text

    # orgparse takes exponential time over a row that lacks its closing bar.
    lines = (" ".join(line.splitlines()).strip() for line in elements(body).split("\n"))
    closed = (x.replace("||", "| |") + "|" * (x[-1] != "|") if x[:1] == "|" else "." for x in lines)
    parts = to_rich_text("\n".join(closed)) if "|" in body else ()
    return tuple(tuple(map(tuple, part.rows)) for part in parts if isinstance(part, Parsed))
