"""Tell from an entry's timestamps when it was written and when it was last worked on."""

from __future__ import annotations

import functools
import re
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from org_agent.store import Entry

# Days are ordinals, and this stands for a day that is not known.
UNKNOWN = 0

_READ_LENGTH = 40_000
_DAY = r"(\d{4}-\d\d-\d\d)"
_INACTIVE, _ACTIVE = re.compile(rf"\[{_DAY}"), re.compile(f"<{_DAY}")
_CREATED = re.compile(rf"\A.*?\[{_DAY}|^[ \t]*:(?i:created):[ \t]*[\[<]?{_DAY}", re.MULTILINE)


def days_of(entry: Entry) -> tuple[int, int]:
    """Return the day on which an entry was written, and the last on which it was worked on.

    Inactive timestamps tell, as those of a capture template, a clock, a state change or CLOSED do.
    An entry without any is taken to be as old as the days that it is planned for.
    """
    if entry.encrypted or not entry.level:
        return UNKNOWN, UNKNOWN
    text = entry.text[:_READ_LENGTH]
    stamps = _INACTIVE.findall(text) or _ACTIVE.findall(text)
    created = _CREATED.search(text)
    if created:
        stamps.append(created[1] or created[2])
    if not stamps:
        return UNKNOWN, UNKNOWN
    return _ordinal(stamps[-1] if created else min(stamps)), _ordinal(max(stamps))


@functools.lru_cache(maxsize=4096)
def _ordinal(day: str) -> int:
    try:
        return date.fromisoformat(day).toordinal()
    except ValueError:
        return UNKNOWN
