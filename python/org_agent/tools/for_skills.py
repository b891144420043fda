"""The tools that only read, for a model that a skill asks with `model.ask_with_tools`."""

import json
import logging
from dataclasses import dataclass
from functools import cached_property

from org_agent.core.editor import EditorError
from org_agent.gate.decide import Author
from org_agent.llm.request import ToolCall, ToolResult, ToolSpec
from org_agent.loop.kernel import Kernel
from org_agent.tools.context import Caller, Context
from org_agent.tools.table import TOOLS
from org_agent.tools.tool import Tool, ToolError, read_arguments

log = logging.getLogger(__name__)

# With no edits, a caller is offered no tool about plans.
_READER = Author("a skill's model", may=())


@dataclass(frozen=True)
class ToolsForSkills:
    """The `ReadingTools` of a kernel. Whatever goes wrong comes back as a result."""

    kernel: Kernel

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        return Caller(_READER).tools(TOOLS)

    @cached_property
    def specs(self) -> dict[str, ToolSpec]:
        return {name: ToolSpec(name, it.description, it.schema) for name, it in self._tools.items()}

    def run(self, call: ToolCall, *, public: bool, characters: int) -> ToolResult:
        caller = Caller(_READER, public=public, page_characters=characters)
        try:
            context = Context(self.kernel, caller, self._tools)
            result = self._tools[call.name].run(context, read_arguments(call.arguments))
        except ToolError as error:
            result = {"error": str(error)}
        except Exception as error:
            # Its words may be about private text, so they are not for the model.
            log.error("the tool %s failed", call.name, exc_info=not isinstance(error, EditorError))
            result = {"error": f"{call.name} failed through no fault of yours"}
        text = json.dumps(result, ensure_ascii=False)
        return ToolResult(call.id, call.name, text, "error" in result)
