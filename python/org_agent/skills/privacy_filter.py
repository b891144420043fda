"""What one run of a skill may see. Privacy is enforced here, where data enters a skill.

A public filter, for a run that may reach a provider that is not local, hands over no private
entry by any road. A full filter notes when private text was read or tested, so that whatever
the run makes is private too.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

from org_agent.gate.anchors import COOKIE, label
from org_agent.search.quotations import GENERATED, LINK
from org_agent.skills.sandbox import Exposed
from org_agent.store import Document, Entry, Snapshot, Timestamp
from org_agent.store.links import Link, read_links

_NOTEBOOKS = "home:memory/notes/"


class PrivacyFilter:
    """The filter between the tree and one run. `snapshot.privacy` says what is secret."""

    def __init__(self, snapshot: Snapshot, *, public: bool) -> None:
        self.snapshot, self.public = snapshot, public
        self.is_secret = snapshot.privacy.is_secret
        self.read_private = False
        self._views: dict[Entry, EntryView] = {}

    @property
    def guarded(self) -> bool:
        """Whether it still matters which words are private. Finding that out takes time."""
        return self.public or not self.read_private

    def narrowed(self) -> "PrivacyFilter":
        return PrivacyFilter(self.snapshot, public=True)

    def shows(self, entry: Entry) -> bool:
        return not entry.concealed and not (self.public and self.is_secret(entry))

    def view(self, entry: Entry | None) -> "EntryView | None":
        if entry is None or not self.shows(entry):
            return None
        if entry not in self._views:
            self._views[entry] = EntryView(entry, self)
        return self._views[entry]

    def views(self, entries: Iterable[Entry]) -> "list[EntryView]":
        return [view for entry in entries if (view := self.view(entry))]

    def value(self, value: Any) -> Any:
        """Return a value of the kernel's as a skill gets it, with a view for each entry in it."""
        if value is None or isinstance(value, (str, int)):
            return value
        if isinstance(value, Entry):
            return self.view(value)
        if isinstance(value, list | tuple):
            return [self.value(x) for x in value if not isinstance(x, Entry) or self.shows(x)]
        if isinstance(value, Mapping):
            return {key: self.value(item) for key, item in value.items()}
        return value

    def text(self, text: str, entry: Entry) -> str:
        """Return text of an entry as the run may have it."""
        if self.public:
            return self.censored(text, entry)
        self.read_private |= self.guarded and self.is_telling(text, entry)
        return text

    def is_telling(self, text: str, entry: Entry) -> bool:
        return self.is_secret(entry) or self.censored(text, entry) != text

    def admits(self, entry: Entry, query: str) -> bool:
        """Return whether the run may learn how a match fares on the entry.

        That is reading its words.
        """
        if not self.shows(entry):
            return False
        if not self.guarded or not query or query.startswith("/"):
            return True
        values = (entry.title if key == "ITEM" else entry.get(key) for key in _compared(query))
        telling = self.is_telling("\n".join(filter(None, values)), entry)
        self.read_private |= telling and not self.public
        return not (telling and self.public)

    def censored(self, text: str, entry: Entry) -> str:
        """Return the text without the private words that it quotes.

        A link's words are often its target's title, and a clock table copies headings.
        """
        if ":" not in text and "[[" not in text:
            return text

        def censor(found: re.Match[str]) -> str:
            if found[0].startswith(("[[http://", "[[https://")):
                return found[0]  # Most links are these, and reading one takes time.
            links = read_links(found[0], entry.document.options.link_abbreviations)
            secret = any(self.leads_to_secret(link, entry) for link in links)
            return "[private link]" if secret else found[0]

        def censor_rows(block: re.Match[str]) -> str:
            words = block[0].casefold()
            return "[private table]" if any(t in words for t in self._secret_titles) else block[0]

        # A search censors every entry, and these tests are far quicker than the patterns.
        if "#+" in text:
            text = GENERATED.sub(censor_rows, text)
        if "[[" in text or "id:" in text or "file:" in text or "denote:" in text:
            text = LINK.sub(censor, text)
        return text

    @cached_property
    def _secret_titles(self) -> set[str]:
        """The start of each secret title, as a clock table cuts titles short."""
        documents = self.snapshot.user_documents.values()
        entries = (entry for document in documents for entry in document.root.subtree())
        return {_start(entry.title) for entry in entries if self.is_secret(entry)} - {""}

    def leads_to_secret(self, link: Link, source: Entry) -> bool:
        settings = self.snapshot.settings
        document, search = source.document, link.path
        if link.type in ("id", "denote"):
            # Either may go on to a heading in that file, as id:ID::*Heading does.
            return any(
                self.is_secret(it) or self._finds_secret(it.document, link.search or "")
                for it in self.snapshot.by_id(link.path)
            )
        if link.type == "file":
            given = settings.expand(link.path.replace("\0", ""))
            name = settings.name(settings.path(source.file).parent / given)
            if self.snapshot.privacy.is_secret_file(name):
                return True
            if name not in self.snapshot.documents:
                return False
            document, search = self.snapshot.documents[name], link.search or ""
        elif link.type in ("roam", "org-agent"):
            return bool({_start(link.path), _start(link.description or "")} & self._secret_titles)
        elif link.type not in ("fuzzy", "custom-id"):
            return False
        return self.is_secret(document.root) or self._finds_secret(document, search)

    def _finds_secret(self, document: Document, search: str) -> bool:
        """Return whether a link's search may end at a secret entry of the document."""
        words = search.lstrip("*#").strip()
        return bool(words) and any(
            words.casefold() in entry.text.casefold() or words == entry.olp[-1]
            for entry in document.entries
            if self.is_secret(entry)
        )


