"""Times of day and ranges of them: "3pm", "15:00", "noon", "9:30-10", "at 5"."""

import re

from org_agent.dates.pieces import (
    HOUR_WORD,
    NO_NOUN,
    VOID,
    Clock,
    Occasion,
    Piece,
    Rule,
    is_numbering,
    number,
)

NOON = 12 * 60
_HALF = r"(?: ?[ap]\.m\.?| ?[ap]m)"
_TIME = rf"(?:\d\d?(?:[:.]\d\d)?{_HALF}|\d\d?:\d\d|noon|midday|midnight)"
_BARE = rf"(?:\d\d?(?:\.[0-5][05])?|{HOUR_WORD})"
_TO = "(?: ?--? ?| to | until | till )"
# Another zone's time is not the time in the user's agenda.
_ZONE = r"(?P<zone> (?:utc|gmt|[ecmp][sd]?t|ce?s?t|bst|ist|jst|aest|eastern|pacific))?"


def _clock(words: str) -> Clock:
    if named := {"noon": NOON, "midday": NOON, "midnight": 2 * NOON - 1}.get(words):
        return Clock(named)
    hour = number(words)
    minutes = re.search(r"[:.](\d\d)", words)
    minute = int(minutes[1]) if minutes else 0
    half = re.search(r"([ap])\.?m", words)
    if hour > (12 if half else 23) or minute > 59:
        raise ValueError(words)
    if half:
        return Clock((hour % 12 + 12 * (half[1] == "p")) * 60 + minute)
    return Clock(hour * 60 + minute, loose=1 <= hour < 12 and not words.startswith("0"))


def _is_weak(words: str) -> bool:
    return not re.search(r"[ap]\.?m", words)


def _is_reference(match: re.Match[str]) -> bool:
    """Tell "pages 10-12" and "John 3:16" from times."""
    if not _is_weak(match[0]):
        return False
    led = match.string.endswith(("at ", "by ", "@", "@ "), 0, match.start())
    return is_numbering(match) or (not led and bool(re.match(r"\d:\d[^05]", match[0])))


def _time(match: re.Match[str], occasion: Occasion) -> Piece | None:
    if _is_reference(match):
        return None
    if match["zone"]:
        return Piece(weak=True)
    return Piece(clock=_clock(match["time"]), weak=_is_weak(match["time"]))


def _hour(match: re.Match[str], occasion: Occasion) -> Piece | None:
    if number(match["time"]) > 12:
        return None
    return Piece(clock=_clock(match["time"]), weak=True, bare=not match["oclock"])


def _spoken(match: re.Match[str], occasion: Occasion) -> Piece:
    hour = _clock(match["time"])
    minutes = {"half past": 30, "quarter past": 15, "quarter to": -15}[match["part"]]
    return Piece(clock=Clock((hour.start + minutes) % (2 * NOON), loose=hour.loose), weak=True)


def _range(match: re.Match[str], occasion: Occasion) -> Piece | None:
    if _is_reference(match):
        return None
    if match["zone"]:
        return Piece(weak=True)
    first, last = _clock(match["first"]), _clock(match["last"])
    start, end = first.start, last.start
    if first.loose and not last.loose and start + NOON < end:
        start += NOON
    if last.loose and end <= start:
        end += NOON
    loose = first.loose and last.loose and end < NOON
    if start == end:
        return VOID
    # Org's ranges lie within a day: one that runs past midnight keeps its start.
    if end < start and first.loose:
        start += NOON
    clock = Clock(start, end if end > start else None, loose)
    return Piece(clock=clock, weak=_is_weak(match[0]), bare=not re.search("[:m]", match[0]))


def _part(match: re.Match[str], occasion: Occasion) -> Piece:
    return Piece(afternoon="morning" not in match[0], weak=True, bare=True)


_EITHER = rf"(?:{_TIME}|{_BARE})"

RULES: tuple[Rule, ...] = (
    (rf"(?:12 (?=noon))?(?P<time>{_TIME}){_ZONE}", _time),
    (rf"(?:(?<=at )|(?<=by )|(?<=@)|(?<=@ ))(?P<time>{_BARE})(?P<oclock>){NO_NOUN}", _hour),
    (rf"(?P<time>{_BARE})(?P<oclock> o'?clock)", _hour),
    (rf"(?P<part>half past|quarter past|quarter to) (?P<time>{_EITHER})", _spoken),
    (rf"(?<!\w-)(?P<first>{_EITHER}){_TO}(?P<last>{_TIME}|\d\d?{NO_NOUN}){_ZONE}", _range),
    (rf"between (?P<first>{_EITHER}) and (?P<last>{_TIME}|\d\d?{NO_NOUN}){_ZONE}", _range),
    (r"(?:in the )?(?:morning|afternoon|evening|night)", _part),
)
