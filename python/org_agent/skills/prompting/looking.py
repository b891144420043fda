"""A question that the model answers after it has looked at the tree with tools that only read.

The answer is itself a call of a tool, as not every provider takes tools and a schema at once.
Each call gets a result, and no request outgrows the window.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from org_agent.gate import refs
from org_agent.gate.verdicts import Denied
from org_agent.llm.request import Message, Reply, Request, ToolCall, ToolResult, ToolSpec
from org_agent.skills.privacy_filter import EntryView
from org_agent.skills.prompting.question import ANSWER, BYTES_A_TOKEN, Question
from org_agent.skills.prompting.rendering import EntryRenderer
from org_agent.skills.prompting.shapes import Misshapen

MOST_STEPS = 12
MOST_CALLS = 6
# The characters of one result, however large the window, and the fewest that are of any use.
MOST_RESULT = 6_000
LEAST_RESULT = 500

_LAST = f"[Look no further: call {ANSWER} now.]"
_REF = re.compile(r'"ref": "([\w-]+)"')
# The bytes kept free for the model's call and for a short result or reminder.
_MARGIN = 400


class ReadingTools(Protocol):
    """The tools that change nothing. They are built on the loop, so a kernel is given them."""

    @property
    def specs(self) -> Mapping[str, ToolSpec]: ...

    def run(self, call: ToolCall, *, public: bool, characters: int) -> ToolResult:
        """Return the result in about so many characters; if `public`, with nothing private."""


@dataclass
class Looking:
    """The steps of one such question. `send` returns the model's reply, or None if there is none.

    The tools show private entries only if the run is `private` already.
    """

    question: Question
    tools: ReadingTools
    renderer: EntryRenderer
    send: Callable[[Request], Reply | None]
    window: int
    private: bool

    def answer(self, steps: int) -> Any:
        """Return the answer after at most so many requests, or None if a request got no reply.

        Raise Misshapen if the model has given none that can be used.
        """
        request, entries = self.question.request, dict(self.question.shape.entries)
        shape, fault = replace(self.question.shape, entries=entries), "it gave no answer"
        for step in range(1, steps + 1):
            if last := step == steps or self._room(request) < LEAST_RESULT:
                request = _longer(request, Message("user", _LAST))
            if (reply := self.send(request)) is None:
                return None
            answers = [call.arguments for call in reply.calls if call.name == ANSWER]
            for text in answers if reply.calls else [_braced(reply.text)]:
                try:
                    return shape.read(text)
                except Misshapen as misshapen:
                    fault = str(misshapen)
            if last or not reply.calls:
                break
            request = _longer(request, reply.message())
            results = self._results(reply.calls, request, fault)
            for result in results:
                entries |= self._named(result.text)
            request = _longer(request, Message("user", "", results=results))
        raise Misshapen(fault)

    def _results(
        self, calls: tuple[ToolCall, ...], request: Request, fault: str
    ) -> tuple[ToolResult, ...]:
        offered = [tool.name for tool in request.tools]
        room, results = self._room(request), []
        for number, call in enumerate(calls):
            if call.name == ANSWER:
                result = _refused(call, fault)
            elif call.name not in offered:
                result = _refused(call, f"the tools are {', '.join(offered)}")
            elif number >= MOST_CALLS or room < LEAST_RESULT:
                result = _refused(call, "too many calls")
            else:
                share = max(room // (min(len(calls), MOST_CALLS) - number + 1), LEAST_RESULT)
                characters = min(share, MOST_RESULT)
                result = self.tools.run(call, public=not self.private, characters=characters)
                if len(result.text.encode(errors="replace")) > room:
                    result = _refused(call, "the result is too long for your window")
            room -= len(result.text.encode(errors="replace"))
            results.append(result)
        return tuple(results)

    def _room(self, request: Request) -> int:
        """Return the bytes that are left for results. `prompt_tokens` counts four to a token."""
        free = (self.window - request.max_tokens) * BYTES_A_TOKEN
        return free - 4 * request.prompt_tokens() - _MARGIN

    def _named(self, result: str) -> dict[str, EntryView]:
        """Return the entries that a result gives, by their refs, as this run sees them."""
        privacy_filter, named = self.renderer.privacy_filter, {}
        for ref in _REF.findall(result):
            try:
                entry = refs.find(ref, privacy_filter.snapshot, self.renderer.shows_unasked)
            except Denied:
                continue  # It was written after the run began.
            if view := privacy_filter.view(entry):
                named[ref] = view
        return named


def _longer(request: Request, message: Message) -> Request:
    return replace(request, messages=(*request.messages, message))


def _braced(text: str) -> str:
    """Return the JSON object in a reply that should have been a call."""
    return text[max(text.find("{"), 0) : text.rfind("}") + 1]


def _refused(call: ToolCall, why: str) -> ToolResult:
    return ToolResult(call.id, call.name, json.dumps({"error": why}), error=True)
