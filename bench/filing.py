"""How well captures are filed on a real tree in time order, and whether feedback helps.

    python -m bench.filing [scores | replay | small] [--model none] [SPLITS]

SPLITS is a folder as split-by-time writes it. By default that tool winds back exobrain: it is in
../tools from ORG_AGENT_TEST_CORPUS. Vectors are cached, so only the first run pays for embedding.
`small` scores the captures of filing-labels.tsv, whose trees are too small to learn from.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bench.embedding import embedded_search
from bench.trees import corpus

from org_agent.filing import Clues, Lesson, Ranker
from org_agent.search.meaning import Meaning
from org_agent.search.words import WordIndex
from org_agent.store import DiskFeeder, Entry, OrgSettings, Store

INBOXES = frozenset({"inbox", "refile"})
BENCH = Path(__file__).parent


@dataclass
class Capture:
    """A task with its time, and the file and line of the heading that its author put it under."""

    text: str
    now: datetime
    file: str
    line: int

    def place(self, store: Store) -> Entry:
        return store.snapshot().documents[self.file].at(self.line)


@contextmanager
def exobrain_splits() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        cut = [corpus().parent / "tools/split-by-time", corpus() / "exobrain", folder]
        subprocess.run([sys.executable, *map(str, cut)], check=True)
        yield Path(folder)


@contextmanager
def small_splits(tree: str) -> Iterator[Path]:
    """A folder with one split: a tree of this project, and its captures in filing-labels.tsv."""
    with tempfile.TemporaryDirectory() as folder:
        split = Path(folder, "1")
        shutil.copytree(BENCH.parent / tree, split / "tree")
        documents = embedded(split, "none")[0].snapshot().documents.values()
        places = {entry.title: entry for document in documents for entry in document.entries}
        with (split / "captures.jsonl").open("w", encoding="utf-8") as cases:
            for line in (BENCH / "filing-labels.tsv").read_text("utf-8").splitlines():
                if line.startswith(f"{tree}\t"):
                    _, title, text = line.split("\t")
                    place = {"file": places[title].file, "line": places[title].line}
                    print(json.dumps({"text": text, "now": "2031-03-05", **place}), file=cases)
        yield Path(folder)


def splits_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.resolve().glob("*/captures.jsonl"))


def captures(split: Path) -> list[Capture]:
    cases = map(json.loads, (split / "captures.jsonl").read_text("utf-8").splitlines())
    return [Capture(**case | {"now": datetime.fromisoformat(case["now"])}) for case in cases]


def embedded(split: Path, model: str) -> tuple[Store, Meaning]:
    store = Store(OrgSettings(directory=str(split / "tree")))
    DiskFeeder(store).load()
    return store, embedded_search(store, WordIndex(store), model)


def scores(folder: Path, model: str) -> None:
    """Score the command line, as a user would run it."""
    command = [corpus().parent / "tools/score-filing", folder, sys.executable, "-m", "org_agent"]
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "ORG_AGENT_EMBEDDING_MODEL": model, "ORG_AGENT_HOME": home}
        subprocess.run([sys.executable, *map(str, command)], env=env, check=True)


def file_under(store: Store, place: Entry, capture: Capture) -> tuple[int, int]:
    """Make the capture the first child of `place`; return the line it follows, and its length."""
    title, *body = capture.text.split("\n")
    heading = f"{'*' * (place.stars + 1)} TODO [{capture.now.date()}] {title}"
    lines = place.document.text.split("\n")
    after = place.children[0].line - 1 if place.children else place.line or len(lines)
    added = [heading, *(f" {line}" for line in body)]
    store.put(place.file, "\n".join(lines[:after] + added + lines[after:]))
    return after, len(added)


def play(
    store: Store, ranker: Ranker, waiting: list[Capture], *, teach: bool, file: bool
) -> Counter[str]:
    """Rank each capture in turn; then the author rejects a wrong first place and chooses."""
    before = store.snapshot()
    lessons: list[Lesson] = []
    count: Counter[str] = Counter()
    for capture in waiting:
        text, now, right = capture.text, capture.now, capture.place(store)
        ranking = ranker.rank(Clues(text, now=now), lessons=lessons if teach else ())
        places = [place.entry for place in ranking.places]
        first, sure = places[0] is right, ranking.confident
        count.update(all=1, first=first, five=right in places, sure=sure, both=sure and first)
        if not first:
            lessons.append(Lesson(text, places[0], False, now))
        lessons.append(Lesson(text, right, True, now))
        if file:
            after, length = file_under(store, right, capture)
            for other in waiting:
                other.line += length * (other.file == capture.file and other.line > after)
    for name, document in before.documents.items():
        store.put(name, document.text)
    return count


def replay(folder: Path, model: str) -> None:
    ways = {
        "nothing": (False, False),
        "the lessons are kept": (True, False),
        "the capture is filed": (False, True),
        "both": (True, True),
    }
    counts: dict[str, Counter[str]] = {name: Counter() for name in ways}
    for split in splits_in(folder):
        store, meaning = embedded(split, model)
        ranker = Ranker(store, meaning)
        ranker.rank(Clues(""), inboxes=INBOXES)
        ranker.wait()
        for name, (teach, file) in ways.items():
            counts[name].update(play(store, ranker, captures(split), teach=teach, file=file))
    print("| After each capture   | First | In five | Confident and right |")
    for name, it in counts.items():
        shares = f"{it['first'] / it['all']:.3f} |   {it['five'] / it['all']:.3f}"
        print(f"| {name:20} | {shares} | {it['both']} of {it['sure']}, in {it['all']} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["scores", "replay", "small"], nargs="?", default="scores")
    parser.add_argument("splits", type=Path, nargs="?")
    parser.add_argument("--model", default="", help="as ORG_AGENT_EMBEDDING_MODEL")
    options = parser.parse_intermixed_args()
    measure = replay if options.what == "replay" else scores
    if options.what == "small":
        for tree in "memory/demo", "bench/requests/tree":
            print(tree, flush=True)
            with small_splits(tree) as folder:
                scores(folder, options.model)
    elif options.splits:
        measure(options.splits, options.model)
    else:
        with exobrain_splits() as folder:
            measure(folder, options.model)


if __name__ == "__main__":
    main()
