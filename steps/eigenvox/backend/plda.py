"""Gaussian PLDA in its two-covariance form: a vector is mean + speaker + session, each term Gaussian."""

from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.transforms import Classes, diagonalise


class Covariances(NamedTuple):
    between: Array
    within: Array


def improve(covariances: Covariances, classes: Classes) -> tuple[Covariances, float]:
    """Run one EM iteration on centred vectors. Also returns the mean log-likelihood before it, up to a constant."""
    psi, to_white = diagonalise(*covariances)
    from_white = np.linalg.inv(to_white)
    counts, means = classes.counts[:, None], classes.means @ to_white
    total, spare = counts.sum(), counts.sum() - len(counts)
    scatter = spare * to_white.T @ classes.within @ to_white

    variances = psi / (1 + counts * psi)
    speakers = counts * variances * means
    errors = means - speakers
    between = (speakers.T @ speakers + np.diag(variances.sum(axis=0))) / len(counts)
    within = (scatter + errors.T @ (counts * errors) + np.diag((counts * variances).sum(axis=0))) / total

    misfit = np.trace(scatter) + (np.log1p(counts * psi) + counts * means * errors).sum()
    objective = np.linalg.slogdet(to_white)[1] - misfit / (2 * total)
    return Covariances(*(from_white.T @ white @ from_white for white in (between, within))), float(objective)


def model_vectors(means: Array, counts: Array, psi: Array) -> Array:
    """Model vectors whose product with `probe_vectors` is the log-likelihood ratio.

    Both functions take vectors in the space where the within covariance is I and the between covariance diag(psi).
    """
    posterior_variance = psi / (1 + counts[:, None] * psi)
    expected, variance = counts[:, None] * posterior_variance * means, 1 + posterior_variance
    constant = (np.log((1 + psi) / variance) - expected**2 / variance).sum(axis=1, keepdims=True)
    return np.hstack([expected / variance, (1 / (1 + psi) - 1 / variance) / 2, constant / 2])


def enrolled_means(models: Array, psi: Array) -> Array:
    """The inverse of `model_vectors`. A dimension in which speakers do not differ comes back as 0."""
    linear, quadratic = models[:, : len(psi)].astype(np.float64), models[:, len(psi) : 2 * len(psi)].astype(np.float64)
    variance = 1 / (1 / (1 + psi) - 2 * quadratic)
    widest = psi.argmax()
    counts = np.rint(1 / (variance[:, [widest]] - 1) - 1 / psi[widest])
    return linear * variance * (1 + 1 / np.maximum(counts * psi, 1e-20))


def probe_vectors(vectors: Array) -> Array:
    return np.hstack([vectors, vectors**2, np.ones((len(vectors), 1))])
