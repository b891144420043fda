"""What the related window shows for an entry."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from org_agent.gate.positions import position
from org_agent.search import connections
from org_agent.search.meaning import Meaning
from org_agent.search.mentions import Mention, Mentions, mentions, plain_title
from org_agent.search.running_text import title_start
from org_agent.store import Entry, Snapshot
from org_agent.store.details import BRACKET_LINK, CODE, blanked, elements, links_as_shown
from org_agent.store.links import read_links

MOST_LINKS = 30
MOST_ALIKE = 5
MOST_MENTIONS = 10
# How many characters of a line are sent from each side of a link or a mention.
_CONTEXT = 120
_LINK = re.compile(rf"(?s:{BRACKET_LINK.pattern})|\b(?:id|file|denote):[^\s\]\[<>()]+")

Kind = Literal["incoming", "outgoing", "like", "mentions"]


def is_roam(entry: Entry, snapshot: Snapshot) -> bool:
    """Return whether the entry is in an org-roam note: a file with an ID, in org-roam's folder."""
    has_id = bool(entry.document.root.properties.get("ID"))
    return has_id and snapshot.settings.is_in_roam_directory(entry.file)


def _subjects(entry: Entry, snapshot: Snapshot) -> list[Entry]:
    """Return the entry and, if it is only a part of an org-roam or Denote note, that note."""
    if not (entry.document.identifier or is_roam(entry, snapshot)):
        return [entry]
    return list(dict.fromkeys((entry, next((it for it in entry.lineage() if it.id), entry))))


def groups(entry: Entry, snapshot: Snapshot, meaning: Meaning) -> Iterator[dict[str, Any]]:
    """Yield the lists of the window that have something to say, in order."""
    linking = {each: connections.incoming(each, snapshot) for each in _subjects(entry, snapshot)}
    for each, sources in linking.items():
        if each is not entry:
            sources = [it for it in sources if it not in linking[entry]]
        items = [_item(it, _link_in(it, each, snapshot)) for it in sources[:MOST_LINKS]]
        yield from _group("incoming", each, items, len(sources))
    ends = connections.outgoing(entry, snapshot)
    yield from _group("outgoing", entry, [_item(it) for it in ends[:MOST_LINKS]], len(ends))
    naming = {each: _mentions(each, set(sources), meaning) for each, sources in linking.items()}
    mentioning = [it.entry for each in naming.values() for it in each.found[:MOST_MENTIONS]]
    unconnected = connections.unconnected(entry, ends, mentioning, *linking.values())
    alike = meaning.linkable(entry, MOST_ALIKE, unconnected)
    yield from _group("like", entry, [_item(it) for it in alike], len(alike))
    for each, (found, common) in naming.items():
        items = [_item(it.entry, it) for it in found[:MOST_MENTIONS]]
        yield from _group("mentions", each, items, len(found), common)


def _mentions(entry: Entry, linking: set[Entry], meaning: Meaning) -> Mentions:
    def unlinked(other: Entry) -> bool:
        return connections.is_open(other) and other not in linking and entry not in other.lineage()

    return mentions(entry, meaning.words, unlinked)


def _group(
    kind: Kind, about: Entry, items: list[dict[str, Any]], total: int, common: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    if items or common:
        more = total - len(items)
        yield {"kind": kind, "about": named(about), "items": items, "more": more, "common": common}


def named(entry: Entry) -> dict[str, Any]:
    """Return the entry's position, with a title that has no link or timestamp in it."""
    return position(entry) | {"title": plain_title(entry)}


def _item(entry: Entry, place: Mention | None = None) -> dict[str, Any]:
    """Return the entry for a list, with the line of the `place`, which may be its title."""
    if not place:
        return named(entry)
    text, start, end = entry.text, place.start, place.end
    line, rest = text.rfind("\n", 0, start) + 1, text[end:].partition("\n")[0]
    if entry.level and not line:
        line = title_start(entry)
        rest = text[end : line + len(entry.title)]
    before, words, after = (
        re.sub(r"\s+", " ", links_as_shown(part))
        for part in (text[line:start], text[start:end], rest)
    )
    context = [before.lstrip()[-_CONTEXT:], words[:_CONTEXT], after.rstrip()[:_CONTEXT]]
    return named(entry) | {"context": context, "below": text.count("\n", 0, start)}


def _link_in(source: Entry, entry: Entry, snapshot: Snapshot) -> Mention | None:
    """Return where the first link to the entry stands in the text of `source`."""
    abbreviations = source.document.options.link_abbreviations
    for found in _LINK.finditer(blanked(elements(source.text), CODE)):
        for link in read_links(source.text[found.start() : found.end()], abbreviations):
            end = connections.destination(link, source, snapshot)
            if end is entry or (end and not entry.level and end.document is entry.document):
                return Mention(source, *found.span())
    return None
