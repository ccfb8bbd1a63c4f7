"""Calibration and fusion: from scores and amounts of speech to a log-likelihood ratio, by logistic regression.

With s a weighted sum of the systems' scores and q a measure of the speech on both sides, the log ratio is
s + offset + q (slope * mean score + shift). A score from two seconds means less than one from twenty.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError

NEWTON_STEPS = 50
TOWARD_EQUAL = 0.01  # systems err together, so a small list cannot tell their weights apart
TOWARD_ZERO = 1e-4  # for the terms in q, which a list of one length leaves open
HALF_WORTH_SECONDS = 5
UNRECOGNISABLE = 0.01  # the share of true speakers who score like impostors, through illness or a bad line
KEPT_RANKS = 400  # of the held-out impostors' ratios, spaced geometrically


@dataclass(frozen=True)
class Calibration:
    kind: ClassVar[str] = "calibration"

    centres: Array  # of each system's scores
    scales: Array
    amounts: Array  # the least, mean and greatest q in training; beyond them nothing is known
    weights: Array  # of each system, of q times their mean, of q, and the offset
    unrecognisable: float = UNRECOGNISABLE  # no ratio is below its logarithm
    half_worth_seconds: float = HALF_WORTH_SECONDS
    impostor_ranks: Array | None = None  # among the held-out impostor trials, from the highest ratio at rank 0
    impostor_ratios: Array | None = None

    @property
    def impostor_trials(self) -> int:
        return 0 if self.impostor_ranks is None else int(self.impostor_ranks[-1]) + 1

    def threshold_for(self, rate: float) -> float:
        """A threshold that accepts at most this share of the held-out impostors, and is above the lowest ratio."""
        floor = float(np.log(self.unrecognisable)) + 0.01
        if self.impostor_ranks is None or self.impostor_ratios is None:
            return floor
        place = np.searchsorted(self.impostor_ranks, rate * self.impostor_trials, "right") - 1
        return max(float(self.impostor_ratios[place]) + 1e-6, floor)

    def __call__(self, scores: Array, amounts: Array | None) -> Array:
        """`scores` is (trials, systems). A trial that any system rejected for want of speech stays rejected."""
        if scores.shape[1] != len(self.scales):
            raise EigenvoxError(f"the calibration fuses {len(self.scales)} systems, not {scores.shape[1]}")
        odds = self.inputs(scores, np.full(len(scores), self.amounts[1]) if amounts is None else amounts) @ self.weights
        ratios = np.logaddexp(odds + np.log1p(-self.unrecognisable), np.log(self.unrecognisable))
        return np.where(has_speech(scores), ratios, REJECT_SCORE)

    def inputs(self, scores: Array, amounts: Array) -> Array:
        least, usual, greatest = self.amounts
        standard, q = (scores - self.centres) / self.scales, np.clip(amounts, least, greatest) - usual
        return np.column_stack([standard, q * standard.mean(axis=1), q, np.ones(len(q))])


def speech_amount(seconds: Array, half_worth: float = HALF_WORTH_SECONDS) -> Array:
    """One side's part of q. It falls steeply for short speech, and levels off for long."""
    return np.log(np.maximum(seconds, 0.01) / (seconds + half_worth))


def has_speech(scores: Array) -> Array:
    return (scores != REJECT_SCORE).all(axis=1)


def train_calibration(scores: Array, amounts: Array | None, is_target: Array | None) -> Calibration:
    """Minimises Cllr. Labels are softened as Platt's are, so a list without errors gives finite ratios."""
    scored = has_speech(scores)
    if is_target is None or len(set(is_target[scored].tolist())) < 2:
        raise EigenvoxError("calibration needs labelled trials, with targets and non-targets that have speech")
    amounts = np.zeros(len(scores)) if amounts is None else amounts
    scores, amounts, is_target = scores[scored].astype(np.float64), amounts[scored], is_target[scored]
    targets, nontargets = is_target.sum(), (~is_target).sum()
    shares = np.where(is_target, 0.5 / targets, 0.5 / nontargets)
    labels = np.where(is_target, 1 - 1 / (targets + 2), 1 / (nontargets + 2))

    centres = shares @ scores
    scales = np.sqrt(shares @ (scores - centres) ** 2) + 1e-12
    least, greatest = np.quantile(amounts, [0.005, 0.995])
    unfitted = Calibration(centres, scales, np.array([least, shares @ amounts, greatest]), np.empty(0))
    systems = len(scales)
    penalty = np.diag([0] * systems + [TOWARD_ZERO, TOWARD_ZERO, 0])
    penalty[:systems, :systems] = TOWARD_EQUAL * (np.eye(systems) - 1 / systems)
    fitted = replace(unfitted, weights=logistic_regression(unfitted.inputs(scores, amounts), labels, shares, penalty))
    ratios = np.sort(fitted(scores[~is_target], amounts[~is_target]))[::-1]
    ranks = np.unique(np.geomspace(1, len(ratios), KEPT_RANKS).round().astype(int) - 1)
    return replace(fitted, impostor_ranks=ranks, impostor_ratios=ratios[ranks])


def logistic_regression(inputs: Array, labels: Array, shares: Array, penalty: Array) -> Array:
    """Newton's method, halving any step that would not lower the loss."""

    def loss(weights: Array) -> float:
        odds = inputs @ weights
        return float(shares @ (np.logaddexp(0, odds) - labels * odds) + weights @ penalty @ weights / 2)

    weights = np.zeros(inputs.shape[1])
    for _ in range(NEWTON_STEPS):
        chances = (1 + np.tanh(inputs @ weights / 2)) / 2
        gradient = (shares * (chances - labels)) @ inputs + penalty @ weights
        curvature = inputs.T * (shares * chances * (1 - chances)) @ inputs + penalty
        step, before = np.linalg.lstsq(curvature, gradient)[0], loss(weights)
        while loss(weights - step) > before:
            step /= 2
        weights -= step
        if np.abs(step).max() < 1e-8:
            break
    return weights
