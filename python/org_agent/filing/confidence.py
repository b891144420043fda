"""Decide when a first place may be trusted, by the ranker's record on this very tree."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from org_agent.search.embedding.vectors import Floats

# Each confident answer has this chance, and such answers have in fact been right this often.
PRECISION = 0.85
# The chance that is asked where the entries have no dates, as their record flatters the ranker.
_LEAST_CHANCE_UNDATED = 0.95
_LEAST_RECORD = 10
_FOLDS = 4
# The record must hold with 90% certainty.
_DEVIATIONS = 1.28
# How firmly the weights of the share, the constant and each piece of evidence are held at 0.
_RIDGE = 1.0, 1.0, 100.0

Reals = NDArray[np.float64]


@dataclass(frozen=True)
class Confidence:
    weights: Reals
    threshold: float
    likeness: int  # which piece of evidence says that something like the capture is there
    least_likeness: float

    def is_earned(self, share: float, evidence: Floats) -> bool:
        # The record says nothing of a capture that is unlike all those that made it.
        familiar = evidence[self.likeness] >= self.least_likeness
        chance = _chance(_inputs(np.array([share]), evidence[None]), self.weights)[0]
        return bool(familiar and chance >= self.threshold)


def calibrate(
    shares: Floats, evidence: Floats, right: NDArray[np.bool_], likeness: int, *, dated: bool
) -> Confidence:
    """Fit the chance that a first place is right, from held-out examples.

    Logistic regression draws on every example, and so orders them well. Confidence then reaches
    down that order as far as the answers above were in fact right often enough.
    """
    inputs = _inputs(shares, evidence)
    weights = _fit(inputs, right)
    # The record must not be that of weights which have seen the answers.
    chance = np.zeros(len(right))
    for held in np.array_split(np.arange(len(right)), _FOLDS):
        others = _fit(np.delete(inputs, held, axis=0), np.delete(right, held))
        chance[held] = _chance(inputs[held], others)
    order = np.argsort(-chance)
    record = _at_least(np.cumsum(right[order]), np.arange(1, len(order) + 1))
    least_chance = PRECISION if dated else _LEAST_CHANCE_UNDATED
    earned = np.flatnonzero((record >= PRECISION) & (chance[order] >= least_chance))
    sure = order[: earned.max(initial=-1) + 1]
    if right[sure].sum() < _LEAST_RECORD:
        return Confidence(weights, float("inf"), likeness, 0)
    least = float(np.quantile(evidence[sure, likeness], 0.02))
    return Confidence(weights, float(chance[sure[-1]]), likeness, least)


def _at_least(right: NDArray[np.integer], count: NDArray[np.integer]) -> Reals:
    """Return Wilson's lower bound of each share, so that a short run of luck does not count."""
    margin = _DEVIATIONS * np.sqrt(right * (count - right) / count + _DEVIATIONS**2 / 4)
    return np.asarray((right + _DEVIATIONS**2 / 2 - margin) / (count + _DEVIATIONS**2))


def _fit(inputs: Reals, right: NDArray[np.bool_]) -> Reals:
    ridge = np.repeat(_RIDGE, [1, 1, inputs.shape[1] - 2])
    weights = np.zeros(inputs.shape[1])
    for _ in range(8):
        chance = _chance(inputs, weights)
        curve = (inputs.T * (chance * (1 - chance))) @ inputs + np.diag(ridge)
        weights -= np.linalg.solve(curve, inputs.T @ (chance - right) + ridge * weights)
    return weights


def _inputs(shares: Floats, evidence: Floats) -> Reals:
    bounded = np.clip(shares.astype(np.float64), 1e-3, 1 - 1e-3)
    return np.column_stack([np.log(bounded / (1 - bounded)), np.ones(len(shares)), evidence])


def _chance(inputs: Reals, weights: Reals) -> Reals:
    return np.asarray(0.5 + 0.5 * np.tanh(inputs @ weights / 2))
