"""The tools that find entries: search, find and suggest."""

import re
from typing import Any, Self

from pydantic import Field, model_validator

from org_agent.search.passages import Mark, Marker, Passage
from org_agent.skills.queries import likeness, selection
from org_agent.store import Entry
from org_agent.tools.context import Context, EntryItem, Named
from org_agent.tools.paging import Page, Paged, page
from org_agent.tools.tool import Input, Output, tool

MOST_QUERY = 10_000
# How long a call embeds and learns before it answers. The next one goes on from there.
EMBEDDING_SECONDS = 10
UNEMBEDDED = "Not all is embedded and learnt yet, so a later call may rank better."


class Search(Paged):
    text: str = Field(min_length=1, max_length=MOST_QUERY, description="Words, or a question.")


class Hit(EntryItem):
    passage: str = Field(default="", description="The line of its text that fits best.")


class Hits(Page[Hit]):
    note: str = ""


@tool({"text": "solar panel quote"})
def search(context: Context, call: Search) -> Hits:
    """Find entries in all files by their words and their meaning, the best first."""
    services = context.kernel.services
    note = "" if services.catch_up(EMBEDDING_SECONDS) else UNEMBEDDED
    everything = sum(each.count + 1 for each in context.snapshot.user_documents.values())
    found = likeness.results(context.filter, services, call.text, everything)
    marker = Marker(found.terms)

    def hit(entry: Entry) -> Hit:
        best = marker.best_line(context.filter.text(entry.body, entry))
        return Hit(**context.fields(entry), passage="".join(best.pieces()))

    return Hits(**page(context, call, found.entries, context.key, hit), note=note)


class Find(Paged):
    match: str | None = Field(
        default=None,
        max_length=MOST_QUERY,
        description="A query in Org's match syntax.",
    )
    grep: str | None = Field(
        default=None,
        description="A Python regexp for the entry's own text and its heading line, stars and all."
        " Unless it has a capital letter, it ignores case.",
    )
    under: Named | None = Field(
        default=None, description="Look only below this entry, or in this file."
    )
    order: str | None = Field(
        default=None, min_length=1, description="A property to sort by, as DEADLINE, or -DEADLINE."
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.match or self.grep or self.under or self.order):
            raise ValueError('give at least one of "match", "grep", "under" and "order"')
        return self


@tool({"match": 'SCHEDULED<"<today>"/!', "order": "SCHEDULED"})
def find(context: Context, call: Find) -> Page[Hit]:
    """List the entries that fit all that is given, by default in the order of the files.

    Without "under", a match looks in the agenda files, and a grep alone in all files and archives.
    A grep is a Python regexp, which ignores case unless it has a capital letter.
    """
    top, privacy_filter = context.entry(call.under) if call.under else None, context.filter
    has_capital = any(map(str.isupper, re.sub(r"\\.", "", call.grep or "")))
    pattern = call.grep if has_capital or not call.grep else f"(?i){call.grep}"
    documents = [top.document] if top else context.snapshot.user_documents.values()
    if pattern and not call.match:
        found = list(selection.grep(privacy_filter, pattern, documents))
    else:
        found = selection.select(privacy_filter, call.match or "", [top.file] if top else None)
        if pattern:
            holders = dict.fromkeys(entry.document for entry in found)
            holding = set(selection.grep(privacy_filter, pattern, holders))
            found = [entry for entry in found if entry in holding]
    if top and top.level:
        found = [entry for entry in found if entry is not top and top in entry.lineage()]
    if call.order:
        found = selection.ordered(privacy_filter, found, call.order)

    def hit(entry: Entry) -> Hit:
        text = privacy_filter.text(entry.text, entry) if pattern else ""
        if not (pattern and (first := selection.searcher(pattern)(text))):
            return Hit(**context.fields(entry))
        start = text.rfind("\n", 0, first.start()) + 1
        line = text[start:].partition("\n")[0]
        passage = Passage(line, marks=[Mark(first.start() - start, first.end() - start)])
        return Hit(**context.fields(entry), passage="".join(passage.pieces()))

    return Page[Hit](**page(context, call, found, context.key, hit))


class Suggest(Input):
    text: str = Field(min_length=1, description="What would be captured.")


class Place(EntryItem):
    score: float


class Suggestion(Output):
    places: list[Place] = Field(description="The five best places to file it under.")
    confident: bool = Field(description="Whether the first place is very likely right.")
    scheduled: str | None
    deadline: str | None
    tags: list[str]
    duplicates: list[EntryItem] = Field(description="Up to three entries that say the same.")
    note: str = ""


@tool({"text": "Order brake pads by Friday"})
def suggest(context: Context, call: Suggest) -> Suggestion:
    """Say where a new note could be filed, which dates and tags it means, and if it exists."""
    services = context.kernel.services
    note = "" if services.catch_up(EMBEDDING_SECONDS, ranker=True) else UNEMBEDDED
    answer: dict[str, Any] = next(iter(context.ask_skills("suggest", text=call.text)), {})
    places = [(context.answered(it["entry"]), it["score"]) for it in answer.get("places", ())]
    clues = likeness.clues_of(call.text, context.now)
    twins = likeness.duplicates(context.filter, services, clues)
    return Suggestion(
        places=[Place(**context.fields(it), score=round(score, 2)) for it, score in places if it],
        confident=bool(answer.get("confident")),
        scheduled=answer.get("scheduled"),
        deadline=answer.get("deadline"),
        tags=likeness.tags(context.filter, services, clues),
        duplicates=[context.item(entry) for entry in twins],
        note=note,
    )
