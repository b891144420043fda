"""The function `proposals`: the proposals that wait in the review, as one run may see them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from org_agent.core.plans import PlanError
from org_agent.gate import anchors
from org_agent.gate.edits import Edit
from org_agent.gate.plan import read_plan
from org_agent.gate.verdicts import Denied
from org_agent.skills.effects import Effects

Record = Mapping[str, Any]


@dataclass(frozen=True)
class WaitingProposals:
    """The function for one run. `stored` gives Emacs's records; `private` says that the signal is.

    It notes in the `effects` which of them are the skill's own, and so may be replaced.
    """

    stored: Callable[[], Sequence[Record]]
    effects: Effects
    private: bool

    def __call__(self) -> list[dict[str, Any]]:
        found = []
        for record in filter(self._may_see, self.stored()):
            try:
                edits = [self._shown(edit) for edit in read_plan(record["plan"]).edits]
            except (Denied, PlanError):
                continue  # It is about to be withdrawn, or names what this run may not see.
            if record["skill"] == self.effects.handler.skill:
                self.effects.replaceable.add(record["id"])
            said = {key: record.get(key) or "" for key in ("id", "skill", "why", "memo")}
            found.append(said | {"edits": edits})
        return found

    def _may_see(self, record: Record) -> bool:
        privacy_filter = self.effects.privacy_filter
        run_is_private = self.private or privacy_filter.read_private
        return not record.get("private") or (run_is_private and not privacy_filter.public)

    def _shown(self, edit: Edit) -> dict[str, Any]:
        privacy_filter = self.effects.privacy_filter
        fields = edit.model_dump(mode="json", exclude_defaults=True)
        for name, target in edit.targets().items():
            if target.new is None and not target.day:
                unchanged = name == "target" and not edit.is_place()
                entry = anchors.find(target, privacy_filter.snapshot, unchanged=unchanged)
                if not (view := privacy_filter.view(entry)):
                    raise Denied("the entry has become private")
                fields[name] = view
        return fields
