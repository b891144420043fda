"""When the user gives a proposal another place, change the edits that went with the old one.

The skills that hear the signal `filing` say which edits go with each of the two places.
"""

from dataclasses import dataclass

from org_agent.core.plans import Fields
from org_agent.gate.anchors import COOKIE
from org_agent.gate.plan import read_plan
from org_agent.gate.positions import locate
from org_agent.loop.kernel import Kernel
from org_agent.skills.signal import Signal
from org_agent.store import Entry

_SECONDS = 10


@dataclass(frozen=True)
class PlaceEdits:
    """Some edits, and whether a skill read private text to make them."""

    edits: list[Fields]
    private: bool = False


def for_place(
    kernel: Kernel, edits: list[Fields], refile: Fields, place: Entry, memo: str
) -> PlaceEdits:
    """Return the plan's edits as they suit the place to which its `refile` is about to lead.

    They stay as they are if the user has changed or dropped one that went with the old place.
    """
    snapshot = kernel.snapshot()
    entry, was = locate(refile["target"], snapshot), locate(refile["to"], snapshot)
    if not (entry and was and memo):
        return PlaceEdits(edits)
    old, new = (_ask(kernel, entry, each, memo) for each in (was, place))
    if not old or not new or old.edits == new.edits:
        return PlaceEdits(edits)
    if not all(_bare(edit) in map(_bare, edits) for edit in old.edits):
        return PlaceEdits(edits)
    replaced = [_bare(edit) for edit in old.edits]
    return PlaceEdits([e for e in edits if _bare(e) not in replaced] + new.edits, new.private)


def for_new_heading(
    kernel: Kernel, insert: Fields, moved: Fields, place: Entry, memo: str
) -> PlaceEdits:
    """Return the `insert` of a heading, with the keyword and the tags that suit it at the place.

    `moved` is the target of an entry that goes under it. Its title stays, but for its cookie.
    """
    entry = locate(moved, kernel.snapshot())
    said = _ask(kernel, entry, place, memo) if entry and memo else None
    if not said or not (new := next((e for e in said.edits if e["op"] == "insert"), None)):
        return PlaceEdits([insert])
    title = " ".join([*COOKIE.sub("", insert["title"]).split(), *COOKIE.findall(new["title"])])
    shape = {"title": title, "todo": new.get("todo"), "tags": new.get("tags", [])}
    return PlaceEdits([insert | shape], said.private)


def _ask(kernel: Kernel, entry: Entry, place: Entry, memo: str) -> PlaceEdits | None:
    chain = kernel.send(Signal("filing", kernel.clock(), entry, {"place": place, "memo": memo}))
    if not chain.wait(_SECONDS) or chain.failures:
        return None
    answers = (answer for answer in chain.answers if isinstance(answer, dict))
    offered = [edit for answer in answers for edit in answer.get("edits") or ()]
    edits = read_plan({"edits": offered}).edits if offered else ()
    return PlaceEdits(
        [edit.model_dump(mode="json", exclude_defaults=True) for edit in edits], chain.private
    )


def _bare(edit: Fields) -> Fields:
    """Return the edit without the line of its target, which may have slid since."""
    return edit | {"target": {k: v for k, v in edit["target"].items() if k != "line"}}
