"""Turn one document into arrays, with a row for its root and one for each heading."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from org_agent.filing.days import days_of
from org_agent.filing.lists import is_list
from org_agent.filing.terms import form, name_key, terms
from org_agent.search.content import entry_excerpt, fingerprint, passage, text_hash
from org_agent.search.embedding.vectors import Integers

if TYPE_CHECKING:
    from org_agent.store import Document, Entry, OrgSettings, Snapshot

TARGET, TASK, DONE, ARCHIVED, DATED, INBOX, LINKED, SHORT = (1 << bit for bit in range(8))
# The name of a list; an entry with a repeater; one that has the agent run a skill; a private or
# encrypted one.
LIST, REPEATS, ROUTINE, PRIVATE = (1 << bit for bit in range(8, 12))
_INHERITED = DONE | ARCHIVED | DATED
_FROM_TEXT = LINKED | SHORT | LIST | REPEATS | ROUTINE

_STEP_ENTRIES = 250
_SHORT_LENGTH = 40
_DATE = re.compile(r"[\[<]?\d{4}-(?:W\d\d|\d\d(?:-\d\d)?)(?:,? [^\W\d]+\.?)?[\]>]?")
# People who set their keywords in an init file that we were not given still mean tasks.
_UNDECLARED_KEYWORD = re.compile(r"[A-Z]{4,12} ")
_REPEATER = re.compile(r"<\d{4}-\d\d-\d\d[^>\n]{0,40}\+\d+[hdwmy]")
_PLANNED = re.compile(r"<\d{4}-\d\d-\d\d")
_ROUTINE = re.compile(r"^[ \t]*:(?i:AGENT_SKILL):", re.MULTILINE)

ROW = np.dtype(
    [
        ("hash", np.int64),  # of the entry's text
        ("key", np.int64),  # of its vector
        ("form", np.uint32),
        ("name", np.uint32),  # the key of its title
        ("level", np.int32),
        ("length", np.int32),  # how many terms it has
        ("first", np.int32),  # the day on which it was written
        ("last", np.int32),  # the last day on which it was worked on
        ("own", np.uint16),  # the flags that its own text sets
        ("flags", np.uint16),
        ("parent", np.int32),  # the root is its own
        ("place", np.int32),  # the place that it counts for, or -1
        ("end", np.int32),  # the row after its subtree
        ("since", np.int32),  # the day from which it was in the tree
    ]
)


@dataclass(eq=False, slots=True)
class DocumentArrays:
    document: Document
    settings: OrgSettings
    rows: NDArray[np.void]
    terms: NDArray[np.int32]  # those of each row in turn


def read(
    document: Document, snapshot: Snapshot, earlier: DocumentArrays | None
) -> Iterator[DocumentArrays | None]:
    """Build a document's arrays: yield None at each pause, and the arrays last.

    Unchanged entries are not read again.
    """
    if earlier is None:
        earlier = DocumentArrays(
            document, snapshot.settings, np.zeros(0, ROW), np.zeros(0, np.int32)
        )
    known = {hashed: row for row, hashed in enumerate(earlier.rows["hash"].tolist()) if row}
    sources: list[int] = []
    new_rows: list[tuple[int, ...]] = []
    new_terms: list[int] = []
    entries = (document.root, *document.entries)
    for position, entry in enumerate(entries):
        hashed = text_hash(entry)
        if position and hashed in known:
            sources.append(known[hashed])
            continue
        excerpt = entry_excerpt(entry)
        folders = "" if position else f"{PurePosixPath(entry.file).with_suffix('')} "[-60:]
        found = terms(folders + excerpt, entry.tags) if excerpt else []
        flags = _settings_flags(entry, snapshot) | _text_flags(entry, excerpt)
        first, last = days_of(entry)
        sources.append(len(earlier.rows) + len(new_rows))
        key = fingerprint(passage(excerpt))
        own = (hashed, key, form(excerpt), name_key(entry.title), entry.stars, len(found))
        # A habit is ticked off every day, which says nothing of where new tasks go.
        new_rows.append((*own, first, first if flags & REPEATS else last, flags, 0, 0, 0, 0, 0))
        new_terms += found
        if len(new_rows) % _STEP_ENTRIES == 0:
            yield None
    pool = np.concatenate([earlier.rows, np.array(new_rows, ROW)])
    pool_terms = np.concatenate([earlier.terms, np.array(new_terms, np.int32)])
    starts = np.cumsum(pool["length"]) - pool["length"]
    rows = pool[sources]
    if not _reads_alike(earlier, document, snapshot.settings):
        rows["own"] &= _FROM_TEXT
        rows["own"] |= np.array([_settings_flags(entry, snapshot) for entry in entries], np.uint16)
    _relate(rows)
    rows["flags"][[it.private or it.encrypted for it in entries]] |= PRIVATE
    found_at = _spans(starts[sources], rows["length"])
    yield DocumentArrays(document, snapshot.settings, rows, pool_terms[found_at])


def _spans(starts: Integers, lengths: NDArray[np.integer]) -> Integers:
    """Return range(start, start + length) for each pair, joined."""
    before = np.cumsum(lengths) - lengths
    joined: Integers = np.repeat(starts - before, lengths) + np.arange(lengths.sum())
    return joined


def _reads_alike(earlier: DocumentArrays, document: Document, settings: OrgSettings) -> bool:
    old = earlier.document
    return (
        earlier.settings is settings
        and old.todo_keywords == document.todo_keywords
        and old.done_keywords == document.done_keywords
        and old.odd_levels == document.odd_levels
    )


def _text_flags(entry: Entry, excerpt: str) -> int:
    """Return the flags that depend on the entry's own text alone."""
    flags = LINKED * ("://" in excerpt)
    text = entry.text if entry.level and not entry.encrypted else ""
    if _ROUTINE.search(text):
        return flags | ROUTINE
    if _PLANNED.search(text):
        return flags | REPEATS * bool(_REPEATER.search(text))
    if text and len(entry.title) <= _SHORT_LENGTH and is_list(entry.title):
        return flags | SHORT | LIST
    return flags | SHORT * (len(excerpt) <= min(len(entry.title), _SHORT_LENGTH))


