"""Search by words, with an SQLite FTS5 index of the store's entries.

The index is a cache, and other processes may write to it.  So it is compared with the
snapshot at each use, a hit counts only if its file's signature is that of the document,
and whatever goes wrong with it is mended by starting again.
"""

import hashlib
import logging
import os
import sqlite3
import threading
import weakref
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from org_agent.search.folding import fold
from org_agent.search.guesses import with_guesses
from org_agent.search.query import Fit, Phrase, Term, expressions, read_terms
from org_agent.search.quotations import split_quotations
from org_agent.search.stemming import TOKENIZER
from org_agent.store.document import Document, digest_of
from org_agent.store.entry import Entry
from org_agent.store.snapshot import Snapshot
from org_agent.store.store import Store
from org_agent.store.syntax import content

VERSION = 2
_BATCH_BYTES = 8 * 2**20
_PATIENCE_SECONDS = 20
# A row's id is its file's id, then 32 bits that are unique in the file.
_SCHEMA = (
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY, name BLOB UNIQUE, signature TEXT, encrypted INTEGER,
        keys BLOB, rows BLOB)""",
    f"""CREATE VIRTUAL TABLE words USING fts5(
        title, tags, body, quoted_in_title, quoted_in_body, tokenize = '{TOKENIZER}')""",
    "INSERT INTO words (words, rank) VALUES ('rank', 'bm25(5, 2, 1, 5, 1)')",
    "INSERT INTO words (words, rank) VALUES ('hashsize', 16777216)",
    "INSERT INTO words (words, rank) VALUES ('automerge', 12)",
    f"PRAGMA user_version = {VERSION}",
)

_OWN_WORDS = "{title tags body} : "

T = TypeVar("T")
Visible = Callable[[Entry], bool]
log = logging.getLogger(__name__)


class Hit(NamedTuple):
    entry: Entry
    fit: Fit
    rank: float


class WordIndex:
    """A WordIndex finds the entries of `store` by their words, and is thread-safe.

    It is kept in the folder `cache`, or else in memory.
    """

    def __init__(self, store: Store, cache: Path | None = None) -> None:
        self._store, self._cache = store, cache
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._directory = ""
        self._names: set[bytes] = set()
        # Weak, or every file's old text would be kept until the next search.
        self._in_step: tuple[weakref.ref[Snapshot], int] | None = None

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = self._in_step = None

    def update(self) -> None:
        """Index every document now rather than at the next search, and forget every other file."""
        self._with_fallback(lambda db, snapshot: self._follow(db, snapshot, complete=True))

    def search(
        self, query: str, limit: int = 20, visible: Visible | None = None
    ) -> list[tuple[Entry, float]]:
        """Return the entries that hold these very words, best first; those with all of them lead.

        Scores lie between 0 and 1; only an entry with every word gets more than a half.
        """
        return [
            (hit.entry, 0.5 * (hit.fit is Fit.EXACT) + 0.5 * hit.rank / (hit.rank + 10))
            for hit in self.hits(read_terms(query), limit, visible)
        ]

    def guess(
        self, query: str, visible: Visible | None = None, *, typing: bool = False
    ) -> list[Term]:
        """Return the terms of a query with their guesses. If `typing`, the last may go on.

        With `visible`, only the own words of the entries that pass it count as words.
        """

        def find(db: sqlite3.Connection, snapshot: Snapshot) -> list[Term]:
            def occurs(phrase: Phrase) -> bool:
                sql = "SELECT 1 FROM words WHERE words MATCH ? LIMIT 1"
                anywhere = bool(db.execute(sql, (str(phrase),)).fetchall())
                if visible is None or not anywhere:
                    return anywhere
                found = _hits(db, snapshot, f"{_OWN_WORDS}{phrase}", ranked=False)
                return any(visible(entry) for entry, _ in found)

            return with_guesses(query, occurs, typing=typing)

        return self._read(find)

    def hits(self, terms: Sequence[Term], limit: int, visible: Visible | None = None) -> list[Hit]:
        """Return the entries that have the terms or their guesses, by fit and then by rank.

        With `visible`, a guess does not count in what an entry quotes, which may be private.
        """
        if not terms or limit <= 0:
            return []

        def find(db: sqlite3.Connection, snapshot: Snapshot) -> list[Hit]:
            found: dict[Entry, Hit] = {}
            for expression, fit in expressions(terms, _OWN_WORDS if visible else "").items():
                for entry, rank in _hits(db, snapshot, expression):
                    if entry not in found and (visible is None or visible(entry)):
                        found[entry] = Hit(entry, fit, rank)
                    if len(found) == limit:
                        return list(found.values())
            return list(found.values())

        return self._read(find)

    def _read(self, find: Callable[[sqlite3.Connection, Snapshot], T]) -> T:
        """Call `find` while the index is in step with the store."""

        def run(db: sqlite3.Connection, snapshot: Snapshot) -> T:
            self._follow(db, snapshot, complete=False)
            with _transaction(db, "DEFERRED"):
                db.execute("SELECT 1 FROM files LIMIT 1").fetchall()  # This takes the read lock.
                if self._in_step and self._in_step[1] == _pragma(db, "data_version"):
                    return find(db, snapshot)
            # Another process has written in between, so keep it out until the search is over.
            with _transaction(db):
                self._follow(db, snapshot, complete=False)
                return find(db, snapshot)

        return self._with_fallback(run)

    def _with_fallback(self, work: Callable[[sqlite3.Connection, Snapshot], T]) -> T:
        """Do `work`; failing that, with a new file; failing that, in memory from now on."""
        with self._lock:
            snapshot = self._store.snapshot()
            for last_try in (False, True):
                try:
                    return work(self._connect(snapshot), snapshot)
                # SQLite's message quotes a damaged schema, and Python then fails to decode it.
                except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
                    self.close()
                    if last_try or getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                        log.warning("the word index stays in memory: %s: %s", self._cache, error)
                        break
                    for suffix in ("", "-journal") if self._cache else ():
                        with suppress(OSError):
                            Path(f"{self._path()}{suffix}").unlink()
            self._cache = None
            return work(self._connect(snapshot), snapshot)

    def _path(self) -> Path:
        assert self._cache
        return self._cache / f"words-{digest_of(os.fsencode(self._directory))[:16]}.sqlite"

    def _connect(self, snapshot: Snapshot) -> sqlite3.Connection:
        if self._db and self._directory == snapshot.settings.folders[0]:
            return self._db
        self.close()
        self._directory = snapshot.settings.folders[0]
        if self._cache:
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._cache.chmod(0o700)
            # Closing any descriptor of a database drops this process's locks on it.
            if not self._path().exists():
                self._path().touch(0o600)
            self._path().chmod(0o600)
        place = self._path() if self._cache else ":memory:"
        self._db = db = sqlite3.connect(
            place, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA temp_store = MEMORY")
        if _pragma(db, "user_version") == 0:
            with _transaction(db):
                for statement in _SCHEMA if _pragma(db, "user_version") == 0 else ():
                    db.execute(statement)
        if _pragma(db, "user_version") != VERSION:
            raise sqlite3.DatabaseError("the cache is of another version")
        return db

    def _follow(self, db: sqlite3.Connection, snapshot: Snapshot, *, complete: bool) -> None:
        state = (weakref.ref(snapshot), _pragma(db, "data_version"))
        if state == self._in_step and not complete:
            return
        documents = {os.fsencode(name): it for name, it in snapshot.user_documents.items()}
        known = dict(db.execute("SELECT name, signature FROM files"))
        # A store that is still loading must not empty the cache of what it has yet to read.
        gone = (known.keys() if complete else known.keys() & self._names) - documents.keys()
        stale = [name for name, each in documents.items() if known.get(name) != each.signature]
        waiting = [*gone, *stale][::-1]
        while waiting:
            with _transaction(db):
                size, secrets = 0, False
                while waiting and size < _BATCH_BYTES:
                    document = documents.get(name := waiting.pop())
                    secrets |= _write(db, name, document)
                    size += len(document.data) if document else 0
                if secrets:
                    # Deleted words stay in the index's segments until those are merged.
                    db.execute("INSERT INTO words (words) VALUES ('optimize')")
        self._names, self._in_step = set(documents), state


@contextmanager
def _transaction(db: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    """Run the block in a transaction, or as a part of the one that is open."""
    if db.in_transaction:
        yield
        return
    db.execute(f"BEGIN {kind}")
    with db:
        yield


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _numbers(blob: object) -> Sequence[int]:
    if not isinstance(blob, bytes) or len(blob) % 8:
        raise sqlite3.DatabaseError("the cache is damaged")
    return array("q", blob)


def _columns(entry: Entry) -> tuple[str, ...]:
    title, quoted_in_title = split_quotations("" if entry.concealed else entry.title)
    if entry.encrypted:
        return title, "", "", quoted_in_title, ""
    # The top of a file is read as if it had a heading line.
    text = content(entry.text if entry.parent else f"\n{entry.text}")
    body, quoted_in_body = split_quotations(text)
    return title, " ".join(entry.tags), body, quoted_in_title, quoted_in_body


def _key(entry: Entry) -> int:
    """Return a hash that is equal for entries with equal columns, and cheaper to compute."""
    text = b"" if entry.encrypted else entry.document.data[entry.start : entry.end]
    heading = "" if entry.concealed else entry.title + " ".join(entry.tags)
    digest = hashlib.sha1(text + heading.encode(errors="replace"), usedforsecurity=False).digest()
    return int.from_bytes(digest[:8], signed=True)


def _write(db: sqlite3.Connection, name: bytes, document: Document | None) -> bool:
    """Replace the rows of the entries that changed. Return whether text may have become secret."""
    db.execute("INSERT OR IGNORE INTO files VALUES (NULL, ?, '', 0, x'', x'')", (name,))
    sql = "SELECT id, encrypted, keys, rows FROM files WHERE name = ?"
    match db.execute(sql, (name,)).fetchone():
        case int(file), int(was_encrypted), old_keys, old_rows:
            pass
        case _:
            raise sqlite3.DatabaseError("the cache is damaged")
    unused: dict[int, list[int]] = {}
    for key, row in zip(_numbers(old_keys), _numbers(old_rows), strict=False):
        unused.setdefault(key, []).append(row)
    entries = (document.root, *document.entries) if document else ()
    keys, rows, fresh = array("q", map(_key, entries)), array("q"), []
    last = max(_numbers(old_rows), default=file << 32)
    for entry, key in zip(entries, keys, strict=True):
        if same := unused.get(key):
            rows.append(same.pop())
        else:
            rows.append(last := last + 1)
            fresh.append((last, entry))
    dead = sorted((row,) for same in unused.values() for row in same)
    db.executemany("DELETE FROM words WHERE rowid = ?", dead)
    db.executemany(
        """INSERT INTO words (rowid, title, tags, body, quoted_in_title, quoted_in_body)
            VALUES (?, ?, ?, ?, ?, ?)""",
        ((row, *[text and fold(text) for text in _columns(entry)]) for row, entry in fresh),
    )
    if document is None:
        db.execute("DELETE FROM files WHERE id = ?", (file,))
        return bool(dead)  # This is also how a file that becomes .org.gpg looks.
    encrypted = sum(entry.encrypted for entry in entries)
    db.execute(
        "UPDATE files SET signature = ?, encrypted = ?, keys = ?, rows = ? WHERE id = ?",
        (document.signature, encrypted, keys.tobytes(), rows.tobytes(), file),
    )
    hidden = encrypted > was_encrypted or any(entry.encrypted for _, entry in fresh)
    return bool(old_rows) and hidden


def _hits(
    db: sqlite3.Connection, snapshot: Snapshot, query: str, *, ranked: bool = True
) -> Iterator[tuple[Entry, float]]:
    files: dict[int, dict[int, Entry]] = {}
    sql = "SELECT rowid, -rank FROM words WHERE words MATCH ? ORDER BY rank"
    unranked = "SELECT rowid, 0 FROM words WHERE words MATCH ?"
    for row, rank in db.execute(sql if ranked else unranked, (query,)).fetchall():
        if (file := row >> 32) not in files:
            files[file] = {}
            sql = "SELECT name, signature, rows FROM files WHERE id = ? AND typeof(name) = 'blob'"
            for name, signature, rows in db.execute(sql, (file,)).fetchall():
                document = snapshot.documents.get(os.fsdecode(name))
                if document and document.signature == signature:
                    entries = (document.root, *document.entries)
                    files[file] = dict(zip(_numbers(rows), entries, strict=False))
        if entry := files[file].get(row):
            yield entry, rank
