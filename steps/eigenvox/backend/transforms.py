"""Linear maps of embeddings. Vectors are rows, and a map is applied as `vectors @ matrix`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError

EIGENVALUE_FLOOR = 1e-6  # of the mean eigenvalue: fewer vectors than dimensions must not divide by zero
ROUNDING = 1e-12  # of the squared length: a smaller variance is what is left of subtracting equal numbers
BATCH = 1024


class Rows(Protocol):
    """A matrix, or a table on disk that slices like one."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Array: ...


class Classes(NamedTuple):
    """Vectors summarised by speaker."""

    counts: Array  # (speakers,)
    means: Array  # (speakers, dim)
    within: Array  # (dim, dim), the covariance about each speaker's own mean

    @classmethod
    def of(cls, batches: Iterable[tuple[Array, Array]], weights: Array | None = None) -> Classes:
        """From vectors and their speakers' numbers. Only a batch and the speakers' sums are ever in memory.

        `weights[speaker]` weighs that speaker's vectors in `within`. With 1 / count, speakers count equally (Eq. 24).
        """
        counts, sums, scatter = np.zeros(0), np.zeros((0, 1)), np.zeros(())
        for vectors, labels in batches:
            if not len(labels):
                continue
            if labels.max() >= len(counts):
                more = 2 * labels.max() + 1 - len(counts)
                counts = np.pad(counts, (0, more))
                sums = np.pad(sums, ((0, more), (0, vectors.shape[1] - sums.shape[1])))
            order = np.argsort(labels, kind="stable")
            present, firsts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
            counts[present] += sizes
            sums[present] += np.add.reduceat(vectors[order], firsts)
            scatter = scatter + (vectors if weights is None else vectors * weights[labels, None]).T @ vectors
        present = np.flatnonzero(counts)
        counts, sums, own = (
            counts[present],
            sums[present],
            np.ones(len(present)) if weights is None else weights[present],
        )
        means = sums / counts[:, None]
        return cls(counts, means, (scatter - (own[:, None] * sums).T @ means) / (own @ (counts - 1) or 1))

    def projected(self, matrix: Array) -> Classes:
        return Classes(self.counts, self.means @ matrix, matrix.T @ self.within @ matrix)

    @property
    def repeats(self) -> int:
        """The number of vectors beyond each speaker's first: the degrees of freedom of `within`."""
        return int(self.counts.sum()) - len(self.counts)

    @property
    def varies(self) -> bool:
        """Whether the variance within speakers is more than rounding error."""
        return bool(np.trace(self.within) > ROUNDING * np.square(self.means).sum(axis=1).mean())

    @property
    def mean(self) -> Array:
        return self.counts @ self.means / self.counts.sum()

    @property
    def between(self) -> Array:
        centred = self.means - self.means.mean(axis=0)
        return centred.T @ centred / len(centred)


def length_normalise(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)


def channel_changes(originals: Array, copies: Array) -> Array:
    """What channels did to unit vectors. A channel also weakens the voice, which a plain difference would count."""
    return copies - np.vecdot(copies, originals)[:, None] * originals


def shrink(covariance: Array, share: float) -> Array:
    """Move a covariance toward the multiple of the identity that has the same trace."""
    return (1 - share) * covariance + share * np.trace(covariance) / len(covariance) * np.eye(len(covariance))


def inverse_root(covariance: Array) -> Array:
    """The symmetric map that turns a covariance into the identity."""
    values, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(np.maximum(values, EIGENVALUE_FLOOR * values.mean() + 1e-30)) @ axes.T


def whitening(vectors: Rows, shrinkage: float = 0) -> tuple[Array, Array]:
    """The mean to subtract and the matrix to apply (Madikeri's W in Eq. 22)."""
    everyone = Classes.of((batch, np.zeros(len(batch), int)) for _, batch in in_batches(vectors))
    if not everyone.varies:
        raise EigenvoxError(f"all {len(vectors)} vectors are the same, so they cannot tell speakers apart")
    return everyone.mean, inverse_root(shrink(everyone.within, shrinkage))


def in_batches(vectors: Rows) -> Iterator[tuple[slice, Array]]:
    for start in range(0, len(vectors), BATCH):
        rows = slice(start, start + BATCH)
        yield rows, vectors[rows].astype(np.float64)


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
