"""JFA's diagonal term D z, trained by EM on what the subspaces leave of each speaker's statistics."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array, Sums
from eigenvox.models.stats import Stats


@dataclass(frozen=True)
class Diagonal:
    kind: ClassVar[str] = "diagonal term"

    variances: Array  # D², (C, F), as a share of the UBM's variances

    @property
    def shape(self) -> tuple[int, ...]:
        return self.variances.shape

    def accumulate(self, batches: Iterable[Stats]) -> Sums:
        """A factor analysis of rank one for each dimension, in terms of the offset D z."""
        sums: Sums = {name: np.zeros(self.shape) for name in ("A", "C", "moment")}
        sums |= {name: np.zeros(()) for name in ("frames", "observations", "objective")}
        for stats in batches:
            for counts, first in zip(*stats, strict=True):
                precision = 1 + counts * self.variances
                offset = first * self.variances / precision
                moment = offset**2 + self.variances / precision
                sums["A"] += counts * moment
                sums["C"] += first * offset
                sums["moment"] += moment
                sums["objective"] += (first * offset - np.log(precision)).sum() / 2
            sums["frames"] += stats.counts.sum(dtype=np.float64)
            sums["observations"] += len(stats.counts)
        return sums

    def update(self, sums: Sums) -> tuple[Diagonal, float]:
        """The M-step, then minimum divergence. Also this model's log-likelihood gain, for a frame."""
        gain = np.divide(sums["C"], sums["A"], out=np.ones_like(sums["A"]), where=sums["A"] > 0)
        variances = gain**2 * sums["moment"] / sums["observations"]
        return Diagonal(variances), float(sums["objective"] / sums["frames"])
