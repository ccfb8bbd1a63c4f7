"""Error rates and costs, as fractions. A trial is accepted when its score is at least the threshold."""

import math
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

ENOUGH_ERRORS = 30  # Doddington's rule: a rate from 30 errors is within 30% of the truth, 9 times in 10


class Costs(NamedTuple):
    miss: float
    false_accept: float
    target_prior: float

    @property
    def threshold(self) -> float:
        """The threshold that Bayes' rule gives for a log-likelihood ratio."""
        return math.log(self.false_accept * (1 - self.target_prior) / (self.miss * self.target_prior))

    def dcf(self, miss: Array, false_accept: Array) -> Array:
        """The detection cost, divided by that of always accepting or always rejecting, whichever is cheaper."""
        odds = math.exp(self.threshold)
        return (miss + odds * false_accept) / min(1, odds)


COSTS = {"sre08": Costs(10, 1, 0.01), "sre10": Costs(1, 1, 0.001), "voxceleb": Costs(1, 1, 0.01)}


class OperatingPoint(NamedTuple):
    threshold: float
    misses: int
    false_accepts: int


class Roc:
    """The trade-off between misses and false accepts, from the scores of at least one trial of each kind."""

    def __init__(self, targets: Array, nontargets: Array) -> None:
        self.targets, self.nontargets = np.sort(targets), np.sort(nontargets)
        candidates = np.concatenate([[-np.inf], self.targets, [np.inf]], dtype=self.targets.dtype)
        # Raising the threshold is worth its misses only where it also sheds a false accept.
        corners = np.diff(np.searchsorted(self.nontargets, candidates), prepend=-1) > 0
        corners[-1] = True
        self.thresholds = candidates[corners]
        self.misses, self.false_accepts = self.errors(self.thresholds)
        self.miss = self.misses / len(self.targets)
        self.false_accept = self.false_accepts / len(self.nontargets)

    def errors(self, threshold: Array | float) -> tuple[Array, Array]:
        """The numbers of misses and false accepts."""
        misses, rejected = (np.searchsorted(side, threshold) for side in (self.targets, self.nontargets))
        return np.asarray(misses), np.asarray(len(self.nontargets) - rejected)

    def eer(self) -> float:
        return float(hull_eer(self.miss[None], self.false_accept[None])[0])

    def eer_threshold(self) -> float:
        """The lowest target score at which misses are at least as likely as false accepts, or else the highest."""
        return float(min(self.thresholds[np.argmax(self.miss >= self.false_accept)], self.targets[-1]))

    def min_dcf(self, costs: Costs) -> float:
        return float(costs.dcf(self.miss, self.false_accept).min())

    def actual_dcf(self, costs: Costs) -> float:
        misses, false_accepts = self.errors(costs.threshold)
        return float(costs.dcf(misses / len(self.targets), false_accepts / len(self.nontargets)))

    def cllr(self) -> float:
        """What the scores cost, in bits, when taken as log-likelihood ratios."""
        losses = np.logaddexp(0, -self.targets).mean(), np.logaddexp(0, self.nontargets).mean()
        return float(sum(losses) / math.log(4))

    def min_cllr(self) -> float:
        """Cllr after the best monotonic map of the scores, found by pooling adjacent violators."""
        pools: list[tuple[int, int]] = []
        # Each step of the curve passes some targets and then some non-targets, which share a pool anyway.
        steps = zip(map(int, np.diff(self.misses)), map(int, -np.diff(self.false_accepts)), strict=True)
        for targets, nontargets in steps:
            while pools and pools[-1][0] * nontargets >= targets * pools[-1][1]:
                more_targets, more_nontargets = pools.pop()
                targets, nontargets = targets + more_targets, nontargets + more_nontargets
            pools.append((targets, nontargets))
        shares = np.array(pools) / (len(self.targets), len(self.nontargets))
        mixed = shares[shares.all(axis=1)]
        return float((mixed * np.log2(mixed.sum(axis=1, keepdims=True) / mixed)).sum() / 2)

    def at_false_accept_rate(self, rate: float) -> OperatingPoint:
        """The lowest score that, as a threshold, accepts at most this share of the non-targets."""
        allowed = math.floor(round(rate * len(self.nontargets), 6))
        refused = self.nontargets[-allowed - 1] if allowed < len(self.nontargets) else -np.inf
        sides = [side for side in (self.targets, self.nontargets) if side[-1] > refused]
        above = [side[np.searchsorted(side, refused, side="right")] for side in sides]
        threshold = float(min(above, default=np.nextafter(refused, np.inf)))
        misses, false_accepts = self.errors(threshold)
        return OperatingPoint(threshold, int(misses), int(false_accepts))


def hull_eer(miss: Array, false_accept: Array) -> Array:
    """Where each row's convex hull crosses the diagonal. A row runs from accepting all to rejecting all.

    Start with the chord between a row's ends. The point farthest below the chord replaces the end that is on its
    side of the diagonal, until no point is below.
    """
    eers, unfinished = np.empty(len(miss)), np.arange(len(miss))
    left, right = np.zeros_like(unfinished), np.full_like(unfinished, miss.shape[1] - 1)
    rates = np.stack([miss, false_accept], axis=1)
    while len(unfinished):
        rows = np.arange(len(rates))
        (m0, f0), (m1, f1) = rates[rows, :, left].T, rates[rows, :, right].T
        eers[unfinished] = (m1 * f0 - m0 * f1) / (f0 - f1 + m1 - m0)
        heights = (np.column_stack([f0 - f1, m1 - m0])[:, None] @ rates)[:, 0]
        lowest = heights.argmin(axis=1)
        below = heights[rows, lowest] < heights[rows, left] - 1e-14
        past = rates[rows, 0, lowest] >= rates[rows, 1, lowest]
        left, right = np.where(below & ~past, lowest, left), np.where(below & past, lowest, right)
        if 2 * np.count_nonzero(below) <= len(rows):  # Dropping finished rows is worth the copy.
            unfinished, rates, left, right = (part[below] for part in (unfinished, rates, left, right))
    return eers
