"""The kernel's side of the review. Emacs keeps the proposals; here each is decided afresh."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from org_agent.core.plans import USER, Option, PlanError
from org_agent.core.signals import new_id
from org_agent.features.abridged_diff import abridge
from org_agent.features.place_edits import for_new_heading, for_place
from org_agent.gate import anchors
from org_agent.gate.decide import SUGGESTION, Author, Decision
from org_agent.gate.edits import DATE_FIELDS, PLACE_FIELDS
from org_agent.gate.edits.base import SIDES
from org_agent.gate.edits.moves import Refile
from org_agent.gate.plan import Plan, read_plan
from org_agent.gate.positions import locate
from org_agent.gate.result import diff
from org_agent.gate.verdicts import Denied, Outdated
from org_agent.loop.act import Submission, describe
from org_agent.loop.kernel import Kernel
from org_agent.loop.rejections import remember_rejection
from org_agent.skills import notes
from org_agent.skills.signal import FieldValue, Signal
from org_agent.store import Entry

Record = Mapping[str, Any]

MOST_LISTED = 20  # A plan of more edits is big, and is shown by file.
# How many characters of diff go in one message. Escapes may make each several bytes long.
_MOST_DIFF = 1_000_000
# The fields that move an entry to a day. An insert is not among them: its text would be lost.
_SCHEDULING = {"schedule": ("date",), "shift": ("day",)}


def examine(kernel: Kernel, proposal: Record) -> dict[str, Any]:
    """Return the proposal as it stands now, with its `diff`, or its `files` if it is big."""
    try:
        return _examined(proposal, decide_again(kernel, proposal))
    except PlanError as error:
        return {**proposal, "verdict": "deny", "reasons": [str(error)], "diff": ""}


def decide_again(kernel: Kernel, proposal: Record) -> Decision:
    """Return the verdict on the proposal for the tree as it is now, or raise PlanError."""
    return kernel.decide(read_plan(proposal["plan"]), _author(kernel, proposal))


def _examined(proposal: Record, decision: Decision) -> dict[str, Any]:
    record = describe(decision, _submission(proposal))
    record["private"] |= bool(proposal.get("private"))
    summary = record["summary"] or proposal.get("summary")
    room = _MOST_DIFF // max(len(decision.results), 1)
    diffs = {result.after.name: abridge(diff(result), room) for result in decision.results}
    if len(decision.plan.edits) <= MOST_LISTED:
        return record | {"summary": summary, "diff": "".join(diffs.values())}
    edits = edits_by_file(decision.plan)
    files = [
        {"name": name, "edits": edits.get(name, []), "diff": diffs.get(name, "")}
        for name in sorted(edits.keys() | {name for name in diffs if diffs[name]})
    ]
    return record | {"summary": summary, "diff": "", "files": files}


def edits_by_file(plan: Plan) -> dict[str, list[int]]:
    """Return the numbers of the plan's edits, from 0, by the file that their target is in."""
    numbers: dict[str, list[int]] = {}
    made: dict[str | None, str] = {}
    for number, edit in enumerate(plan.edits):
        name = edit.target.file or made.get(edit.target.new, "an unknown file")
        numbers.setdefault(name, []).append(number)
        if known_as := edit.model_dump(mode="json").get("as"):
            made[known_as] = name
    return numbers


def diff_page(kernel: Kernel, proposal: Record, start: int) -> dict[str, Any]:
    """Return a page of the proposal's whole diff, and the `length` and `digest` of all of it."""
    whole = decide_again(kernel, proposal).diff()
    digest = hashlib.sha1(whole.encode(errors="replace")).hexdigest()
    return {"text": whole[start : start + 2 * _MOST_DIFF], "length": len(whole), "digest": digest}


def outdated(kernel: Kernel, proposal: Record) -> bool:
    """Return whether the proposal is stale.

    It is when the user has changed, moved or removed an entry that it is about, and when a day that
    it schedules for has passed while it waited.
    """
    snapshot, made = kernel.store.snapshot(), str(proposal.get("id"))[:8]
    today = f"{kernel.clock():%Y%m%d}"
    try:
        for edit in read_plan(proposal["plan"]).edits:
            if edit.target.hash and not edit.is_place():
                anchors.find(edit.target, snapshot, unchanged=True)
            fields = edit.model_dump() if made < today else {}
            days = [fields.get(name) for name in _SCHEDULING.get(edit.op, ())]
            if any(made <= str(day)[:10].replace("-", "") < today for day in days if day):
                return True
    except Outdated:
        return True
    except (Denied, PlanError):
        pass  # The review shows why.
    return False


