"""Feeding the store, and asking it."""

from typing import Any

from org_agent.link.server import Refused
from org_agent.link.session import Arguments, Session, method
from org_agent.perceive.events import locate, position
from org_agent.store import OrgSettings


@method
def _configure(session: Session, arguments: Arguments) -> None:
    session.kernel.store.configure(OrgSettings.from_json(arguments["settings"]))
    if session.feed.disk:
        session.feed.disk.load(words=False)


@method
def _ping(session: Session, arguments: Arguments) -> None:
    """Any answer shows that the link holds."""


@method
def _offer(session: Session, arguments: Arguments) -> list[str]:
    return session.feed.wanted(arguments["files"])


@method
def _setup_files(session: Session, arguments: Arguments) -> list[str]:
    documents = session.kernel.store.snapshot().documents.values()
    return sorted({name for document in documents for name in document.setup_files})


@method
def _put_setup_files(session: Session, arguments: Arguments) -> None:
    for name, text in arguments["files"]:
        session.kernel.store.put_setup(name, text)


@method
def _loaded(session: Session, arguments: Arguments) -> None:
    session.feed.forget_the_rest()
    session.load()


@method
def _feed(session: Session, arguments: Arguments) -> bool:
    taken = session.feed.take(arguments)
    if arguments["file"].startswith("home:skills/"):
        session.kernel.snapshot()
    return taken


@method
def _locate(session: Session, arguments: Arguments) -> dict[str, Any] | None:
    entry = locate(arguments["target"], session.kernel.snapshot())
    return position(entry) if entry else None


@method
def _places(session: Session, arguments: Arguments) -> list[list[Any]]:
    snapshot = session.kernel.snapshot()
    entries = (entry for d in snapshot.documents.values() for entry in d.root.subtree())
    return [[e.file, e.line, *e.olp] for e in entries if snapshot.is_refile_target(e)]


@method
def _search(session: Session, arguments: Arguments) -> list[dict[str, Any]]:
    meaning, limit = session.kernel.services.meaning, arguments.get("limit") or 50
    if arguments.get("like"):
        entry = locate(arguments["like"], session.kernel.snapshot())
        if entry is None:
            raise Refused("this entry is not in the files that org-agent reads")
        found = meaning.related(entry, limit)
    else:
        found = meaning.search(arguments["words"], limit)
    return [position(entry) for entry, _ in found]


@method
def _match(session: Session, arguments: Arguments) -> list[list[Any]]:
    try:
        return [[e.file, e.line] for e in session.kernel.store.snapshot().match(arguments["query"])]
    except ValueError as error:
        raise Refused(str(error)) from None
