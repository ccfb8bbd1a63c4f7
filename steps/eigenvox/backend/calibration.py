"""Calibration and fusion: from scores and amounts of speech to a log-likelihood ratio.

With s a weighted sum of the systems' scores and q a measure of the speech on both sides, the plain calibration's log
ratio is s + offset + q (slope * mean score + shift). A score from two seconds means less than one from twenty.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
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
KEPT_RANKS = 400  # of the impostors' ratios, spaced geometrically
BLOCK_TRIALS = 2**16


@dataclass(frozen=True, kw_only=True)
class Ratios(ABC):
    """What every kind of calibration has. Only protected kinds read `evidence`: (trials, systems, Evidence)."""

    unrecognisable: float = UNRECOGNISABLE  # no ratio is below its logarithm
    half_worth_seconds: float = HALF_WORTH_SECONDS
    impostor_ranks: Array | None = None  # among the impostor trials that it learnt from, from the highest ratio at 0
    impostor_ratios: Array | None = None
    slope: float = 1.0  # These two come from recalibration on labelled trials.
    offset: float = 0.0

    @property
    def is_protected(self) -> bool:
        """Whether it withstands a channel that both sides share."""
        return False

    @abstractmethod
    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        """The log ratios before recalibration and the floor. An amount that is not known is NaN."""

    def opinions(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        """(opinions, trials): the log ratios of which `odds` are the most doubtful."""
        return self.odds(scores, amounts, evidence)[None]

    def is_unfamiliar(self, amounts: Array, evidence: Array) -> Array:
        """Whether the recordings of each trial are unfamiliar enough to make the ratio much more cautious."""
        return np.zeros(len(amounts), bool)

    def __call__(self, scores: Array, amounts: Array | None, evidence: Array | None = None) -> Array:
        """`scores` is (trials, systems). A trial that any system rejected for want of speech stays rejected."""
        inputs, odds = completed(scores, amounts, evidence), np.empty(len(scores))
        for rows in (slice(start, start + BLOCK_TRIALS) for start in range(0, len(scores), BLOCK_TRIALS)):
            odds[rows] = self.odds(*(values[rows] for values in inputs))
        return np.where(has_speech(scores), floored(self.slope * odds + self.offset, self.unrecognisable), REJECT_SCORE)

    @property
    def impostor_trials(self) -> int:
        return 0 if self.impostor_ranks is None else int(self.impostor_ranks[-1]) + 1

    def threshold_for(self, rate: float) -> float:
        """A threshold that accepts at most this share of the kept impostors, and is above the lowest ratio."""
        floor = float(np.log(self.unrecognisable)) + 0.01
        if self.impostor_ranks is None or self.impostor_ratios is None:
            return floor
        place = np.searchsorted(self.impostor_ranks, rate * self.impostor_trials, "right") - 1
        return max(float(self.impostor_ratios[place]) + 1e-6, floor)

    def rate_at(self, threshold: float) -> float:
        """The share of the kept impostors that a threshold accepts."""
        assert self.impostor_ranks is not None and self.impostor_ratios is not None
        return float(np.interp(-threshold, -self.impostor_ratios, self.impostor_ranks)) / self.impostor_trials

    def with_impostors(self, conditions: Sequence[Array]) -> Self:
        """Keep the ratio that impostors reach at each rate, in whichever condition it is highest."""
        trials = len(conditions[0])
        ranks = np.unique(np.geomspace(1, trials, KEPT_RANKS).round().astype(int) - 1)
        ratios = [np.sort(condition)[::-1][ranks * len(condition) // trials] for condition in conditions]
        return replace(self, impostor_ranks=ranks, impostor_ratios=np.max(ratios, axis=0))

    def recalibrated(self, scores: Array, amounts: Array, evidence: Array | None, is_target: Array) -> Self:
        """Only the slope and the offset are learnt, because one site's trials cannot teach what other channels do."""
        scored = has_speech(scores)
        odds = replace(self, slope=1.0, offset=0.0).odds(*completed(scores, amounts, evidence))[scored]
        slope, offset = fit_ratios(np.column_stack([odds, np.ones(len(odds))]), is_target[scored], np.zeros((2, 2)))
        if slope <= 0:
            raise EigenvoxError("the targets of these trials score no higher than the others: check their labels")
        fitted = replace(self, slope=float(slope), offset=float(offset))
        return fitted.with_impostors([fitted(scores, amounts, evidence)[scored & ~is_target]])


@dataclass(frozen=True)
class Calibration(Ratios):
    """A logistic regression, which knows nothing of channels."""

    kind: ClassVar[str] = "calibration"

    centres: Array  # of each system's scores
    scales: Array
    amounts: Array  # the least, mean and greatest q in training; beyond them nothing is known
    weights: Array  # of each system, of q times their mean, of q, and the offset

    def odds(self, scores: Array, amounts: Array, evidence: Array) -> Array:
        return self.inputs(scores, amounts) @ self.weights

    def inputs(self, scores: Array, amounts: Array) -> Array:
        require_systems(scores, len(self.scales))
        standard, q = (scores - self.centres) / self.scales, self.centred_amounts(amounts)
        return np.column_stack([standard, q * standard.mean(axis=1), q, np.ones(len(q))])

    def centred_amounts(self, amounts: Array) -> Array:
        least, usual, greatest = self.amounts
        return np.nan_to_num(np.clip(amounts, least, greatest) - usual)


def speech_amount(seconds: Array, half_worth: float = HALF_WORTH_SECONDS) -> Array:
    """One side's part of q. It falls steeply for short speech, and levels off for long."""
    return np.log(np.maximum(seconds, 0.01) / (seconds + half_worth))


def has_speech(scores: Array) -> Array:
    return (scores != REJECT_SCORE).all(axis=1)


def floored(odds: Array, unrecognisable: float = UNRECOGNISABLE) -> Array:
    return np.logaddexp(odds + np.log1p(-unrecognisable), np.log(unrecognisable))


def most_doubtful(opinions: Array) -> Array:
    """A smooth minimum of log ratios: the reciprocals of the ratios add up."""
    return -reduce(np.logaddexp, -opinions)


def completed(scores: Array, amounts: Array | None, evidence: Array | None) -> tuple[Array, Array, Array]:
    amounts = np.full(len(scores), np.nan) if amounts is None else amounts
    return scores, amounts, np.empty((*scores.shape, 0)) if evidence is None else evidence


def require_systems(scores: Array, count: int) -> None:
    if scores.shape[1] != count:
        raise EigenvoxError(f"the calibration fuses {count} systems, not {scores.shape[1]}")


def train_calibration(
    scores: Array, amounts: Array | None, is_target: Array | None, is_fused: Array | None = None
) -> Calibration:
    """`is_fused` says of each system whether it counts. If none does, all do."""
    scored = has_speech(scores)
    amounts = np.zeros(len(scores)) if amounts is None else amounts
    is_target = np.zeros(len(scores), bool) if is_target is None else is_target
    scores, amounts, is_target = scores[scored].astype(np.float64), amounts[scored], is_target[scored]
    shares = balanced(is_target)[1]
    fused = is_fused if is_fused is not None and is_fused.any() else np.ones(scores.shape[1], bool)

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
