"""The skills in force: the shipped ones, and the user's, which replace those of the same name.

A skill that fails to load never displaces its last good version, and never stops the others.
"""

import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

from org_agent.signals import KINDS
from org_agent.skill.sandbox import Program, Sandbox
from org_agent.skill.source import Block, Handler, Skill, SkillError, read_skill, setting_value
from org_agent.spelling import did_you_mean
from org_agent.store import Snapshot
from org_agent.think.connectors import Connector

FOLDER = "home:skills/"
# The one signal of the kernel's that a skill may send too.
_SHARED_KINDS = ("capture",)


@dataclass(frozen=True)
class Source:
    filename: str
    text: str
    shipped: bool


@dataclass(frozen=True)
class Loaded:
    """A skill that is ready to run. `shared` is its dependencies' shared code, then its own."""

    skill: Skill
    shipped: bool
    shared: tuple[Block, ...]
    defaults: Mapping[str, tuple[str, Any]]

    def program(self, handler: Handler) -> Program:
        return Program([*self.shared, *handler.blocks])

    def settings(self, env: Mapping[str, str]) -> dict[str, Any]:
        """The defaults, under the user's ORG_AGENT_SKILL_NAME settings."""
        values = {}
        for key, (owner, default) in self.defaults.items():
            given = env.get(re.sub(r"\W", "_", f"ORG_AGENT_{owner}_{key}").upper())
            values[key] = default if given is None else _like(default, given, f"{owner} {key}")
        return values


def _like(default: Any, text: str, name: str) -> Any:
    if isinstance(default, str):
        return text
    if isinstance(default, bool):
        value = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}.get(
            text.lower()
        )
    else:
        value = setting_value(text)
    if isinstance(default, list) and not isinstance(value, list):
        return [part.strip() for part in text.split(",") if part.strip()]
    if type(value) is not type(default) and {type(value), type(default)} != {int, float}:
        raise ValueError(f'the setting {name} is "{text}"; write it like {default}')
    return value


class Library:
    """Thread-safe: readers see whole generations of `skills` and `errors`."""

    def __init__(
        self, sandbox: Sandbox, shipped: Path | None, report: Callable[[str], None]
    ) -> None:
        self.skills: Mapping[str, Loaded] = {}
        self.errors: Mapping[str, SkillError] = {}
        self._sandbox, self._report = sandbox, report
        self._lock = threading.Lock()
        self._sources: dict[str, Source] = {}
        self._shipped = {
            path.stem: Source(str(path), path.read_text("utf-8"), shipped=True)
            for path in (sorted(shipped.glob("*.org")) if shipped else ())
        }

    def follow(self, snapshot: Snapshot) -> None:
        """Load what has changed among the user's skills."""
        sources = dict(self._shipped)
        for name, document in snapshot.documents.items():
            if name.startswith(FOLDER) and name.endswith(".org"):
                filename = str(snapshot.settings.path(name))
                sources[PurePosixPath(name).stem] = Source(filename, document.text, shipped=False)
        with self._lock:
            if sources != self._sources:
                self._load(sources)

    def handlers(self, kind: str) -> list[tuple[Loaded, Handler]]:
        return [
            (loaded, handler)
            for loaded in self.skills.values()
            for handler in loaded.skill.handlers
            if kind in handler.on
        ]

    def missing_rules(self) -> dict[str, SkillError]:
        """The skills that would judge plans, had they loaded."""
        return {
            name: error
            for name, error in self.errors.items()
            if name not in self.skills
            and name in self._sources
            and any(
                re.search(r"(?im)^\s*:ON:.*(?<![\w-])plan(?![\w-])", source.text)
                for source in (self._sources[name], self._shipped.get(name))
                if source
            )
        }

    def connectors(self) -> dict[str, Connector]:
        """Connectors run in the host, so only the shipped ones are trusted."""
        return {
            connector.name: connector
            for loaded in self.skills.values()
            if loaded.shipped
            for connector in loaded.skill.connectors
        }

    def _load(self, sources: dict[str, Source]) -> None:
        skills: dict[str, Loaded] = {}
        errors: dict[str, SkillError] = {}

        def visit(name: str, path: tuple[str, ...]) -> None:
            if name in skills or name in errors:
                return
            source = sources[name]
            try:
                skill = read_skill(name, source.text, source.filename)
                for needed, line in skill.depends.items():
                    if needed in path:
                        cycle = " → ".join([*path[path.index(needed) :], needed])
                        raise SkillError(
                            skill.filename, line, f"skills depend in a circle: {cycle}"
                        )
                    if needed in sources:
                        visit(needed, (*path, needed))
                    if needed not in skills:
                        why = "did not load" if needed in sources else "is not a skill"
                        raise SkillError(skill.filename, line, f"it needs {needed}, which {why}")
                skills[name] = self._build(skill, source, [skills[n] for n in skill.depends])
            except SkillError as error:
                errors[name] = error
                last = self.skills.get(name)
                if last:
                    skills[name] = last

        for name in sorted(sources):
            visit(name, (name,))
        known = set(map(str, self.errors.values()))
        self._sources, self.skills, self.errors = sources, skills, errors
        for error in errors.values():
            if str(error) not in known:
                self._report(str(error))

    def _build(self, skill: Skill, source: Source, needed: list[Loaded]) -> Loaded:
        blocks = [block for each in needed for block in each.shared] + list(skill.shared)
        shared = tuple({(block.filename, block.line): block for block in blocks}.values())
        defaults = {key: value for each in needed for key, value in each.defaults.items()}
        defaults |= {key: (skill.name, value) for key, value in skill.settings.items()}
        loaded = Loaded(skill, source.shipped, shared, defaults)
        if loaded == self.skills.get(skill.name):
            return loaded
        _check_signals(skill, [each.skill for each in needed])
        if not source.shipped:  # The project's own tests do this for the shipped ones.
            names = {"settings": loaded.settings({})}
            for handler in skill.handlers:
                self._sandbox.run(loaded.program(handler), "None", names, datetime.now())
        return loaded


def _check_signals(skill: Skill, needed: list[Skill]) -> None:
    emitted = {kind for each in (skill, *needed) for h in each.handlers for kind in h.emits}
    known = {"plan", *KINDS, *emitted}
    for handler in skill.handlers:
        for kind in handler.on:
            if kind not in known:
                message = f'"{kind}" is not a signal{did_you_mean(kind, known)}'
                raise SkillError(skill.filename, handler.line + 2, message)
        for kind in handler.emits:
            if kind in {"plan", *KINDS} - set(_SHARED_KINDS):
                raise SkillError(skill.filename, handler.line, f"only the kernel sends {kind}")
