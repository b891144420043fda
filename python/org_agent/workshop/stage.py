"""Run a skill dry: no model is asked, Emacs hears nothing, and nothing is changed."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from org_agent.chain import Chain
from org_agent.decide import Author, Case, Decision, Reason, decide
from org_agent.perceive import Job
from org_agent.plans import Plan
from org_agent.providers.cascade import Cascade
from org_agent.providers.consent import Choice, Consent
from org_agent.signals import Signal
from org_agent.skill.effects import Effects
from org_agent.skill.loaded import Loaded
from org_agent.skill.rules import Judge
from org_agent.skill.source import Handler
from org_agent.store import Snapshot
from org_agent.think.run import Means, think


@dataclass(frozen=True)
class Run:
    """What a handler wanted, and what the kernel's invariants say to each of its plans."""

    effects: Effects
    decisions: list[Decision]
    private: bool

    @property
    def denials(self) -> list[str]:
        denied = (each for each in self.decisions if each.verdict == "deny")
        return [str(reason) for decision in denied for reason in decision.reasons]

    @property
    def idle(self) -> bool:
        effects = self.effects
        done = (effects.signals, effects.notices, effects.answers, effects.notes, effects.lessons)
        return not (self.decisions or effects.soul or any(done))


@cache
def no_models() -> Cascade:
    return Cascade(
        {}, dict, record=lambda _: None, spent_today=int, notify=print, secret=lambda _: None
    )


class _Settled(Consent):
    """No provider is at stake here, but text from a withheld file must still count as private."""

    def __init__(self, withheld: frozenset[str]) -> None:
        self._withheld = withheld

    def choice(self) -> Choice:
        return Choice(withheld=self._withheld)


class Stage:
    """Its methods raise SkillError if the skill does."""

    def __init__(self, means: Means, snapshot: Snapshot, now: datetime) -> None:
        self.snapshot, self.now = snapshot, now
        self.withheld = means.consent.choice().withheld if means.consent else frozenset()
        self.judge = Judge(means.sandbox, means.services, means.env, self.withheld)
        self._means = replace(
            means,
            cascade=no_models(),
            consent=_Settled(self.withheld),
            send=lambda _, chain: chain,
            tools=lambda _, effects: effects.functions() | {"crashed": lambda: None},
        )

    def hears(self, handler: Handler, signal: Signal) -> bool:
        entry, match = signal.entry, handler.match
        fits = not match or (entry is not None and self.snapshot.matches(match, entry))
        return signal.kind in handler.on and fits

    def run(self, loaded: Loaded, handler: Handler, signal: Signal) -> Run:
        job = Job(loaded, handler, signal)
        thought = think(job, self.snapshot, self._means, Chain(), self.now)
        author = Author(handler.skill, handler.may, thought.private)
        decisions = [self._decide(each.plan, author) for each in thought.effects.proposals]
        private = thought.private or any(decision.private for decision in decisions)
        return Run(thought.effects, decisions, private)

    def case(self, plan: Plan, author: Author) -> Case:
        """What rules would be shown of the plan. Raise ValueError if it never gets that far."""
        decision = self._decide(plan, author)
        if decision.verdict == "deny" or not decision.case:
            raise ValueError(f"the gate denies the plan: {'; '.join(map(str, decision.reasons))}")
        return decision.case

    def words(self, loaded: Loaded, case: Case) -> list[Reason]:
        """What this skill's rules say."""
        rules = (handler for handler in loaded.skill.handlers if "plan" in handler.on)
        return [reason for handler in rules for reason in self.judge(loaded, handler, case)]

    def _decide(self, plan: Plan, author: Author) -> Decision:
        return decide(plan, author, self.snapshot, lambda _: (), self.now)
