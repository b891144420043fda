"""The table of tools: what a model, another agent or a script may ask of the tree.

Each takes and gives a JSON object, and needs no model. A tool is one function, with `@tool`, whose
docstring and types are its description. `call` runs one.
"""

from org_agent.tools.context import Caller
from org_agent.tools.for_skills import ToolsForSkills
from org_agent.tools.outside import INSTRUCTIONS, answer, call
from org_agent.tools.table import TOOLS
from org_agent.tools.tool import Tool, ToolError

__all__ = [
    "INSTRUCTIONS",
    "TOOLS",
    "Caller",
    "Tool",
    "ToolError",
    "ToolsForSkills",
    "answer",
    "call",
]
