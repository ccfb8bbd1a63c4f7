"""Normalisation of an utterance's speech frames."""

from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigenvox.arrays import Array

BLOCK_VALUES = 2048  # compared with their whole window at once, within the core's cache
BYTE_SUM = 255


def subtract_mean(features: Array) -> Array:
    return features - _mean(features)


def standardise(features: Array) -> Array:
    centred = subtract_mean(features)
    return centred / np.sqrt(np.maximum(_mean(np.square(centred)), 1e-10))


def gaussianise(features: Array, window: int) -> Array:
    """Feature warping: a value becomes the normal quantile of its rank in the `window` frames around it.

    At either end of the utterance the window stops sliding, and keeps its length.
    """
    frames = len(features)
    window = min(window, frames)
    before = window // 2
    ranks = np.empty(features.shape, np.int16)
    ranks[frames - window :] = _ranks(features[frames - window :])
    if frames > window:
        ranks[:before] = _ranks(features[:window])[:before]
        ranks[before : before + frames - window] = _sliding_ranks(features, window)
    return _quantiles(window)[ranks]


def _mean(features: Array) -> Array:
    return np.full(len(features), 1 / len(features), np.float32) @ features  # much faster than mean(axis=0)


@cache
def _quantiles(window: int) -> Array:
    return np.array([NormalDist().inv_cdf((rank + 0.5) / window) for rank in range(window)], np.float32)


def _ranks(features: Array) -> Array:
    order = np.argsort(np.ascontiguousarray(features.T), axis=1)
    ranks = np.empty(order.shape, np.int16)
    np.put_along_axis(ranks, order, np.arange(len(features), dtype=np.int16), axis=1)
    return ranks.T


def _sliding_ranks(features: Array, window: int) -> Array:
    """For each window but the last, how many of its frames lie below the middle one."""
    dim = features.shape[1]
    values = (len(features) - window) * dim
    lagged = sliding_window_view(features.ravel(), values)[::dim][:window]
    ranks = np.zeros(values, np.int16)
    for start in range(0, values, BLOCK_VALUES):
        block = slice(start, start + BLOCK_VALUES)
        below = (lagged[:, block] < lagged[window // 2, block]).view(np.uint8)
        for lag in range(0, window, BYTE_SUM):
            ranks[block] += below[lag : lag + BYTE_SUM].sum(axis=0, dtype=np.uint8)
    return ranks.reshape(-1, dim)
