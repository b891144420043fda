"""The related window: what is tied to an entry, and linking two entries."""

from typing import Any, get_args

from org_agent.features import linking, related, review
from org_agent.gate.positions import locate
from org_agent.rpc.server import Refused
from org_agent.rpc.session import Arguments, Session, method
from org_agent.search.connections import is_open
from org_agent.search.worker import urgently
from org_agent.store import Entry, Snapshot


@method
def _related(session: Session, arguments: Arguments) -> dict[str, Any] | None:
    snapshot, meaning = session.kernel.store.snapshot(), session.kernel.services.meaning
    entry = locate(arguments["entry"], snapshot)
    if entry is None or not is_open(entry):
        return None
    with urgently():
        return {
            "entry": related.named(entry),
            "groups": [*related.groups(entry, snapshot, meaning)],
        }


@method
def _link(session: Session, arguments: Arguments) -> dict[str, Any]:
    snapshot = session.kernel.snapshot()
    ids: linking.UseIds = arguments.get("ids") or "never"
    if ids not in get_args(linking.UseIds):
        raise Refused(f"ids is one of {', '.join(get_args(linking.UseIds))}, not {ids}")
    source, entry = (_entry(arguments[end], snapshot) for end in ("from", "to"))
    if (offset := arguments.get("offset")) is None:
        why, made = "You linked a mention", linking.link_mention(source, entry, snapshot, ids)
    else:
        why, made = "You inserted a link", linking.insert_link(source, offset, entry, snapshot, ids)
    # The link's words are private if its entry is, and the user has seen where they go.
    private = snapshot.privacy.is_secret(entry)
    result = review.perform(session.kernel, why, made.edits, shown=private, private=private)
    return result | {"link": made.link, "entry_id": made.id}


def _entry(place: Arguments, snapshot: Snapshot) -> Entry:
    entry = locate(place, snapshot)
    if entry is None or not is_open(entry):
        raise Refused(f"that entry is no longer in {place['file']}")
    return entry