def withdrawn(kernel: Kernel, proposal: Record) -> None:
    """Send the signal outdated, so that a skill may think again about an entry that changed."""
    target = read_plan(proposal["plan"]).edits[0].target
    if entry := locate(target.model_dump(exclude_defaults=True), kernel.snapshot()):
        fields = {key: proposal.get(key) for key in ("skill", "why", "memo")}
        kernel.send(
            Signal("outdated", kernel.clock(), entry, fields, bool(proposal.get("derived")))
        )


def amend(kernel: Kernel, proposal: Record, change: Record) -> dict[str, Any]:
    """Return the proposal with another `place` or `date`, or else without its `edit`.

    `edit` is the number of the edit at point, and `drop` may list several to go without. A new
    heading may get another `title` with its place.
    """
    plan = read_plan(proposal["plan"])
    edits: list[Any] = [edit.model_dump(mode="json", exclude_defaults=True) for edit in plan.edits]
    chosen, why = change.get("edit"), plan.why
    if change.get("place"):
        if not (place := locate(change["place"], kernel.snapshot())):
            raise PlanError("that place is no longer there")
        edit = _one(edits, chosen, tuple(PLACE_FIELDS), "has no place to change")
        if edit["op"] == "refile":
            suited = for_place(kernel, edits, edit, place, proposal.get("memo") or "")
            private = suited.private or proposal.get("private")
            edits, proposal = suited.edits, {**proposal, "private": private}
        elif moved := _moved_under(edits, edit):
            if title := change.get("title"):
                edit["title"] = title
            suited = for_new_heading(kernel, edit, moved[0], place, proposal.get("memo") or "")
            edit.update(suited.edits[0])
            proposal = {**proposal, "private": suited.private or proposal.get("private")}
        target = anchors.anchor(place).model_dump(mode="json", exclude_defaults=True)
        edit[PLACE_FIELDS[edit["op"]]] = target
        for side in SIDES:
            edit.pop(side, None)  # It was a child of the other place.
        why = why if _moved_under(edits, edit) else "You chose this place"
        undoubted = [option | {"score": None} for option in proposal.get("options") or ()]
        proposal = {**proposal, "options": undoubted}
    elif change.get("date"):
        _set_date(edits, chosen, change["date"])
    else:
        dropped = set(change.get("drop") or [change["edit"]])
        if len(dropped) >= len(edits):
            what = "its only edit" if len(edits) == 1 else "all of its edits"
            raise PlanError(f"that is {what}; reject the proposal instead")
        edits = [edit for number, edit in enumerate(edits) if number not in dropped]
        # A plan that is denied keeps its summary, which must stay in step with the edits.
        lines = enumerate(proposal.get("summary") or ())
        proposal = {**proposal, "summary": [line for n, line in lines if n not in dropped]}
    amended = read_plan({"why": why, "edits": edits})
    return examine(kernel, {**proposal, "plan": amended.to_json()})


def accept(kernel: Kernel, proposal: Record) -> dict[str, Any]:
    """Apply exactly this plan, unless there is now a reason to ask that the user has not seen."""
    seen = frozenset([SUGGESTION, *(proposal.get("reasons") or ())])
    submission = replace(_submission(proposal), approved=True, seen=seen)
    outcome = kernel.submit(read_plan(proposal["plan"]), _author(kernel, proposal), submission)
    if outcome.status in ("reconsider", "waiting"):
        now = _examined(proposal, outcome.decision)
        if outcome.status == "waiting":
            now["reasons"] = list(outcome.reasons)  # With those that only Emacs finds.
        status = "waiting" if outcome.status == "waiting" else "changed"
        return {"status": status, "reasons": now["reasons"], "proposal": now}
    if outcome.status == "applied":
        record_answer(kernel, "accepted", proposal)
    return {"status": outcome.status, "reasons": outcome.reasons, "unsaved": outcome.unsaved}


