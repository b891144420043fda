"""The queries that go by words and meaning: search, related entries, duplicates and tags."""

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING

from org_agent.search.folding import words
from org_agent.search.lookup import Results, look_up
from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.skills.services import Services
from org_agent.store import Entry

if TYPE_CHECKING:
    from org_agent.filing import Clues

_STEM = 5


def search(privacy_filter: PrivacyFilter, services: Services, text: str, limit: int) -> list[Entry]:
    """Return the entries that have the words or mean the same, the best first."""
    return results(privacy_filter, services, text, limit).entries


def results(privacy_filter: PrivacyFilter, services: Services, text: str, limit: int) -> Results:
    """Return those entries, with the terms that found them."""
    return look_up(services.meaning, text, limit, _visible(privacy_filter, text))


def related(
    privacy_filter: PrivacyFilter, services: Services, entry: Entry, limit: int
) -> list[Entry]:
    return [other for other, _ in services.meaning.related(entry, limit, privacy_filter.shows)]


def duplicates(privacy_filter: PrivacyFilter, services: Services, clues: "Clues") -> list[Entry]:
    visible = _visible(privacy_filter, clues.text)
    return [entry for entry, _ in services.ranker.duplicates(clues, visible)]


def tags(privacy_filter: PrivacyFilter, services: Services, clues: "Clues") -> list[str]:
    # Tags come back as bare words, which no view would notice as private.
    found = services.ranker.tags(clues, lambda entry: not privacy_filter.is_secret(entry))
    return [tag for tag, _ in found]


def clues_of(
    subject: Entry | str, now: datetime, origin: Entry | None = None, clocked: Entry | None = None
) -> "Clues":
    """Return what the ranker is told of an entry, or of a text that is not yet one."""
    from org_agent.filing import Clues  # numpy, which most commands never need

    entry = None if isinstance(subject, str) else subject
    text = f"{entry.title}\n{entry.body}" if entry else str(subject)
    own_tags = entry.tags if entry else ()
    return Clues(text, tags=own_tags, entry=entry, origin=origin, clocked=clocked, now=now)


def stems(text: str) -> set[str]:
    """Return the beginning of each word, by which two forms of a word are roughly equal."""
    return {word[:_STEM] for word in words(text)}


def _visible(privacy_filter: PrivacyFilter, text: str) -> Callable[[Entry], bool]:
    """Return a test for a hit. The index also holds the words of links to private entries.

    Only the words as they are written can hit those: the index tries no guess in a link.
    """
    wanted = stems(text)

    def visible(entry: Entry) -> bool:
        if not privacy_filter.shows(entry):
            return False
        if not privacy_filter.public or (own := entry.text) == (
            shown := privacy_filter.censored(own, entry)
        ):
            return True
        return not wanted & (stems(own) - stems(shown)) and bool(wanted & stems(shown))

    return visible
