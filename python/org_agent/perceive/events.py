"""Turn what Emacs reports into a signal, with each entry found in the store."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from org_agent.decide import anchors
from org_agent.decide.verdicts import Denied
from org_agent.plans import Target
from org_agent.signals import KINDS, Signal, Value
from org_agent.store import Entry, Snapshot


def read_event(event: Mapping[str, Any], snapshot: Snapshot, now: datetime) -> Signal | None:
    """None if the event's entry is no longer there. An object among the fields is an entry."""
    if event["kind"] not in KINDS:
        raise ValueError(f"{event['kind']} is not a signal")
    entry = locate(event["entry"], snapshot) if event.get("entry") else None
    if event.get("entry") and entry is None:
        return None
    fields: dict[str, Value] = {}
    for name, value in (event.get("fields") or {}).items():
        if isinstance(value, list):
            fields[name] = tuple(filter(None, (locate(each, snapshot) for each in value)))
        else:
            fields[name] = locate(value, snapshot) if isinstance(value, dict) else value
    time = datetime.fromisoformat(event["time"]) if event.get("time") else now
    return Signal(event["kind"], time, entry, fields, bool(event.get("private")), event.get("to"))


def locate(place: Mapping[str, Any], snapshot: Snapshot) -> Entry | None:
    """The entry at a target, or at a position: a file, a line and the heading's text there.

    The text may have slid since, so the nearest entry with that heading is the one.
    """
    if "heading" not in place:
        try:
            return anchors.find(Target.model_validate(_given(place)), snapshot)
        except Denied:
            return None
    document = snapshot.documents.get(place["file"])
    if document is None or not place["heading"]:
        return document.root if document else None
    heading, line = str(place["heading"]).rstrip(), place["line"]

    def fits(entry: Entry) -> bool:
        return entry.text.partition("\n")[0].rstrip() == heading

    if fits(there := document.at(line)):
        return there
    return min(filter(fits, document.entries), key=lambda e: abs(e.line - line), default=None)


def _given(place: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in place.items() if value is not None}


def position(entry: Entry) -> dict[str, Any]:
    """Where Emacs finds the entry, and what it shows for it."""
    heading = entry.text.partition("\n")[0] if entry.level else None
    shown = {"title": entry.title, "todo": entry.todo, "done": entry.done, "olp": entry.olp}
    return {"file": entry.file, "line": entry.line, "heading": heading, **shown}
