"""Calibration and fusion: from scores and amounts of speech to a log-likelihood ratio, by logistic regression.

With s a weighted sum of the systems' scores and q a measure of the speech on both sides, the log ratio is
s + offset + q (slope * mean score + shift). A score from two seconds means less than one from twenty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError

NEWTON_STEPS = 50
TOWARD_EQUAL = 0.01  # systems err together, so a small list cannot tell their weights apart
TOWARD_ZERO = 1e-4  # for the terms in q, which a list of one length leaves open
TRAINING_PRIOR = 0.1  # between the even odds of Cllr and the prior of `verify`, so that the fit suits both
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

    def __call__(self, scores: Array, amounts: Array | None, evidence: Array | None = None) -> Array:
        """`scores` is (trials, systems). A trial that any system rejected for want of speech stays rejected."""
        if scores.shape[1] != len(self.scales):
            raise EigenvoxError(f"the calibration fuses {len(self.scales)} systems, not {scores.shape[1]}")
        odds = self.odds(scores, np.full(len(scores), self.amounts[1]) if amounts is None else amounts, evidence)
        ratios = np.logaddexp(odds + np.log1p(-self.unrecognisable), np.log(self.unrecognisable))
        return np.where(has_speech(scores), ratios, REJECT_SCORE)

    def odds(self, scores: Array, amounts: Array, evidence: Array | None) -> Array:
        return self.inputs(scores, amounts) @ self.weights

    def inputs(self, scores: Array, amounts: Array) -> Array:
        standard, q = (scores - self.centres) / self.scales, self.centred_amounts(amounts)
        return np.column_stack([standard, q * standard.mean(axis=1), q, np.ones(len(q))])

    def centred_amounts(self, amounts: Array) -> Array:
        least, usual, greatest = self.amounts
        return np.clip(amounts, least, greatest) - usual

    def adapted(self) -> Self:
        """For a model that is adapted to a site, of whose impostors the held-out ones say nothing."""
        return replace(self, impostor_ranks=None, impostor_ratios=None)

    def with_impostors(self, conditions: Sequence[Array]) -> Self:
        """Keep the ratio that held-out impostors reach at each rate, in whichever condition it is highest."""
        trials = len(conditions[0])
        ranks = np.unique(np.geomspace(1, trials, KEPT_RANKS).round().astype(int) - 1)
        ratios = [np.sort(own)[::-1][ranks * len(own) // trials] for own in conditions]
        return replace(self, impostor_ranks=ranks, impostor_ratios=np.max(ratios, axis=0))


def speech_amount(seconds: Array, half_worth: float = HALF_WORTH_SECONDS) -> Array:
    """One side's part of q. It falls steeply for short speech, and levels off for long."""
    return np.log(np.maximum(seconds, 0.01) / (seconds + half_worth))


def has_speech(scores: Array) -> Array:
    return (scores != REJECT_SCORE).all(axis=1)


def train_calibration(
    scores: Array, amounts: Array | None, is_target: Array | None, is_fused: Array | None = None
) -> Calibration:
    """`is_fused` says of each system whether it counts."""
    scored = has_speech(scores)
    amounts = np.zeros(len(scores)) if amounts is None else amounts
    is_target = np.zeros(len(scores), bool) if is_target is None else is_target
    scores, amounts, is_target = scores[scored].astype(np.float64), amounts[scored], is_target[scored]
    shares = balanced(is_target)[1]
    fused = np.ones(scores.shape[1], bool) if is_fused is None else is_fused

    centres = shares @ scores
    scales = np.where(fused, np.sqrt(shares @ (scores - centres) ** 2) + 1e-12, np.inf)
    least, greatest = np.quantile(amounts, [0.005, 0.995])
    unfitted = Calibration(centres, scales, np.array([least, shares @ amounts, greatest]), np.empty(0))
    systems = len(scales)
    penalty = np.diag([0] * systems + [TOWARD_ZERO, TOWARD_ZERO, 0])
    penalty[:systems, :systems] = TOWARD_EQUAL * (np.eye(systems) - np.outer(fused, fused) / fused.sum())
    fitted = replace(unfitted, weights=fit_ratios(unfitted.inputs(scores, amounts), is_target, penalty))
    return fitted.with_impostors([fitted(scores[~is_target], amounts[~is_target])])


def fit_ratios(inputs: Array, is_target: Array, penalty: Array) -> Array:
    """The weights that make log-likelihood ratios of the inputs, whose last column is all ones."""
    labels, shares = balanced(is_target)
    as_target, as_nontarget = TRAINING_PRIOR * labels, (1 - TRAINING_PRIOR) * (1 - labels)
    either = as_target + as_nontarget
    # The penalty shrinks as the loss's curvature does.
    penalty = 4 * TRAINING_PRIOR * (1 - TRAINING_PRIOR) * penalty
    weights = logistic_regression(inputs, as_target / either, 2 * either * shares, penalty)
    weights[-1] -= np.log(TRAINING_PRIOR / (1 - TRAINING_PRIOR))
    return weights


def balanced(is_target: Array, total: float = 1) -> tuple[Array, Array]:
    """Labels, and shares that weigh both kinds of trial alike and add up to `total`.

    The labels are softened as Platt's are, so a list without errors gives finite ratios.
    """
    targets, nontargets = is_target.sum(), (~is_target).sum()
    if not targets or not nontargets:
        raise EigenvoxError("calibration needs labelled trials, with targets and non-targets that have speech")
    labels = np.where(is_target, 1 - 1 / (targets + 2), 1 / (nontargets + 2))
    return labels, total / np.where(is_target, 2 * targets, 2 * nontargets)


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
