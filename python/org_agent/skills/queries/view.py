"""`org`: the read-only tree that a skill queries. Every entry passes through the privacy filter."""

import datetime as dt
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime
from functools import cache, cached_property
from itertools import islice
from typing import Any

from org_agent.calendars import CalendarSet
from org_agent.core.plans import Target
from org_agent.dates import find_dates, read_period, resolve_date
from org_agent.gate import anchors
from org_agent.gate.verdicts import Denied
from org_agent.skills import notes
from org_agent.skills.privacy_filter import EntryView, PrivacyFilter, entry_of
from org_agent.skills.queries import activity, agenda, clocks, groups, likeness, links, selection
from org_agent.skills.queries.blocking import BlockerReader, Blockers
from org_agent.skills.queries.calendar_items import CalendarItems
from org_agent.skills.sandbox import Exposed
from org_agent.skills.services import Services
from org_agent.store import Entry


class OrgView(Exposed):
    """The object `org` that a skill's code queries. interface/org.pyi describes each name."""

    LAZY = (
        *("agenda_files", "all_tags", "files", "keywords", "notes_file", "public"),
        "stuck_projects",
    )
    METHODS = (
        *("activity", "agenda", "backlinks", "broken_links", "calendar_problems", "clocks"),
        *("blocked", "count", "date", "dates", "groups"),
        *("duplicates", "find", "grep", "history", "is_roam", "link", "match", "mentions"),
        *("period", "places", "related", "search", "shared_ids", "tags"),
    )

    def __init__(
        self,
        privacy_filter: PrivacyFilter,
        services: Services,
        now: datetime,
        history: Callable[[float], list[dict[str, Any]]] = lambda _: [],
        diary: agenda.DiaryReader = lambda *_: (),
        calendars: Callable[[], CalendarSet] = CalendarSet,
        blockers: BlockerReader = lambda _: None,
    ) -> None:
        self._privacy_filter, self._services, self._now = privacy_filter, services, now
        self._history, self._diary, self._read_blockers = history, diary, blockers
        self._blockers = Blockers(privacy_filter, blockers)
        # One run sees the calendars as they were when it first asked.
        self._calendars, self._calendar_items = cache(calendars), CalendarItems(privacy_filter)
        self._snapshot, self._settings = privacy_filter.snapshot, privacy_filter.snapshot.settings

    @property
    def files(self) -> list[EntryView]:
        return self._privacy_filter.views(
            d.root for d in self._privacy_filter.snapshot.user_documents.values()
        )

    @property
    def agenda_files(self) -> list[EntryView]:
        documents = self._snapshot.documents.items()
        return self._privacy_filter.views(
            d.root for n, d in documents if self._settings.is_agenda_file(n)
        )

    @property
    def notes_file(self) -> EntryView | None:
        return self.find({"file": self._settings.notes_file or ""})

    @property
    def all_tags(self) -> list[str]:
        return selection.tags_in_use(self._privacy_filter)

    @property
    def keywords(self) -> dict[str, list[str]]:
        documents = self._snapshot.user_documents.values()
        shown = [each for each in documents if self._privacy_filter.shows(each.root)]
        return {
            "open": list(dict.fromkeys(word for each in shown for word in each.todo_keywords)),
            "done": list(dict.fromkeys(word for each in shown for word in each.done_keywords)),
        }

    @cached_property
    def public(self) -> "OrgView":
        return OrgView(
            self._privacy_filter.narrowed(),
            self._services,
            self._now,
            self._history,
            self._diary,
            self._calendars,
            self._read_blockers,
        )

    @property
    def stuck_projects(self) -> list[EntryView] | None:
        setting = self._settings.stuck_projects
        return (
            self._privacy_filter.views(selection.stuck(self._privacy_filter, setting))
            if setting
            else None
        )

    def is_roam(self, entry: EntryView) -> bool:
        """Return whether the entry is in an org-roam note: a file with an ID in its folder."""
        document = entry_of(entry).document
        return self._settings.is_in_roam_directory(document.name) and bool(document.root.id)

    def find(self, target: dict[str, Any] | EntryView) -> EntryView | None:
        if isinstance(target, EntryView):
            return self._privacy_filter.view(target.entry)
        try:
            return self._privacy_filter.view(
                anchors.find(Target.model_validate(target), self._snapshot)
            )
        except Denied:
            return None

    def match(
        self,
        query: str,
        files: list[EntryView] | None = None,
        *,
        having: str | None = None,
        lacking: str | None = None,
        order: str | None = None,
        limit: int | None = None,
    ) -> list[EntryView]:
        found = selection.select(
            self._privacy_filter, query, _names(files), having, lacking, order, limit
        )
        if order:  # Their order is what was read of them.
            self._privacy_filter.read_private |= any(map(self._privacy_filter.is_secret, found))
        return self._privacy_filter.views(found)

    def count(
        self,
        query: str,
        files: list[EntryView] | None = None,
        *,
        having: str | None = None,
        lacking: str | None = None,
    ) -> int:
        return len(selection.select(self._privacy_filter, query, _names(files), having, lacking))

    def grep(self, pattern: str, files: list[EntryView] | None = None) -> list[EntryView]:
        documents = iter(self._privacy_filter.snapshot.user_documents.values())
        if files is not None:
            documents = iter(dict.fromkeys(entry_of(file).document for file in files))
        return self._privacy_filter.views(selection.grep(self._privacy_filter, pattern, documents))

    def agenda(self, day: dt.date, late: int | None = None) -> list[dict[str, Any]]:
        today = self._now.date()
        items = agenda.agenda(self._privacy_filter, [_day(day)], today, self._diary, late)
        listed: list[dict[str, Any]] = [
            {
                "entry": self._privacy_filter.view(shown.entry),
                "kind": shown.kind,
                "start": shown.start and datetime.combine(day, shown.start),
                "end": shown.end and datetime.combine(day, shown.end),
                "days": shown.days,
                "habit": shown.habit,
                "text": text,
                "calendar": None,
                "free": False,
            }
            for _, shown, text, error in items
            if not error
        ]
        events = agenda.events(self._privacy_filter, [day], self._calendars())
        listed += map(self._calendar_items.item, events)
        return sorted(listed, key=lambda item: item["start"] or datetime.max)

    def calendar_problems(self, day: dt.date) -> list[str]:
        return agenda.calendar_problems(self._privacy_filter, [_day(day)], self._calendars())

    def blocked(self, entries: list[EntryView]) -> Any:
        found = self._blockers.blocked([entry_of(entry) for entry in entries])
        return self._privacy_filter.value([{"entry": entry, "by": by} for entry, by in found])

    def clocks(
        self,
        first: dt.date,
        last: dt.date,
        match: str | None = None,
        under: EntryView | None = None,
    ) -> Any:
        days, top = (_day(first), _day(last)), entry_of(under) if under else None
        found = clocks.clocked(self._privacy_filter, *days, self._now, match, top)
        return self._privacy_filter.value([each._asdict() for each in found])

    def activity(self, first: dt.date, last: dt.date) -> Any:
        found = activity.activity(self._privacy_filter, _day(first), _day(last))
        return self._privacy_filter.value([each._asdict() for each in found])

    def mentions(self, entry: EntryView) -> list[EntryView]:
        found = links.mentions(self._privacy_filter, entry_of(entry, read=True))
        return self._privacy_filter.views(found)

    def broken_links(self) -> list[dict[str, Any]]:
        found = list(links.broken_links(self._privacy_filter))
        self._privacy_filter.read_private |= any(
            self._privacy_filter.is_secret(entry) for entry, _, _ in found
        )
        return [
            {**link._asdict(), "entry": self._privacy_filter.view(entry), "missing": missing}
            for entry, link, missing in found
        ]

    def link(self, entry: EntryView, origin: EntryView) -> str:
        return links.link(self._privacy_filter, entry_of(entry, read=True), entry_of(origin))

    def shared_ids(self, limit: int | None = None) -> list[list[EntryView]]:
        return list(
            map(
                self._privacy_filter.views,
                islice(links.shared_ids(self._privacy_filter), limit),
            )
        )

    def backlinks(self, entry: EntryView) -> list[EntryView]:
        return self._privacy_filter.views(self._snapshot.backlinks(entry_of(entry)))

    def search(self, text: str, limit: int = 10) -> list[EntryView]:
        found = likeness.search(self._privacy_filter, self._services, text, limit)
        return self._privacy_filter.views(found)

    def related(self, entry: EntryView, limit: int = 10) -> list[EntryView]:
        subject = entry_of(entry, read=True)
        found = likeness.related(self._privacy_filter, self._services, subject, limit)
        return self._privacy_filter.views(found)

    def places(
        self,
        subject: EntryView | str,
        limit: int = 5,
        origin: EntryView | None = None,
        clocked: EntryView | None = None,
        inboxes: list[str] | None = None,
    ) -> Any:
        clues = self._clues(subject, origin, clocked)
        keywords = {e.todo for e in clues.entry.subtree() if e.todo} if clues.entry else set()

        def keeps_keywords(place: Entry) -> bool:
            return keywords <= {*place.document.todo_keywords, *place.document.done_keywords}

        ranking = self._services.ranker.rank(
            clues,
            limit=limit,
            inboxes=inboxes,
            eligible=keeps_keywords,
            visible=self._privacy_filter.shows,
            lessons=notes.lessons(self._snapshot, self._privacy_filter.shows),
        )
        places = [
            {"entry": place.entry, "score": float(place.score), "neighbour": place.neighbour}
            for place in ranking.places
        ]
        return self._privacy_filter.value({"places": places, "confident": bool(ranking.confident)})

    def groups(self, entries: list[EntryView]) -> Any:
        unfiled = [entry_of(entry, read=True) for entry in entries]
        found = groups.groups(self._privacy_filter, self._services, unfiled)
        return self._privacy_filter.value([vars(group) for group in found])

    def duplicates(self, subject: EntryView | str) -> list[EntryView]:
        found = likeness.duplicates(self._privacy_filter, self._services, self._clues(subject))
        return self._privacy_filter.views(found)

    def tags(self, subject: EntryView | str) -> list[str]:
        return likeness.tags(self._privacy_filter, self._services, self._clues(subject))

    def dates(self, text: str, now: datetime | None = None) -> dict[str, str | None]:
        found = find_dates(text, now or self._now, self._settings.date_style)
        return asdict(found)

    def date(self, words: str, now: datetime | None = None) -> str | None:
        return resolve_date(words, now or self._now, self._settings.date_style)

    def period(self, words: str, past: bool = False) -> dict[str, dt.date | None] | None:
        found = read_period(words, self._now, self._settings.date_style, past=past)
        return {"first": found.first, "last": found.last} if found else None

    def history(self, hours: float) -> list[dict[str, Any]]:
        return self._history(hours * 3600)

    def _clues(
        self,
        subject: EntryView | str,
        origin: EntryView | None = None,
        clocked: EntryView | None = None,
    ) -> Any:
        known = subject if isinstance(subject, str) else entry_of(subject, read=True)
        others = (entry_of(view) if view else None for view in (origin, clocked))
        return likeness.clues_of(known, self._now, *others)


def _day(value: object) -> dt.date:
    if not isinstance(value, dt.date) or isinstance(value, datetime):
        raise TypeError(f"this query needs a date, not {type(value).__name__}")
    return value


def _names(files: list[EntryView] | None) -> list[str] | None:
    return None if files is None else [entry_of(file).file for file in files]
