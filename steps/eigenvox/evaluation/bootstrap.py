"""Confidence intervals for the EER. Trials that share a speaker are not independent, so speakers are resampled."""

import numpy as np

from eigenvox.arrays import Array
from eigenvox.evaluation.metrics import Roc, hull_eer
from eigenvox.evaluation.speakers import Speakers
from eigenvox.tables.trials import Trials

DRAWS = 1000
MIN_SPEAKERS = 5
MAX_GROUPS = 200
CHUNK = 2**21
# Scores are binned where the miss rate minus the false-accept rate has these values, most finely near the EER.
GAPS = np.linspace(-1, 1, 97) ** 3


class SpeakerBootstrap:
    """Seeded resamplings of a trial list's speakers. Every system gets the same draws, so their EERs are paired.

    With more than MAX_GROUPS speakers, random groups of speakers are drawn instead. The groups are as independent
    as the speakers, and the cost stops growing.
    """

    def __init__(self, trials: Trials, speakers: Speakers, seed: int = 0) -> None:
        assert trials.is_target is not None
        rng = np.random.default_rng(seed)
        everyone, with_targets = len(speakers.names), speakers.with_targets
        dealt = np.r_[rng.permutation(with_targets), with_targets + rng.permutation(everyone - with_targets)]
        groups = min(everyone, MAX_GROUPS)
        group = np.zeros(everyone, np.uint8)
        group[dealt] = np.arange(everyone) % groups

        # A trial's cell is its pair of groups. The first cells pair each group with itself.
        first, second = np.triu_indices(groups, 1)
        cell = np.diag(np.arange(groups, dtype=np.uint16))
        cell[first, second] = cell[second, first] = groups + np.arange(len(first))
        drawn = rng.multinomial(groups, np.full(groups, 1 / groups), DRAWS).T.astype(np.float32)
        self.weights = np.concatenate([drawn, drawn[first] * drawn[second]])
        self.cells = cell[group[speakers.of_model][trials.model_index], group[speakers.of_test][trials.test_index]]
        self.is_target = trials.is_target

    def eers(self, roc: Roc, scores: Array, chosen: Array) -> Array:
        """The EER of the `chosen` trials, whose curve is `roc`, in each draw: NaN where a draw has none."""
        targets, nontargets = chosen & self.is_target, chosen & ~self.is_target
        if np.count_nonzero(np.bincount(self.cells[targets])) < MIN_SPEAKERS:
            return np.full(DRAWS, np.nan)
        near = np.searchsorted(roc.miss - roc.false_accept, GAPS)
        thresholds = roc.thresholds[np.unique(np.r_[0, near, len(roc.thresholds) - 1])]
        missed, rejected = (self._below(thresholds, scores, kind) for kind in (targets, nontargets))
        usable = (missed[:, -1] > 0) & (rejected[:, -1] > 0)
        missed, rejected = missed[usable], rejected[usable]
        eers = np.full(DRAWS, np.nan)
        eers[usable] = hull_eer(missed / missed[:, -1:], 1 - rejected / rejected[:, -1:])
        return eers

    def _below(self, thresholds: Array, scores: Array, chosen: Array) -> Array:
        """(draws, thresholds): the weight of the chosen trials that score under each threshold."""
        bins = len(thresholds)
        counts = np.zeros(len(self.weights) * bins, np.int64)
        for start in range(0, len(scores), CHUNK):
            rows = start + np.flatnonzero(chosen[start : start + CHUNK])
            places = np.searchsorted(thresholds, scores[rows], side="right")
            counts += np.bincount(self.cells[rows].astype(np.intp) * bins + places, minlength=len(counts))
        by_cell = counts.reshape(-1, bins)
        used = by_cell.any(axis=1)
        return (self.weights[used].T @ by_cell[used].astype(np.float32)).cumsum(axis=1, dtype=np.float64)


def interval(draws: Array) -> list[float] | None:
    """The middle 95% of the draws. For a paired interval, pass the difference of two systems' draws."""
    usable = draws[~np.isnan(draws)]
    return np.percentile(usable, [2.5, 97.5]).tolist() if len(usable) else None
