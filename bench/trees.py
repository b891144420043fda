"""Org trees and files of a known size, made from the corpus."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def corpus() -> Path:
    """The folder of real Org files.  Without it, say so and exit."""
    place = os.environ.get("ORG_AGENT_TEST_CORPUS")
    if not place:
        print("skipped: ORG_AGENT_TEST_CORPUS does not name the corpus")
        sys.exit(0)
    return Path(place).resolve()


@contextmanager
def copies(times: int = 10) -> Iterator[Path]:
    """A temporary folder that holds the corpus's Org files `times` over, in 0/, 1/, ..."""
    source = corpus()
    with tempfile.TemporaryDirectory(prefix="org-agent-bench-") as folder:
        for path in source.rglob("*.org"):
            content = path.read_bytes()
            for number in range(times):
                copy = Path(folder, str(number), path.relative_to(source))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
        yield Path(folder).resolve()


def megabyte() -> str:
    """The corpus's first files as one text, cut at the last heading within 1 MB."""
    joined = b"\n".join(path.read_bytes() for path in sorted(corpus().rglob("*.org")))
    return joined[: joined.rindex(b"\n*", 0, 2**20) + 1].decode()


def siblings(count: int) -> str:
    """One heading with `count` children, each with a keyword, tags, a date and an ID."""
    child = "** TODO Task {0} :home:t{1}:\nSCHEDULED: <2027-03-{2:02}>\n"
    child += ":PROPERTIES:\n:ID: task-{0}\n:END:\nA note on task {0}.\n"
    return "* Tasks\n" + "".join(child.format(n, n % 50, n % 28 + 1) for n in range(count))
