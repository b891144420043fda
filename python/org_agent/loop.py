"""The loop: Perceive, Think, Decide, Act. It knows no skill by name.

Nothing here recurses. A crash, a denial and a failed edit each become another signal.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from org_agent import notes
from org_agent.act import Outcome, Ticket, act, plan_key
from org_agent.chain import MOST_SIGNALS, Chain
from org_agent.config import Config, shipped
from org_agent.decide import Author, Decision, decide
from org_agent.editor import Editor, EditorError
from org_agent.perceive import perceive
from org_agent.plans import Plan
from org_agent.services import Services
from org_agent.signals import MOST_HOPS, Signal, Value, new_id
from org_agent.skill.effects import Effects, Proposal
from org_agent.skill.library import Library
from org_agent.skill.rules import SkillRules
from org_agent.skill.sandbox import Sandbox
from org_agent.skill.source import SkillError
from org_agent.store import Entry, Snapshot, Store
from org_agent.think.means import gather_means
from org_agent.think.run import Job, Thought, reach, think

# How often a plan is decided again because Emacs had newer text than the store.
MOST_DECISIONS = 4

log = logging.getLogger(__name__)


class Kernel:
    """`attended` says that the editor is a user's own Emacs, not that of the command line."""

    def __init__(
        self,
        config: Config,
        store: Store,
        editor: Editor,
        *,
        attended: bool = False,
        skills: Path | None = None,
        clock: Callable[[], datetime] = datetime.now,
    ) -> None:
        self.config, self.store, self.editor, self.clock = config, store, editor, clock
        self.services = Services(config, store, editor)
        self.sandbox = Sandbox()
        self.library = Library(self.sandbox, skills or shipped("skills"), self._problem)
        self.rules = SkillRules(self.library, self.sandbox, self.services, config.env)
        self.means = gather_means(self, attended=attended)
        # Runs that may wait for a model have their own threads, so they hold up no others.
        self._quick = ThreadPoolExecutor(2, "skill")
        self._slow = ThreadPoolExecutor(4, "model")
        self._acting = threading.Lock()

    def close(self) -> None:
        for pool in (self._quick, self._slow):
            pool.shutdown(wait=False, cancel_futures=True)
        self.services.stop()
        self.sandbox.close()

    def tools(self, job: Job, effects: Effects) -> dict[str, Any]:
        """The functions through which a run says what it wants done."""
        return effects.functions()

    def snapshot(self) -> Snapshot:
        """The tree as it is now, with the skills in it loaded."""
        snapshot = self.store.snapshot()
        self.library.follow(snapshot)
        return snapshot

    def send(self, signal: Signal, chain: Chain | None = None, origin: Job | None = None) -> Chain:
        """Queue a signal for the skills that it is for, and return at once."""
        chain = chain or Chain()
        if signal.hops > MOST_HOPS or not chain.admit():
            if not chain.cancelled.is_set():
                chain.cancelled.set()
                limits = f"{MOST_HOPS} hops or {MOST_SIGNALS} signals"
                self._fail(chain, f"a chain of signals passed {limits} at {signal.kind}")
            return chain
        for job in perceive(signal, self.snapshot(), self.library):
            self._queue(replace(job, origin=origin), chain)
        return chain

    def decide(self, plan: Plan, author: Author) -> Decision:
        return decide(plan, author, self.snapshot(), self.rules, self.clock())

    def submit(self, plan: Plan, author: Author, ticket: Ticket) -> Outcome:
        """The one way to act, whoever made the plan."""
        with self._acting:
            for _ in range(MOST_DECISIONS):
                decision = self.decide(plan, author)
                if not ticket.approved and self._was_rejected(decision):
                    return Outcome("dismissed", decision)
                outcome = act(decision, ticket, self.editor)
                if outcome.files:
                    self.editor.refresh(outcome.files, whole=outcome.status == "stale")
                if outcome.status != "stale":
                    return outcome
                plan = decision.plan
        reason = f"{', '.join(outcome.files)} kept changing while the plan was decided"
        return Outcome("refused", decision, (reason,))

    def _was_rejected(self, decision: Decision) -> bool:
        key, rejected = plan_key(decision.plan), notes.read(self.store.snapshot(), notes.REJECTED)
        return any(note.properties.get("KEY") == key for note in rejected)

    def _queue(self, job: Job, chain: Chain) -> None:
        chain.begin()
        if chain.nested:  # A run waits for this one, and may hold the last thread of a pool.
            threading.Thread(target=self._work, args=(job, chain), daemon=True).start()
        else:
            pool = self._slow if reach(job, self.means).allowed else self._quick
            pool.submit(self._work, job, chain)

    def _work(self, job: Job, chain: Chain) -> None:
        try:
            if not chain.cancelled.is_set():
                thought = think(job, self.snapshot(), self.means, chain, self.clock())
                if not chain.cancelled.is_set():
                    self._carry_out(job, thought, chain)
        except SkillError as error:
            self._crashed(job, error, chain)
        except EditorError as error:
            self._fail(chain, str(error))
        except Exception as error:
            log.exception("%s failed on %s", job.handler.skill, job.signal.kind)
            self._fail(chain, f"the kernel failed in {job.handler.skill}: {type(error).__name__}")
        finally:
            chain.end()

    def _carry_out(self, job: Job, thought: Thought, chain: Chain) -> None:
        effects, private = thought.effects, thought.private
        chain.private |= private and bool(effects.answers)
        chain.answers += effects.answers
        for text in effects.notices:
            self.editor.notify(text)
        for proposal in effects.proposals:
            self._propose(job, thought, proposal, chain)
        for notebook, added, forgotten in (
            (job.handler.skill, effects.notes, effects.forgotten),
            (notes.LESSONS, effects.lessons, []),
        ):
            if added or forgotten:
                kept = [replace(note, private=note.private or private) for note in added]
                notes.write(self.editor, self.snapshot(), self.clock(), notebook, kept, forgotten)
        for kind, fields in effects.signals:
            entry = fields.pop("entry", None)
            about = entry if isinstance(entry, Entry) else None
            self.send(job.signal.follow(kind, fields, entry=about, private=private), chain)
        if effects.retries and job.signal.kind == "plan-denied" and (first := job.origin):
            # The reason goes to the model, so the run is as private as the reason.
            signal = replace(first.signal, private=job.signal.private, hops=job.signal.hops + 1)
            feedback, with_model = str(job.signal.fields["reason"]), effects.retries[0]
            again = Job(
                first.loaded, first.handler, signal, first.attempt + 1, feedback, with_model
            )
            self._queue(again, chain)

    def _propose(self, job: Job, thought: Thought, proposal: Proposal, chain: Chain) -> None:
        skill, signal = job.handler.skill, job.signal
        author = Author(skill, job.handler.may, thought.private, proposal.sure, proposal.asks)
        identity = new_id(self.clock())
        ticket = Ticket(identity, str(signal), chain.approved, proposal.options, proposal.memo)
        outcome = self.submit(proposal.plan, author, ticket)
        chain.outcomes.append(outcome)
        decision = outcome.decision
        private = thought.private or decision.private or any(r.private for r in decision.reasons)
        fields: dict[str, Value] = {"skill": skill, "reason": "; ".join(outcome.reasons)}
        if outcome.status == "denied":
            fields |= {"attempt": job.attempt, "from_model": thought.from_model}
            denial = signal.follow("plan-denied", fields, entry=signal.entry, private=private)
            # Running a handler again would make its other proposals twice.
            self.send(denial, chain, job if len(thought.effects.proposals) == 1 else None)
        elif outcome.status == "refused":
            self._problem(f"Not done: {fields['reason']}")
            self.send(signal.follow("edit-failed", fields, entry=signal.entry, private=True), chain)

    def _crashed(self, job: Job, error: SkillError, chain: Chain) -> None:
        self._fail(chain, str(error))
        if job.signal.kind != "skill-crash":
            fields: dict[str, Value] = {
                "skill": job.handler.skill,
                "signal": job.signal.kind,
                "line": error.line,
                "reason": error.message,
                "traceback": error.traceback,
            }
            crash = job.signal.follow(
                "skill-crash", fields, entry=job.signal.entry, private=error.private
            )
            self.send(crash, chain, job)

    def _fail(self, chain: Chain, text: str) -> None:
        chain.failures.append(text)
        self._problem(text)

    def _problem(self, text: str) -> None:
        self.editor.notify(text, problem=True)