def perform(
    kernel: Kernel,
    why: str,
    edits: list[dict[str, Any]],
    memo: str = "",
    *,
    shown: bool = False,
    private: bool = False,
) -> dict[str, Any]:
    """Apply edits that the user has chosen with a command. A target may be a position.

    With `shown`, the command has told the user all that the gate itself would ask about. With
    `private`, the edits hold private text.
    """
    snapshot = kernel.snapshot()
    for edit, name in product(edits, ("target", "to")):
        if "heading" in (edit.get(name) or ()):
            if not (entry := locate(edit[name], snapshot)):
                raise PlanError(f"that entry is no longer in {edit[name]['file']}")
            edit[name] = anchors.anchor(entry).model_dump(exclude_defaults=True)
    plan, author = read_plan({"why": why, "edits": edits}), Author(USER, private=private)
    seen = frozenset(map(str, kernel.decide(plan, author).reasons if shown else ()))
    submission = Submission(
        new_id(kernel.clock()), "your command", approved=True, memo=memo, seen=seen, by_command=True
    )
    outcome = kernel.submit(plan, author, submission)
    reasons = outcome.reasons
    if outcome.status == "waiting":
        reasons += ("it waits for you in M-x org-agent-review",)
    said = {"status": outcome.status, "reasons": reasons, "unsaved": outcome.unsaved}
    return {"id": submission.id, "summary": outcome.decision.summary, **said}


def record_answer(kernel: Kernel, kind: str, record: Record, **more: FieldValue) -> None:
    """Let the skills know what the user made of a plan. One that is turned down stays so."""
    plan, snapshot = read_plan(record["plan"]), kernel.snapshot()
    private = bool(record.get("private"))
    if kind != "accepted" and record.get("skill") != USER:
        summary = record.get("summary") or [plan.why]
        big = len(summary) > MOST_LISTED
        title = f"{len(summary)} edits: {plan.why}" if big else "; ".join(summary)
        note = notes.Note(title, str(more.get("reason") or ""), private=private)
        remember_rejection(plan, note, kernel.editor, snapshot, kernel.clock())
    fields = {key: record.get(key) for key in ("skill", "why", "memo")}
    fields |= {"place": _place(kernel, plan), **more}
    kernel.send(Signal(kind, kernel.clock(), None, fields, private)).wait(timeout=10)


def _place(kernel: Kernel, plan: Plan) -> Entry | None:
    for edit in plan.edits:
        if isinstance(edit, Refile) and edit.to.new is None:
            return locate(edit.to.model_dump(exclude_defaults=True), kernel.snapshot())
    return None


def _author(kernel: Kernel, proposal: Record) -> Author:
    kernel.snapshot()
    loaded = kernel.library.skills.get(proposal["skill"])
    may = {op for handler in loaded.skill.handlers for op in handler.may} if loaded else None
    return Author(proposal["skill"], may, bool(proposal.get("derived")), asks=True)


def _submission(proposal: Record) -> Submission:
    options = tuple(
        Option(
            option["place"],
            option["label"],
            option.get("why") or "",
            bool(option.get("private")),
            option.get("score"),
        )
        for option in proposal.get("options") or ()
    )
    cause, memo = proposal.get("cause") or "", proposal.get("memo") or ""
    return Submission(proposal["id"], cause, options=options, memo=memo)


def _moved_under(edits: list[Any], insert: Any) -> list[Any]:
    """Return the targets of the entries that the plan moves under the heading that it inserts."""
    made = {"new": insert.get("as")}
    return [edit["target"] for edit in edits if edit["op"] == "refile" and edit["to"] == made]


def _one(edits: list[Any], chosen: int | None, ops: tuple[str, ...], lack: str) -> Any:
    """Return the chosen edit if it is one of these, or else the only one that is."""
    if chosen is not None and edits[chosen]["op"] in ops:
        return edits[chosen]
    for op in ops:
        if len(fitting := [edit for edit in edits if edit["op"] == op]) > 1:
            raise PlanError("put point on the edit that you mean")
        if fitting:
            return fitting[0]
    raise PlanError(f"this proposal {lack}")


def _set_date(edits: list[Any], chosen: int | None, date: str) -> None:
    edit = _one(edits, chosen, tuple(DATE_FIELDS), "has no date to change")
    fields = DATE_FIELDS[edit["op"]]
    edit[next(filter(edit.get, fields), fields[0])] = date
