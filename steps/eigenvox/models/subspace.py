"""One factor analysis for T, V, U and P. They differ only in how their statistics are grouped and centred.

An observation's means are the UBM's plus T w, with w ~ N(0, I) of R dimensions. Given its statistics N and
s, w has the precision L = I + Tᵀ N T and the mean L⁻¹ Tᵀ s. Equation numbers are Madikeri's.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array, Sums, per_thread
from eigenvox.models import packed
from eigenvox.models.stats import Stats, flat
from eigenvox.sizes import BATCH, KEPT_GRAM_BYTES

GRAMS_AT_ONCE = 128
STARVED_FRAMES = 1e-3


@dataclass(frozen=True)
class Subspace:
    kind: ClassVar[str] = "subspace"

    loadings: Array  # T, (C, F, R), float32
    noise: float = 1.0  # the variance of s / N at the mean occupancy, for PPCA encodings

    @property
    def shape(self) -> tuple[int, ...]:
        return self.loadings.shape[:2]

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    def factors(self, stats: Stats) -> Array:
        """The posterior means of w (Eq. 3), (batch, R)."""
        return self._posteriors(stats)[0]

    def offsets(self, factors: Array) -> Array:
        """T w, (batch, C, F)."""
        return (factors @ self._matrix.T).reshape(len(factors), *self.shape)

    def remove(self, stats: Stats) -> Stats:
        return stats.centred_on(self.offsets(self.factors(stats)))

    def scaled(self, scale: float) -> Subspace:
        """Its offsets are those that statistics times `scale` would give."""
        return self if scale == 1 else Subspace(self.loadings * scale**0.5)

    def accumulate(self, batches: Iterable[Stats]) -> Sums:
        count, triangle = len(self.loadings), packed.size(self.rank)
        sums: Sums = {
            "A": np.zeros((count, triangle), np.float32),  # Σ N E[w wᵀ] for each Gaussian (Eq. 8, not inverted)
            "C": np.zeros(self._matrix.shape, np.float32),  # Σ s wᵀ (Eq. 7)
            "moment": np.zeros(triangle),  # Σ E[w wᵀ]
            "counts": np.zeros(count),
            "observations": np.zeros(()),
            "objective": np.zeros(()),
        }
        for stats in batches:
            factors, projections, moments = self._posteriors(stats)
            half_log_determinants = np.log(moments[:, self._diagonal]).sum(dtype=np.float64)
            sums["objective"] += (factors * projections).sum(dtype=np.float64) / 2 - half_log_determinants
            for moment, factor in zip(moments, factors, strict=True):
                packed.invert_in_place(moment, self.rank)
                packed.gram_in_place(factor[None], moment, keep=1)
            packed.add_product_in_place(sums["A"], flat(stats.counts), moments)
            packed.add_product_in_place(sums["C"], flat(stats.sums), factors)
            sums["moment"] += np.ones(len(moments), np.float32) @ moments
            sums["counts"] += flat(stats.counts).sum(axis=0)
            sums["observations"] += len(factors)
        return sums

    def update(self, sums: Sums) -> tuple[Subspace, float]:
        """Eq. 5, then minimum divergence. Also this model's log-likelihood gain over the UBM, for a frame."""
        loadings = self.loadings.copy()
        for gaussian, cross in enumerate(sums["C"].reshape(loadings.shape)):
            if sums["counts"][gaussian] < STARVED_FRAMES:
                loadings[gaussian] = 0
            elif (solved := packed.solve_rows(sums["A"][gaussian], cross)) is not None:
                loadings[gaussian] = solved
        prior = packed.unpack(sums["moment"], self.rank) / sums["observations"]
        rescaled = loadings.reshape(-1, self.rank) @ np.linalg.cholesky(prior).astype(np.float32)
        noise = float(sums["observations"] / sums["counts"].mean())
        return Subspace(rescaled.reshape(loadings.shape), noise), float(sums["objective"] / sums["counts"].sum())

    @property
    def _matrix(self) -> Array:
        return self.loadings.reshape(-1, self.rank)

    @cached_property
    def _diagonal(self) -> Array:
        return packed.diagonal_places(self.rank)

    @per_thread
    def _workspace(self) -> Array:
        return np.empty((BATCH, packed.size(self.rank)), np.float32)

    def _posteriors(self, stats: Stats) -> tuple[Array, Array, Array]:
        """L⁻¹ Tᵀ s, Tᵀ s, and the Cholesky factors of L, which the next call overwrites."""
        precisions = self._workspace[: len(stats.sums)]
        self._weigh_grams(stats.counts, precisions)
        precisions[:, self._diagonal] += 1
        projections = flat(stats.sums) @ self._matrix
        factors = projections.copy()
        for precision, factor in zip(precisions, factors, strict=True):
            packed.solve_in_place(precision, factor)
        return factors, projections, precisions

    def _weigh_grams(self, counts: Array, out: Array) -> None:
        """Tᵀ N T (Eq. 4)."""
        if counts.shape[2] > 1 or len(counts) == 1:  # the Gaussians' own TᵀT would not serve, or not pay
            weighted = np.empty_like(self.loadings)
            for weights, triangle in zip(np.sqrt(counts), out, strict=True):
                np.multiply(self.loadings, weights[:, :, None], out=weighted)
                packed.gram_in_place(weighted.reshape(-1, self.rank), triangle)
        elif 4 * len(self.loadings) * out.shape[1] <= KEPT_GRAM_BYTES:
            np.matmul(flat(counts), self._kept_grams, out=out)
        else:
            out[:] = 0
            for gaussians, grams in self._grams(GRAMS_AT_ONCE):
                packed.add_product_in_place(out, flat(counts)[:, gaussians].T, grams)

    @cached_property
    def _kept_grams(self) -> Array:
        return next(self._grams(len(self.loadings)))[1]

    def _grams(self, at_once: int) -> Iterator[tuple[slice, Array]]:
        """Each Gaussian's TᵀT."""
        grams = np.empty((at_once, packed.size(self.rank)), np.float32)
        for start in range(0, len(self.loadings), at_once):
            blocks = self.loadings[start : start + at_once]
            for block, triangle in zip(blocks, grams, strict=False):
                packed.gram_in_place(block, triangle)
            yield slice(start, start + at_once), grams[: len(blocks)]


def concatenate(subspaces: Iterable[Subspace]) -> Subspace | None:
    parts = list(subspaces)
    if len(parts) < 2:
        return next(iter(parts), None)
    return Subspace(np.concatenate([part.loadings for part in parts], axis=2))
