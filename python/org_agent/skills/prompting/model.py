"""`model`: how a skill puts a question to whichever model answers. model.pyi describes it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from org_agent.core.phrasing import did_you_mean
from org_agent.gate.edits import EDITS, SKILL_EDITS
from org_agent.llm.cascade import Cascade
from org_agent.llm.request import NoAnswer, Reply, Request, ToolSpec
from org_agent.skills.chain import Chain
from org_agent.skills.job import Job
from org_agent.skills.privacy_filter import EntryView, entry_of
from org_agent.skills.prompting import soul
from org_agent.skills.prompting.assignment import SIGNALS, Assignment, Limits
from org_agent.skills.prompting.looking import MOST_STEPS, Looking, ReadingTools
from org_agent.skills.prompting.question import Question, compose
from org_agent.skills.prompting.rendering import EntryRenderer, Shown
from org_agent.skills.prompting.shapes import Misshapen, Shape
from org_agent.skills.sandbox import Exposed
from org_agent.skills.source import CONVERSE, Prompt

MOST_QUESTIONS = 12
MOST_FOCUS = 200


@dataclass(frozen=True)
class ModelAccess:
    """Which providers a run may use, and why none if so.

    `feedback` is why its last plan was denied; `private` says that its signal is.
    """

    allowed: bool
    local_only: bool
    feedback: str = ""
    obstacle: str = ""
    private: bool = False


@dataclass(frozen=True)
class Unparsed:
    """A reply that is not in the shape that its question asked for."""

    question: Question
    reply: str
    fault: str


class Model(Exposed):
    """The object `model` that a skill's code calls.

    `repair` sends a syntax-error signal, and gives what skills answered to it.

    In a run on that signal, `unparsed` is what it is about.
    """

    EAGER = ("available",)
    LAZY = ("cut", "failure", "window")
    METHODS = ("accepts", "again", "ask", "ask_with_tools", "brief", "context", "converse", "full")

    def __init__(
        self,
        job: Job,
        cascade: Cascade,
        access: ModelAccess,
        context: EntryRenderer,
        chain: Chain,
        date: Callable[[str], str | None],
        repair: Callable[[Unparsed], Sequence[Any]],
        unparsed: Unparsed | None = None,
        tools: ReadingTools | None = None,
    ) -> None:
        self.available, self.failure = access.allowed, access.obstacle
        self.answered = self.cut = False
        self.assignment: Assignment | None = None
        self._handler, self._signal, self._shared = job.handler, job.signal, job.loaded.prompts
        self._cascade, self._access = cascade, access
        self._renderer, self._chain, self._date = context, chain, date
        self._repair, self._unparsed, self._tools = repair, unparsed, tools
        self._handles: dict[EntryView, str] = {}
        self._asked = 0

    @property
    def window(self) -> int:
        return self._cascade.context_tokens(local_only=self._access.local_only, first=True)

    def full(self, entry: EntryView) -> Shown:
        return Shown(self._renderer.full(entry_of(entry)))

    def brief(self, entry: EntryView) -> Shown:
        return Shown(self._renderer.brief(entry_of(entry)))

    def context(self, entries: list[EntryView], about: str = "") -> Shown:
        if len(entries) > MOST_FOCUS:
            raise ValueError(f"at most {MOST_FOCUS} entries can be in focus")
        return Shown(self._renderer.around([entry_of(each) for each in entries], str(about)))

    def ask(self, prompt: str, shape: Any, /, **data: Any) -> Any:
        """Return the model's reply in that shape, or None if none was had."""
        if not (question := self._compose(prompt, shape, data)):
            return None
        reply = self._send(question.request)
        return None if reply is None else self._read(question, reply.text)

    def ask_with_tools(
        self, prompt: str, shape: Any, tools: list[str], steps: int, /, **data: Any
    ) -> Any:
        """Return the reply as `ask` does, after the model has looked with these tools."""
        if not 1 <= int(steps) <= MOST_STEPS:
            raise ValueError(f"a question with tools takes 1 to {MOST_STEPS} steps, not {steps}")
        if not self._tools:
            return None
        specs, names = self._tools.specs, list(dict.fromkeys(map(str, tools)))
        if not names or (wrong := [name for name in names if name not in specs]):
            fault = f'"{wrong[0]}" is no tool that only reads' if names else "no tool is named"
            raise ValueError(f"{fault}; choose among {', '.join(specs)}")
        if not (question := self._compose(prompt, shape, data, [specs[name] for name in names])):
            return None
        window, private = self._least_window, self._is_private
        looking = Looking(question, self._tools, self._renderer, self._send, window, private)
        try:
            value = looking.answer(int(steps))
        except Misshapen as fault:
            self.failure = f"The model's reply could not be used: {fault}."
            return None
        self.answered |= value is not None
        return value

    @property
    def _least_window(self) -> int:
        return self._cascade.context_tokens(local_only=self._access.local_only)

    @property
    def _is_private(self) -> bool:
        return self._access.private or self._renderer.privacy_filter.read_private

    def _compose(
        self, prompt: str, shape: Any, data: dict[str, Any], tools: Sequence[ToolSpec] = ()
    ) -> Question | None:
        """Return the question, or None if there is no model to put it to."""
        wording = self._prompt(prompt)
        form = Shape(shape, {}, self._date, self._handler.may, more_entries=bool(tools))
        form.schema()  # A wrong shape is the skill's fault, with or without a model.
        if not self.available:
            return None
        if self._access.feedback:
            data["your_last_answer_was_refused_because"] = self._access.feedback
        blank = Request(wording.text, (), None, wording.tier, wording.model)
        blank = replace(blank, skill=self._handler.skill, tools=tuple(tools))
        window, subject = self._least_window, soul.subject(self._signal)
        question = compose(blank, form, data, self._renderer, self._handle, window, subject)
        self.cut = question.cut
        return question

    def converse(
        self,
        prompt: str,
        text: str,
        tools: list[str],
        /,
        *,
        steps: int = Limits.steps,
        tokens: int = Limits.tokens,
        seconds: float = Limits.seconds,
        look_in_private: bool = False,
        **data: Any,
    ) -> None:
        """Ask for a turn of a conversation, which the signal's sender carries out after the run."""
        handler, access = self._handler, self._access
        if CONVERSE not in handler.may:
            raise ValueError(f"add {CONVERSE} to this heading's :MAY: before conversing")
        if self._signal.kind not in SIGNALS or self._signal.hops:
            raise ValueError(f"a conversation answers one of the signals {', '.join(SIGNALS)}")
        if self.assignment:
            raise ValueError("one run may converse once")
        wording, limits = self._prompt(prompt), Limits(int(steps), int(tokens), float(seconds))
        if self.available:
            self.assignment = Assignment(
                skill=handler.skill,
                may=tuple(op for op in handler.may if op in EDITS and op not in SKILL_EDITS),
                prompt=wording,
                tools=tuple(dict.fromkeys(map(str, tools))),
                limits=limits,
                text=self._renderer.words(str(text)),
                data=self._with_entries(data),
                local_only=access.local_only,
                sees_private=access.local_only and (access.private or bool(look_in_private)),
            )

    def _with_entries(self, value: Any) -> Any:
        """Return data from the sandbox as JSON values, but with an entry for each view."""
        if isinstance(value, EntryView):
            return value.read()
        if isinstance(value, dict):
            return {str(key): self._with_entries(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._with_entries(item) for item in value]
        plain = value is None or isinstance(value, int | float)
        return value if plain else self._renderer.words(str(value))

    def accepts(self, text: str) -> bool:
        try:
            (self._unparsed.question.shape.read if self._unparsed else json.loads)(str(text))
        except (ValueError, RecursionError):
            return False
        return True

    def again(self, prompt: str) -> str | None:
        advice, first = self._prompt(prompt).text, self._unparsed
        if not self.available or first is None:
            return None
        advice = f"{advice}\nThe fault: {first.fault}."
        reply = self._send(first.question.again(first.reply, advice, self._handler.skill))
        return reply.text if reply else None

    def _prompt(self, name: str) -> Prompt:
        prompts = {**self._shared, **self._handler.prompts}
        if name not in prompts:
            raise ValueError(f'there is no prompt "{name}"{did_you_mean(name, prompts)}')
        self._asked += 1
        if self._asked > MOST_QUESTIONS:
            raise ValueError(f"one run may ask a model at most {MOST_QUESTIONS} times")
        return prompts[name]

    def _handle(self, entry: EntryView) -> str:
        return self._handles.setdefault(entry, f"e{len(self._handles) + 1}")

    def _send(self, request: Request) -> Reply | None:
        private = request.private or self._is_private
        try:
            reply = self._cascade.complete(
                replace(request, private=private),
                # The privacy filter has seen to this already; privacy is worth a second lock.
                local_only=self._access.local_only or private,
                cancelled=self._chain.cancelled,
            )
        except NoAnswer as error:
            self.failure = str(error)
            return None
        self.failure = ""
        return reply

    def _read(self, question: Question, text: str) -> Any:
        try:
            value = question.shape.read(text)
        except Misshapen as fault:
            for repaired in self._repair(Unparsed(question, text, str(fault))):
                try:
                    value = question.shape.read(str(repaired))
                    break
                except Misshapen:
                    continue
            else:
                self.failure = f"The model's reply could not be used: {fault}."
                return None
        self.answered = True
        return value
