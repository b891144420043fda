"""Try a skill on a tree of its own: no Emacs, no model, and nothing is changed."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from org_agent.chain import Chain
from org_agent.config import Config
from org_agent.decide import Author, Case, Decision, Reason, decide
from org_agent.plans import read_plan
from org_agent.services import Services
from org_agent.signals import Signal
from org_agent.skill.effects import Effects, flat, plain
from org_agent.skill.library import Library, Loaded
from org_agent.skill.queries import OrgView
from org_agent.skill.rules import SkillRules
from org_agent.skill.sandbox import Exposed, Program, Sandbox
from org_agent.skill.sight import EntryView, Sight, entry_of
from org_agent.skill.source import SkillError, Test
from org_agent.skill.typecheck import typecheck
from org_agent.store import OrgSettings, Store
from org_agent.think.cascade import Cascade
from org_agent.think.run import Job, Means, think

_NOW = "2031-03-05T09:00"


def check(loaded: Loaded, sandbox: Sandbox) -> int:
    """Type-check the skill and run its tests; return how many there are, or raise SkillError."""
    skill = loaded.skill
    for program in [loaded.program(h) for h in skill.handlers] or [Program(loaded.shared)]:
        typecheck(sandbox, program)
    for connector in skill.connectors:
        try:
            compile(connector.source, connector.filename, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise SkillError(skill.filename, error.lineno or 1, error.msg) from None
    for test in skill.tests:
        _run_test(loaded, test, sandbox)
    return len(skill.tests)


def _run_test(loaded: Loaded, test: Test, sandbox: Sandbox) -> None:
    code = [block for block in test.blocks if block.language == "python"]
    if not any("assert" in block.code for block in code):
        raise SkillError(loaded.skill.filename, test.line, "this test has no Python that asserts")
    try:
        now = datetime.fromisoformat(code[0].arguments.get("now", _NOW))
    except ValueError:
        raise SkillError(code[0].filename, code[0].line - 1, f"write :now like {_NOW}") from None
    files = {
        block.arguments.get("file", "inbox.org"): block.code
        for block in test.blocks
        if block.language == "org"
    }
    trial = Trial(loaded, files, sandbox, now)
    names = {
        "run": trial.run,
        "judge": trial.judge,
        "org": OrgView(trial.sight, trial.means.services, now),
        "settings": loaded.settings({}),
        "digest": lambda text: hashlib.sha1(str(text).encode()).hexdigest()[:16],
    }
    try:
        sandbox.run(Program([*loaded.shared, *code]), "None", names, now)
    except SkillError as error:
        fault = trial.crash or error
        message = f'the test "{test.title}" fails: {fault.message}'
        raise SkillError(fault.filename, fault.line, message, fault.traceback) from None
    finally:
        trial.close()


class _NoEmacs:
    def call(self, method: str, arguments: Mapping[str, Any]) -> Any:
        return None

    def notify(self, text: str, *, problem: bool = False) -> None: ...

    def progress(self, work: str, done: int, total: int) -> None: ...

    def refresh(self, names: Iterable[str], *, whole: bool = False) -> None: ...


class Result(Exposed):
    EAGER = ("edits", "summary", "answers", "notices", "signals", "notes")
    METHODS = ("text",)

    def __init__(self, runs: list[Effects], decisions: list[Decision], sight: Sight) -> None:
        plans = [proposal.plan for effects in runs for proposal in effects.proposals]
        self.edits = [edit.model_dump(mode="json") for plan in plans for edit in plan.edits]
        self.summary = [line for decision in decisions for line in decision.summary]
        self.answers = [answer for effects in runs for answer in effects.answers]
        self.notices = [notice for effects in runs for notice in effects.notices]
        self.signals = [kind for effects in runs for kind, _ in effects.signals]
        self.notes = [note.title for effects in runs for note in effects.notes]
        results = decisions[0].results if decisions else ()
        self._after = sight.snapshot.replacing(result.after for result in results)

    def text(self, name: str) -> str:
        return self._after.documents[name].text


class Judgement(Exposed):
    EAGER = ("verdict", "reasons")

    def __init__(self, said: list[Reason]) -> None:
        words = {reason.verdict for reason in said}
        self.verdict = next((word for word in ("deny", "ask", "allow") if word in words), None)
        self.reasons = [reason.text for reason in said]


class Trial:
    """`crash` is the fault of a run that raised, with its own line."""

    def __init__(
        self, loaded: Loaded, files: Mapping[str, str], sandbox: Sandbox, now: datetime
    ) -> None:
        self.crash: SkillError | None = None
        self._loaded, self._now = loaded, now
        self._store = Store(OrgSettings(directory="/org", home="/home", notes_file="inbox.org"))
        for name, text in files.items():
            self._store.put(name, text)
        self.sight = Sight(self._store.snapshot(), public=False)
        config = Config(Path("/home"), None, {"ORG_AGENT_EMBEDDING_MODEL": "none"})
        services = Services(config, self._store, _NoEmacs())
        cascade = Cascade(
            {}, dict, record=lambda _: None, spent_today=int, notify=print, secret=lambda _: None
        )
        self.means = Means(
            sandbox, services, cascade, {}, lambda _, chain: chain, lambda _, e: e.functions()
        )
        self._rules = SkillRules(Library(sandbox, None, print), sandbox, services, {})

    def close(self) -> None:
        self.means.services.stop()
        self._store.close()

    def run(self, kind: str, entry: EntryView | None = None, **fields: Any) -> Result:
        snapshot, about = self.sight.snapshot, entry_of(entry) if entry else None
        signal = Signal(kind, self._now, about, {k: flat(v) for k, v in fields.items()})
        runs, decisions = [], []
        for handler in self._loaded.skill.handlers:
            fits = not handler.match or (about and snapshot.matches(handler.match, about))
            if kind not in handler.on or not fits:
                continue
            try:
                job = Job(self._loaded, handler, signal)
                thought = think(job, snapshot, self.means, Chain(), self._now)
            except SkillError as error:
                self.crash = error
                raise ValueError(error.message) from None
            runs.append(thought.effects)
            author = Author(handler.skill, handler.may, thought.private)
            for proposal in thought.effects.proposals:
                decision = decide(proposal.plan, author, snapshot, lambda _: (), self._now)
                decisions.append(_undenied(decision))
        return Result(runs, decisions, self.sight)

    def judge(self, edits: list[Any], sure: bool = False) -> Judgement:
        said: list[Reason] = []

        def rules(case: Case) -> list[Reason]:
            for handler in self._loaded.skill.handlers:
                if "plan" in handler.on:
                    said.extend(self._rules.judge(self._loaded, handler, case))
            return []

        plan, author = read_plan({"edits": plain(edits)}), Author("test", sure=sure)
        _undenied(decide(plan, author, self.sight.snapshot, rules, self._now))
        return Judgement(said)


def _undenied(decision: Decision) -> Decision:
    if decision.verdict == "deny":
        raise ValueError(f"the gate denies the plan: {'; '.join(map(str, decision.reasons))}")
    return decision
