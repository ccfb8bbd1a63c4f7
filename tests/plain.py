"""Each algorithm as the textbook writes it, in float64: the oracle for the fast versions."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm

from eigenvox.models.stats import Stats


def posteriors(gmm, frames):
    joint = np.log(gmm.weights) + norm.logpdf(frames[:, None], gmm.means, np.sqrt(gmm.variances)).sum(axis=2)
    likelihoods = logsumexp(joint, axis=1, keepdims=True)
    return np.exp(joint - likelihoods), likelihoods.ravel()


def factor_posterior(matrix, counts, sums):
    """For one observation. `matrix` is (CF, R), and `counts` and `sums` are (CF,)."""
    covariance = np.linalg.inv(np.eye(matrix.shape[1]) + matrix.T @ (counts[:, None] * matrix))
    return covariance @ matrix.T @ sums, covariance


def observations(stats):
    for counts, sums in zip(*stats, strict=True):
        yield np.broadcast_to(counts, sums.shape).ravel().astype(float), sums.ravel().astype(float)


def fa_iteration(loadings, stats):
    count, dim, rank = loadings.shape
    matrix = loadings.reshape(-1, rank).astype(float)
    a, c, moment = np.zeros((count, rank, rank)), np.zeros_like(matrix), np.zeros((rank, rank))
    for counts, sums in observations(stats):
        mean, covariance = factor_posterior(matrix, counts, sums)
        second = covariance + np.outer(mean, mean)
        a += counts[::dim, None, None] * second
        c += np.outer(sums, mean)
        moment += second / len(stats.sums)
    return c.reshape(loadings.shape) @ np.linalg.inv(a) @ np.linalg.cholesky(moment)


def gain_over_ubm(covariance, stats):
    """For a frame: s / N is Gaussian, with the variance 1 / N on top of the offsets' covariance."""
    total = 0
    for counts, sums in observations(stats):
        noise = np.diag(1 / counts)
        total += multivariate_normal.logpdf(sums / counts, cov=covariance + noise)
        total -= multivariate_normal.logpdf(sums / counts, cov=noise)
    return total / stats.counts.sum()


def ppca_iteration(matrix, noise, data):
    inverse = np.linalg.inv(matrix.T @ matrix + noise * np.eye(matrix.shape[1]))
    means = data @ matrix @ inverse
    second = len(data) * noise * inverse + means.T @ means
    new = data.T @ means @ np.linalg.inv(second)
    noise = ((data**2).sum() - 2 * np.trace(means.T @ data @ new) + np.trace(second @ new.T @ new)) / data.size
    return new @ np.linalg.cholesky(second / len(data)), noise


def sample_stats(random, offsets, frames=40):
    """The statistics of observations whose means lie at `offsets`, (observations, C, F)."""
    counts = random.uniform(0.3, 1.7, (*offsets.shape[:2], 1)) * frames
    sums = counts * offsets + np.sqrt(counts) * random.standard_normal(offsets.shape)
    return Stats(counts.astype(np.float32), sums.astype(np.float32))


def sample_offsets(random, loadings, count):
    return np.einsum("cfr,nr->ncf", loadings, random.standard_normal((count, loadings.shape[2])))


def covariance_of(loadings):
    matrix = loadings.reshape(-1, loadings.shape[2]).astype(float)
    return matrix @ matrix.T


def relative_error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def in_batches(stats, size=100):
    return [Stats(*(part[start : start + size] for part in stats)) for start in range(0, len(stats.sums), size)]


def trained(model, data, iterations):
    """The model after EM, having checked that its objective never fell."""
    objectives = []
    for _ in range(iterations):
        model, objective = model.update(model.accumulate(data))
        objectives.append(objective)
    assert (np.diff(objectives) > -1e-5).all(), objectives
    assert objectives[-1] > objectives[0]
    return model
