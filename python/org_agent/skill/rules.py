"""Ask the skills' rules about a plan. A rule that cannot give its word denies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from org_agent.decide import Case, Reason
from org_agent.decide.verdicts import Verdict
from org_agent.services import Services
from org_agent.skill.library import Library, Loaded
from org_agent.skill.queries import OrgView
from org_agent.skill.sandbox import Exposed, Sandbox
from org_agent.skill.sight import EntryView, Sight, entry_of
from org_agent.skill.source import Handler, SkillError


class _Said(Exposed):
    def __init__(self, verdict: Verdict, text: str) -> None:
        self.verdict, self.text = verdict, str(text)


class PlanView(Exposed):
    """A plan as a rule sees it. interface.pyi describes each name."""

    EAGER = ("skill", "sure", "private")
    LAZY = ("why", "edits")
    METHODS = ("after",)

    def __init__(self, case: Case, sight: Sight) -> None:
        self._case, self._sight = case, sight
        self.skill, self.sure = case.author.skill, case.author.sure
        self.why, self.private = case.why, case.author.private

    @property
    def edits(self) -> Any:
        return self._sight.value(self._case.edits)

    def after(self, entry: EntryView) -> EntryView | None:
        known = entry_of(entry)
        touched = any(file.file == known.file for file in self._case.after if not file.level)
        return self._sight.view(self._case.after.get(known, None if touched else known))


@dataclass(frozen=True)
class SkillRules:
    """The `Rules` that the gate is given."""

    library: Library
    sandbox: Sandbox
    services: Services
    env: Mapping[str, str]

    def __call__(self, case: Case) -> Iterator[Reason]:
        for name, error in self.library.missing_rules().items():
            yield Reason("deny", f"a rule did not load: {error}", name)
        for loaded, handler in self.library.handlers("plan"):
            yield from self.judge(loaded, handler, case)

    def judge(self, loaded: Loaded, handler: Handler, case: Case) -> Iterator[Reason]:
        targets = (edit["target"] for edit in case.edits)
        if handler.match and not any(case.before.matches(handler.match, e) for e in targets):
            return
        sight = Sight(case.before, public=False)
        try:
            names = {
                "allow": lambda why="": _Said("allow", why or handler.title),
                "ask": lambda why: _Said("ask", why),
                "deny": lambda why: _Said("deny", why),
                "settings": loaded.settings(self.env),
                "_plan": PlanView(case, sight),
                "_org": OrgView(sight, self.services, case.now),
            }
            said = self.sandbox.run(loaded.program(handler), "verify(_plan, _org)", names, case.now)
            words = said if isinstance(said, list) else [] if said is None else [said]
            if not all(isinstance(word, _Said) for word in words):
                raise ValueError(
                    "verify must return allow(), ask(), deny(), a list of them or None"
                )
            if "allow" not in handler.may and any(word.verdict == "allow" for word in words):
                raise ValueError("only a rule with :MAY: allow can let a plan act without asking")
        except SkillError as error:
            words = [_Said("deny", f"a rule failed: {error}")]
        except ValueError as error:
            words = [
                _Said("deny", f"a rule failed: {loaded.skill.filename}:{handler.line}: {error}")
            ]
        for word in words:
            yield Reason(word.verdict, word.text, handler.skill, sight.read_private)
