"""One JFA system, m = m0 + (kept) y + (removed) x + D z, scored linearly (Glembek et al., 2009).

A model is its offset from the UBM without the removed part. A test is its statistics without the removed
part, for each frame. Their product is the first-order term of the log-likelihood ratio for a frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.transforms import length_normalise
from eigenvox.errors import EigenvoxError
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.stats import Stats, flat
from eigenvox.models.subspace import Subspace, concatenate
from eigenvox.settings import JfaModelSettings


@dataclass(frozen=True)
class Jfa:
    keep: Subspace | None
    remove: Subspace | None
    trained: Diagonal | None
    settings: JfaModelSettings

    def models(self, stats: Stats) -> Array:
        """The speaker's part of the joint posterior mean. With nothing kept and no D, the ML offset."""
        if self.settings.jfa_scoring == "cosine":
            return self.tests(stats)
        kept: Array | int = 0
        residual = stats
        if self._joint:
            factors = self._joint.factors(self._without_z(stats))
            residual = stats.centred_on(self._joint.offsets(factors))
            if self.keep:
                kept = self.keep.offsets(factors[:, : self.keep.rank])
        if self._variances is not None:
            return flat(kept + self._variances * self._without_z(residual).sums)
        if isinstance(kept, np.ndarray):
            return flat(kept)
        return flat(residual.sums / np.maximum(residual.counts, self.settings.ml_count_floor))

    def tests(self, stats: Stats) -> Array:
        residual = self._removed.remove(stats) if self._removed else stats
        if self.settings.jfa_scoring == "cosine":
            return length_normalise(flat(_evened(residual, self.settings)))
        return flat(residual.sums) / stats.counts.sum(axis=1)

    @cached_property
    def _removed(self) -> Subspace | None:
        return self.remove and self.remove.scaled(self.settings.removal_scale)

    @cached_property
    def _joint(self) -> Subspace | None:
        return concatenate(subspace for subspace in (self.keep, self._removed) if subspace)

    @cached_property
    def _variances(self) -> Array | None:
        """D²: (C, F), or (1, 1) where it comes from the UBM."""
        match self.settings.diagonal:
            case "none":
                return None
            case "ubm":
                return np.full((1, 1), 1 / self.settings.relevance, np.float32)
            case "jfa":
                if not self.trained:
                    raise EigenvoxError("--diagonal jfa needs --trained-diagonal")
                return self.trained.variances.astype(np.float32)

    def _without_z(self, stats: Stats) -> Stats:
        """Integrating z out adds D² to the variance 1 / N of each mean, as if there were fewer frames."""
        if self._variances is None:
            return stats
        share = 1 / (1 + stats.counts * self._variances)
        return Stats(stats.counts * share, stats.sums * share)


def _evened(stats: Stats, settings: JfaModelSettings) -> Array:
    """s / √N has the same noise in every Gaussian. Far-off ones are drawn in, so a few cannot decide a cosine."""
    offsets = stats.sums / np.sqrt(stats.counts + settings.cosine_relevance)
    offsets /= (np.vecdot(offsets, offsets)[:, :, None] + 1e-8) ** (settings.compression / 2)
    return offsets
