import datetime as _dt
from typing import Any

class Entry:
    """A heading, or a whole file.

    Two values for one entry are equal, unless only one of them came from `org.public`.
    """

    level: int
    """The depth of the heading; 0 for a file."""
    line: int
    """The line of the heading; 0 for a file."""
    todo: str | None
    """The keyword, such as TODO or DONE."""
    done: bool
    """Whether the keyword is one of those that finish a task."""
    priority: str | None
    """The letter in [#A], if one is written."""
    private: bool
    """Whether a private tag or path covers it."""
    archived: bool
    """Whether it is under an ARCHIVE tag or in an archive file."""
    title: str
    """The heading without keyword, priority and tags. For a file, its #+TITLE or its name."""
    file: str
    """The file's name: relative to the Org directory, absolute, or starting with home:."""
    tags: list[str]
    """Its own tags."""
    all_tags: list[str]
    """Its own tags and those that it inherits."""
    scheduled: str | None
    """As written, such as <2031-03-05 Wed 09:00 +1w>."""
    deadline: str | None
    """As written, with its brackets."""
    closed: str | None
    """As written, with its brackets."""
    body: str
    """Its own text after the heading, the planning line and the properties."""
    category: str
    """What the agenda shows it under."""
    id: str | None
    """Its ID property; for a Denote note, its identifier."""
    properties: dict[str, str]
    """Its own properties, with the keys in upper case."""
    parent: Entry
    """The entry above it. Above a top heading is its file, and above a file is None."""
    children: list[Entry]
    """The entries right under it."""
    olp: list[str]
    """The titles from the top of the file down to it, without statistics cookies."""
    label: str
    """The file and the titles, as the user is told of a place."""
    keywords: dict[str, list[str]]
    """The keywords of its file, under "open" and "done"."""
    priorities: list[str]
    """The priorities that its file allows, the highest first."""
    refile_target: bool
    """Whether org-refile-targets offers it as a place."""
    timestamps: list[str]
    """Those of its title, properties and body, as written; not those of planning or clocks."""
    links: list[dict[str, Any]]
    """Each has "type" (id, file, https, fuzzy, ...), "path", "search" and "description"."""
    checkboxes: list[dict[str, Any]]
    """Each has "line", "text", "state" (a space, X or -) and "indent"."""
    tables: list[list[list[str]]]
    """The rows of each table in its body, without the rules between them."""
    clocks: list[dict[str, Any]]
    """Each has "start" and "end", as datetimes. A clock that still runs ends at None."""
    state_changes: list[dict[str, Any]]
    """Each logged change of keyword has "new", "old" and "when", a datetime."""
    reschedules: list[dict[str, Any]]
    """Each logged change of date has "kind" (scheduled or deadline), "was", "when", "removed"."""

    def get(self, key: str) -> str | None:
        """A property, inherited if the user's settings say so."""

    def matches(self, query: str) -> bool:
        """Whether it fits a query in Org's match syntax."""

    def subtree(self) -> list[Entry]:
        """The entry itself, then all below it."""

