"""Linear maps of embeddings. Vectors are rows, and a map is applied as `vectors @ matrix`."""

from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

EIGENVALUE_FLOOR = 1e-6  # of the mean eigenvalue: fewer vectors than dimensions must not divide by zero


class Classes(NamedTuple):
    """Vectors summarised by speaker."""

    counts: Array  # (speakers,)
    means: Array  # (speakers, dim)
    within: Array  # (dim, dim), the covariance about each speaker's own mean

    @classmethod
    def of(cls, vectors: Array, labels: Array) -> "Classes":
        _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        order = np.argsort(labels, kind="stable")
        means = np.add.reduceat(vectors[order], counts.cumsum() - counts) / counts[:, None]
        residuals = vectors - means[labels]
        return cls(counts, means, residuals.T @ residuals / max(len(vectors) - len(counts), 1))

    @property
    def between(self) -> Array:
        centred = self.means - self.means.mean(axis=0)
        return centred.T @ centred / len(centred)


def length_normalise(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def shrink(covariance: Array, share: float) -> Array:
    """Move a covariance toward the multiple of the identity that has the same trace."""
    return (1 - share) * covariance + share * np.trace(covariance) / len(covariance) * np.eye(len(covariance))


def inverse_root(covariance: Array) -> Array:
    """The symmetric map that turns a covariance into the identity."""
    values, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(np.maximum(values, EIGENVALUE_FLOOR * values.mean() + 1e-30)) @ axes.T


def whitening(vectors: Array, shrinkage: float = 0) -> tuple[Array, Array]:
    """The mean to subtract and the matrix to apply (Madikeri's W in Eq. 22)."""
    mean = vectors.mean(axis=0, dtype=np.float64)
    centred = vectors - mean
    return mean, inverse_root(shrink(centred.T @ centred / len(vectors), shrinkage))


def diagonalise(between: Array, within: Array) -> tuple[Array, Array]:
    """Solve Sb e = λ Sw e (Eq. 23): the λ in falling order, and the map that makes Sw the identity."""
    white = inverse_root(within)
    values, axes = np.linalg.eigh(white @ between @ white)
    return np.maximum(values[::-1], 0), white @ axes[:, ::-1]


def lda(classes: Classes, dim: int, shrinkage: float) -> Array:
    """The `dim` most discriminant directions, each of unit length, so that scaling is left to WCCN."""
    _, axes = diagonalise(classes.between, shrink(classes.within, shrinkage))
    return length_normalise(axes[:, :dim].T).T


def wccn(classes: Classes, shrinkage: float) -> Array:
    """Eq. 26, up to a rotation that no cosine can see."""
    return inverse_root(shrink(classes.within, shrinkage))
