"""Calibration and fusion: a weighted sum of scores that is a log-likelihood ratio, by logistic regression."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.io.trials import REJECT_SCORE

NEWTON_STEPS = 50
TOWARD_EQUAL = 0.01  # systems err together, so a small list cannot tell their weights apart


@dataclass(frozen=True)
class Calibration:
    kind: ClassVar[str] = "calibration"

    weights: Array  # one for each system
    offset: float

    def __call__(self, scores: Array) -> Array:
        """`scores` is (trials, systems). A trial that any system rejected for want of speech stays rejected."""
        if scores.shape[1] != len(self.weights):
            raise EigenvoxError(f"the calibration fuses {len(self.weights)} systems, not {scores.shape[1]}")
        ratios = np.maximum(scores @ self.weights + self.offset, REJECT_SCORE + 1)
        return np.where(has_speech(scores), ratios, REJECT_SCORE)


def has_speech(scores: Array) -> Array:
    return (scores != REJECT_SCORE).all(axis=1)


def train_calibration(scores: Array, is_target: Array | None) -> Calibration:
    """Minimises Cllr. Labels are softened as Platt's are, so a list without errors gives finite ratios."""
    scored = has_speech(scores)
    if is_target is None or len(set(is_target[scored].tolist())) < 2:
        raise EigenvoxError(
            "calibration needs labelled trials, with targets and non-targets that have speech"
        )
    scores, is_target = scores[scored].astype(np.float64), is_target[scored]
    targets, nontargets = is_target.sum(), (~is_target).sum()
    shares = np.where(is_target, 0.5 / targets, 0.5 / nontargets)
    labels = np.where(is_target, 1 - 1 / (targets + 2), 1 / (nontargets + 2))

    mean = shares @ scores
    deviation = np.sqrt(shares @ (scores - mean) ** 2) + 1e-12
    systems = scores.shape[1]
    penalty = np.zeros((systems + 1, systems + 1))
    penalty[:-1, :-1] = TOWARD_EQUAL * (np.eye(systems) - 1 / systems)
    inputs = np.column_stack([(scores - mean) / deviation, np.ones(len(scores))])
    fitted = logistic_regression(inputs, labels, shares, penalty)
    weights = fitted[:-1] / deviation
    return Calibration(weights, float(fitted[-1] - weights @ mean))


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
