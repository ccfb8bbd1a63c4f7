"""Time derivatives of features."""

import numpy as np

from eigenvox.arrays import Array


def delta(features: Array, window: int) -> Array:
    """The regression slope over `window` frames on each side. The first and last frames repeat."""
    frames = len(features)
    padded = np.concatenate([features[:1]] * window + [features] + [features[-1:]] * window)
    scale = 2 * sum(lag**2 for lag in range(1, window + 1))
    slope = np.zeros_like(features)
    for lag in range(1, window + 1):
        slope += lag / scale * (padded[window + lag :][:frames] - padded[window - lag :][:frames])
    return slope


def with_deltas(features: Array, order: int, window: int) -> Array:
    blocks = [features]
    for _ in range(order):
        blocks.append(delta(blocks[-1], window))
    return np.concatenate(blocks, axis=1) if order else features
