"""Routines, and the links in their reports. Emacs has the timer; the kernel tells it when."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any
from weakref import WeakKeyDictionary

from org_agent.chain import Chain
from org_agent.commands import review
from org_agent.config import ConfigError
from org_agent.link.server import Refused
from org_agent.link.session import Arguments, Session, method, on_load
from org_agent.perceive.events import locate, position
from org_agent.routines import deadlines, links, run, template
from org_agent.routines.ledger import LedgerError
from org_agent.routines.routine import Routine, mentions_routines, routines_in
from org_agent.routines.scheduler import Busy, Scheduler, sync_seconds
from org_agent.store import Document, Snapshot

SENSED = ("state-change", "clock-in", "clock-out", "agenda")
_SETTLE_SECONDS = 0.3
_DEADLINES_EVERY = timedelta(hours=1)


class _Desk:
    """One session's scheduler. It sends Emacs the outlook whenever that has changed."""

    def __init__(self, session: Session) -> None:
        self.scheduler = Scheduler(session.kernel, yields=True)
        self.deadlines_seen: datetime | None = None
        self._tell: Callable[..., None] = session.peer.tell
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._closed = False
        self._serial = 0

    def notice(self, name: str, old: Document | None, new: Document | None) -> None:
        if name.startswith("home:skills/") or mentions_routines(new) or mentions_routines(old):
            self.tell_soon()

    def tell_soon(self) -> None:
        with self._lock:
            if self._timer is None and not self._closed:
                self._timer = threading.Timer(_SETTLE_SECONDS, self._tell_now)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._timer:
                self._timer.cancel()

    def outlook(self) -> dict[str, Any]:
        """Of two outlooks that reach Emacs, the one with the higher serial is the later."""
        kernel = self.scheduler.kernel
        with self._lock:
            self._serial += 1
            kernel.snapshot()
            outlook = {
                "serial": self._serial,
                "skills": run.skills(kernel),
                "listening": [kind for kind in SENSED if kernel.library.handlers(kind)],
            }
            try:
                return outlook | self._routines()
            except (LedgerError, ConfigError) as error:
                return outlook | {"problem": str(error)}

    def _routines(self) -> dict[str, Any]:
        scheduler, kernel = self.scheduler, self.scheduler.kernel
        standings, book, now = scheduler.survey(), scheduler.ledger.read(), kernel.clock()
        wakes = [standing.wake for standing in standings if standing.wake]
        if kernel.library.handlers(deadlines.KIND):
            seen = self.deadlines_seen
            wakes.append(seen + _DEADLINES_EVERY if seen and seen <= now else now)
        routines = [
            {
                "position": position(standing.routine.entry),
                "skill": standing.routine.skill,
                "wording": standing.routine.wording,
                "text": scheduler.asks(standing.routine, book) and standing.routine.text,
                "state": standing.state,
                "why": standing.why,
                "appointment": standing.appointment and f"{standing.appointment:%F %a %R}",
            }
            for standing in standings
        ]
        return {
            "routines": routines,
            "wake": min(wakes).isoformat() if wakes else None,
            "sync": sync_seconds(kernel.config.env),
            "offer": not routines and not book.offered,
        }

    def _tell_now(self) -> None:
        with self._lock:
            self._timer = None
        self._tell("outlook", self.outlook())


_desks: WeakKeyDictionary[Session, _Desk] = WeakKeyDictionary()


@on_load
def _open_desk(session: Session) -> None:
    desk = _desks[session] = _Desk(session)
    session.closing.callback(_desks.pop, session)
    session.closing.callback(desk.close)
    session.kernel.store.subscribe(desk.notice)
    session.kernel.store.follow_settings(desk.tell_soon)
    desk.tell_soon()


@contextmanager
def _scheduling(session: Session) -> Iterator[Scheduler]:
    try:
        yield _desks[session].scheduler
    except (LedgerError, ConfigError) as error:
        raise Refused(str(error)) from None
    except Busy:
        raise Refused("a routine is running; try again when it has ended") from None


def _told(session: Session, done: run.Run | None) -> dict[str, Any]:
    ran = done and {
        "name": done.name,
        "report": done.report,
        "failure": done.failure or None,
        "problem": done.problem or None,
        "waiting": sum(outcome.status == "waiting" for outcome in done.chain.outcomes),
    }
    return {"run": ran, "outlook": _desks[session].outlook()}


