"""Run the tools that a model calls. Whatever goes wrong comes back as a result that it can read."""

import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from textwrap import shorten
from typing import Any

from org_agent.core.config import ConfigError
from org_agent.core.editor import EditorError
from org_agent.core.phrasing import did_you_mean
from org_agent.features.conversation.memory import Conversation
from org_agent.features.conversation.turn import Turn
from org_agent.gate.outcome import Outcome
from org_agent.llm.request import ToolCall, ToolResult
from org_agent.loop.kernel import Kernel
from org_agent.store import Entry
from org_agent.tools import TOOLS, Caller, ToolError
from org_agent.tools.context import Context
from org_agent.tools.tool import read_arguments

# How much of a call's arguments and result the user can unfold. The model has it whole.
_MOST_SHOWN = 20_000
# The model wrote the edits, and the user has the diff.
_NOT_FOR_MODEL = ("diff", "diff_length", "next")

log = logging.getLogger(__name__)


class Calls:
    """The calls of one turn. `plans` has what became of its plans by id, but for those replaced."""

    def __init__(
        self, kernel: Kernel, conversation: Conversation, turn: Turn, caller: Caller
    ) -> None:
        self._kernel, self._conversation, self._turn = kernel, conversation, turn
        self._caller = caller
        self.plans: dict[str, Outcome] = {}
        self.found: dict[Entry, None] = {}

    def set_page(self, characters: int) -> None:
        """Have later results take at most so many characters."""
        self._caller = replace(self._caller, page_characters=characters)

    def context(self, *, public: bool = False) -> Context:
        """Return the tree as the model may see it now, or with `public` as anyone may."""
        caller = self._caller
        author = replace(caller.author, private=self._conversation.private)
        caller = replace(caller, author=author, public=caller.public or public)
        return Context(self._kernel, caller, {n: TOOLS[n] for n in self._conversation.tools})

    def run(self, call: ToolCall) -> ToolResult:
        """Run the call, and add it to the turn, with any plan that it has made."""
        turn, name = self._turn, call.name[:60]
        try:
            arguments = read_arguments(call.arguments)
        except ToolError as error:
            arguments = error
        start = f"{name} {_gist(arguments)}".strip()
        item = {"kind": "call", "tool": name, "line": start, "arguments": _cut(call.arguments)}
        index = turn.add(item | {"result": None, "error": False})
        outcomes: Mapping[str, Outcome] = {}
        try:
            if isinstance(arguments, ToolError):
                raise arguments
            result, outcomes = self._result(name, arguments)
        except (ToolError, ConfigError) as error:
            result = {"error": str(error)}
        except Exception as error:
            # Its words may be about private text, so they are not for the model.
            log.error("the tool %s failed", name, exc_info=not isinstance(error, EditorError))
            result = {"error": f"{name} failed through no fault of yours; tell the user"}
        text, failed = json.dumps(result, ensure_ascii=False), "error" in result
        line = f"{start}: {_fate(result)}".removesuffix(": ")
        turn.update(index, {"line": line, "result": _cut(text), "error": failed})
        for id, outcome in outcomes.items():
            # A denial is the model's to mend, and stands only if no other plan follows.
            self.plans = {k: it for k, it in self.plans.items() if it.status == "waiting"}
            self.plans[id] = outcome
            if outcome.status == "waiting":
                turn.proposal(id, outcome)
        return ToolResult(call.id, call.name, text, failed)

    def _result(self, name: str, arguments: Any) -> tuple[dict[str, Any], Mapping[str, Outcome]]:
        offered = self._conversation.tools
        if name not in offered:
            raise ToolError(f'there is no tool "{name}"{did_you_mean(name, offered)}')
        if name == "propose":
            return self._propose(arguments)
        context, conversation = self.context(), self._conversation
        result = _attempt(name, context, arguments)
        if not (context.caller.public or conversation.private):
            # Private text has been read exactly if anyone else would have been told otherwise.
            conversation.private = result != _attempt(name, self.context(public=True), arguments)
        conversation.note_shown(context.shown)
        self.found |= context.shown
        return result, {}

    def _propose(self, arguments: Any) -> tuple[dict[str, Any], Mapping[str, Outcome]]:
        # A revision takes the place of its plan, even if the model forgets to say so.
        if isinstance(arguments, dict) and self._caller.revises and not arguments.get("replaces"):
            arguments = arguments | {"replaces": self._caller.revises[0]}
        context = self.context()
        result = _attempt("propose", context, arguments)
        if not context.caller.public:
            self._conversation.private |= any(
                it.decision.private for it in context.outcomes.values()
            )
        if result.get("status") == "waiting":
            self.plans.pop(arguments.get("replaces") or "", None)
            self._caller = replace(self._caller, revises=())
        return {k: v for k, v in result.items() if k not in _NOT_FOR_MODEL}, context.outcomes


def _attempt(name: str, context: Context, arguments: Any) -> dict[str, Any]:
    try:
        return TOOLS[name].run(context, arguments)
    except ToolError as error:
        return {"error": str(error)}


def _gist(arguments: Any) -> str:
    """Return a few words for the arguments of a call. A ref would tell the user nothing."""
    if not isinstance(arguments, dict):
        return ""
    said = [
        " ".join([value["file"], *map(str, value.get("olp") or ())])
        if isinstance(value, dict) and isinstance(value.get("file"), str)
        else value
        for key, value in arguments.items()
        if key in ("text", "match", "grep", "from", "to", "by", "why") or isinstance(value, dict)
    ]
    more = ["(next page)"] * bool(arguments.get("cursor"))
    words = " ".join(dict.fromkeys(each for each in (*said, *more) if isinstance(each, str)))
    return shorten(words[:500], 70, placeholder="…")


def _fate(result: Mapping[str, Any]) -> str:
    """Return a few words for the result of a call."""
    if "error" in result:
        return "refused"
    if "minutes" in result:
        return f"{result['minutes'] // 60}:{result['minutes'] % 60:02}"
    if "total" not in result:
        return str(result.get("status") or result.get("verdict") or "")
    items, total = result["items"], result["total"]
    if items and "parts" in items[0]:
        titles = list(dict.fromkeys(item["title"] for item in items))
        return shorten(", ".join(titles), 70, placeholder="…")
    return f"{total:,} found" if len(items) == total else f"{len(items):,} of {total:,}"


def _cut(text: str) -> str:
    more = len(text) - _MOST_SHOWN
    return f"{text[:_MOST_SHOWN]}\n… and {more:,} more characters" if more > 0 else text
