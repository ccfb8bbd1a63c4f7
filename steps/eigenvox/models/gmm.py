"""The universal background model: C diagonal Gaussians over F-dimensional frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy  # loads scipy.sparse on first use, which an update never makes

from eigenvox.arrays import Array, Sums
from eigenvox.settings import StatsSettings

CACHED_SCORES = 2**18  # log-likelihoods that stay in the core's cache between their three passes
BLOCK_FRAMES = 4096
TRAINING_FLOOR = 1e-3  # EM drops posteriors under this share of the frame's best
VARIANCE_FLOOR = 1e-3  # of the data's variance
STARVED_FRAMES = 10
SPLIT_OFFSET = 0.2  # standard deviations in each dimension


@dataclass(frozen=True)
class Gmm:
    kind: ClassVar[str] = "UBM"

    weights: Array  # (C,)
    means: Array  # (C, F)
    variances: Array  # (C, F)

    def statistics(self, frames: Array, settings: StatsSettings) -> Array:
        """Baum-Welch statistics, (C, 1 + F): N, then s, centred and whitened by the UBM (Madikeri's Eq. 2)."""
        stats, _ = self._moments(frames, 1, settings.posterior_floor, settings.posterior_scale)
        stats[:, 1:] -= stats[:, :1] * self.means
        stats[:, 1:] /= self._deviations
        return stats.astype(np.float32)

    def accumulate(self, utterances: Iterable[Array], floor: float = TRAINING_FLOOR) -> Sums:
        moments, objective = np.zeros((len(self.means), 1 + 2 * self.means.shape[1])), 0.0
        for frames in _joined(utterances):
            more, log_likelihood = self._moments(frames, 2, floor, 1.0)
            moments += more
            objective += log_likelihood
        return {"moments": moments, "objective": np.array(objective)}

    def update(self, sums: Sums) -> tuple[Gmm, float]:
        """The next model, and this one's log-likelihood for a frame. Starved Gaussians give way to splits."""
        counts, first, second = np.split(sums["moments"], [1, 1 + self.means.shape[1]], axis=1)
        frames = counts.sum()
        data_variance = second.sum(axis=0) / frames - (first.sum(axis=0) / frames) ** 2
        fed = counts[:, 0] >= min(STARVED_FRAMES, counts.max())
        means = first[fed] / counts[fed]
        variances = np.maximum(second[fed] / counts[fed] - means**2, VARIANCE_FLOOR * data_variance + 1e-10)
        updated = Gmm(counts[fed, 0] / counts[fed].sum(), means, variances)
        return updated.split(len(counts)), float(sums["objective"] / frames)

    def split(self, size: int, seed: int = 0) -> Gmm:
        """Halve the heaviest Gaussians until there are `size`."""
        count = len(self.weights)
        if count >= size:
            return self
        heaviest = np.sort(np.argsort(-self.weights, kind="stable")[: size - count])
        rows = np.concatenate([np.arange(count), heaviest])
        weights, means, variances = self.weights[rows], self.means[rows], self.variances[rows]
        directions = np.random.default_rng([seed, count]).standard_normal(means[count:].shape)
        offsets = SPLIT_OFFSET * np.sqrt(variances[count:]) * directions
        for half, sign in ((heaviest, 1), (slice(count, None), -1)):
            weights[half] /= 2
            means[half] += sign * offsets
        return Gmm(weights, means, variances).split(size, seed)

    @cached_property
    def _deviations(self) -> Array:
        return np.sqrt(self.variances)

    @cached_property
    def _coefficients(self) -> Array:
        """[1, x, x²] times this is each Gaussian's weighted log-likelihood."""
        precisions = 1 / self.variances
        terms = np.log(2 * np.pi * self.variances) + self.means**2 * precisions
        constants = np.log(self.weights) - terms.sum(axis=1) / 2
        return np.vstack([constants, (self.means * precisions).T, -precisions.T / 2]).astype(np.float32)

    def _moments(self, frames: Array, order: int, floor: float, scale: float) -> tuple[Array, float]:
        """Posterior-weighted sums of [1, x] or [1, x, x²], and the frames' log-likelihood."""
        count, dim = self.means.shape
        moments, log_likelihood = np.zeros((count, 1 + order * dim)), 0.0
        for start in range(0, len(frames), BLOCK_FRAMES):
            block = frames[start : start + BLOCK_FRAMES]
            powers = np.empty((len(block), 1 + 2 * dim), np.float32)
            powers[:, 0], powers[:, 1 : 1 + dim] = 1, block
            np.square(block, out=powers[:, 1 + dim :])
            best, cells, scores = self._contenders(powers, -np.log(max(floor, 1e-30)) / scale)
            rows = cells // count
            firsts = np.searchsorted(rows, np.arange(len(block) + 1)).astype(np.int32)
            # Taking the floor off makes a posterior fade out, so rounding cannot switch one on or off.
            posteriors = np.maximum(np.exp((scores - best[rows]) * np.float32(scale)) - np.float32(floor), 0)
            totals = np.add.reduceat(posteriors, firsts[:-1])
            posteriors /= totals[rows]
            gaussians = (cells - rows * count).astype(np.int32)
            matrix = scipy.sparse.csc_array((posteriors, gaussians, firsts), (count, len(block)))
            moments += matrix @ powers[:, : 1 + order * dim]
            log_likelihood += float((best + np.log(totals / (1 - floor))).sum(dtype=np.float64))
        return moments, log_likelihood

    def _contenders(self, powers: Array, beam: float) -> tuple[Array, Array, Array]:
        """Each frame's best score, and the flat index and score of every Gaussian within `beam` of it."""
        count = len(self.weights)
        step = max(1, CACHED_SCORES // count)
        buffer, best = np.empty((step, count), np.float32), np.empty(len(powers), np.float32)
        cells, kept = [], []
        for start in range(0, len(powers), step):
            rows = slice(start, start + step)
            scores = np.matmul(powers[rows], self._coefficients, out=buffer[: len(best[rows])])
            best[rows] = scores[np.arange(len(scores)), scores.argmax(axis=1)]  # three times as fast as max
            near = np.flatnonzero(scores >= best[rows, None] - np.float32(beam))
            cells.append(near + start * count)
            kept.append(scores.take(near))
        return best, np.concatenate(cells), np.concatenate(kept)


def _joined(utterances: Iterable[Array]) -> Iterator[Array]:
    """Short utterances together, since each block has a fixed cost."""
    waiting: list[Array] = []
    frames = 0
    for utterance in filter(len, utterances):
        waiting.append(utterance)
        frames += len(utterance)
        if frames >= BLOCK_FRAMES:
            yield np.concatenate(waiting) if len(waiting) > 1 else utterance
            waiting, frames = [], 0
    if waiting:
        yield np.concatenate(waiting)