@method
def _routines(session: Session, _: Arguments) -> dict[str, Any]:
    return _desks[session].outlook()


@method
def _tick(session: Session, _: Arguments) -> dict[str, Any]:
    """One routine at a time, so that each waits for a pause in the user's typing."""
    with _scheduling(session) as scheduler:
        try:
            done = scheduler.step(Chain())
        except Busy:
            done = None
        if done is None:
            _desks[session].deadlines_seen = session.kernel.clock()
            deadlines.announce(session.kernel, scheduler.ledger)
        return _told(session, done)


@method
def _run_skill(session: Session, arguments: Arguments) -> dict[str, Any]:
    with _scheduling(session) as scheduler:
        if not arguments.get("entry"):
            return _told(session, scheduler.run_skill(arguments["skill"], Chain()))
        entry = locate(arguments["entry"], session.kernel.snapshot())
        routine = next((each for each in scheduler.routines() if each.entry is entry), None)
        if routine is None:
            raise Refused("that entry is not a routine in an agenda file")
        if scheduler.asks(routine, scheduler.ledger.read()):
            raise Refused(f"{routine} is not approved; M-x org-agent-approve-routines shows it")
        return _told(session, scheduler.run_now(routine, Chain()))


@method
def _approve_routine(session: Session, arguments: Arguments) -> dict[str, Any]:
    with _scheduling(session) as scheduler:
        if not scheduler.approve(arguments["wording"]):
            raise Refused("that routine has been reworded since it was shown; look at it again")
    return _desks[session].outlook()


@method
def _routines_edited(session: Session, arguments: Arguments) -> None:
    """Emacs tells, in order, what it found in files and what the user then left in them."""
    snapshot = session.kernel.store.snapshot()
    with _scheduling(session) as scheduler, scheduler.ledger.change() as book:
        for edit in arguments["edits"]:
            for routine in _read(edit, snapshot):
                (book.written if edit["written"] else book.found)(routine)
    _desks[session].tell_soon()


def _read(edit: Arguments, snapshot: Snapshot) -> list[Routine]:
    keywords = f"#+TODO: {' '.join(edit['keywords'] or ())}\n"
    return routines_in(snapshot.scan("edited.org", keywords + edit["text"]))


@method
def _offer_routines(session: Session, _: Arguments) -> list[dict[str, Any]]:
    """The shipped routines that the user does not have. From now on they have been offered."""
    with _scheduling(session) as scheduler, scheduler.ledger.change() as book:
        book.offered = True
        had = {routine.skill for routine in scheduler.routines()}
    return [
        {"skill": r.skill, "title": r.title, "about": r.instruction, "when": _when(r)}
        for r in template.offered(session.kernel.snapshot())
        if r.skill in run.skills(session.kernel) and r.skill not in had
    ]


def _when(routine: Routine) -> str:
    stamp = routine.stamp
    assert stamp and stamp.repeater
    days = f"{stamp.date:%A}s" if stamp.repeater.unit == "w" else "daily"
    return f"{days} at {stamp.start:%R}"


@method
def _add_routines(session: Session, arguments: Arguments) -> None:
    kernel = session.kernel
    with _scheduling(session) as scheduler:
        file, skills = arguments["file"], arguments["skills"]
        edits = template.edits(kernel.snapshot(), file, skills, scheduler.host, kernel.clock())
        outcome = review.perform(kernel, "You chose these routines", edits)
        if outcome["status"] != "applied":
            raise Refused("; ".join(outcome["reasons"]))
        with scheduler.ledger.change() as book:
            for routine in template.offered(kernel.snapshot()):
                if routine.skill in skills:
                    book.approve(routine)


@method
def _follow(session: Session, arguments: Arguments) -> list[dict[str, Any]]:
    """The position for each link's address or plan's target, or why it is `lost`."""
    snapshot = session.kernel.store.snapshot()

    def place(link: str | Arguments) -> dict[str, Any]:
        try:
            entry = (
                links.follow(link, snapshot) if isinstance(link, str) else locate(link, snapshot)
            )
        except ValueError as error:
            return {"lost": str(error)}
        return position(entry) if entry else {"lost": "that entry is no longer there"}

    return [place(link) for link in arguments["links"]]