def _settings_flags(entry: Entry, snapshot: Snapshot) -> int:
    """Return the flags that depend on the settings."""
    title = entry.title
    task = bool(entry.todo or (entry.level and _UNDECLARED_KEYWORD.match(title)))
    return (
        TARGET * snapshot.is_refile_target(entry)
        | TASK * task
        | DONE * entry.done
        | ARCHIVED * ("ARCHIVE" in entry.tags or (not entry.level and entry.archived))
        | DATED * bool(not task and _DATE.fullmatch(title))
        | INBOX * _takes_captures(entry, snapshot.settings)
    )


def _takes_captures(entry: Entry, settings: OrgSettings) -> bool:
    """Return whether org-capture files here by default: the notes file, or "Tasks" in it."""
    default = not entry.level or (entry.level == 1 and entry.title == "Tasks")
    return default and entry.file == settings.notes_file


def _relate(rows: NDArray[np.void]) -> None:
    """Fill in the columns that depend on other rows.

    An entry counts for the nearest refile target above it.
    What is in a finished part of a project counts for the project.
    A routine is no place and counts for none, and a heading that holds only routines is no place.
    """
    levels, flags = rows["level"].tolist(), rows["own"].tolist()
    count = len(levels)
    parents, places, ends = [0] * count, [-1] * count, [count] * count
    parent = 0
    for row in range(1, count):
        while parent and levels[parent] >= levels[row]:
            ends[parent] = row
            parent = parents[parent]
        parents[row] = parent
        above = flags[parent]
        flags[row] |= above & _INHERITED
        passed_on = not above & TARGET or (above & (DONE | ARCHIVED) and places[parent] > 0)
        places[row] = places[parent] if passed_on else parent
        parent = row
    for row in np.flatnonzero(rows["own"] & ROUTINE).tolist():
        flags[row] &= ~TARGET
        places[row], parent = -1, parents[row]
        if ends[row] == ends[parent] and all(it & ROUTINE for it in flags[parent + 1 : row]):
            flags[parent] &= ~TARGET
    rows["flags"], rows["parent"], rows["place"], rows["end"] = flags, parents, places, ends
    rows["since"] = _since(rows["first"].tolist(), parents)


def _since(written: list[int], parents: list[int]) -> list[int]:
    """Return the day from which each row was there: none is older than its parent."""
    since = written.copy()
    for row in range(len(since) - 1, 0, -1):
        if since[row]:
            since[parents[row]] = min(since[parents[row]], since[row])
    for row, parent in enumerate(parents):
        since[row] = max(since[row], since[parent])
    return since
