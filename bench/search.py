"""How well a typo is forgiven, and what that costs: python -m bench.search [--model].

Each query is the longest words of a real title, with one seeded slip in one of them. It counts if
that entry, or one of the same title, is among the first five. The peer makes no guesses.
"""

import argparse
import random
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from string import ascii_lowercase

from org_agent.search.lookup import look_up
from org_agent.search.meaning import Meaning
from org_agent.search.passages import Marker
from org_agent.search.words import WordIndex
from org_agent.store import DiskFeeder, Entry, OrgSettings, Store

from . import report, trees
from .embedding import embedded_search

QUERIES = 400
TYPED = 25
_LINK = re.compile(r"\[\[[^\]]*\]\]?|https?://\S+")

Search = Callable[[str], Sequence[Entry]]


@contextmanager
def opened(times: int, *, model: bool) -> Iterator[tuple[Meaning, list[Entry]]]:
    """The search of so many copies of the corpus, and the entries with three words in the title."""
    with trees.copies(times) as tree:
        store = Store(OrgSettings(directory=str(tree)))
        DiskFeeder(store).load()
        meaning = embedded_search(store, WordIndex(store), "" if model else "none")
        meaning.words.update()
        documents = store.snapshot().user_documents
        first = sorted(name for name in documents if Path(name).parts[0] == "0")
        entries = (entry for name in first for entry in documents[name].entries)
        yield meaning, [entry for entry in entries if len(longest(entry, 3)) == 3]
        meaning.stop()


def longest(entry: Entry, count: int) -> list[str]:
    """The longest words of a title that have at least four letters, in their order there."""
    words = list(dict.fromkeys(re.findall(r"\b[a-z]{4,}\b", _LINK.sub(" ", entry.title).lower())))
    chosen = sorted(words, key=len, reverse=True)[:count]
    return [word for word in words if word in chosen]


def with_slip(words: list[str], dice: random.Random) -> str:
    """The words, with a letter of one of them missing, added, changed or swapped."""
    number = dice.randrange(len(words))
    word = slipped = words[number]
    while slipped == word:
        at, letter = dice.randrange(len(word)), dice.choice(ascii_lowercase)
        start, rest = word[:at], word[at:]
        ends = rest[1:], letter + rest, letter + rest[1:], rest[1:2] + rest[0] + rest[2:]
        slipped = start + dice.choice(ends)
    return " ".join([*words[:number], slipped, *words[number + 1 :]])


def forgiveness(meaning: Meaning, entries: list[Entry]) -> bool:
    def ours(text: str) -> list[Entry]:
        return look_up(meaning, text, 50).entries

    def peer(text: str) -> list[Entry]:
        return [entry for entry, _ in meaning.search(text, 50)]

    def share(search: Search, cases: list[tuple[str, Entry]]) -> float:
        found = (entry.title in [it.title for it in search(text)[:5]] for text, entry in cases)
        return sum(found) / len(cases)

    dice, met = random.Random(1), True
    sample = dice.sample(entries, QUERIES)
    for count in (1, 2, 3):
        right = [(" ".join(longest(entry, count)), entry) for entry in sample]
        wrong = [(with_slip(longest(entry, count), dice), entry) for entry in sample]
        for kind, cases in (("as written", right), ("with a typo", wrong)):
            new, old = share(ours, cases), share(peer, cases)
            work = f"in the first five: {count} of a title's words, {kind}"
            met &= report.row(work, f"{new:.0%}", f"{old:.0%}", "", "no fewer", new >= old)
    return met


def speed(meaning: Meaning, entries: list[Entry], size: str) -> None:
    def seconds(work: Callable[[str], object], texts: list[str]) -> list[float]:
        taken = []
        for text in texts:
            start = time.process_time()
            work(text)
            taken.append(time.process_time() - start)
        return taken

    def key(text: str) -> None:
        results = look_up(meaning, text, 50, typing=True)
        marker = Marker(results.terms)
        for entry in results.entries:
            marker.readable(entry.title)
            marker.readable(marker.best_line(entry.body).line)

    dice = random.Random(2)
    titles = [longest(entry, 3) for entry in dice.sample(entries, TYPED)]
    right, wrong = [" ".join(it) for it in titles], [with_slip(it, dice) for it in titles]
    for kind, texts in (("as written", right), ("with a typo", wrong)):
        ours = median(seconds(lambda text: look_up(meaning, text, 50), texts))
        peer = median(seconds(lambda text: meaning.search(text, 50), texts))
        cells = report.seconds(ours), report.seconds(peer), f"{ours / peer:.1f}×"
        report.row(f"three words {kind}, {size}", *cells)
    keys = seconds(key, [text[:end] for text in right for end in range(1, len(text) + 1)])
    report.row(f"a key, with 50 passages, {size}: median", report.seconds(median(keys)))
    report.row("the same: 95th percentile", report.seconds(quantiles(keys, n=20)[-1]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="store_true", help="also search by meaning")
    model = parser.parse_args().model
    with opened(1, model=model) as (meaning, entries):
        report.header()
        met = forgiveness(meaning, entries)
        speed(meaning, entries, "the corpus")
    with opened(10, model=model) as (meaning, entries):
        speed(meaning, entries, "ten times")
    return not met


if __name__ == "__main__":
    sys.exit(main())
