"""The store's speed and memory beside its peers: python -m bench.store [--roam] [--model].

Times are CPU times.  A command's time is that of its whole process, start-up included.
"""

import argparse
import gc
import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from statistics import mean, median

from org_agent.search.words import WordIndex
from org_agent.store import DiskFeeder, OrgSettings, Store

from . import report, trees

EMACS = os.environ.get("EMACS", "emacs")
PACKAGES = Path(__file__).resolve().parents[1] / "tests" / "support" / "packages.el"
QUERY = "+story-toread/TODO|DONE|COMPLETED"
DAY = date(2027, 3, 5)

ORGPARSE = """
import orgparse, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.org"):
    orgparse.load(path)
"""
INDEX = "import sys; from org_agent.cli import main; sys.exit(main())"
PARSE_BUFFER = """
(with-temp-buffer
  (insert-file-contents (pop command-line-args-left))
  (org-mode)
  (let ((start (get-internal-run-time)))
    (org-element-parse-buffer)
    (princ (float-time (time-subtract (get-internal-run-time) start)))))
"""
ROAM_SYNC = """
(progn
  (setq org-roam-directory (pop command-line-args-left)
        org-roam-db-location (pop command-line-args-left)
        org-id-locations-file (concat org-roam-db-location ".ids")
        enable-local-variables nil)
  (require 'org-roam)
  (org-roam-db-sync)
  (princ (caar (org-roam-db-query [:select (funcall count) :from files]))))
"""


