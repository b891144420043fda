"""Search by meaning, and merge the result with that of words. Words work without a model."""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from heapq import nlargest
from pathlib import Path
from typing import TYPE_CHECKING

from org_agent.search.content import entry_excerpt, excerpt_of, passage
from org_agent.search.embedding import DEFAULT_MODEL, Embedder, NoRuntime
from org_agent.search.embedding.cache import VectorCache
from org_agent.search.embedding.index import EmbeddingIndex
from org_agent.search.keywords import Keywords
from org_agent.search.query import Fit, read_terms
from org_agent.search.worker import Worker
from org_agent.store.links import entry_keys
from org_agent.store.settings import HOME

if TYPE_CHECKING:
    from org_agent.search.words import Visible, WordIndex
    from org_agent.store import Document, Entry, Snapshot, Store

log = logging.getLogger(__name__)

RETRY_SECONDS = 900.0
# Below this likeness a text is merely the least unrelated one.
_LEAST_ALIKE = 0.22
# Reciprocal rank fusion: the larger, the more a place in both lists beats first place in one.
_FUSION = 20
_DEPTH = 50
_MOST_ALIKE = 200
_KEYWORDS = 10
# The weights of `linkable`, chosen with bench/hidden_links.py on its part "tuned".
_BY_TITLE = 0.5
_SAME_FILE = 1.5
_WHOLE_FILE, _BEST_OF_FILE = 0.7, 3
_LINKED_TO = 0.3


class Meaning:
    """Meaning is the search by embeddings and words together, and is thread-safe.

    `index` is None while there is no working model.
    """

    def __init__(
        self,
        store: Store,
        words: WordIndex,
        cache: Path | None,
        model: str,
        *,
        models: Path,
        notify: Callable[[str], None],
        progress: Callable[[int, int], None],
    ) -> None:
        self.index: EmbeddingIndex | None = None
        self.words = words
        self._store, self._cache, self._models = store, cache, models
        self._model = model.strip() or DEFAULT_MODEL
        self._wanted = self._model.lower() != "none"
        self._notify, self._progress = notify, progress
        self._failed_at: float | None = None
        self._keywords = Keywords()
        self._listeners: list[Callable[[], None]] = []
        self._worker = Worker("org-agent-meaning", self._step, nice=True)
        if self._wanted:
            store.subscribe(self._changed)

    def start(self) -> None:
        """Load the model and follow the store, in the background."""
        if self._wanted:
            self._worker.start()

    def wait(self) -> None:
        """Return when every entry is embedded, or when the model has failed."""
        if self._wanted:
            self._worker.finish()

    def stop(self) -> None:
        self._worker.stop()
        if index := self.index:
            index.flush()

    def subscribe(self, listener: Callable[[], None]) -> None:
        """Call `listener` whenever embedding has caught up with the store, or has failed."""
        self._listeners.append(listener)

    def ahead(self) -> contextlib.AbstractContextManager[None]:
        """Return a context that pauses the background work while someone waits for an answer."""
        return self._worker.ahead()

    def search(
        self, text: str, limit: int = 20, visible: Visible | None = None
    ) -> list[tuple[Entry, float]]:
        """Return the entries that have the words of `text` or mean the same, best first.

        Of those that only mean the same, there are at most `_MOST_ALIKE`.
        """
        depth = max(limit, _DEPTH)
        with self.ahead():
            hits = self.words.hits(read_terms(text), depth, visible)
            # An entry with every word counts twice, or vague likenesses would crowd it out.
            by_words = [it.entry for it in hits], [it.entry for it in hits if it.fit is Fit.EXACT]
            alike = self._by_meaning(excerpt_of(text), min(depth, _MOST_ALIKE), visible)
            return _fuse([*by_words, alike], limit)

    def related(
        self, entry: Entry, limit: int = 20, visible: Visible | None = None
    ) -> list[tuple[Entry, float]]:
        """Return other entries on the subject of `entry`, best first."""

        def other(found: Entry) -> bool:
            same = (found.file, found.line) == (entry.file, entry.line)
            return not same and (visible is None or visible(found))

        excerpt, depth = entry_excerpt(entry), max(limit, _DEPTH)
        with self.ahead():
            by_words = sharing_words(self.words, excerpt, depth, other)
            return _fuse([self._by_meaning(excerpt, depth, other), by_words], limit)

    def linkable(self, entry: Entry, limit: int, visible: Visible) -> list[Entry]:
        """Return the `visible` entries that one would most likely link with `entry`, best first.

        Unlike `related`, this also goes by where an entry stands, and by the links to it.
        """

        def other(found: Entry) -> bool:
            said = found.body if not re.search(r"\w", found.title) else found.title
            return found is not entry and bool(said.strip()) and visible(found)

        def by_words(words: list[str]) -> list[Entry]:
            query = " ".join(f'"{word}"' for word in words)
            return [found for found, _ in self.words.search(query, depth, other)]

        snapshot, depth = self._store.snapshot(), max(limit, _DEPTH)
        with self.ahead():
            keywords, title = self._keywords.of(entry, snapshot)
            alike = self._by_meaning(entry_excerpt(entry), depth, other)
            by_text = by_words(keywords)
            by_title = by_text if title == keywords else by_words(title)
            scores = _scores((alike, by_text, by_title), (1, 1, _BY_TITLE))
        for root, score in _whole_files(scores).items():
            if other(root):
                scores[root] += _WHOLE_FILE * score
        for found in scores:
            scores[found] *= _SAME_FILE if found.file == entry.file else 1
        best = nlargest(depth, scores, key=scores.__getitem__)
        for found, links in _links_to(best, snapshot, visible).items():
            scores[found] *= 1 + _LINKED_TO * math.log1p(links)
        return nlargest(limit, best, key=scores.__getitem__)

    def _by_meaning(self, excerpt: str, count: int, visible: Visible | None) -> list[Entry]:
        index = self.index
        if index is None or (vector := index.vector(excerpt)) is None:
            return []
        nearest = index.nearest(vector, 20 * count, _LEAST_ALIKE)
        return list(itertools.islice(filter(visible, nearest) if visible else nearest, count))

    def _changed(self, name: str, _old: Document | None, _new: Document | None) -> None:
        if not name.startswith(HOME):
            if index := self.index:
                index.changed(name)
            self._worker.wake()

    def _step(self, hurry: bool) -> float | None:
        index = self.index
        if index is None:
            self.index = self._load()
            return 0 if self.index else None
        delay = index.step(hurry)
        if delay != 0:
            self._announce()
        return delay

    def _announce(self) -> None:
        for listener in self._listeners:
            listener()

    def _load(self) -> EmbeddingIndex | None:
        if self._failed_at is not None and time.monotonic() - self._failed_at < RETRY_SECONDS:
            return None
        try:
            model = Embedder(self._model, self._models, self._notify)
        except Exception as error:  # the hub, the tokenizer and the runtime share no base class
            self._fail(error)
            return None
        cache = VectorCache(self._cache, model.identity, model.dimensions)
        return EmbeddingIndex(self._store, model, cache, self._progress, self._fail)

    def _fail(self, error: Exception) -> None:
        log.info("The embedding model %s failed", self._model, exc_info=error)
        first, self._failed_at, self.index = self._failed_at is None, time.monotonic(), None
        self._announce()
        # A missing runtime is no news at each start: the doctor tells of it.
        if first and not isinstance(error, NoRuntime):
            cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
            self._notify(
                f"The embedding model {self._model} is not available ({cause}). Search and filing"
                " go by words alone. Set ORG_AGENT_EMBEDDING_MODEL to another model, a folder or"
                " none."
            )


