"""Share a capture out among the entries that are most like it, by ridge regression.

A plain vote counts ten entries that share one word ten times. Here entries that resemble each
other share their weight, so the one that has the rest of the capture's words counts too.
"""

from __future__ import annotations

import numpy as np

from org_agent.filing.likeness import Likeness
from org_agent.search.embedding.vectors import Floats, best

_NEAREST = 80
_OLDEST_DAYS = 500
# So much weight stays with no entry, or the least unlike one would take it all.
_FAINT = 0.08


def weights(alike: Likeness, member: Floats, age: Floats) -> Floats:
    """Return a weight for each row. Those above 0 sum to less than 1.

    `member` is how far each row counts, and `age` its days since it was last worked on.
    """
    table = alike.table
    to_capture = _kernel(alike.words, alike.meaning)
    rows = best(to_capture * (member > 0) * (1 + 30 / (100 + age)), _NEAREST)
    among = _kernel(table.shared_words(rows), alike.shared_meaning(rows))
    # An old entry, a note and a bare heading each say less of where a new task goes.
    doubt = 0.7 + np.minimum(age[rows], _OLDEST_DAYS) / 150 + ~table.task[rows]
    fitted = np.linalg.solve(among + np.diag(doubt / member[rows]), to_capture[rows])
    found = np.zeros(table.size, np.float32)
    found[rows] = fitted / (np.maximum(fitted, 0).sum() + _FAINT)
    return found


def _kernel(words: Floats, meaning: Floats | None) -> Floats:
    return words if meaning is None else 0.6 * words + (0.25 * meaning + 0.15) * meaning
