"""Define the user's Emacs settings that change how Org reads, and how files are named.

Everything here is lexical: the kernel may run where it cannot see the files.
"""

import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime, timedelta, timezone
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from org_agent.store.regexp import RegexpError, emacs_regexp

HOME = "home:"
HOME_FOLDERS = ("memory", "skills")
_RECORDS = tuple(
    f"{HOME}memory/{folder}/" for folder in ("conversations", "journal", "proposals", "sent")
)
_LONGEST_NAME = 4096
_SUFFIXES = (".org", ".org_archive")
UNFIT = re.compile(r"[\0-\x1f\ud800-\udfff]")
# Syncthing, Dropbox, Nextcloud and ownCloud, Seafile.
_CONFLICT_COPY = re.compile(
    r"\.sync-conflict-|\(.*conflicted copy.*\)|_conflict-\d{8}|\(SFConflict"
)

# All, none, those that match an Emacs regexp, or those listed.
Inheritance = bool | str | tuple[str, ...]


class RefileRule(NamedTuple):
    """A RefileRule is one element of org-refile-targets."""

    files: tuple[str, ...]
    kind: Literal["level", "maxlevel", "tag", "todo", "regexp"]
    value: str | int


class StuckProjects(NamedTuple):
    """StuckProjects holds the four parts of org-stuck-projects."""

    match: str
    keywords: tuple[str, ...]
    tags: tuple[str, ...]
    regexp: str


@dataclass(frozen=True)
class Dialect:
    """A Dialect is the settings that change how a text is parsed into a document."""

    todo_keywords: tuple[tuple[str, ...], ...] = (("TODO", "DONE"),)
    priorities: tuple[int, int, int] = (65, 67, 66)  # highest, lowest, default
    odd_levels: bool = False
    inline_task_level: int | None = None
    tag_inheritance: Inheritance = True
    uninherited_tags: tuple[str, ...] = ()
    tag_groups: tuple[tuple[str, ...], ...] = ()  # each a group tag, then its members
    group_tags: bool = True
    property_inheritance: Inheritance = False
    global_properties: tuple[tuple[str, str], ...] = ()
    link_abbreviations: tuple[tuple[str, str], ...] = ()
    crypt_tags: tuple[str, ...] = ("crypt",)
    archive_location: str = "%s_archive::"

    def inherits_tag(self, tag: str) -> bool:
        # Org consults the exclusions only when inheritance is not a list.
        if isinstance(self.tag_inheritance, tuple):
            return tag in self.tag_inheritance
        return tag not in self.uninherited_tags and _selects(self.tag_inheritance, tag)

    def inherits_property(self, key: str) -> bool:
        if isinstance(self.property_inheritance, tuple):
            return key.upper() in map(str.upper, self.property_inheritance)
        return _selects(self.property_inheritance, key)


def _selects(choice: bool | str, name: str) -> bool:
    try:
        return choice if isinstance(choice, bool) else bool(emacs_regexp(choice).search(name))
    except RegexpError:
        return False


