"""The loop: Perceive, Think, Decide, Act. It knows no skill by name.

No skill is called by another. A crash, a denial and a failed edit each become a signal.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from org_agent.core.config import Config, shipped
from org_agent.core.editor import Editor, EditorError
from org_agent.core.signals import MOST_HOPS, new_id
from org_agent.gate.decide import Author, Decision
from org_agent.gate.outcome import Outcome
from org_agent.gate.plan import Plan
from org_agent.llm.consent import Consent
from org_agent.loop import retries, think
from org_agent.loop.act import Submission
from org_agent.loop.decide import Decider
from org_agent.loop.perceive import perceive
from org_agent.loop.submit import Submitter
from org_agent.loop.work_queue import WorkQueue
from org_agent.skills.approvals import Approvals
from org_agent.skills.authoring.dry_run import DryRun
from org_agent.skills.authoring.functions import AuthoringFunctions
from org_agent.skills.authoring.repairs import Repairs
from org_agent.skills.authoring.testing import SkillChecker
from org_agent.skills.chain import Chain
from org_agent.skills.effects import Effects
from org_agent.skills.facts import Diary, History
from org_agent.skills.health import Health
from org_agent.skills.job import CausedSignal, FollowUp, Job, Resubmission
from org_agent.skills.library import Library
from org_agent.skills.prompting.looking import ReadingTools
from org_agent.skills.run import RunResources, RunResult, model_access, run_handler
from org_agent.skills.sandbox import Sandbox
from org_agent.skills.services import Services
from org_agent.skills.signal import Signal
from org_agent.skills.source import SkillError
from org_agent.skills.user_places import UserPlaces
from org_agent.store import Snapshot, Store

log = logging.getLogger(__name__)


class Kernel:
    """The queue and the four stages, for one tree and one Emacs.

    `attended` says that the editor is a user's own Emacs, not that of the command line.
    `tools` makes those with which a skill's model may look at the tree.
    """

    def __init__(
        self,
        config: Config,
        store: Store,
        editor: Editor,
        *,
        attended: bool = False,
        skills: Path | None = None,
        clock: Callable[[], datetime] | None = None,
        tools: Callable[["Kernel"], ReadingTools] | None = None,
    ) -> None:
        self.config, self.store, self.editor, self._attended = config, store, editor, attended
        self.clock = clock = clock or (lambda: store.settings.now())
        self._problem = problem = partial(editor.notify, problem=True)
        self.services, self.sandbox = Services(config, store, editor), Sandbox()
        check = SkillChecker(self.sandbox, config.cache)
        self.library = Library(check, skills or shipped("skills"), problem, Approvals(config.home))
        self.health, self.history, diary = Health(problem), History(editor), Diary(editor)
        cascade = think.open_cascade(config.env, self.library, editor, clock, problem)
        consent = Consent(
            cascade.providers, editor, config.home, lambda: store.settings, attended=attended
        )
        self.resources = RunResources(
            self.sandbox,
            self.services,
            cascade,
            config.env,
            consent,
            self.history.since,
            diary.hits,
            self.send,
            self._functions,
            calendars=self.services.calendars.current,
            blockers=partial(editor.call, "blocked"),
            proposals=lambda: editor.call("proposals", {}) or (),
            tools=tools(self) if tools else None,
        )
        self._repairs = Repairs(self.library, self.health, store, editor, clock)
        self._decider = Decider(self.library, self.health, self.resources, self.history, diary)
        self._submitter = Submitter(self.decide, editor, store, self._repairs)
        self._queue = WorkQueue()

    def close(self) -> None:
        self._queue.close()
        self.services.stop()
        self.sandbox.close()

    def snapshot(self) -> Snapshot:
        """Return the tree as it is now, with the skills in it loaded."""
        self.library.follow(self.store)
        return self.store.snapshot()

    def dry_run(self, snapshot: Snapshot) -> DryRun:
        """Return a way to run skills on the snapshot without changing anything."""
        return DryRun(self.resources, snapshot, self.clock(), self._decider.facts())

    # Perceive

    def send(self, signal: Signal, chain: Chain | None = None, origin: Job | None = None) -> Chain:
        """Queue a signal for the skills that it is for, and return its chain at once."""
        chain = chain or Chain()
        if signal.hops > MOST_HOPS:
            self._fail(chain, f"a chain of signals passed {MOST_HOPS} hops at {signal.kind}")
        elif not chain.cancelled.is_set():
            for job in perceive(signal, self.snapshot(), self.library):
                self._enqueue(replace(job, origin=origin), chain)
        return chain

    # Think

    def _think(self, job: Job, chain: Chain) -> None:
        """Run one job, on a thread of the queue, and carry out what it wants."""
        try:
            if self.health.may_run(job.loaded, chain) and not chain.cancelled.is_set():
                result = run_handler(job, self.snapshot(), self.resources, chain, self.clock())
                self.health.ran(job.loaded, job.handler)
                if not chain.cancelled.is_set():
                    self._carry_out(job, result, chain)
            elif job.signal.to and self.health.is_aside(job.loaded):
                self._fail(chain, f"{job.signal.to} is set aside; see M-x org-agent-skills")
        except SkillError as error:
            self._fail(chain, str(error))
            self._follow_up(self._repairs.crashed(job, error), chain)
        except EditorError as error:
            self._fail(chain, str(error))
        except Exception as error:
            log.exception("%s failed on %s", job.handler.skill, job.signal.kind)
            self._fail(chain, f"the kernel failed in {job.handler.skill}: {type(error).__name__}")
        finally:
            chain.end()

    def _carry_out(self, job: Job, result: RunResult, chain: Chain) -> None:
        for proposal in result.effects.proposals:
            plan, author = proposal.plan, think.author_of(job, result, proposal)
            submission = think.submission_of(job, result, proposal, chain, self.clock())
            self._repairs.record_crash(job, plan)
            outcome = self.submit(plan, author, submission, chain)
            if outcome.status == "reconsider":  # Its entry was edited while the skill thought.
                if again := retries.restart(job, self.store.snapshot()):
                    self._enqueue(again, chain)
                    return
                outcome = self.submit(plan, author, replace(submission, renewable=False), chain)
            chain.outcomes.append(outcome)
            if proposal.replaces and outcome.status in ("waiting", "applied"):
                self.editor.call("withdraw", {"id": proposal.replaces})
            if outcome.status == "refused":
                self._problem(f"Not done: {'; '.join(outcome.reasons)}")
            self._follow_up(think.failure_signals(job, result, outcome), chain)
        think.deliver(job, result, chain, self.editor, self.store, self.clock())
        self._follow_up(think.emitted_signals(job, result), chain)
        self._follow_up(retries.retry(job, result), chain)

    # Decide

    def decide(
        self, plan: Plan, author: Author, snapshot: Snapshot | None = None, *, public: bool = False
    ) -> Decision:
        """Return the gate's verdict on the plan, by default for the tree as it is now.

        If it is to be `public`, the rules see no private calendar event.
        """
        current = self.snapshot()
        return self._decider.decide(plan, author, snapshot or current, self.clock(), public=public)

    # Act

    def submit(
        self, plan: Plan, author: Author, submission: Submission, chain: Chain | None = None
    ) -> Outcome:
        """Decide the plan and act on the verdict. What follows from it joins the chain."""
        outcome = self._submitter.submit(plan, author, submission)
        following = chain or Chain()
        self._follow_up(self._repairs.after(outcome, submission.memo), following)
        if not chain and not self._attended:
            following.wait()  # A command ends when this returns.
        return outcome

    # The queue

    def _follow_up(self, steps: Iterable[FollowUp], chain: Chain) -> None:
        for step in steps:
            match step:
                case Job():
                    self._enqueue(step, chain)
                case CausedSignal(signal, job, origin):
                    if not job or self.health.admit(job.loaded, job.handler, signal, chain):
                        self.send(signal, chain, origin)
                case Resubmission(plan, author, cause):
                    submission = Submission(new_id(self.clock()), cause)
                    chain.outcomes.append(self.submit(plan, author, submission, chain))

    def _enqueue(self, job: Job, chain: Chain) -> None:
        chain.begin()
        work, skill = partial(self._think, job, chain), job.handler.skill
        slow = model_access(job, self.resources, self.store.snapshot()).allowed
        if not self._queue.start(work, skill, slow=slow, awaited=chain.nested):
            chain.end()

    def _fail(self, chain: Chain, text: str) -> None:
        chain.failures.append(text)
        self._problem(text)

    def _functions(self, job: Job, effects: Effects) -> dict[str, Any]:
        library, services = self.library, self.services
        authoring = AuthoringFunctions(library, services, self.dry_run, job, effects)
        user_places = UserPlaces(library, self.dry_run, job, effects.privacy_filter)
        return authoring.functions() | {"user_places": user_places}
