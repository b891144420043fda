"""One run of one handler on one signal. It changes nothing: it returns what it wants done."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from org_agent.chain import Chain
from org_agent.services import Services
from org_agent.signals import Signal
from org_agent.skill.effects import Effects
from org_agent.skill.library import Loaded
from org_agent.skill.queries import OrgView
from org_agent.skill.sandbox import Exposed, Sandbox
from org_agent.skill.sight import Sight
from org_agent.skill.source import Handler, SkillError
from org_agent.store import Snapshot
from org_agent.think.cascade import Cascade
from org_agent.think.model import Model, Reach


@dataclass(frozen=True)
class Job:
    """A handler and the signal for it. A later attempt carries why the last was denied.

    For a signal about another run, such as its denial or its crash, `origin` is that run.
    """

    loaded: Loaded
    handler: Handler
    signal: Signal
    attempt: int = 1
    feedback: str = ""
    with_model: bool = True
    origin: "Job | None" = None


@dataclass(frozen=True)
class Means:
    """What a run has to work with. `send` starts a chain that the run may wait for."""

    sandbox: Sandbox
    services: Services
    cascade: Cascade
    env: Mapping[str, str]
    send: Callable[[Signal, Chain], Chain]
    tools: Callable[[Job, Effects], Mapping[str, Any]]
    consented: bool = True
    withheld: Collection[str] = ()


@dataclass(frozen=True)
class Thought:
    effects: Effects
    private: bool
    from_model: bool


class EventView(Exposed):
    """A signal as a skill sees it: `kind`, `time`, `entry`, `private` and its own fields."""

    def __init__(self, signal: Signal, sight: Sight) -> None:
        values = {**signal.fields, "entry": signal.entry, "kind": signal.kind}
        values = sight.value(values) | {"time": signal.time, "private": signal.private}
        self.EAGER = tuple(values)
        self.__dict__.update({k: v for k, v in values.items() if k.islower() and k[0] != "_"})


def reach(job: Job, means: Means) -> Reach:
    """Which providers the run may use. It is settled before any data enters the skill."""
    cascade, signal = means.cascade, job.signal
    secret = signal.private or any(
        entry.encrypted or entry.file in means.withheld for entry in signal.entries
    )
    local_only = secret or not cascade.remote or not means.consented
    wanted = bool(job.handler.prompts) and job.with_model
    allowed = wanted and cascade.available(local_only=local_only)
    return Reach(allowed, local_only or not allowed, job.feedback)


def think(job: Job, snapshot: Snapshot, means: Means, chain: Chain, now: datetime) -> Thought:
    """Run the handler, or raise SkillError."""
    handler, signal = job.handler, job.signal
    providers = reach(job, means)
    sight = Sight(snapshot, public=not providers.local_only, withheld=means.withheld)
    effects, org = Effects(handler, sight), OrgView(sight, means.services, signal.time)

    def repair(reply: str, reason: str) -> list[Any]:
        fields = {"skill": handler.skill, "reply": reply, "reason": reason}
        # A local model may have been shown anything, so its reply must stay local too.
        error = signal.follow("syntax-error", fields, private=providers.local_only)
        branch = means.send(error, chain.branch())
        branch.wait()
        # What a skill answered from private text must not enter a run that is public.
        return [] if branch.private and sight.public else branch.answers

    model = Model(handler, means.cascade, providers, org, chain, repair)
    call = "propose(_event, _org)"
    if handler.defines("trigger"):
        call += " if trigger(_event, _org) else None"
    try:
        names = {
            **means.tools(job, effects),
            "progress": lambda text: chain.progress(str(text)),
            "settings": job.loaded.settings(means.env),
            "model": model,
            "digest": lambda text: hashlib.sha1(str(text).encode()).hexdigest()[:16],
            "_event": EventView(signal, sight),
            "_org": org,
        }
        effects.collect(means.sandbox.run(job.loaded.program(handler), call, names, now))
    except (SkillError, ValueError) as error:
        filename = job.loaded.skill.filename
        fault = (
            error
            if isinstance(error, SkillError)
            else SkillError(filename, handler.line, str(error))
        )
        fault.private = sight.read_private
        raise fault from None
    return Thought(effects, signal.private or sight.read_private, model.answered)
