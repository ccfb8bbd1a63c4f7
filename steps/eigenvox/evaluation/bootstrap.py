"""How the EER would vary with other speakers. Trials share speakers, so speakers are what is drawn again."""

import numpy as np

from eigenvox.arrays import Array
from eigenvox.evaluation.metrics import Roc, hull_eer

DRAWS = 1000
FEWEST_SPEAKERS = 5
MOST_GROUPS = 200
CHUNK = 2**21
# Values of miss - false accept at which scores are binned: closest together around the EER.
GAPS = np.linspace(-1, 1, 97) ** 3


def components(first: Array, second: Array, nodes: int) -> Array:
    """For each node, the least node that the edges (first, second) join it to."""
    root = np.arange(nodes, dtype=np.int32)
    while len(first):
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while (root[root] != root).any():
            root = root[root]
        first, second = root[first], root[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return root


class SpeakerBootstrap:
    """Seeded draws of a trial list's speakers. Every system meets the same draws, so they come paired.

    Models and tests that target trials join are one speaker. Past MOST_GROUPS, speakers are dealt at random
    into that many groups, which are as independent as they are, and the cost stops growing.
    """

    def __init__(self, model_index: Array, test_index: Array, is_target: Array, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        models, tests = int(model_index.max()) + 1, int(test_index.max()) + 1
        speaker = components(model_index[is_target], test_index[is_target] + models, models + tests)
        with_targets = np.flatnonzero(np.bincount(speaker) > 1)
        others = np.setdiff1d(speaker, with_targets)
        dealt = np.concatenate([rng.permutation(with_targets), rng.permutation(others)])
        groups = min(len(dealt), MOST_GROUPS)
        group = np.zeros(models + tests, np.uint8)
        group[dealt] = np.arange(len(dealt)) % groups
        group = group[speaker]

        # A trial's cell is its pair of groups. The first cells pair each group with itself.
        first, second = np.triu_indices(groups, 1)
        cell = np.diag(np.arange(groups, dtype=np.uint16))
        cell[first, second] = cell[second, first] = groups + np.arange(len(first))
        drawn = rng.multinomial(groups, np.full(groups, 1 / groups), DRAWS).T.astype(np.float32)
        self.weights = np.concatenate([drawn, drawn[first] * drawn[second]])
        self.cells = cell[group[:models][model_index], group[models:][test_index]]
        self.is_target = is_target
        self.speakers = len(with_targets)

    def eers(self, roc: Roc, scores: Array, chosen: Array) -> Array:
        """The EER of the `chosen` trials, whose curve is `roc`, in each draw: NaN where a draw has none."""
        targets, nontargets = chosen & self.is_target, chosen & ~self.is_target
        if np.count_nonzero(np.bincount(self.cells[targets])) < FEWEST_SPEAKERS:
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
