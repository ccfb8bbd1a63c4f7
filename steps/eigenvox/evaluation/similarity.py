"""Madikeri's Tables 1 and 2: how well vectors separate speakers, and how two kinds of vector are related."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.transforms import length_normalise

DEGREES = {"linear": 1, "kernel": 4}  # of the polynomial kernel (Eq. 28, c = 0); degree 1 is plain CCA
HELD_OUT_SHARE = 0.4
FEWEST_UTTERANCES = 10  # on each side of the split
SPEAKER_ALLOWANCE = 10


class View(NamedTuple):
    """Utterances in the kernel's feature space, whitened by the regularised covariance of the fitted ones."""

    fitted: Array
    held_out: Array


def sample(speakers: Array, most: int, rng: np.random.Generator) -> Array:
    """Sample up to `most` rows, a few from each of some random speakers, so that same-speaker pairs remain."""
    shuffled = rng.permutation(len(speakers))
    by_speaker = shuffled[np.argsort(speakers[shuffled], kind="stable")]
    groups = np.split(by_speaker, np.unique(speakers, return_counts=True)[1].cumsum()[:-1])
    allowance = max(SPEAKER_ALLOWANCE, most // len(groups)) if len(speakers) > most else most
    return np.concatenate([groups[at][:allowance] for at in rng.permutation(len(groups))])[:most]


def cosine_moments(vectors: Array, speakers: Array) -> dict[str, dict[str, float] | None]:
    """The mean and variance of the cosine over all pairs of utterances, between speakers and within them."""
    unit = length_normalise(vectors)
    first, second = np.triu_indices(len(vectors), 1)
    cosines, same = (unit @ unit.T)[first, second], speakers[first] == speakers[second]
    return {
        side: {"mean": float(values.mean()), "variance": float(values.var())} if len(values) else None
        for side, values in {"between": cosines[~same], "within": cosines[same]}.items()
    }


def correlations(
    vectors: Mapping[str, Array], speakers: Array, ridge: float, rng: np.random.Generator
) -> dict[str, Any]:
    """CCA and KCCA of each pair of kinds, fitted on some speakers. Empty if too few are left to hold out."""
    names = rng.permutation(np.unique(speakers))
    held_out = np.isin(speakers, names[: round(HELD_OUT_SHARE * len(names))])
    sizes = np.count_nonzero(~held_out), np.count_nonzero(held_out)
    if min(sizes) < FEWEST_UTTERANCES:
        return {}
    orders = [rng.permutation(size) for size in sizes]
    table: dict[str, Any] = {}
    for method, degree in DEGREES.items():
        views = {name: view(rows[~held_out], rows[held_out], degree, ridge) for name, rows in vectors.items()}
        for a, b in combinations(views, 2):
            shuffled = View(*(side[order] for side, order in zip(views[b], orders, strict=True)))
            table.setdefault(f"{a} vs {b}", {})[method] = {
                "held_out": canonical_correlation(views[a], views[b]),
                "shuffled": canonical_correlation(views[a], shuffled),
            }
    return table


def view(fitted: Array, held_out: Array, degree: int, ridge: float) -> View:
    """Map utterances into the kernel's whitened feature space.

    `ridge` is added to each variance, as a share of their mean.
    """
    scale = np.square(fitted).sum(axis=1).mean() or 1
    gram = (np.concatenate([fitted, held_out]) @ fitted.T / scale) ** degree
    gram -= gram[: len(fitted)].mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(gram[: len(fitted)])
    kept = variances > 1e-10 * max(variances[-1], 1)
    variances, axes = variances[kept], axes[:, kept]
    floor = ridge * variances.sum() / max(len(variances), 1)
    whitened = gram @ (axes / np.sqrt(variances * (variances + floor)))
    return View(whitened[: len(fitted)], whitened[len(fitted) :])


def canonical_correlation(a: View, b: View) -> float | None:
    """Find the first pair of canonical directions (Eq. 18), and correlate the held-out utterances on them."""
    cross = a.fitted.T @ b.fitted
    if not cross.size:
        return None
    direction = np.linalg.eigh(cross @ cross.T)[1][:, -1]
    x, y = a.held_out @ direction, b.held_out @ (direction @ cross)
    return float(np.corrcoef(x, y)[0, 1]) if np.ptp(x) and np.ptp(y) else None
