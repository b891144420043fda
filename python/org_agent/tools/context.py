"""Who calls a tool, what they may see, and how an entry is named to them and by them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, TypedDict

from pydantic import BeforeValidator, Field

from org_agent.core.phrasing import did_you_mean
from org_agent.core.plans import CALLER, Target, caller_of
from org_agent.gate import anchors, refs
from org_agent.gate.decide import Author
from org_agent.gate.edits import EDITS, SKILL_EDITS
from org_agent.gate.outcome import Outcome
from org_agent.loop.kernel import Kernel
from org_agent.skills import soul
from org_agent.skills.chain import Chain
from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.skills.signal import FieldValue, Signal
from org_agent.store import Entry
from org_agent.store.settings import HOME
from org_agent.tools.public_tree import PublicTree
from org_agent.tools.tool import Output, Tool, ToolError

# A page ends early once it has about so many characters.
PAGE_CHARACTERS = 60_000


@dataclass(frozen=True)
class Caller:
    """Who calls: the `author` of its plans, with the `cause` that the journal gives for them.

    Only a local model is not `public`. It may also replace the plans that it `revises`. A call
    that Emacs's end has cut short comes `again` with the same `plan_id`, and makes no second plan.
    """

    author: Author
    cause: str = "the tool propose"
    public: bool = True
    page_characters: int = PAGE_CHARACTERS
    revises: tuple[str, ...] = ()
    plan_id: str | None = None
    again: bool = False

    @classmethod
    def outside(
        cls, name: str, label: str | None = None, may: Sequence[str] | None = None
    ) -> "Caller":
        """Return an agent or a script outside, which by default `may` use every edit of entries.

        Its rights go by the `name`. The `label` is what it calls itself.
        """
        words = [name] if label in (None, name) else [name, str(label)]
        if not all(re.fullmatch(r"\w[\w.-]{0,39}", word) for word in words):
            raise ToolError("a caller's name is up to 40 letters, digits, dots and hyphens")
        edits = tuple(op for op in EDITS if op not in SKILL_EDITS)
        for op in set(may or ()) - set(edits):
            raise ToolError(f'"{op}" is not an edit{did_you_mean(op, edits)}')
        return cls(Author(CALLER + "/".join(words), edits if may is None else tuple(may)))

    def tools(self, table: Mapping[str, Tool]) -> dict[str, Tool]:
        """Return the tools that it is offered. With no edits, those about plans are of no use."""
        unused = () if self.author.may else ("check", "propose", "status")
        return {name: tool for name, tool in table.items() if name not in unused}

    def made(self, skill: str) -> bool:
        """Return whether a plan of that skill or caller is this one's own."""
        own = self.author.skill
        return (caller_of(skill) == caller_of(own)) if caller_of(own) else skill == own


def _as_target(value: object) -> object:
    if isinstance(value, str):
        return {"file" if value.endswith(".org") else "ref": value}
    return value


# An entry as a tool takes it. A bare string is a ref, or the name of an Org file.
Named = Annotated[Target, BeforeValidator(_as_target)]


class EntryItem(Output):
    """An entry or a file, as tools give it."""

    ref: str = Field(description='Names it in later calls, as the target {"ref": …}.')
    file: str
    title: str
    olp: list[str] = Field(
        default=[], description="The titles from the top of its file down to it."
    )
    todo: str | None = None
    priority: str | None = None
    tags: list[str] = Field(default=[])
    scheduled: str | None = None
    deadline: str | None = None
    closed: str | None = None
    properties: dict[str, str] = Field(default={})


class EntryFields(TypedDict):
    """The fields of an EntryItem, for an item that has others beside them."""

    ref: str
    file: str
    title: str
    olp: list[str]
    todo: str | None
    priority: str | None
    tags: list[str]
    scheduled: str | None
    deadline: str | None
    closed: str | None
    properties: dict[str, str]


class _CallerFilter(PrivacyFilter):
    """A filter that also hides the agent's own files, all but SOUL.org."""

    def shows(self, entry: Entry) -> bool:
        return super().shows(entry) and (not entry.file.startswith(HOME) or entry.file == soul.FILE)


class Context:
    """What one call of a tool works with: the kernel, the caller and the tree at that moment.

    Afterwards it has the entries that were `shown`, and the `outcomes` of plans by their ids.
    """

    def __init__(self, kernel: Kernel, caller: Caller, tools: Mapping[str, Tool]) -> None:
        self.tools = tools
        self.kernel, self.caller, self.now = kernel, caller, kernel.clock()
        withheld = kernel.resources.choice(for_caller=True).withheld
        self.snapshot = kernel.store.snapshot().withholding(withheld)
        self.filter: PrivacyFilter = _CallerFilter(self.snapshot, public=caller.public)
        self.shown: dict[Entry, None] = {}
        self.outcomes: dict[str, Outcome] = {}

    @cached_property
    def public(self) -> PublicTree:
        return PublicTree(self.filter)

    def entry(self, target: Target) -> Entry:
        """Return the entry that a target names. One that is hidden fails as a missing one does."""
        if target.match is not None or target.new is not None or target.day:
            raise ToolError('name the entry by "ref", by "id", or by "file" and "olp"')
        if target.ref is not None:
            return refs.find(target.ref, self.snapshot, self.filter.shows)
        if target.id is not None:
            names = [entry.file for entry in self.snapshot.by_id(target.id)]
        else:
            names = [anchors.file_name(target, self.snapshot.holding_only([]))]
        tree = self.snapshot.holding_only(filter(None, map(self.public.document, names)))
        return self.public.real(anchors.find(target, tree))

    def key(self, entry: Entry) -> str:
        """Return what tells the entry from every other, from one page to the next."""
        return refs.ref(entry, self.snapshot)

    def fields(self, entry: Entry) -> EntryFields:
        """Return the entry as an item."""

        def shown(text: str) -> str:
            return self.filter.text(text, entry)

        self.shown[entry] = None
        above = [each for each in entry.lineage() if each.level and self.filter.shows(each)]
        return {
            "ref": self.key(entry),
            "file": entry.file,
            "title": shown(entry.title),
            "olp": [shown(each.olp[-1]) for each in reversed(above)],
            "todo": entry.todo,
            "priority": entry.priority,
            "tags": list(entry.tags),
            "scheduled": entry.scheduled,
            "deadline": entry.deadline,
            "closed": entry.closed,
            "properties": {key: shown(value) for key, value in entry.properties.items()},
        }

    def item(self, entry: Entry) -> EntryItem:
        return EntryItem(**self.fields(entry))

    def text(self, top: Entry) -> str:
        """Return the Org text of the entry and of all below it."""
        entries = list(filter(self.filter.shows, top.subtree()))
        self.shown.update(dict.fromkeys(entries))
        return "".join(self.filter.text(entry.text, entry) for entry in entries)

    def ask_skills(self, kind: str, **fields: FieldValue) -> list[Any]:
        """Return what the skills answer to a signal, having seen nothing private."""
        chain = self.kernel.send(Signal(kind, self.now, fields=fields), Chain(public=True))
        chain.wait()
        if chain.failures:
            raise ToolError("a skill failed; the user can see why with M-x org-agent-skills")
        return chain.answers

    def answered(self, anchor: Any) -> Entry | None:
        """Return the entry that a skill has named in its answer, if it is still there."""
        document = self.snapshot.documents.get(anchor["file"])
        entry = document and document.at(anchor.get("line", 0))
        fits = entry and anchors.anchor(entry).hash == anchor.get("hash")
        return entry if entry and fits and self.filter.shows(entry) else None
