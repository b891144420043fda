"""The shape of the reply that a skill wants from a model: its schema, and its reading.

A shape is "text", "number", "flag", "entry" (a handle that the model was shown), "date"
(words, which code resolves), "prose" (text that cites handles), "edits", a tuple of choices,
a list of one shape or a dict of shapes. A key that ends in "?" may be left out of a reply.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from org_agent.skills.prompting.edit_shape import EditShape, Misshapen

__all__ = ["Misshapen", "Shape"]

# Providers limit the choices in a schema. Beyond this, handles are only checked on reading.
MOST_CHOICES = 200

_CITATION = re.compile(r" ?\[(e\d+(?:, ?e\d+)*)\]")
_TYPES = {"number": "integer", "flag": "boolean"} | dict.fromkeys(
    ("text", "date", "prose"), "string"
)
_HINTS = {
    "text": "text",
    "number": "a whole number",
    "flag": "true or false",
    "entry": "the handle of an entry, such as e1",
    "date": "the words of the note that give the date, or empty",
    "prose": "text",
}


@dataclass(frozen=True)
class Shape:
    """The `form` that a reply must have, as a schema and as a reader of replies.

    `entries` are the handles that the model was shown; `date` resolves words. If tools may
    show it `more_entries`, the schema does not list the handles.
    """

    form: Any
    entries: Mapping[str, Any]
    date: Callable[[str], str | None]
    may: Collection[str] = ()
    more_entries: bool = False

    def schema(self) -> dict[str, Any]:
        if not isinstance(self.form, dict):
            raise TypeError("the shape of a reply is a dict")
        schema = self._schema(self.form)
        if _has_edits(self.form):
            schema["$defs"] = {"handle": self._handles(*self._edits.new)}
        return schema

    def sketch(self) -> str:
        """Return the shape in words, for servers that never show the model its schema."""
        self.schema()  # Refuses what is not a shape.
        sketch = json.dumps(self._sketch(self.form), ensure_ascii=False)
        return f"{sketch}\n{self._edits.legend()}" if _has_edits(self.form) else sketch

    def read(self, text: str) -> Any:
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Misshapen(f"it is not JSON: {error}") from None
        return self._read(self.form, value, "the reply")

    @property
    def _edits(self) -> EditShape:
        return EditShape(self.may, self._entry, self.date)

    def _entry(self, handle: str) -> Any:
        # A model that is not held to the schema may copy the whole line.
        return self.entries.get(handle.partition(":")[0].strip("[] "))

    def _handles(self, *others: str) -> dict[str, Any]:
        choices = [] if self.more_entries else [*self.entries, *others]
        return {"type": "string"} | ({"enum": choices} if 0 < len(choices) <= MOST_CHOICES else {})

    def _prose(self, text: str) -> list[Any]:
        """Return the text of a reply, without any citation of what was never shown."""
        parts: list[Any] = []
        for index, part in enumerate(_CITATION.split(text.strip())):
            parts += map(self._entry, part.split(",")) if index % 2 else [part]
        return list(filter(None, parts))

    def _schema(self, form: Any) -> dict[str, Any]:
        if isinstance(form, dict):
            properties = {_name(key): self._schema(part) for key, part in form.items()}
            closed = {"required": list(properties), "additionalProperties": False}
            return {"type": "object", "properties": properties, **closed}
        if isinstance(form, list) and len(form) == 1:
            return {"type": "array", "items": self._schema(form[0])}
        if isinstance(form, tuple):
            return {"type": "string", "enum": list(map(str, form))}
        if form == "entry":
            return self._handles("")
        if form == "edits":
            return self._edits.schema()
        if isinstance(form, str) and form in _TYPES:
            return {"type": _TYPES[form]}
        raise TypeError(f"{form!r} is not a shape")

    def _sketch(self, form: Any) -> Any:
        if isinstance(form, dict):
            return {_name(key): self._sketch(part) for key, part in form.items()}
        if isinstance(form, list):
            return [self._sketch(form[0])]
        if form == "edits":
            return ["<edit>"]
        return f"<{' | '.join(form) if isinstance(form, tuple) else _HINTS[form]}>"

    def _read(self, form: Any, value: Any, place: str) -> Any:
        if isinstance(form, dict):
            if not isinstance(value, dict):
                raise Misshapen(f"{place} is not an object")
            if missing := [key for key in form if key == _name(key) and key not in value]:
                raise Misshapen(f'{place} lacks "{missing[0]}"')
            read = dict.fromkeys(map(_name, form))
            for key, part in form.items():
                if (name := _name(key)) == key or value.get(name) is not None:
                    read[name] = self._read(part, value[name], f'"{name}"')
            return read
        if isinstance(form, list):
            if not isinstance(value, list):
                raise Misshapen(f"{place} is not a list")
            return [self._read(form[0], item, place) for item in value]
        if isinstance(form, tuple):
            if value not in form:
                raise Misshapen(f"{place} is not one of {', '.join(form)}")
            return value
        if form == "edits":
            return self._edits.read(value)
        wanted = {"number": int, "flag": bool}.get(form, str)
        value = "" if value is None and wanted is str else value
        if type(value) is not wanted:
            raise Misshapen(f"{place} is not {_HINTS[form]}")
        if form == "entry" and value and not self._entry(str(value)):
            raise Misshapen(f"{place} is not a handle that was shown")
        readers = {"entry": self._entry, "date": self.date, "prose": self._prose}
        return readers[form](str(value)) if form in readers else value


def _has_edits(form: Any) -> bool:
    parts = form.values() if isinstance(form, dict) else form if isinstance(form, list) else ()
    return form == "edits" or any(map(_has_edits, parts))


def _name(key: str) -> str:
    return key.removesuffix("?")
