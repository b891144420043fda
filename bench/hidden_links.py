"""How many hidden links of the corpus the related window finds again, beside word search.

    python -m bench.hidden_links [--part reported|tuned] [--model NAME]

Each link from one entry to another is cut out of its source, description and all, while the other
links stay. It is found if the entry at one end has the other among its first five like entries.
Every method leaves out what the window does: the entry's subtree, its parents and what it is still
linked with. So links within a subtree are not counted. The method was chosen on the part "tuned".
"""

import argparse
import posixpath
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from bench import trees
from bench.embedding import embedded_search

from org_agent.search.connections import destination, incoming, outgoing, unconnected
from org_agent.search.content import entry_excerpt, passage
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.store import DiskFeeder, Entry, OrgSettings, Snapshot, Store
from org_agent.store.details import BRACKET_LINK
from org_agent.store.links import Link, read_links

TREES = ("exobrain", "worg", "dogen")
FIRST = 5
_LINK = re.compile(rf"(?s:{BRACKET_LINK.pattern})|\b(?:https?|file|id):[^\s\]\[<>]+")
_WORG = re.compile(r"//orgmode\.org/worg/(.+?)\.(?:html|php)(#.+)?")

Method = Callable[[Entry, Callable[[Entry], bool]], list[Entry]]


class Case(NamedTuple):
    source: Entry
    target: Entry

    @property
    def part(self) -> str:
        """The links of one entry are all in the same part."""
        name = f"{self.source.file}:{self.source.line}"
        return "tuned" if zlib.crc32(name.encode()) % 2 else "reported"


class Trial(NamedTuple):
    """Whether a method, at one `end` of a hidden link, has `found` the other."""

    tree: str
    between_files: bool
    end: str
    method: str
    found: bool


def meant(link: Link, source: Entry, snapshot: Snapshot) -> Entry | None:
    """Return the entry that the author linked to, also if Org can no longer follow the link.

    Worg links to its own pages on the web. Old links are percent-encoded, and headings have moved.
    """
    if page := _WORG.fullmatch(link.path):
        path = posixpath.relpath(f"{page[1]}.org", posixpath.dirname(source.file) or ".")
        link = Link("file", path, page[2], None)
    if found := destination(link, source, snapshot):
        return found
    if link.type != "fuzzy" or not link.path.startswith("*"):
        return None
    documents = snapshot.documents.values()
    named = [it for each in documents for it in each.entries if it.title == unquote(link.path[1:])]
    return named[0] if len(named) == 1 else None


def cases(snapshot: Snapshot) -> Iterator[Case]:
    for document in snapshot.documents.values():
        for source in document.root.subtree():
            for target in dict.fromkeys(meant(link, source, snapshot) for link in source.links):
                if target and target not in source.lineage() and source not in target.lineage():
                    yield Case(source, target)


def _without(entry: Entry, other: Entry, snapshot: Snapshot) -> str:
    """Return the entry's text without its links to the other."""

    def cut(found: re.Match[str]) -> str:
        links = read_links(found[0], entry.document.options.link_abbreviations)
        return "" if any(meant(link, entry, snapshot) is other for link in links) else found[0]

    return _LINK.sub(cut, entry.text)


@contextmanager
def hidden(case: Case, store: Store, whole: Snapshot) -> Iterator[Case]:
    """Take the links between two entries out of the store, and yield those as they then are."""
    texts = {
        case.source: _without(case.source, case.target, whole),
        case.target: _without(case.target, case.source, whole),
    }
    documents = {entry.document for entry in case}
    for each in documents:
        store.put(each.name, "".join(texts.get(it, it.text) for it in each.root.subtree()))
    now = store.snapshot().documents
    places = ((it.file, [*it.document.root.subtree()].index(it)) for it in case)
    yield Case(*(now[file].at_position(position) for file, position in places))
    for each in documents:
        store.put(each.name, each.text)


def load(tree: Path, model: str) -> tuple[Store, Meaning, Meaning]:
    """Return a tree's store, and the search of it with no embedding model and with one."""
    store = Store(OrgSettings(directory=str(tree)))
    DiskFeeder(store).load()
    words = WordIndex(store)
    return store, embedded_search(store, words, "none"), embedded_search(store, words, model)


def methods(without: Meaning, full: Meaning) -> dict[str, Method]:
    def search(text: str, shown: Callable[[Entry], bool]) -> list[Entry]:
        return [it for it, _ in without.words.search(text.replace('"', " "), FIRST, shown)]

    found: dict[str, Method] = {
        "word search for the title": lambda it, shown: search(passage(it.title), shown),
        "word search for title and text": lambda it, shown: search(
            passage(entry_excerpt(it)), shown
        ),
        "related, with no model": lambda it, shown: without.linkable(it, FIRST, shown),
    }
    if full.index:
        found["related, with the model"] = lambda it, shown: full.linkable(it, FIRST, shown)
    return found


def measure(name: str, part: str, model: str) -> Iterator[Trial]:
    store, without, full = load(trees.corpus() / name, model)
    whole = store.snapshot()
    for case in (each for each in cases(whole) if each.part == part):
        with hidden(case, store, whole) as (source, target):
            full.wait()
            now, far = store.snapshot(), source.file != target.file
            for end, entry, wanted in (("source", source, target), ("target", target, source)):
                shown = unconnected(entry, incoming(entry, now), outgoing(entry, now))
                for how, method in methods(without, full).items():
                    yield Trial(name, far, end, how, wanted in method(entry, shown))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("reported", "tuned"), default="reported")
    parser.add_argument("--model", default="")
    options = parser.parse_args()
    rows: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)
    for name in TREES:
        for trial in measure(name, options.part, options.model):
            rows[trial.end, trial.method].append(trial)
    print(f"| From the | Method | All | {' | '.join(TREES)} | Between files |\n|-")
    for key, trials in rows.items():
        groups = [trials, *([it for it in trials if it.tree == name] for name in TREES)]
        groups.append([it for it in trials if it.between_files])
        cells = (f"{sum(it.found for it in group)} of {len(group)}" for group in groups)
        print(f"| {' | '.join([*key, *cells])} |")
    found = {key: sum(it.found for it in trials) for key, trials in rows.items()}
    return all(
        found[end, ours] > found[end, peer]
        for end, ours in found
        for _, peer in found
        if ours.startswith("related") and peer.startswith("word")
    )


if __name__ == "__main__":
    sys.exit(not main())
