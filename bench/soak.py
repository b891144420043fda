"""Captures, edits, outside changes and kernel kills through one Emacs, on ten times the corpus.

    python -m bench.soak [OPERATIONS [RECORD]]

Without a number it is a short run, fit for `make bench`; the full one is 5000. RECORD keeps what
Emacs tells as it goes, a line of JSON each; creating RECORD.stop ends the run early.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median, mode
from typing import Any

from bench import report, trees

ROOT = Path(__file__).resolve().parents[1]
SHORT = 200
MARKED = re.compile(rb"\*+ .* soak(\d{5})\b")

Record = list[dict[str, Any]]


def lines(tree: Path) -> dict[str, list[bytes]]:
    files = tree.rglob("*.org")
    return {str(path.relative_to(tree)): path.read_bytes().splitlines() for path in files}


def emacs(folder: Path, env: dict[str, str], *arguments: str | Path) -> None:
    load = ["-Q", "--batch", "-l", ROOT / "tests/support/packages.el", *arguments]
    done = subprocess.run(
        [os.environ.get("EMACS", "emacs"), *map(str, load)],
        cwd=folder,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        # SIGPIPE stays ignored, as in an interactive Emacs.
        restore_signals=False,
    )
    if done.returncode:
        sys.exit(f"Emacs failed:\n{done.stderr[-3000:]}")


def drive(function: str, tree: Path, told: dict[str, str], record: Path | None = None) -> Record:
    """Run a function of soak.el with the mode byte-compiled, as a user has it."""
    with tempfile.TemporaryDirectory(prefix="org-agent-bench-") as scratch:
        elisp = shutil.copytree(ROOT / "elisp", Path(scratch, "elisp"))
        emacs(elisp, {}, "-L", elisp, "-f", "batch-byte-compile", *elisp.glob("*.el"))
        record = record or Path(scratch, "record")
        record.write_text("")
        env = {
            "ORG_AGENT_HOME": f"{scratch}/home",
            "XDG_CACHE_HOME": f"{scratch}/cache",
            "ORG_AGENT_EMBEDDING_MODEL": "none",
            "PYTHON": sys.executable,
            "SOAK_RECORD": str(record),
            **{f"SOAK_{name}": value for name, value in told.items()},
        }
        emacs(tree, env, "-L", elisp, "-l", ROOT / "bench/soak.el", "-f", function)
        return [json.loads(line) for line in record.read_bytes().splitlines()]


def none(work: str, faults: list[Any]) -> bool:
    met = report.row(work, str(len(faults)), goal="none", met=not faults)
    if faults:
        print(f"{work}: {faults[:10]}", file=sys.stderr)
    return met


def check_files(before: dict[str, list[bytes]], tree: Path, record: Record) -> bool:
    after, end = lines(tree), next(row for row in record if "store" in row)
    found = [
        (int(mark[1]), (name, number))
        for name, text in after.items()
        for number, line in enumerate(text, 1)
        if (mark := MARKED.match(line))
    ]
    marks = Counter(mark for mark, _ in found)
    harmed = [name for name, text in before.items() if not is_within(text, after.get(name, []))]
    differing = {place for _, place in found} ^ {tuple(place) for place in end["store"]}
    applied = Counter(row["applied"] for row in record if "applied" in row)
    waiting = Counter(re.findall(r"soak\d{5}", " ".join(end["waiting"])))
    met = [
        none("New headings lost", [r["at"] for r in record if "new" in r and r["at"] not in marks]),
        none("New headings doubled", [mark for mark in marks if marks[mark] > 1]),
        none("Files in which an old line is lost or out of order", harmed),
        none("New headings that the store has elsewhere than the disk", sorted(differing)),
        none("Plans applied twice", [plan for plan in applied if applied[plan] > 1]),
        none("Entries with two proposals waiting", [mark for mark in waiting if waiting[mark] > 1]),
    ]
    return all(met)


def is_within(old: list[bytes], new: list[bytes]) -> bool:
    rest = iter(new)
    return all(line in rest for line in old)


def check_memory(record: Record) -> bool:
    """Compare the two halves of the longest kernel's life."""
    samples = [row for row in record if "kernel" in row]
    longest = mode(row["pid"] for row in samples)
    met = [report.at_most("Kernel, most resident", max(r["kernel"] for r in samples), 300, "MB")]
    for key, work in ("kernel", "Kernel"), ("emacs", "Emacs"), ("heap", "Emacs's live Lisp data"):
        sizes = [row[key] for row in samples if row["pid"] == longest]
        early, late = median(sizes[: len(sizes) // 2 or 1]), median(sizes[len(sizes) // 2 :])
        cells = f"{late:.1f} MB", f"{early:.1f} MB", f"{late / early:.2f}×", "at most 1.1×"
        met.append(report.row(f"{work}, late against early", *cells, late <= 1.1 * early))
    return all(met)


def show_pauses(record: Record) -> None:
    """The longest of each kind by CPU time, which a busy machine does not stretch."""
    pauses = [row for row in record if "pause" in row]
    longest = {row["pause"]: row for row in sorted(pauses, key=lambda row: row["cpu"])}
    for row in sorted(longest.values(), key=lambda row: -row["cpu"])[:5]:
        report.row(f"Pause, CPU: {row['pause']}"[:56], report.seconds(row["cpu"]))
    report.row("Pauses over 0.1 s of CPU", str(sum(row["cpu"] > 0.1 for row in pauses)))
    report.row("Longest pause, wall", report.seconds(max((r["wall"] for r in pauses), default=0)))


def main(count: int, kept: Path | None) -> bool:
    with trees.copies() as tree:
        (tree / "inbox.org").touch()
        before = lines(tree)
        headings = [line for text in before.values() for line in text if re.match(rb"\*+ ", line)]
        plain = (re.fullmatch(rb"\*+ ([A-Z][a-z]+(?: \w+){2,6})", line) for line in headings)
        titles = sorted({title[1].decode() for title in plain if title})[:2000]
        told = {"OPERATIONS": str(count), "WORDS": json.dumps(titles)}
        record = drive("soak-run", tree, told, kept)
        report.header()
        report.row("Headings", str(len(headings)))
        for kind, times in Counter(row["new"] for row in record if "new" in row).items():
            report.row(f"Operations: {kind}", str(times))
        for key in ("kill", "proposed", "applied", "refused", "undone"):
            report.row(f"Events: {key}", str(sum(key in row for row in record)))
        met = [check_files(before, tree, record), check_memory(record)]
        show_pauses(record)
    return all(met)


if __name__ == "__main__":
    number, path = (*sys.argv[1:], None, None)[:2]
    sys.exit(not main(int(number or SHORT), Path(path).resolve() if path else None))