@dataclass(frozen=True)
class OrgSettings(Dialect):
    """OrgSettings are the settings that Emacs sends: the dialect, the files and the rest.

    With `directory` alone they are those of emacs -Q, with every file an agenda file and a refile
    target.
    """

    directory: str = "."
    home: str | None = None
    directories: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    agenda_files: tuple[str, ...] | None = None
    notes_file: str | None = None
    roam_directory: str | None = None
    refile_targets: tuple[RefileRule, ...] | None = None
    private_tags: tuple[str, ...] = ("private",)
    declared_tags: tuple[str, ...] = ()  # those of org-tag-alist
    private_paths: tuple[str, ...] = ()
    skill_settings: tuple[tuple[str, str, str], ...] = ()  # skill, name, [value] as JSON
    tags_column: int = -77
    reverse_note_order: bool = False
    log_drawer: str | None = None
    log_newest_first: bool = True
    notes_after_drawers: bool = False
    note_heading: str = "Note taken on %t"
    clock_drawer: bool | int | str = True  # A number is how many lines make a drawer.
    attach_id_dir: str = "data/"
    attach_inheritance: Literal["always", "never", "selective"] = "selective"
    adapt_indentation: bool = False
    enforce_todo_dependencies: bool = False
    enforce_checkbox_dependencies: bool = False
    date_style: Literal["american", "european", "iso"] = "american"
    stuck_projects: StuckProjects | None = None
    deadline_warning_days: int = 14
    scheduled_delay_days: int = 0
    scheduled_past_days: int = 10000
    deadline_past_days: int = 10000
    skip_scheduled_if_done: bool = False
    skip_deadline_if_done: bool = False
    skip_timestamp_if_done: bool = False
    habits: bool = False
    # Emacs's machine, which the kernel's need not be: its names, its ~, and seconds east of UTC.
    host: str | None = None
    host_aliases: tuple[str, ...] = ()
    user_directory: str | None = None
    utc_offset: int | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "OrgSettings":
        """Read what (org-agent-settings) gives.  Null is empty or false; absent is the default."""
        values: dict[str, Any] = {}
        for field in fields(cls):
            if field.name not in data:
                continue
            value = _frozen(data[field.name])
            if value is not None:
                values[field.name] = value
            elif isinstance(field.default, bool):
                values[field.name] = False
            elif isinstance(field.default, tuple) or field.name == "agenda_files":
                values[field.name] = ()
        if not values.get("directory"):
            raise ValueError("the settings name no Org directory; set org-directory")
        if rules := values.pop("refile_targets", None):
            values["refile_targets"] = tuple(RefileRule(f or (), k, v) for f, k, v in rules)
        if stuck := values.pop("stuck_projects", None):
            match, keywords, tags, regexp = stuck
            values["stuck_projects"] = StuckProjects(
                match or "", keywords or (), tags or (), regexp or ""
            )
        return cls(**values)

    @cached_property
    def reading(self) -> tuple[object, ...]:
        """Return a value that is equal for two settings which parse every text alike."""
        dialect = (getattr(self, field.name) for field in fields(Dialect))
        folders = self._root, self._home, self.user_directory
        return (*dialect, *folders, self.private_tags, self.private_paths)

    def now(self) -> datetime:
        """Return the time in the user's time zone, which need not be the kernel's."""
        zone = None if self.utc_offset is None else timezone(timedelta(seconds=self.utc_offset))
        return datetime.now(zone).replace(tzinfo=None)

    def expand(self, path: str) -> str:
        """Return the path with the user's own folder for a leading ~."""
        if self.user_directory and (path == "~" or path.startswith("~/")):
            return self.user_directory.rstrip("/") + path[1:] or "/"
        return posixpath.expanduser(path)

    def path(self, name: str) -> Path:
        return Path(self._path(name))

    def is_in_roam_directory(self, name: str) -> bool:
        folder = self.roam_directory
        return bool(folder and self.path(name).is_relative_to(self.path(folder)))

    def name(self, path: str | os.PathLike[str]) -> str:
        """Return the name of the file at the absolute `path`."""
        path = posixpath.normpath(path)
        if self._home and path.startswith(tuple(f"{self._home}{f}/" for f in HOME_FOLDERS)):
            return HOME + path.removeprefix(self._home)
        return path.removeprefix(self._root)

    def allows(self, name: str) -> bool:
        """Return whether a plan may touch or create the file `name`."""
        return name.endswith(_SUFFIXES) and self.reads(name)

    def reads(self, name: str) -> bool:
        """Return whether the file `name` belongs in the store."""
        if len(name) > _LONGEST_NAME:
            return False
        lower = name.lower()
        if lower.endswith(".gpg") or lower.startswith(_RECORDS) or UNFIT.search(name):
            return False
        if name.startswith(HOME):
            if not name.startswith(tuple(f"{HOME}{folder}/" for folder in HOME_FOLDERS)):
                return False
        elif name.startswith("~/") or self.name(self._path(name)) != name:
            return False  # A file has one name; any other spelling could slip past a rule.
        if _CONFLICT_COPY.search(name):
            return False
        if name.removesuffix("_archive") in self.named_files or name in self.named_files:
            return True
        inner = [name.removeprefix(HOME)]
        if name.startswith("/"):
            inner = [name.removeprefix(top) for top in self._others if name.startswith(top)]
        return name.endswith(_SUFFIXES) and any(
            all(part and not part.startswith(".") for part in path.split("/")) for path in inner
        )

    def is_private_path(self, name: str) -> bool:
        """Return whether a private pattern names the file, a folder above, or what it archives."""
        if not self.private_paths:
            return False
        spellings = {name, self._path(name)}
        spellings |= {spelling.removesuffix("_archive") for spelling in spellings}
        return any(
            fnmatchcase(spelling, pattern) or spelling == pattern
            for spelling in map(comparable, spellings)
            for pattern in self._private_patterns
        )

    def is_agenda_file(self, name: str) -> bool:
        if self.agenda_files is None:
            return not name.startswith(HOME) and not name.endswith("_archive")
        return name in self._agenda

    @cached_property
    def named_files(self) -> frozenset[str]:
        """Return the names of the files that a setting lists one by one."""
        listed = (*self.files, *(self.agenda_files or ()), *filter(None, [self.notes_file]))
        return frozenset(
            name if name.startswith(HOME) else self.name(self._path(name)) for name in listed
        )

    @cached_property
    def folders(self) -> tuple[str, ...]:
        """Return the folders that are read whole, each ending in a slash."""
        home = (f"{self._home}{folder}/" for folder in HOME_FOLDERS if self._home)
        return (self._root, *self._others, *home)

    def _path(self, name: str) -> str:
        if name.startswith(HOME):
            return (self._home or self._root + HOME) + name.removeprefix(HOME)
        return posixpath.join(self._root, name)

    @cached_property
    def _root(self) -> str:
        return _folder(self.directory)

    @cached_property
    def _home(self) -> str | None:
        return _folder(self.home) if self.home else None

    @cached_property
    def _others(self) -> tuple[str, ...]:
        return tuple(map(_folder, self.directories))

    @cached_property
    def _agenda(self) -> frozenset[str]:
        return frozenset(self.agenda_files or ())

    @cached_property
    def _private_patterns(self) -> tuple[str, ...]:
        whole = [posixpath.normpath(self._path(path)) for path in self.private_paths]
        given = [*whole, *map(self.name, whole), *self.private_paths]
        return tuple({comparable(pattern + below) for pattern in given for below in ("", "/*")})


def comparable(text: str) -> str:
    """Return a name or a tag as it is compared for privacy: in any case, composed or not."""
    return normalize("NFC", normalize("NFD", text).casefold())


def _folder(path: str) -> str:
    return posixpath.abspath(path).rstrip("/") + "/"


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
