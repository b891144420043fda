"""The shape of the reply that a skill wants from a model: its schema, and its reading.

A shape is "text", "number", "flag", "entry" (a handle that the model was shown), "date"
(words, which code resolves), a tuple of choices, a list of one shape or a dict of shapes.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

_TYPES = {"text": "string", "number": "integer", "flag": "boolean", "date": "string"}
_HINTS = {
    "text": "text",
    "number": "a whole number",
    "flag": "true or false",
    "entry": "the handle of an entry, such as e1",
    "date": "the words of the note that give the date, or empty",
}


class Misshapen(ValueError):
    """A reply is not what was asked for: the model's fault."""


@dataclass(frozen=True)
class Shape:
    """`entries` are the handles that the model was shown; `date` resolves words."""

    form: Any
    entries: Mapping[str, Any]
    date: Callable[[str], str | None]

    def schema(self) -> dict[str, Any]:
        if not isinstance(self.form, dict):
            raise TypeError("the shape of a reply is a dict")
        return self._schema(self.form)

    def sketch(self) -> str:
        """The shape in words, for servers that never show the model its schema."""
        return json.dumps(self._sketch(self.form), ensure_ascii=False)

    def read(self, text: str) -> Any:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Misshapen(f"it is not JSON: {error}") from None
        return self._read(self.form, value, "the reply")

    def _schema(self, form: Any) -> dict[str, Any]:
        if isinstance(form, dict):
            properties = {name: self._schema(part) for name, part in form.items()}
            closed = {"required": list(form), "additionalProperties": False}
            return {"type": "object", "properties": properties, **closed}
        if isinstance(form, list) and len(form) == 1:
            return {"type": "array", "items": self._schema(form[0])}
        if isinstance(form, tuple):
            return {"type": "string", "enum": list(map(str, form))}
        if form == "entry":
            return {"type": "string", "enum": [*self.entries, ""]}
        if isinstance(form, str) and form in _TYPES:
            return {"type": _TYPES[form]}
        raise TypeError(f"{form!r} is not a shape")

    def _sketch(self, form: Any) -> Any:
        if isinstance(form, dict):
            return {name: self._sketch(part) for name, part in form.items()}
        if isinstance(form, list):
            return [self._sketch(form[0])]
        return f"<{' | '.join(form) if isinstance(form, tuple) else _HINTS[form]}>"

    def _read(self, form: Any, value: Any, place: str) -> Any:
        if isinstance(form, dict):
            if not isinstance(value, dict):
                raise Misshapen(f"{place} is not an object")
            if missing := [name for name in form if name not in value]:
                raise Misshapen(f'{place} lacks "{missing[0]}"')
            return {name: self._read(part, value[name], f'"{name}"') for name, part in form.items()}
        if isinstance(form, list):
            if not isinstance(value, list):
                raise Misshapen(f"{place} is not a list")
            return [self._read(form[0], item, place) for item in value]
        if isinstance(form, tuple):
            if value not in form:
                raise Misshapen(f"{place} is not one of {', '.join(form)}")
            return value
        wanted = {"number": int, "flag": bool}.get(form, str)
        value = "" if value is None and wanted is str else value
        if type(value) is not wanted:
            raise Misshapen(f"{place} is not {_HINTS[form]}")
        if form == "entry" and value and value not in self.entries:
            raise Misshapen(f"{place} is not a handle that was shown")
        if form == "entry":
            return self.entries.get(str(value))
        return self.date(str(value)) if form == "date" else value
