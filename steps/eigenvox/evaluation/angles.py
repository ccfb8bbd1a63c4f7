"""Principal angles: how far two subspaces overlap. A subspace is the span of a (dim, rank) matrix."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from eigenvox.arrays import Array

NEGLIGIBLE = 1e-10  # of the largest variance: EM collapses the directions that the data cannot fill


def principal_angles(a: Array, b: Array) -> Array:
    """The angles in degrees, smallest first. There is one for each dimension of the smaller subspace."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    return _degrees(_orthonormaliser(a).T @ (a.T @ b) @ _orthonormaliser(b))


def angle_table(subspaces: Mapping[str, Array], seed: int = 0) -> dict[str, list[float]]:
    """Each pair's angles, under a name such as "V-U". "chance" is for random subspaces of the first pair's sizes."""
    pairs = list(combinations(subspaces, 2))
    table = {f"{a}-{b}": principal_angles(subspaces[a], subspaces[b]) for a, b in pairs}
    if pairs:
        a, b = (subspaces[name] for name in pairs[0])
        random = np.random.default_rng(seed).standard_normal((len(b), b.shape[1]))
        # One random subspace is enough, so the other may as well be the first axes.
        table["chance"] = _degrees(random[: a.shape[1]] @ _orthonormaliser(random))
    return {name: angles.round(3).tolist() for name, angles in table.items()}


def _orthonormaliser(basis: Array) -> Array:
    """The small matrix that gives `basis` orthonormal columns with the same span."""
    variances, axes = np.linalg.eigh(basis.T @ basis)
    kept = variances > NEGLIGIBLE * variances.max(initial=0)
    return axes[:, kept] / np.sqrt(variances[kept])


def _degrees(overlap: Array) -> Array:
    return np.degrees(np.arccos(np.linalg.svd(overlap, compute_uv=False).clip(max=1)))