@lru_cache(maxsize=64)
def _compared(query: str) -> frozenset[str]:
    """Return the properties that a match compares and that could hold a link."""
    terms = re.findall(r"((?>(?:\w|\\\S)+))([!/]?[<=>])?", query.upper())
    return frozenset(key.replace("\\", "") for key, sign in terms if sign) - {"LEVEL", "TODO"}


def _start(title: str) -> str:
    plain = re.sub(r"\[\[(?:[^\]]*\]\[)?([^\]]*)\]\]", r"\1", COOKIE.sub("", title))
    return " ".join(plain.casefold().split())[:20]


class EntryView(Exposed):
    """An entry as a skill sees it. interface/org.pyi describes each name."""

    _SHAPE = ("level", "line", "todo", "done", "priority", "private", "archived")
    _WORDS = ("title", "file", "tags", "scheduled", "deadline")
    LAZY = (
        *_WORDS,
        *("all_tags", "body", "category", "checkboxes", "children", "clocks", "closed"),
        *("id", "keywords", "label", "links", "olp", "parent", "properties", "reschedules"),
        *("priorities", "refile_target", "state_changes", "tables", "timestamps"),
    )
    METHODS = ("get", "matches", "subtree")

    def __init__(self, entry: Entry, privacy_filter: PrivacyFilter) -> None:
        self.entry, self._privacy_filter = entry, privacy_filter
        # The words of a private entry are fetched when read, so that reading them is noticed.
        self.private = privacy_filter.is_secret(entry)
        telling = privacy_filter.guarded and privacy_filter.is_telling(entry.title, entry)
        self.EAGER = self._SHAPE if telling else self._SHAPE + self._WORDS
        # Thousands may cross at once, and __getattr__ is slow.
        self.level, self.line, self.archived = entry.level, entry.line, entry.archived
        self.todo, self.done, self.priority = entry.todo, entry.done, entry.priority
        if not telling:
            self.title, self.file, self.tags = entry.title, entry.file, list(entry.tags)
            self.scheduled, self.deadline = entry.scheduled, entry.deadline

    def __getattr__(self, name: str) -> Any:
        if name not in self.LAZY:
            raise AttributeError(name)
        return self._plain(getattr(self.read(), name))

    def read(self) -> Entry:
        """Return the entry, for a use that depends on its words, even if it yields none of them."""
        self._privacy_filter.read_private |= self.private
        return self.entry

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._privacy_filter.text(value, self.entry)
        if isinstance(value, Timestamp):
            return value.text
        if hasattr(value, "_asdict"):
            value = value._asdict()
        if isinstance(value, Mapping):
            return {key: self._plain(item) for key, item in value.items()}
        return [self._plain(item) for item in value] if isinstance(value, tuple) else value

    @property
    def parent(self) -> "EntryView | None":
        return self._privacy_filter.view(self.entry.parent)

    @property
    def children(self) -> "list[EntryView]":
        return self._privacy_filter.views(self.entry.children)

    @property
    def label(self) -> str:
        return self._privacy_filter.text(label(self.entry), self.entry)

    @property
    def keywords(self) -> dict[str, tuple[str, ...]]:
        document = self.entry.document
        return {"open": document.todo_keywords, "done": document.done_keywords}

    @property
    def priorities(self) -> tuple[str, ...]:
        return self.entry.document.priorities

    @property
    def refile_target(self) -> bool:
        return self._privacy_filter.snapshot.is_refile_target(self.read())

    @property
    def links(self) -> Any:
        privacy_filter, entry = self._privacy_filter, self.read()
        shown = (
            x
            for x in entry.links
            if not (privacy_filter.public and privacy_filter.leads_to_secret(x, entry))
        )
        return self._plain(tuple(shown))

    def get(self, key: str) -> Any:
        return self._plain(self.read().get(key))

    def matches(self, query: str) -> bool:
        # A run that is to stay public must still be able to ask what it has noted.
        admitted = self.entry.file.startswith(_NOTEBOOKS) or self._privacy_filter.admits(
            self.entry, query
        )
        return self._privacy_filter.snapshot.matches(query, self.entry) and admitted

    def subtree(self) -> "list[EntryView]":
        return self._privacy_filter.views(self.entry.subtree())


def entry_of(value: object, *, read: bool = False) -> Entry:
    """Return the entry behind what skill code has passed as one.

    `read` says that its words are used.
    """
    if not isinstance(value, EntryView):
        raise TypeError(f"an entry is needed here, not {type(value).__name__}")
    return value.read() if read else value.entry
