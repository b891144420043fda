"""Perceive: find the handlers that a signal is for."""

from org_agent.signals import Signal
from org_agent.skill.library import Library
from org_agent.store import Snapshot
from org_agent.think.run import Job


def perceive(signal: Signal, snapshot: Snapshot, library: Library) -> list[Job]:
    """One job for each handler whose :ON: names the signal and whose :MATCH: fits its entry."""
    entry = signal.entry
    if entry and entry.encrypted:
        return []
    return [
        Job(loaded, handler, signal)
        for loaded, handler in library.handlers(signal.kind)
        if signal.to in (None, handler.skill)
        and (not handler.match or (entry and snapshot.matches(handler.match, entry)))
    ]