def sharing_words(
    index: WordIndex, excerpt: str, count: int, visible: Visible | None
) -> list[Entry]:
    """Return the entries that have most of the distinctive words of an excerpt."""
    words = list(dict.fromkeys(re.findall(r"[^\W_]{2,}", passage(excerpt).lower())))
    # Long words tend to be the rare ones.
    distinctive = sorted(words[: 3 * _KEYWORDS], key=len, reverse=True)[:_KEYWORDS]
    return [entry for entry, _ in index.search(" ".join(distinctive), count, visible)]


def _scores(lists: Iterable[list[Entry]], weights: Iterable[float]) -> defaultdict[Entry, float]:
    scores: defaultdict[Entry, float] = defaultdict(float)
    for entries, weight in zip(lists, weights, strict=False):
        for rank, entry in enumerate(entries):
            scores[entry] += weight * _FUSION / (_FUSION + rank)
    return scores


def _fuse(lists: Iterable[list[Entry]], limit: int) -> list[tuple[Entry, float]]:
    scores = _scores(lists, itertools.repeat(1))
    return sorted(scores.items(), key=lambda pair: -pair[1])[: max(limit, 0)]


def _whole_files(scores: Mapping[Entry, float]) -> dict[Entry, float]:
    """Return for the top of each file the mean score of its best few headings."""
    below = defaultdict(list)
    for entry, score in scores.items():
        if entry.level:
            below[entry.document.root].append(score)
    return {root: sum(nlargest(_BEST_OF_FILE, it)) / _BEST_OF_FILE for root, it in below.items()}


def _links_to(entries: Iterable[Entry], snapshot: Snapshot, visible: Visible) -> Counter[Entry]:
    """Count for each of the entries the visible ones that link to it."""
    by_key = {key: entry for entry in entries for key in entry_keys(entry)}
    counts: Counter[Entry] = Counter()
    for sources in filter(None, (it.link_sources for it in snapshot.user_documents.values())):
        for key in sources.keys() & by_key.keys():
            counts[by_key[key]] += sum(map(visible, sources[key]))
    return counts
