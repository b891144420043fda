"""Feed the store from the disk.  This is the only part of the kernel that reads Org files."""

import logging
import os
import stat
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from .coding import decode
from .document import Document
from .settings import HOME, UNFIT, OrgSettings
from .store import MAX_BYTES, TOO_LARGE, Change, Listener, Store
from .watcher import Interest, Watcher

log = logging.getLogger(__name__)


class DiskFeeder:
    """`changed` hears of each change that comes from the disk after the first load."""

    def __init__(self, store: Store, changed: Listener | None = None) -> None:
        self._store = store
        self._changed = changed
        self._lock = threading.RLock()
        self._loaded_with: OrgSettings | None = None
        self._indexing = False
        self._seen: dict[str, tuple[tuple[int, ...], str]] = {}  # name: status, digest
        self._setups: set[str] = set()
        self._targets: dict[str, str] = {}  # the name of a link: the path that it leads to
        self._watcher = Watcher(self._interest, self._notice)
        self.aliases: dict[str, str] = {}  # Links to files that are read under their own name.
        store.subscribe(self._supply_setups)
        store.follow_settings(self._watcher.restart)

    def load(self, *, words: bool = True) -> None:
        """Bring the store up to date with the disk; without `words`, the outline only."""
        with self._lock:
            settings = self._store.settings
            self.aliases, self._targets = {}, {}
            for name in tuple(self._setups):
                self._read_setup(name)
            skipped: dict[str, str] = {}
            names = {name for top in settings.folders for name in _walk(settings, top, skipped)}
            names |= {name + end for name in settings.named_files for end in ("", "_archive")}
            # Last come those that have gone: then a moved entry is never in no file.
            former = {*self._store.snapshot().documents, *self._store.problems} - names
            changes = [self._read(name) for name in (*sorted(names), *former)]
            for name, problem in skipped.items():
                self._store.drop(name, problem=problem)
            before, self._loaded_with = self._loaded_with, settings
        self._indexing |= words
        # A file that new settings bring into view has not changed on the disk.
        self._report(
            change
            for change in changes
            if change
            and before
            and before.reads(change[0])
            and before.path(change[0]) == settings.path(change[0])
        )
        if words:
            self._store.index_words()

    def reload(self, name: str) -> None:
        with self._lock:
            self._seen.pop(name, None)
            if name in self._setups:
                self._read_setup(name)
            change = self._read(name)
        self._report([change])

    def watch(self) -> None:
        """Follow the disk, and the settings, in a background thread."""
        self._watcher.start()

    def stop(self) -> None:
        self._watcher.stop()

    def _read(self, name: str) -> Change | None:
        store, settings = self._store, self._store.settings
        path, seen = settings.path(name), self._seen.pop(name, None)
        try:
            if not settings.reads(name) or (path.is_symlink() and not self._follows(name, path)):
                return store.drop(name, keep_unsaved=True)
            found = path.stat()
            status = (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
            document = store.document(name)
            if document and seen == (status, document.digest):
                self._seen[name] = seen
                return None
            data, digest = decode(_contents(path, found))
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            problem = "it is a link to nothing" if os.path.lexists(path) else None
            return store.drop(name, keep_unsaved=True, problem=None if path.is_dir() else problem)
        except (OSError, UnicodeError) as error:
            problem = getattr(error, "strerror", None) or str(error)
            return store.drop(name, keep_unsaved=True, problem=problem)
        self._seen[name] = (status, digest)
        return store.put_data(name, data, digest=digest)

    def _follows(self, name: str, link: Path) -> bool:
        """Whether the file behind `link` is to be read under the link's name."""
        settings = self._store.settings
        link.stat()  # A link to nothing is an error, not an alias.
        target = os.path.realpath(link)
        true_name = settings.name(target)
        if true_name != name and settings.reads(true_name):
            self.aliases[name] = true_name
            return False
        if true_name.startswith(HOME) or target.lower().endswith(".gpg"):
            return False
        if settings.is_private_path(true_name) and not settings.is_private_path(name):
            raise OSError("it is a link to a private file; add its name to the private paths")
        if self._targets.get(name) != target:
            self._targets[name] = target
            self._watcher.reconsider()
        return True

    def _supply_setups(self, name: str, old: Document | None, new: Document | None) -> None:
        for setup in new.setup_files if new else ():
            if setup not in self._setups:
                self._setups.add(setup)
                self._read_setup(setup)
                self._watcher.reconsider()

    def _read_setup(self, name: str) -> None:
        path = self._store.settings.path(name)
        try:
            text = decode(_contents(path, path.stat()))[0].decode()
        except (OSError, UnicodeError):
            text = None
        self._store.put_setup(name, text)

    def _report(self, changes: Iterable[Change | None]) -> None:
        for change in filter(None, changes):
            try:
                if self._changed:
                    self._changed(*change)
            except Exception:
                log.exception("a listener failed on %s", change[0])

    def _interest(self) -> Interest:
        settings = self._store.settings
        names = {*settings.named_files, *self._setups.copy()}
        files = {*map(str, map(settings.path, names)), *self._targets.copy().values()}
        return Interest(frozenset(settings.folders), frozenset(files))

    def _notice(self, paths: set[str] | None) -> None:
        """Take in the changes at `paths`; None says that anything may have changed."""
        settings = self._store.settings
        names = {settings.name(path) for path in paths or ()}
        names |= {name for name, to in self._targets.copy().items() if to in (paths or ())}
        files = {name for name in names if name in self._setups or settings.reads(name)}
        if paths is None or any(map(self._is_folder, names - files)):
            for name in files:
                self._seen.pop(name, None)
            self.load(words=False)
        else:
            for name in sorted(files, key=lambda name: not settings.path(name).exists()):
                self.reload(name)
        if self._indexing and (files or paths is None):
            self._store.index_words()

    def _is_folder(self, name: str) -> bool:
        """Whether `name` is, or was until now, a folder that may hold Org files."""
        settings = self._store.settings
        if settings.path(name).is_dir():
            return settings.reads(f"{name}/any.org")
        return any(known.startswith(f"{name}/") for known in self._seen.copy())


def _contents(path: Path, status: os.stat_result) -> bytes:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a regular file")
    if status.st_size > MAX_BYTES:
        raise OSError(TOO_LARGE)
    return path.read_bytes()


def _walk(settings: OrgSettings, top: str, skipped: dict[str, str]) -> Iterator[str]:
    """The names of the Org files under `top`.  Like Emacs, it follows no link to a folder."""
    folders = [top]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                items = [item for item in listing if not item.name.startswith(".")]
        except FileNotFoundError:
            continue
        except OSError as error:
            skipped[settings.name(folder) + "/"] = error.strerror or str(error)
            continue
        for item in items:
            if item.is_dir(follow_symlinks=False):
                if UNFIT.search(item.name) or settings.reads(settings.name(item.path + "/any.org")):
                    folders.append(item.path)
            elif item.name.endswith((".org", ".org_archive")):
                name = settings.name(item.path)
                if UNFIT.search(name):
                    problem = "its name holds control codes or is not in UTF-8; rename it"
                    skipped[UNFIT.sub("\ufffd", name)] = problem
                else:
                    yield name
            elif item.is_symlink() and _leads_outside(settings, item.path):
                skipped[settings.name(item.path) + "/"] = (
                    "a link to a folder is not followed; add the folder to org-agenda-files"
                )


def _leads_outside(settings: OrgSettings, link: str) -> bool:
    target = os.path.realpath(link).rstrip("/") + "/"
    known = any(top.startswith(target) or target.startswith(top) for top in settings.folders)
    return not known and os.access(target, os.F_OK)
