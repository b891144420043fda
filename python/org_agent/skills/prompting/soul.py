"""Pick the preferences and lessons of SOUL.org that go with one question to a model.

It is plain Org. Under a heading with "lesson" or "reject" in its title, each entry counts only
where its words fit the request. Everything else is a standing preference, and always counts.
"""

import math
import re
from collections import Counter
from itertools import islice

from org_agent.search.folding import COMMON_WORDS, fold
from org_agent.skills.prompting.rendering import EntryRenderer
from org_agent.skills.signal import Signal
from org_agent.skills.soul import FILE
from org_agent.store import Entry

MOST_PREFERENCES = 100
MOST_LESSONS = 5
# Of the latest lessons, this many are considered.
MOST_WEIGHED = 2_000
MOST_SUBJECT = 2_000

_BY_RELEVANCE = re.compile(r"lesson|reject", re.IGNORECASE)
_COMMENT = re.compile(r"(?m)^[ \t]*#(?: .*)?$")
_WORD = re.compile(r"[a-z]{4,}|[^\W\d_a-z]+")


def subject(signal: Signal) -> str:
    """Return what a signal asks for: its texts, and the titles of its entries.

    A routine has none: its entry only says when it runs.
    """
    texts = (value for value in signal.fields.values() if isinstance(value, str))
    titles = (entry.title for entry in signal.entries)
    return "" if signal.kind == "routine" else " ".join((*texts, *titles))[:MOST_SUBJECT]


def guidance(renderer: EntryRenderer, question: str) -> tuple[list[str], list[str]]:
    """Return the user's preferences, and the lessons that fit the question, the closest first."""
    document = renderer.privacy_filter.snapshot.documents.get(FILE)
    standing: list[Entry] = []
    learned: list[Entry] = []
    for entry in filter(renderer.is_harmless, document.entries if document else ()):
        if entry.archived or any(above.commented for above in entry.lineage()):
            continue
        if not _BY_RELEVANCE.search(entry.olp[0]):
            standing.append(entry)
        elif len(entry.olp) > 1:
            learned.append(entry)

    def said(entry: Entry) -> str:
        title = renderer.privacy_filter.text(entry.title, entry)
        body = " ".join(_COMMENT.sub("", renderer.body(entry)).split())
        # A top heading with nothing in it is a section that waits to be filled.
        return f"{title}: {body}" if body else title if len(entry.olp) > 1 else ""

    preferences = list(islice(filter(None, map(said, standing)), MOST_PREFERENCES))
    return preferences, [said(entry) for entry in _closest(learned[-MOST_WEIGHED:], question)]


def _stems(text: str) -> set[str]:
    return {word[:5] for word in _WORD.findall(fold(text)) if word not in COMMON_WORDS}


def _closest(lessons: list[Entry], question: str) -> list[Entry]:
    """Return the lessons that share most words with the question, the rare ones counting most.

    One word in a lesson's text may be chance, so it takes two, or one in its title. Of equals, the
    latest comes first.
    """
    asked = _stems(question) if lessons else set()
    shared = {entry: asked & _stems(f"{entry.title} {entry.body[:2000]}") for entry in lessons}
    counts = Counter(stem for stems in shared.values() for stem in stems)

    def weight(entry: Entry) -> float:
        return sum(math.log(1 + len(lessons) / counts[stem]) for stem in shared[entry])

    def bears(entry: Entry) -> bool:
        return len(shared[entry]) > 1 or bool(shared[entry] & _stems(entry.title))

    return sorted(filter(bears, reversed(lessons)), key=weight, reverse=True)[:MOST_LESSONS]
