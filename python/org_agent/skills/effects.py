"""What a run of a skill wants done. Nothing happens until the run has ended well."""

from dataclasses import dataclass, field
from typing import Any

from org_agent.core.plans import Option
from org_agent.core.signals import KINDS
from org_agent.gate.anchors import anchor, label
from org_agent.gate.plan import Plan, read_plan
from org_agent.skills import notes
from org_agent.skills.notes import Note
from org_agent.skills.privacy_filter import EntryView, PrivacyFilter, entry_of
from org_agent.skills.sandbox import Exposed
from org_agent.skills.signal import FieldValue
from org_agent.skills.source import Handler

MOST_EFFECTS = 5_000
MOST_PROPOSALS = 50


@dataclass(frozen=True)
class ProposedPlan:
    """A plan from a run, not yet decided. `memo` returns with the user's answer.

    It `replaces` the waiting proposal with that id.
    """

    plan: Plan
    options: tuple[Option, ...] = ()
    sure: bool = False
    memo: str = ""
    asks: bool = False
    replaces: str | None = None


class _Proposed(Exposed):
    """A proposal as skill code holds it, with nothing in it that the code can read."""

    def __init__(self, proposal: ProposedPlan) -> None:
        self.proposal = proposal


def plain(value: Any) -> Any:
    """Return data from the sandbox as JSON values, with a plan's target for each entry in it."""
    if isinstance(value, EntryView):
        return anchor(value.entry).model_dump(mode="json", exclude_defaults=True)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if value is None or isinstance(value, str | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


@dataclass
class Effects:
    """The functions that skill code calls, and what they have collected."""

    handler: Handler
    privacy_filter: PrivacyFilter
    proposals: list[ProposedPlan] = field(default_factory=list)
    signals: list[tuple[str, dict[str, FieldValue]]] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    lessons: list[Note] = field(default_factory=list)
    soul: list[Note] = field(default_factory=list)
    retries: list[bool] = field(default_factory=list)
    replaceable: set[str] = field(default_factory=set)

    def functions(self) -> dict[str, Any]:
        names = "answer emit forget learn notify proposal recall remember retry"
        return {name: getattr(self, name) for name in names.split()} | {"soul": self._to_soul}

    def collect(self, returned: Any) -> None:
        """Take what propose() returned: nothing, edits, a proposal or several."""
        items = returned if isinstance(returned, list) else [returned]
        if returned and not all(isinstance(item, _Proposed) for item in items):
            items = [self.proposal(items, self.handler.title)]
        self.proposals = [item.proposal for item in items] if returned else []
        if len(self.proposals) > MOST_PROPOSALS:
            raise ValueError(f"one run may make at most {MOST_PROPOSALS} proposals")

    def proposal(
        self,
        edits: list[Any],
        why: str,
        *,
        options: list[dict[str, Any]] | None = None,
        sure: bool = False,
        memo: str = "",
        asks: bool = False,
        replaces: str | None = None,
    ) -> _Proposed:
        if replaces is not None and replaces not in self.replaceable:
            raise ValueError("replaces takes the id of one of this skill's own proposals()")
        places = tuple(map(self._option, options or ()))
        plan = read_plan({"why": why, "edits": plain(edits)})
        return _Proposed(ProposedPlan(plan, places, bool(sure), str(memo), bool(asks), replaces))

    def _option(self, given: dict[str, Any]) -> Option:
        entry, score = entry_of(given["entry"]), given.get("score")
        private, why = self.privacy_filter.is_secret(entry), str(given.get("why") or "")
        return Option(plain(given["entry"]), label(entry), why, private, score and float(score))

    def emit(self, kind: str, **fields: Any) -> None:
        if kind not in self.handler.emits:
            raise ValueError(f"add {kind} to this heading's :EMITS: before sending it")
        if kind in KINDS and (unknown := fields.keys() - {"entry", *KINDS[kind].fields}):
            raise ValueError(f"the signal {kind} has no field {min(unknown)}")
        if fields.get("entry") is not None:
            entry_of(fields["entry"])
        _add(self.signals, (kind, {name: flat(value) for name, value in fields.items()}))

    def notify(self, text: str) -> None:
        _add(self.notices, str(text))

    def answer(self, value: Any) -> None:
        _add(self.answers, plain(value))

    def remember(
        self, title: str, body: str = "", key: str | None = None, **properties: Any
    ) -> None:
        texts = {name: str(value) for name, value in properties.items() if value is not None}
        _add(self.notes, Note(str(title), str(body), key, texts))

    def forget(self, key: str) -> None:
        _add(self.forgotten, str(key))

    def recall(self) -> list[EntryView]:
        return self.privacy_filter.views(
            notes.read(self.privacy_filter.snapshot, self.handler.skill)
        )

    def learn(self, text: str, place: EntryView, good: bool = True) -> None:
        entry = entry_of(place)
        _add(
            self.lessons,
            notes.lesson(str(text), entry, bool(good), self.privacy_filter.is_secret(entry)),
        )

    def _to_soul(self, title: str, body: str = "") -> None:
        if "soul" not in self.handler.may:
            raise ValueError("add soul to this heading's :MAY: before writing to SOUL.org")
        _add(self.soul, Note(str(title), str(body)))

    def retry(self, model: bool = True) -> None:
        _add(self.retries, bool(model))


def _add(collected: list[Any], effect: Any) -> None:
    if len(collected) >= MOST_EFFECTS:
        raise ValueError(f"one run may do this at most {MOST_EFFECTS:,} times")
    collected.append(effect)


def flat(value: Any) -> FieldValue:
    if isinstance(value, list | tuple):
        return tuple(map(entry_of, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return entry_of(value)
