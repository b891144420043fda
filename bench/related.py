"""An update of the related window on ten times the corpus, beside a keyword and tags query.

    python -m bench.related [--model]

Both are asked from Emacs. An update is timed from the idle timer until the window is drawn, at 41
headings spread over the corpus. Times are wall-clock medians, but for Emacs's own share.
"""

import sys
from typing import NamedTuple

from bench import mode, report, trees

from org_agent.core.config import Config


class Times(NamedTuple):
    """These are seconds. `slow` is the time that nine updates in ten stay within."""

    query: float
    moved: float
    slow: float
    typed: float
    typed_query: float
    busy: float
    first: float


def main() -> bool:
    settings = {}
    if "--model" in sys.argv and (cache := Config.load().cache):
        # The vectors in the user's cache save minutes.
        settings = {"ORG_AGENT_EMBEDDING_MODEL": "", "XDG_CACHE_HOME": str(cache.parent)}
    with trees.copies(10) as tree:
        times = Times(*mode.run("related", tree, **settings))
    report.header()
    met = [
        report.growth(
            "Related: at another entry, 10× corpus; a query", times.moved, times.query, 3
        ),
        report.growth(
            "  after typing in the entry; a query after typing", times.typed, times.typed_query, 3
        ),
    ]
    report.row("  nine in ten at another entry", report.seconds(times.slow))
    report.row("  Emacs's processor time for an update", report.seconds(times.busy))
    report.row("  the first after the start", report.seconds(times.first))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
