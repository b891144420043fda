"""Weigh the evidence for each place with fixed weights, which are all that a new tree has.

`python -m bench.filing_weights` fits them; docs/ranking.org says on what.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from org_agent.search.embedding.vectors import Floats

# Each measure's weight when there is an embedding model, and when words are all there is.
WEIGHTS: dict[str, tuple[float, float]] = {
    "size": (-0.39, -0.4),
    "few": (0.65, 0.24),
    "file size": (-0.38, -0.37),
    "top of file": (0.13, 0.1),
    "top level": (0.88, 0.6),
    "task": (-0.33, -0.35),
    "bare": (-0.33, -0.44),
    "bookmark": (-0.45, -0.5),
    "length": (-0.51, -0.44),
    "empty": (0.4, 0.31),
    "new list": (2.5, 2.5),
    "lone entry": (-1.66, -1.98),
    "tasks": (0.25, 0.23),
    "file tasks": (0.29, 0.28),
    "open": (0.26, 0.24),
    "open below": (0.27, 0.27),
    "size below": (-0.12, -0.2),
    "share of sections": (-0.48, -0.56),
    "week": (0.17, 0.17),
    "file week": (0.05, 0.04),
    "season": (0.08, 0.1),
    "file season": (0.07, 0.05),
    "fit": (0.21, 0.3),
    "file fit": (0.27, 0.09),
    "nearest five": (0.02, 0.0),
    "vote below": (0.0, 0.04),
    "parent vote": (0.03, 0.16),
    "folder vote": (0.11, 0.13),
    "mean words": (0.0, 0.12),
    "file words": (0.03, 0.13),
    "best words": (0.91, 1.06),
    "mean form": (0.53, 0.54),
    "file form": (0.54, 0.68),
    "mean meaning": (0.29, 0.0),
    "file meaning": (0.16, 0.0),
    "best meaning": (2.25, 0.0),
    "own term": (1.33, 1.61),
    "terms known": (1.02, 1.01),
    "file vocabulary": (0.02, 0.05),
    "file own term": (0.0, 0.53),
    "file terms known": (0.07, 0.3),
    "name": (1.0, 1.0),
    "tags": (0.21, 2.48),
    "file name": (0.66, 1.89),
    "file tags": (1.02, 1.72),
    "heading words": (3.0, 3.0),
    "lone words": (2.87, 2.6),
    "top words": (2.0, 2.84),
    "parent words": (3.11, 3.08),
    "title words": (0.0, 0.08),
    "heading meaning": (3.5, 0.0),
    "lone meaning": (1.47, 0.0),
    "top meaning": (3.54, 0.0),
    "parent meaning": (0.51, 0.0),
}
# In a tree of a few entries, a shared word or a like form is mostly chance, and meaning says more.
# These are not fitted. They are added as far as the tree is new, if there is an embedding model.
_IN_A_NEW_TREE = {
    "heading meaning": 4.0,
    "top meaning": 3.0,
    "mean meaning": 2.0,
    "fit": -0.2,
    "mean form": -0.6,
    "length": 0.6,
}
# The weights were fitted to tasks. These say where tasks are kept, and do not count for a note.
_OF_TASKS = frozenset(
    {"tasks", "file tasks", "open", "open below", "size", "file size", "size below", "top level"}
)


def prior(evidence: Mapping[str, Floats], *, note: bool) -> Floats:
    """Return each place's logit, for a `note` or else for a task."""
    column = 0 if "best meaning" in evidence else 1
    names = [name for name in evidence if name in WEIGHTS and not (note and name in _OF_TASKS)]
    weighed = [WEIGHTS[name][column] * evidence[name] for name in names]
    if column == 0:
        newness = evidence["newness"]
        weighed += [weight * newness * evidence[name] for name, weight in _IN_A_NEW_TREE.items()]
    return np.asarray(np.sum(weighed, axis=0), np.float32)
