"""The store as Emacs meets it: a query and an edit, each over real EPC and back.

Both processes work on each, so these are wall times: the median of several rounds.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import report, trees

ROOT = Path(__file__).resolve().parents[1]


def measure(function: str, tree: Path) -> tuple[float, float]:
    """Our time and the peer's, from a function in link.el."""
    with tempfile.TemporaryDirectory(prefix="org-agent-bench-") as scratch:
        load = ["-L", ROOT / "elisp", "-l", ROOT / "tests/support/packages.el"]
        load += ["-l", ROOT / "bench/link.el", "-f", function]
        settings = {"ORG_AGENT_HOME": scratch, "XDG_CACHE_HOME": scratch, "PYTHON": sys.executable}
        done = subprocess.run(
            [os.environ.get("EMACS", "emacs"), "-Q", "--batch", *map(str, load)],
            cwd=tree,
            env={**os.environ, **settings, "ORG_AGENT_EMBEDDING_MODEL": "none"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(f"Emacs failed:\n{done.stderr[-2000:]}")
    ours, peer = map(float, done.stdout.split())
    return ours, peer


def peak_megabytes(tree: Path) -> float:
    """A whole kernel that has learnt the tree and answered from it; its largest process."""
    with tempfile.TemporaryDirectory(prefix="org-agent-bench-") as scratch:
        settings = {"ORG_AGENT_HOME": scratch, "XDG_CACHE_HOME": scratch}
        kernel = subprocess.Popen(
            [sys.executable, "-m", "org_agent", "suggest", "--dir", tree],
            env={**os.environ, **settings, "ORG_AGENT_EMBEDDING_MODEL": "none"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
        assert kernel.stdin
        with kernel.stdin:
            kernel.stdin.write(b"Try magit for reviews\n" * 20)
        _, status, usage = os.wait4(kernel.pid, 0)
    if status:
        sys.exit("The kernel failed.")
    return usage.ru_maxrss / 1024


def main() -> bool:
    trees.corpus()
    report.header()
    with tempfile.TemporaryDirectory(prefix="org-agent-bench-") as folder:
        Path(folder, "big.org").write_text(trees.megabyte(), "utf-8")
        times = measure("bench-edit", Path(folder))
        met = [report.faster("An edit in 1 MB, until the store has it", *times, 20)]
    for count, size in ((1, "the corpus"), (10, "ten times the corpus")):
        with trees.copies(count) as tree:
            work = f"The kernel's peak memory, {size}"
            met.append(report.at_most(work, peak_megabytes(tree), 300, "MB"))
            times = measure("bench-query", tree)
            met.append(report.faster(f"A query from Emacs and back, {size}", *times, 20))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
