"""Correct the fixed weights of prior.py with a small network that is trained on the tree.

The network starts at nothing and is pulled back towards nothing, so a few examples change little
and thousands change much.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from org_agent.filing.confidence import Confidence, calibrate
from org_agent.search.embedding.vectors import Floats, Integers

FEWEST_EXAMPLES = 20

_FOLDS = 4
_HIDDEN = 32
_BATCH = 32
_STEPS = 600
_RATE = 0.01
_DECAY = 25.0
# What comes is never quite like what was, so only this much of the correction is applied.
_APPLIED = 0.65
_ABSENT = -1e4


@dataclass(frozen=True)
class Examples:
    """Examples are the training data: entries of the tree, measured as if just captured.

    They are in time order. `answers` is -1 where the shortlist missed.
    """

    names: Sequence[str]
    evidence: Floats  # example, place, name
    offsets: Floats  # example, place: the prior's logit
    answers: Integers
    weights: Floats

    @classmethod
    def empty(cls, names: Sequence[str], count: int, places: int) -> Examples:
        evidence = np.zeros((count, places, len(names)), np.float32)
        offsets = np.full((count, places), _ABSENT, np.float32)
        return cls(names, evidence, offsets, np.full(count, -1), np.ones(count, np.float32))

    def first(self, count: int) -> Examples:
        columns = self.evidence[:count], self.offsets[:count], self.answers[:count]
        return Examples(self.names, *columns, self.weights[:count])


def softmax(logits: Floats) -> Floats:
    raised = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -50))
    shares: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return shares


class _Network:
    """This network has one hidden layer beside a linear path.

    All its weights are in one vector, for the optimiser's sake.
    """

    def __init__(self, width: int, random: np.random.Generator) -> None:
        self.weights = np.zeros((width + 2) * _HIDDEN + width, np.float32)
        inner, self.bias, self.outer, self.straight = np.split(
            self.weights, np.cumsum([width * _HIDDEN, _HIDDEN, _HIDDEN])
        )
        self.inner = inner.reshape(width, _HIDDEN)
        self.inner[:] = random.normal(0, width**-0.5, self.inner.shape)

    def __call__(self, evidence: Floats) -> Floats:
        return _APPLIED * self._forward(evidence)[1]

    def fit(self, data: Examples, chosen: Integers, random: np.random.Generator) -> Iterator[None]:
        """Run Adam on the likelihood of the right places, yielding now and then."""
        mean, square = np.zeros_like(self.weights), np.zeros_like(self.weights)
        steps = min(_STEPS, 60 + len(chosen))
        often = data.weights[chosen].astype(np.float64)
        batches = random.choice(chosen, (steps, _BATCH), p=often / often.sum())
        for step, batch in enumerate(batches, 1):
            slope = self._slope(data.evidence[batch], data.offsets[batch], data.answers[batch])
            slope += _DECAY / len(chosen) * self.weights
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            rate = 2 * _RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            self.weights -= rate * mean / (np.sqrt(square) + 1e-6)
            if step % 10 == 0:
                yield

    def _forward(self, evidence: Floats) -> tuple[Floats, Floats]:
        hidden = np.maximum(evidence @ self.inner + self.bias, 0)
        return hidden, hidden @ self.outer + evidence @ self.straight

    def _slope(self, evidence: Floats, offsets: Floats, answers: Integers) -> Floats:
        hidden, logits = self._forward(evidence)
        error = softmax(logits + offsets)
        error[np.arange(len(answers)), answers] -= 1
        error /= len(answers)
        back = error[:, :, None] * self.outer * (hidden > 0)
        parts = (
            evidence.transpose(0, 2, 1) @ back,
            back.sum(axis=1),
            error[:, None] @ hidden,
            error[:, None] @ evidence,
        )
        return np.concatenate([part.sum(axis=0).ravel() for part in parts])


@dataclass(frozen=True)
class RankingModel:
    """A RankingModel is the trained correction to the fixed weights, with its confidence.

    `shortlist_recall` is how often the right place is on the shortlist at all.
    """

    names: Sequence[str]
    centre: Floats
    spread: Floats
    networks: Sequence[_Network]
    shortlist_recall: float
    confidence: Confidence

    def correction(self, evidence: Mapping[str, Floats]) -> Floats:
        """Return what this tree adds to the prior's logits."""
        scaled = self._scaled(evidence)
        return np.asarray(np.mean([network(scaled) for network in self.networks], axis=0))

    def is_sure(self, evidence: Mapping[str, Floats], place: int, share: float) -> bool:
        return self.confidence.is_earned(share, self._scaled(evidence)[place])

    def _scaled(self, evidence: Mapping[str, Floats]) -> Floats:
        stacked = np.stack([evidence[name] for name in self.names], axis=-1)
        scaled: Floats = (stacked - self.centre) / self.spread
        return scaled


def learn(data: Examples, *, dated: bool) -> Iterator[RankingModel | None]:
    """Fit a model: yield None at each pause, and the model last if there are enough examples.

    Each network leaves out a stretch of time; its record there earns confidence. `dated` says that
    every example's day is known. The evidence is scaled in place.
    """
    found = data.answers >= 0
    if found.sum() < FEWEST_EXAMPLES:
        return
    sample = data.evidence[:300][data.offsets[:300] > _ABSENT]
    # What hardly varies in this tree is not blown up into a reason.
    centre, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.05)
    data.evidence[:] -= centre
    data.evidence[:] /= spread
    random = np.random.default_rng(0)
    fold = np.maximum(np.cumsum(found) - 1, 0) * _FOLDS // found.sum()
    shares = np.zeros_like(data.offsets)
    networks = [_Network(len(data.names), random) for _ in range(_FOLDS)]
    for number, network in enumerate(networks):
        yield from network.fit(data, np.flatnonzero(found & (fold != number)), random)
        for held in np.array_split(np.flatnonzero(fold == number), 10):
            shares[held] = softmax(network(data.evidence[held]) + data.offsets[held])
    first = shares.argmax(axis=1)
    confidence = calibrate(
        shares.max(axis=1),
        data.evidence[np.arange(len(first)), first],
        first == data.answers,
        data.names.index("file best"),
        dated=dated,
    )
    yield RankingModel(data.names, centre, spread, networks, float(found.mean()), confidence)
