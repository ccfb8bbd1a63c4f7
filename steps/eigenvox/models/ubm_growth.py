"""A first UBM, grown by splitting on a sample of frames that fits in memory."""

from collections.abc import Iterable

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.models.gmm import Gmm
from eigenvox.settings import UbmSettings

FRAMES_FOR_A_GAUSSIAN = 20  # the fewest that the UBM's size is allowed to leave
GROWTH_FRAMES = 300  # for each Gaussian, while the model is still to be split again
GROWTH_ITERATIONS = 4


def sample_frames(utterances: Iterable[Array], most: int, seed: int) -> Array:
    """A uniform sample in random order, in one pass, by reservoir sampling."""
    random = np.random.default_rng(seed)
    reservoir, seen = np.empty((0, 0), np.float32), 0
    for frames in utterances:
        if not seen:
            reservoir = np.empty((most, frames.shape[1]), np.float32)
        numbers = np.arange(seen, seen + len(frames))
        slots = np.where(numbers < most, numbers, (random.random(len(frames)) * (numbers + 1)).astype(int))
        reservoir[slots[slots < most]] = frames[slots < most]
        seen += len(frames)
    return reservoir[random.permutation(min(seen, most))]


def grow_ubm(frames: Array, settings: UbmSettings) -> tuple[Gmm, list[float]]:
    """Double the Gaussians, with EM after each split. Also gives the objectives at full size."""
    size = max(1, min(settings.num_gauss, len(frames) // FRAMES_FOR_A_GAUSSIAN))
    if size < settings.num_gauss:
        log.notice(f"The UBM has {size} Gaussians, not {settings.num_gauss}: it has only {len(frames)} frames.")
    sample = frames[: 100 * GROWTH_FRAMES].astype(np.float64)
    if not np.ptp(sample, axis=0).any():
        raise EigenvoxError("every frame of the features is the same, so no UBM can be trained on them")
    gmm = Gmm(np.ones(1), sample.mean(axis=0)[None], sample.var(axis=0)[None] + 1e-10)
    while 2 * len(gmm.weights) < size:
        gmm = gmm.split(2 * len(gmm.weights), settings.seed)
        gmm, _ = _iterate(gmm, frames[: GROWTH_FRAMES * len(gmm.weights)], GROWTH_ITERATIONS)
    return _iterate(gmm.split(size, settings.seed), frames, settings.ubm_init_iters)


def _iterate(gmm: Gmm, frames: Array, iterations: int) -> tuple[Gmm, list[float]]:
    objectives = []
    for iteration in range(1, iterations + 1):
        gmm, objective = gmm.update(gmm.accumulate([frames]))
        log.info(f"{len(gmm.weights)} Gaussians, iteration {iteration}: objective {objective:.6f}")
        objectives.append(objective)
    return gmm, objectives
