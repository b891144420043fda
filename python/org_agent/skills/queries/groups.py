"""The query `org.groups`: which unfiled entries share a subject that the tree lacks."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.skills.services import Services
from org_agent.store import Entry

if TYPE_CHECKING:
    from org_agent.search.groups import Group

MOST_ENTRIES = 5_000


def groups(
    privacy_filter: PrivacyFilter, services: Services, entries: Sequence[Entry]
) -> "list[Group]":
    """Return the groups. Private entries count as filed only once the run has read one."""
    from org_agent.search.groups import Grouping  # numpy, which most commands never need

    if len(entries) > MOST_ENTRIES:
        raise ValueError(f"at most {MOST_ENTRIES:,} entries can be grouped, not {len(entries):,}")
    entries = [it for it in dict.fromkeys(entries) if privacy_filter.shows(it) and not it.encrypted]
    unfiled = {each for entry in entries for each in entry.subtree()}
    seen = privacy_filter if privacy_filter.read_private else privacy_filter.narrowed()
    documents = privacy_filter.snapshot.user_documents.values()
    return Grouping(
        entries,
        (entry for document in documents for entry in (document.root, *document.entries)),
        lambda entry: entry not in unfiled and seen.shows(entry),
        lambda entry: seen.text(entry.title, entry),
        services.meaning.index,
    ).groups()
