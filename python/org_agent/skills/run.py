"""One run of one handler on one signal. It changes nothing: it returns what it wants done."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from org_agent.calendars import CalendarSet
from org_agent.core.signals import KINDS
from org_agent.llm.cascade import Cascade
from org_agent.llm.consent import Choice, Consent
from org_agent.skills.chain import Chain
from org_agent.skills.effects import Effects
from org_agent.skills.facts import PastPlan
from org_agent.skills.job import Job
from org_agent.skills.offers import check_offers
from org_agent.skills.privacy_filter import PrivacyFilter
from org_agent.skills.prompting.assignment import Assignment
from org_agent.skills.prompting.looking import ReadingTools
from org_agent.skills.prompting.model import Model, ModelAccess, Unparsed
from org_agent.skills.prompting.rendering import EntryRenderer
from org_agent.skills.queries.agenda import DiaryReader
from org_agent.skills.queries.blocking import BlockerReader
from org_agent.skills.queries.view import OrgView
from org_agent.skills.sandbox import Exposed, Sandbox
from org_agent.skills.services import Services
from org_agent.skills.signal import Signal
from org_agent.skills.source import SkillError
from org_agent.skills.waiting_proposals import WaitingProposals
from org_agent.store import Snapshot


@dataclass(frozen=True)
class RunResources:
    """What a run has to work with. By default it reaches neither Emacs nor another skill.

    `history` lists the plans of the last seconds, and `diary` the days of diary sexps.
    `blockers` asks Emacs what is blocked, and `proposals` what waits in the review.
    `send` starts a chain that the run may wait for.
    `functions` gives those that the run's :MAY: adds to the usual ones. `unparsed` has what each
    syntax-error signal is about, by its id, while a run waits for it. A model may call the `tools`.
    """

    sandbox: Sandbox
    services: Services
    cascade: Cascade
    env: Mapping[str, str]
    consent: Consent | None = None
    history: Callable[[float], list[PastPlan]] = lambda _: []
    diary: DiaryReader = lambda *_: ()
    send: Callable[[Signal, Chain], Chain] = lambda _, chain: chain
    functions: Callable[[Job, Effects], Mapping[str, Any]] = lambda *_: {}
    unparsed: dict[str, Unparsed] = field(default_factory=dict)
    calendars: Callable[[], CalendarSet] = CalendarSet
    blockers: BlockerReader = lambda _: None
    tools: ReadingTools | None = None
    proposals: Callable[[], Sequence[Mapping[str, Any]]] = tuple

    def choice(self, *, for_caller: bool = False) -> Choice:
        """Return what the user allows to be sent to remote providers, or to an outside caller."""
        return self.consent.choice(for_caller=for_caller) if self.consent else Choice()


@dataclass(frozen=True)
class RunResult:
    """What a run wants done, whether it read private text, and whether a model answered it."""

    effects: Effects
    private: bool
    from_model: bool
    assignment: Assignment | None = None


class EventView(Exposed):
    """A signal as a skill sees it: `kind`, `time`, `entry`, `private`, `approved` and more."""

    def __init__(self, signal: Signal, privacy_filter: PrivacyFilter, approved: bool) -> None:
        values = {**signal.fields, "entry": signal.entry, "kind": signal.kind}
        values = {k: _words(v, signal, privacy_filter) for k, v in values.items()}
        values = privacy_filter.value(values) | {"time": signal.time, "private": signal.private}
        values = {"approved": approved} | values
        self.EAGER = tuple(values)
        self.__dict__.update({k: v for k, v in values.items() if k.islower() and k[0] != "_"})


def _words(value: Any, signal: Signal, privacy_filter: PrivacyFilter) -> Any:
    """Return a signal's field without the words of private entries that it links to."""
    if not isinstance(value, str) or not privacy_filter.public:
        return value
    return privacy_filter.text(
        value, signal.entry or privacy_filter.snapshot.scan("signal.org", "").root
    )


def digest(text: object) -> str:
    """Return a short hash of the text. Skills have this as `digest`, in runs and tests alike."""
    return hashlib.sha1(str(text).encode()).hexdigest()[:16]