def process(*command: object, **environment: str) -> tuple[float, str]:
    """The CPU time and the output of a command."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr[-2000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def cpu(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def typical(work: Callable[[], object], runs: int = 9) -> float:
    return median(cpu(work) for _ in range(runs))


def index(*folders: Path) -> list[list[float]]:
    """For each folder: `org-agent index` with no cache, with nothing changed, and orgparse.

    They take turns, so that a busy spell slows them alike; each is the median of three.
    """
    runs: dict[Path, list[list[float]]] = {folder: [] for folder in folders}
    for folder in folders * 3:
        with tempfile.TemporaryDirectory() as scratch:
            places = {"XDG_CACHE_HOME": f"{scratch}/cache", "ORG_AGENT_HOME": f"{scratch}/home"}
            ours, peer = ("-c", INDEX, "index", "--dir"), ("-c", ORGPARSE)
            runs[folder].append(
                [process(sys.executable, *each, folder, **places)[0] for each in (ours, ours, peer)]
            )
    return [list(map(median, zip(*times, strict=True))) for times in runs.values()]


def edit(text: str, scratch: Path) -> tuple[float, float]:
    """One edit until the outline has it, and from there until a search finds it."""
    store = Store(OrgSettings(directory=str(scratch)))
    word_index = WordIndex(store, scratch / "cache")
    store.put("a.org", text)
    word_index.update()
    head = text.index("\n*", len(text) // 2)
    outlines, searches = [], []
    for number in range(9):
        word = f" typed{number}x"
        base, tail = store.snapshot().documents["a.org"].digest, len(text) - head
        text = text[:head] + word + text[head:]
        digest = hashlib.sha1(text.encode()).hexdigest()
        start = time.process_time()
        store.patch(
            "a.org", base=base, head=head, tail=tail, text=word, digest=digest, unsaved=True
        )
        assert store.snapshot().documents["a.org"].entries
        outlines.append(time.process_time() - start)
        assert len(word_index.search(word)) == 1
        searches.append(time.process_time() - start - outlines[-1])
    word_index.close()
    return median(outlines), median(searches)


def siblings(count: int) -> float:
    """Reading, indexing and querying one file of `count` siblings."""
    text, store = trees.siblings(count), Store(OrgSettings())
    word_index = WordIndex(store)
    gc.collect()
    start = time.process_time()
    store.put("a.org", text)
    word_index.update()
    snapshot = store.snapshot()
    assert len(snapshot.match("+home/TODO")) == count
    assert snapshot.by_id("task-7")
    assert snapshot.agenda(DAY, DAY)
    return time.process_time() - start


def resident(tree: Path, cache: Path, model: bool) -> dict[str, float]:
    """Use every part of a store in this process, and return times and the peak memory."""
    store = Store(OrgSettings(directory=str(tree)))
    word_index = WordIndex(store, cache)
    figures = {"load": cpu(lambda: DiskFeeder(store).load())}
    snapshot = store.snapshot()
    documents = snapshot.documents.values()
    figures["first by_id"] = cpu(lambda: snapshot.by_id("none"))
    figures["every outline"] = cpu(lambda: [document.entries for document in documents])
    word_index.update()
    entry = next(iter(documents)).entries[0]
    questions: dict[str, Callable[[], object]] = {
        "by_id": lambda: snapshot.by_id("none"),
        "todo-and-tags match": lambda: snapshot.match(QUERY),
        "property match": lambda: snapshot.match('CREATED>"<2020-01-01>"'),
        "agenda": lambda: snapshot.agenda(DAY, DAY),
        "backlinks": lambda: snapshot.backlinks(entry),
        "search": lambda: word_index.search("backup of my notes"),
    }
    figures |= {name: typical(question) for name, question in questions.items()}
    if model:
        from org_agent.core.config import Config
        from org_agent.search.meaning import Meaning

        models = (Config.load().cache or cache) / "models"
        meaning = Meaning(
            store, word_index, cache, "", models=models, notify=str, progress=lambda *_: None
        )
        meaning.start()
        meaning.wait()
        assert meaning.index, "the embedding model did not load"
        meaning.search("backup of my notes")
        meaning.stop()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"MB": peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)}


def in_own_process(tree: Path, model: bool) -> dict[str, float]:
    command = (sys.executable, "-m", "bench.store", "--resident", tree, *["--model"] * model)
    figures: dict[str, float] = json.loads(process(*command)[1])
    return figures


def measure(one: Path, ten: Path, scratch: Path, *, roam: bool, model: bool) -> list[bool]:
    report.header()
    (cold_one, warm_one, peer_one), (cold, warm, peer) = index(one, ten)
    results = [
        report.faster("cold index, the corpus; orgparse.load", cold_one, peer_one),
        report.faster("cold index, ten times; orgparse.load", cold, peer, 3),
        report.faster("nothing changed, the corpus; orgparse.load", warm_one, peer_one),
        report.faster("nothing changed, ten times; orgparse.load", warm, peer, 20),
    ]
    if roam:
        sync = ("-l", PACKAGES, "--eval", ROAM_SYNC, one, scratch / "roam.db")
        taken, files = process(EMACS, "-Q", "--batch", *sync)
        report.faster(f"cold index, the corpus; org-roam-db-sync ({files} files)", cold_one, taken)
    text = trees.megabyte()
    (scratch / "large.org").write_text(text, "utf-8")
    parse = process(EMACS, "-Q", "--batch", "--eval", PARSE_BUFFER, scratch / "large.org")[1]
    outline, words = edit(text, scratch)
    # Ten of the small to one of the large, so that a busy spell is as likely to hit either.
    rounds = [(siblings(20000), mean(siblings(2000) for _ in range(10))) for _ in range(7)]
    many, few = zip(*rounds, strict=True)
    results += [
        report.faster(
            "patch and outline, 1 MB; org-element-parse-buffer", outline, float(parse), 20
        ),
        report.row("the first search after that patch", report.seconds(words)),
        report.growth("cold index, ten times; the corpus", cold, cold_one, 12),
        report.growth("20,000 siblings; 2,000", median(many), median(few), 12),
    ]
    figures = in_own_process(ten, model=False)
    results.append(report.at_most("peak memory, ten times", figures.pop("MB"), 300, "MB"))
    if model:
        peak = in_own_process(ten, model=True)["MB"]
        results.append(report.at_most("the same with the embedding model", peak, 700, "MB"))
    for name, taken in figures.items():
        report.row(f"{name}, ten times", report.seconds(taken))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--roam", action="store_true", help="also time org-roam-db-sync")
    parser.add_argument("--model", action="store_true", help="also embed: takes minutes")
    parser.add_argument("--resident", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.resident:
            print(json.dumps(resident(options.resident, Path(scratch), options.model)))
            return 0
        with trees.copies(1) as one, trees.copies(10) as ten:
            return not all(measure(one, ten, Path(scratch), roam=options.roam, model=options.model))


if __name__ == "__main__":
    sys.exit(main())
