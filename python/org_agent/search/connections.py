"""Find the entries that links join to an entry, in both directions."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from org_agent.store import Entry, Snapshot
from org_agent.store.links import Link, entry_keys, link_key
from org_agent.store.settings import HOME

# How many of the links in a subtree are followed.
MOST_FOLLOWED = 200


def is_open(entry: Entry) -> bool:
    """Return whether the entry is the user's own, and not encrypted."""
    return not (entry.encrypted or entry.file.startswith(HOME))


def destination(link: Link, source: Entry, snapshot: Snapshot) -> Entry | None:
    """Return the entry that a link leads to, or None if it leaves the tree or is broken."""
    match link_key(link, source.file, snapshot.settings):
        case ("id", identifier):
            # Of several entries with one ID, the author means the one in the same file.
            holders = source.document.by_id(identifier) or snapshot.by_id(identifier)
            if not (holders and link.search):
                return next(iter(holders), None)
            within = Link("file", "", link.search, None)
            return destination(within, holders[0], snapshot) or holders[0]
        case (kind, name, *words) as key if document := snapshot.user_documents.get(name):
            if kind == "title":
                return document.first_with_title.get(words[0])
            return next((it for it in document.root.subtree() if key in entry_keys(it)), None)
    return None


def outgoing(entry: Entry, snapshot: Snapshot) -> list[Entry]:
    """Return the entries outside the entry's subtree that the links in it lead to."""
    linking = {it for sources in entry.document.link_sources.values() for it in sources}
    sources = sorted((it for it in linking if entry in it.lineage()), key=lambda it: it.line)
    links = ((link, it) for it in sources for link in it.links if "http" not in link.type)
    ends = (destination(link, it, snapshot) for link, it in islice(links, MOST_FOLLOWED))
    return [it for it in dict.fromkeys(ends) if it and is_open(it) and entry not in it.lineage()]


def incoming(entry: Entry, snapshot: Snapshot) -> list[Entry]:
    """Return the entries outside the entry's subtree that link to it."""
    found = snapshot.backlinks(entry)
    if found and entry.id and len(snapshot.by_id(entry.id)) > 1:
        found = [it for it in found if any(links_to(entry, it, snapshot))]
    if entry.level and (note := entry.document.root).id:
        # The store files a link such as denote:ID::*Heading under the whole note.
        searching = (it for it in snapshot.backlinks(note) if "::" in it.text)
        found += [it for it in searching if any(links_to(entry, it, snapshot))]
    return [it for it in dict.fromkeys(found) if is_open(it) and entry not in it.lineage()]


def links_to(entry: Entry, source: Entry, snapshot: Snapshot) -> Iterator[Link]:
    """Yield the links in the text of `source` that lead to the entry."""
    return (link for link in source.links if destination(link, source, snapshot) is entry)


def unconnected(entry: Entry, *linked: list[Entry]) -> Callable[[Entry], bool]:
    """Return a test for an open entry that is not above or below this one, nor `linked`."""
    joined = set(chain(entry.lineage(), *linked))
    return lambda other: is_open(other) and other not in joined and entry not in other.lineage()
