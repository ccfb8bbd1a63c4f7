"""Probabilistic PCA of supervectors, x = T w + noise, by Tipping and Bishop's EM (Madikeri's Eq. 9-12).

Every observation shares the one matrix M = σ² I + TᵀT, which is why an iteration is so much cheaper than FA's.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array, Sums
from eigenvox.models.stats import Stats, flat

ROWS_AT_ONCE = 1024  # so that a product stays in the cache until it is added
NOISE_FLOOR = 1e-4  # of the data's variance, for a rank that leaves nothing unexplained


@dataclass(frozen=True)
class Ppca:
    kind: ClassVar[str] = "PPCA dictionary"

    loadings: Array  # T, (C, F, R), float32
    noise: float  # σ²
    relevance: float  # x = s / (N + relevance), or with 0 the paper's x = s

    @property
    def shape(self) -> tuple[int, ...]:
        return self.loadings.shape[:2]

    def map_factors(self, stats: Stats) -> Array:
        """Eq. 9."""
        return self._supervectors(stats) @ self._matrix @ self._inverse_m

    def ml_factors(self, stats: Stats) -> Array:
        """Eq. 12."""
        return self._supervectors(stats) @ self._matrix @ self._inverse_gram

    def accumulate(self, batches: Iterable[Stats]) -> Sums:
        """Sums over x and b = Tᵀ x. M⁻¹ is the same for all, so it waits for the update."""
        rank = self.loadings.shape[2]
        sums: Sums = {
            "xb": np.zeros(self._matrix.shape, np.float32),
            "bb": np.zeros((rank, rank)),
            "xx": np.zeros(()),
            "observations": np.zeros(()),
        }
        for stats in batches:
            supervectors = self._supervectors(stats)
            projections = supervectors @ self._matrix
            for start in range(0, len(self._matrix), ROWS_AT_ONCE):
                rows = slice(start, start + ROWS_AT_ONCE)
                sums["xb"][rows] += supervectors[:, rows].T @ projections
            sums["bb"] += projections.T.astype(np.float64) @ projections
            sums["xx"] += _squared_norm(supervectors)
            sums["observations"] += len(supervectors)
        return sums

    def update(self, sums: Sums) -> tuple[Ppca, float]:
        """Eq. 10 and 11 with the posterior covariance, then minimum divergence. Also this model's log-likelihood."""
        dim, rank = self._matrix.shape
        observations, inverse = sums["observations"], self._inverse_m
        bb, xx = sums["bb"] / observations, sums["xx"] / observations
        moment = self.noise * inverse + inverse @ bb @ inverse  # the mean E[w wᵀ]
        # Eq. 10 divides by the moment and minimum divergence multiplies by its root.
        step = np.linalg.solve(np.linalg.cholesky(moment), inverse).T / observations
        loadings = sums["xb"] @ step.astype(np.float32)
        noise = max(xx - _squared_norm(loadings), NOISE_FLOOR * xx) / dim

        log_determinant = (dim - rank) * np.log(self.noise) - np.linalg.slogdet(inverse)[1]
        misfit = (xx - np.vdot(inverse, bb)) / self.noise
        objective = -(np.log(2 * np.pi) + (log_determinant + misfit) / dim) / 2
        return Ppca(loadings.reshape(self.loadings.shape), float(noise), self.relevance), float(objective)

    @property
    def _matrix(self) -> Array:
        return self.loadings.reshape(-1, self.loadings.shape[2])

    @cached_property
    def _gram(self) -> Array:
        return (self._matrix.T @ self._matrix).astype(np.float64)

    @cached_property
    def _inverse_m(self) -> Array:
        return np.linalg.inv(self._gram + self.noise * np.eye(len(self._gram)))

    @cached_property
    def _inverse_gram(self) -> Array:
        return np.linalg.pinv(self._gram, hermitian=True)

    def _supervectors(self, stats: Stats) -> Array:
        return flat(stats.map_offsets(self.relevance) if self.relevance else stats.sums)


def _squared_norm(matrix: Array) -> float:
    return float(np.vecdot(matrix, matrix).sum(dtype=np.float64))