def model_access(
    job: Job, resources: RunResources, snapshot: Snapshot, choice: Choice | None = None
) -> ModelAccess:
    """Return which providers the run may use. It is settled before any data enters the skill.

    Without the user's `choice`, this is the most that it could use.
    """
    cascade, signal, choice = resources.cascade, job.signal, choice or Choice()
    secret = signal.private or any(map(snapshot.privacy.is_secret, signal.entries))
    local_only = secret or not cascade.remote or bool(choice.pending)
    if not job.handler.uses_model:
        obstacle = "This heading has no prompt."
    elif job.with_model and cascade.available(local_only=local_only):
        obstacle = ""
    elif job.feedback:
        obstacle = f"The model's plan was denied: {job.feedback}."
    elif not job.with_model:
        obstacle = "This run is without a model."
    elif choice.pending and resources.consent and not secret:
        obstacle = resources.consent.report_pending(choice)
    else:
        obstacle = cascade.why_none()
    return ModelAccess(not obstacle, local_only or bool(obstacle), job.feedback, obstacle, secret)


def run_handler(
    job: Job, snapshot: Snapshot, resources: RunResources, chain: Chain, now: datetime
) -> RunResult:
    """Run the handler, or raise SkillError."""
    handler, signal = job.handler, job.signal
    choice = resources.choice(for_caller=chain.public)
    snapshot = snapshot.withholding(choice.withheld)
    access = model_access(job, resources, snapshot, choice)
    if choice.pending and resources.consent and access.allowed and not access.private:
        # A local model stands in, but the user should know why.
        resources.consent.report_pending(choice)
    privacy_filter = PrivacyFilter(snapshot, public=chain.public or not access.local_only)
    access = replace(access, feedback=_words(access.feedback, signal, privacy_filter))
    effects = Effects(handler, privacy_filter)
    org = OrgView(
        privacy_filter,
        resources.services,
        signal.time,
        resources.history,
        resources.diary,
        resources.calendars,
        resources.blockers,
    )

    def repair(unparsed: Unparsed) -> list[Any]:
        fields = {"skill": handler.skill, "reply": unparsed.reply, "reason": unparsed.fault}
        # A local model may have been shown anything, so its reply must stay local too.
        private = (
            access.private
            or privacy_filter.read_private
            or (resources.cascade.remote and not privacy_filter.public)
        )
        error = signal.follow("syntax-error", fields, private=private)
        resources.unparsed[error.id] = unparsed
        try:
            branch = resources.send(error, chain.branch())
            branch.wait()
        finally:
            del resources.unparsed[error.id]
        # What a skill answered from private text must not enter a run that is public.
        return [] if branch.private and privacy_filter.public else branch.answers

    renderer = EntryRenderer(privacy_filter, resources.services, private=access.private)
    unparsed = resources.unparsed.get(signal.id)
    cascade, tools = resources.cascade, resources.tools
    model = Model(job, cascade, access, renderer, chain, org.date, repair, unparsed, tools)
    call = "propose(_event, _org)"
    if handler.defines("trigger"):
        call += " if trigger(_event, _org) else None"
    try:
        names = {
            **effects.functions(),
            **resources.functions(job, effects),
            "proposals": WaitingProposals(resources.proposals, effects, access.private),
            "progress": lambda text: chain.progress(str(text)),
            "settings": job.loaded.settings(resources.env),
            "model": model,
            "digest": digest,
            "_event": EventView(signal, privacy_filter, chain.approved),
            "_org": org,
        }
        effects.collect(resources.sandbox.run(job.loaded.program(handler), call, names, now))
        if signal.kind in KINDS and KINDS[signal.kind].offers:
            check_offers(effects.answers, handler.may)
    except (SkillError, ValueError) as error:
        filename = job.loaded.skill.filename
        fault = (
            error
            if isinstance(error, SkillError)
            else SkillError(filename, handler.line, str(error))
        )
        fault.private = access.private or privacy_filter.read_private
        raise fault from None
    private = access.private or privacy_filter.read_private
    assignment = model.assignment and replace(model.assignment, private=private)
    return RunResult(effects, private, model.answered, assignment)
