"""What a tool is: a function, the types of what it takes and gives, and its description."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError

from org_agent.core.phrasing import did_you_mean
from org_agent.core.plans import MOST_CHARACTERS, PlanError
from org_agent.gate.verdicts import Denied
from org_agent.skills.queries.selection import QueryError
from org_agent.store import MatchError

if TYPE_CHECKING:
    from org_agent.tools.context import Context


class ToolError(Exception):
    """A call cannot be answered. The text says why, and how to mend it."""


def read_arguments(text: str) -> Any:
    """Return the arguments of a model's call, where no text means none; or raise ToolError."""
    try:
        return json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise ToolError(f"the arguments are not JSON: {error}") from None


class Input(BaseModel):
    """What a tool takes. An unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_max_length=MOST_CHARACTERS)


class Output(BaseModel):
    """What a tool gives. A field that has its default value is left out."""


@dataclass(frozen=True)
class Tool:
    """One row of the table of tools. `example` is a right call, shown after a wrong one."""

    name: str
    description: str
    takes: type[Input]
    gives: type[Output]
    example: dict[str, Any]
    only_reads: bool
    function: Callable[["Context", Any], Output]

    @property
    def fields(self) -> dict[str, bool]:
        """The names of the fields that it takes, each with whether it is required."""
        fields = self.takes.model_fields.items()
        return {field.alias or name: field.is_required() for name, field in fields}

    @property
    def usage(self) -> str:
        """Its fields, each with ? if it is optional, and its description."""
        names = (name + "?" * (not required) for name, required in self.fields.items())
        return f"{', '.join(names)}. {self.description}"

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of what it takes, in the few keywords that every provider knows."""
        whole = self.takes.model_json_schema()
        return {"properties": {}} | _simple(whole)

    def run(self, context: "Context", arguments: object) -> dict[str, Any]:
        """Return the result as JSON values, or raise ToolError."""
        try:
            given = self.takes.model_validate(arguments)
        except ValidationError as error:
            faults = "; ".join(map(self._fault, error.errors()[:5]))
            example = json.dumps(self.example)
            raise ToolError(f"{self.name}: {faults}\nA right call is {example}") from None
        try:
            result = self.function(context, given)
        except (Denied, MatchError, PlanError, QueryError, ToolError) as error:
            raise ToolError(f"{self.name}: {error}") from None
        return result.model_dump(mode="json", exclude_defaults=True)

    def _fault(self, fault: Any) -> str:
        place = ".".join(map(str, fault["loc"]))[:100]
        if fault["type"] == "missing":
            return f'"{place}" is missing'
        if fault["type"] == "extra_forbidden":
            hint = did_you_mean(place, self.fields) if len(fault["loc"]) == 1 else ""
            return f'there is no field "{place}"{hint}'
        message = fault["msg"].removeprefix("Value error, ")[:300]
        if fault["type"] == "model_type":
            message = "it must be a JSON object"
        return f'"{place}": {message}' if place else message


def _simple(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a schema with no references, nulls or bounds. A wrong value gets an error anyway."""
    kept: dict[str, Any] = {
        key: schema[key] for key in ("type", "description", "enum", "required") if key in schema
    }
    if "$ref" in schema:  # Only a target is defined apart.
        return kept | {"anyOf": [{"type": "string", "description": "A ref."}, {"type": "object"}]}
    if "anyOf" in schema:
        return _simple(next(each for each in schema["anyOf"] if each.get("type") != "null")) | kept
    if "properties" in schema:
        kept.pop("description", None)
        kept["properties"] = {name: _simple(each) for name, each in schema["properties"].items()}
    if "items" in schema:
        kept["items"] = _simple(schema["items"])
    return kept


_Input = TypeVar("_Input", bound=Input)


def tool(
    example: dict[str, Any], *, only_reads: bool = True
) -> Callable[[Callable[["Context", _Input], Output]], Tool]:
    """Make a tool of a function that takes a context and an Input, and returns an Output."""

    def define(function: Callable[["Context", _Input], Output]) -> Tool:
        _, takes, gives = get_type_hints(function).values()
        description = " ".join((inspect.getdoc(function) or "").split())
        return Tool(function.__name__, description, takes, gives, example, only_reads, function)

    return define