class Org:
    """The user's tree, read-only. A run that may reach a remote model finds no private entry.

    Each entry that a query returns costs time, so in a large tree let the query do the
    filtering.
    """

    files: list[Entry]
    """Every file, archives included, but not the agent's own."""
    agenda_files: list[Entry]
    """The files of org-agenda-files."""
    notes_file: Entry | None
    """The file of org-default-notes-file, if it exists."""
    public: Org
    """The tree as a remote model may see it. Nothing that is read there makes a run private."""
    stuck_projects: list[Entry] | None
    """What is stuck by the user's org-stuck-projects; None if they have not set it."""
    all_tags: list[str]
    """The tags that any heading has or inherits, or that #+TAGS or org-tag-alist names, sorted."""
    keywords: dict[str, list[str]]
    """The keywords of all files, under "open" and "done"."""

    def find(self, target: dict[str, Any] | Entry) -> Entry | None:
        """The one entry with {"id": ...}, or at {"file": ..., "olp": [titles]}.

        `org.public.find(entry)` is the entry without the words of its links to private ones.
        """

    def match(
        self,
        query: str,
        files: list[Entry] | None = None,
        *,
        having: str | None = None,
        lacking: str | None = None,
        order: str | None = None,
        limit: int | None = None,
    ) -> list[Entry]:
        """The headings that fit a query in Org's match syntax, by default in the agenda files.

        Some heading below each must fit the query `having`, and none the query `lacking`.
        `order` is a property to sort by as text, such as DEADLINE, or -DEADLINE for the
        reverse; entries without it come last.
        """

    def count(
        self,
        query: str,
        files: list[Entry] | None = None,
        *,
        having: str | None = None,
        lacking: str | None = None,
    ) -> int:
        """How many headings `match` would give."""

    def grep(self, pattern: str, files: list[Entry] | None = None) -> list[Entry]:
        """The entries whose own text holds a Python regexp, by default in all files.

        The text starts with the heading line, and ^ and $ match at each line.
        """

    def agenda(self, day: _dt.date, late: int | None = None) -> list[dict[str, Any]]:
        """What Org's agenda and the calendars show for a day. What is late or ahead shows on today.

        Each item has "entry", "kind" (scheduled, deadline or timestamp), "start" and "end"
        (datetimes, or None), "days" (late if positive, ahead if negative), "habit", and the
        "text" of a diary line such as %%(org-anniversary ...).
        An event is a timestamp with the name of its "calendar" (otherwise None), its title as "text",
        and "free" if it takes no time. Its "entry" is a plain heading that no plan can edit.
        What is more than `late` days late is left out, which is much quicker in an old tree.
        """

    def calendar_problems(self, day: _dt.date) -> list[str]:
        """Why that day's events may be incomplete: a calendar is old or cannot be read."""

    def blocked(self, entries: list[Entry]) -> list[dict[str, Any]]:
        """Those of these tasks that must wait for another, in their order.

        Each item has the "entry", and as "by" the first task on the way to it that is not blocked
        itself, or None if that is not known. Open subtasks and ORDERED always count, and what
        blocks a project blocks its steps. Emacs is asked about the rest of org-blocker-hook, such
        as org-edna, but not in a rule or a test; so pass all the tasks at once.
        """

    def clocks(
        self, first: _dt.date, last: _dt.date, match: str | None = None, under: Entry | None = None
    ) -> list[dict[str, Any]]:
        """The time clocked on these days, archives included, as Org's clock table counts it.

        Each item is one clock's part of a day: its "entry", "day", "minutes" and "running",
        and the "start" and "end" of the whole clock.
        """

    def activity(self, first: _dt.date, last: _dt.date) -> list[dict[str, Any]]:
        """What the entries' own logs say of these days, the earliest first.

        Each item has "entry", "kind" (finished, repeated, state or note), "when", the "old" and
        "new" keyword, and the "note".
        """

    def mentions(self, entry: Entry) -> list[Entry]:
        """The other entries that hold its title or an org-roam alias, and do not link to it."""

    def backlinks(self, entry: Entry) -> list[Entry]:
        """The entries that link to this one."""

    def link(self, entry: Entry, origin: Entry) -> str:
        """The target for a link to an entry, to be written in the file of `origin`.

        It is the entry's ID if it has one, and else its file and title; no ID is added. If
        Org could not tell it from an earlier heading, the link leads to the one above it.
        """

    def broken_links(self) -> list[dict[str, Any]]:
        """The id: and file: links that lead nowhere. Files outside the tree are not judged.

        Each has the fields of a link, its "entry", and what is "missing": id, file or heading.
        """

    def shared_ids(self, limit: int | None = None) -> list[list[Entry]]:
        """For each ID that several entries have, those entries."""

    def search(self, text: str, limit: int = 10) -> list[Entry]:
        """Entries by words and by meaning, best first."""

    def related(self, entry: Entry, limit: int = 10) -> list[Entry]:
        """The entries most like this one."""

    def places(
        self,
        subject: Entry | str,
        limit: int = 5,
        origin: Entry | None = None,
        clocked: Entry | None = None,
        inboxes: list[str] | None = None,
    ) -> dict[str, Any]:
        """Where something could be filed: "places", and whether the first is "confident".

        Each place has its "entry", a "score" and the "neighbour" there that explains it.
        `inboxes` names the files and headings, beside the notes file, whose entries are unfiled.
        """

    def groups(self, entries: list[Entry]) -> list[dict[str, Any]]:
        """Among up to 5,000 unfiled entries, those that share a subject which the tree lacks.

        Each group has its "entries" and the "words" that they share. The surest comes first.
        """

    def duplicates(self, subject: Entry | str) -> list[Entry]:
        """Up to three entries that seem to say the same."""

    def tags(self, subject: Entry | str) -> list[str]:
        """Up to three of the user's own tags that would suit it."""

    def dates(self, text: str, now: _dt.datetime | None = None) -> dict[str, str | None]:
        """The dates that a note means, as an edit takes them: "scheduled" and "deadline".

        "scheduled_words" and "deadline_words" are the words that said so. "not_understood" has
        those that seem to set a date and could not be read whole.
        """

    def date(self, words: str, now: _dt.datetime | None = None) -> str | None:
        """Words that are known to be a date, such as "Friday 3pm", as an edit takes them."""

    def period(self, words: str, past: bool = False) -> dict[str, _dt.date | None] | None:
        """The "first" and "last" day of words such as "last week" or "before June", or None.

        An open end is None. With `past`, "Friday" and "June" are the latest ones, not the next.
        """

    def is_roam(self, entry: Entry) -> bool:
        """Whether it is in an org-roam note."""

    def history(self, hours: float) -> list[dict[str, Any]]:
        """The journal's recent plans: "time", "skill", "result", "approved" and "edits"."""
