"""Feeding the store, and asking it."""

from collections import Counter
from typing import Any

from org_agent.features.links import follow
from org_agent.gate.positions import locate, position
from org_agent.rpc.server import Refused
from org_agent.rpc.session import Arguments, Session, method
from org_agent.search.lookup import look_up
from org_agent.search.passages import Marker
from org_agent.store import Entry, OrgSettings


@method
def _configure(session: Session, arguments: Arguments) -> None:
    session.kernel.store.configure(OrgSettings.from_json(arguments["settings"]))
    if session.feed.disk:
        session.feed.disk.load(quick=True)


@method
def _ping(session: Session, arguments: Arguments) -> None:
    """Do nothing. Any answer shows that the link holds."""


@method
def _offer(session: Session, arguments: Arguments) -> list[str]:
    return session.feed.wanted(arguments["files"])


@method
def _setup_files(session: Session, arguments: Arguments) -> list[str]:
    store = session.kernel.store
    for name, text in arguments.get("files") or ():
        store.put_setup(name, text)
    documents = store.snapshot().documents.values()
    return sorted({name for document in documents for name in document.setup_files})


@method
def _loaded(session: Session, arguments: Arguments) -> None:
    session.feed.forget_the_rest()
    session.load()


@method
def _feed(session: Session, arguments: Arguments) -> bool:
    return session.take_change(arguments)


@method
def _locate(session: Session, arguments: Arguments) -> list[dict[str, Any]]:
    """Return the position for each plan's target or link's address, or why it is `lost`."""
    snapshot = session.kernel.store.snapshot()

    def place(named: str | Arguments) -> dict[str, Any]:
        try:
            entry = follow(named, snapshot) if isinstance(named, str) else locate(named, snapshot)
        except ValueError as error:
            return {"lost": str(error)}
        return position(entry) if entry else {"lost": "that entry is no longer there"}

    return [place(named) for named in arguments["entries"]]


@method
def _places(session: Session, arguments: Arguments) -> list[list[Any]]:
    snapshot = session.kernel.snapshot()
    entries = (entry for d in snapshot.documents.values() for entry in d.root.subtree())
    return [[e.file, e.line, *e.olp] for e in entries if snapshot.is_refile_target(e)]


@method
def _tags(session: Session, arguments: Arguments) -> list[str]:
    documents = session.kernel.store.snapshot().user_documents.values()
    used = Counter(tag for d in documents for entry in d.entries for tag in entry.tags)
    return [tag for tag, _ in used.most_common()]


@method
def _search(session: Session, arguments: Arguments) -> list[dict[str, Any]]:
    meaning, limit = session.kernel.services.meaning, arguments.get("limit") or 50
    if arguments.get("like"):
        entry = locate(arguments["like"], session.kernel.snapshot())
        if entry is None:
            raise Refused("this entry is not in the files that org-agent reads")
        found, marker = [other for other, _ in meaning.related(entry, limit)], Marker([])
    else:
        results = look_up(meaning, arguments["words"], limit, typing=bool(arguments.get("typing")))
        found, marker = results.entries, Marker(results.terms)
    with meaning.ahead():
        return [position(entry) | _marked(entry, marker) for entry in found]


def _marked(entry: Entry, marker: Marker) -> dict[str, Any]:
    """Return a hit's title and passage in pieces, and how many lines below its start that is."""
    heading = bool(entry.level)
    text = "" if entry.encrypted else entry.text.partition("\n")[2] if heading else entry.text
    best = marker.best_line(text)
    return {
        "marked_title": marker.readable(entry.title).pieces(),
        "passage": marker.readable(best.line).pieces(),
        "passage_offset": best.number + heading if best.marks else None,
    }


@method
def _match(session: Session, arguments: Arguments) -> list[Any]:
    try:
        found = session.kernel.store.snapshot().match(arguments["query"])
        return [position(e) if arguments.get("positions") else [e.file, e.line] for e in found]
    except ValueError as error:
        raise Refused(str(error)) from None
