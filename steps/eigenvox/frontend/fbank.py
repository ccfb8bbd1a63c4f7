"""Kaldi's log mel filter banks, without dither, as speaker networks take them."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigenvox.arrays import Array
from eigenvox.frontend.banded import Banded

FRAME_SECONDS, SHIFT_SECONDS = 0.025, 0.01
PREEMPHASIS = np.float32(0.97)
LOWEST_HERTZ = 20
BLOCK_FRAMES = 128  # stay in the core's cache
WINDOWS = {"povey": lambda length: np.hanning(length) ** 0.85, "hamming": np.hamming}


def filter_energies(samples: Array, rate: int, filters: int, window: str) -> Array:
    """(frames, filters). Unlike `Mfcc`, this centres and pre-emphasises each frame by itself, as Kaldi does."""
    length, shift = round(rate * FRAME_SECONDS), round(rate * SHIFT_SECONDS)
    if len(samples) < length:
        return np.empty((0, filters), np.float32)
    frames, size = sliding_window_view(samples, length)[::shift], 1 << (length - 1).bit_length()
    taper, weights = WINDOWS[window](length).astype(np.float32), _mel_weights(rate, size, filters)
    energies = np.empty((len(frames), filters), np.float32)
    for start in range(0, len(frames), BLOCK_FRAMES):
        block = frames[start : start + BLOCK_FRAMES]
        block = block - block.mean(axis=1, keepdims=True)
        block -= PREEMPHASIS * np.hstack([block[:, :1], block[:, :-1]])
        parts = np.fft.rfft(block * taper, size, norm="ortho").view(np.float32)  # With a norm NumPy stays in float32.
        weights.apply(np.square(parts, out=parts), out=energies[start : start + BLOCK_FRAMES])
    return energies


def log_banks(energies: Array) -> Array:
    return np.log(np.maximum(energies, np.finfo(np.float32).eps))


@cache
def _mel_weights(rate: int, size: int, filters: int) -> Banded:
    """Triangles on the mel scale. Each weight comes twice, for a real and an imaginary part, and undoes the norm."""
    mels = np.log1p(np.r_[LOWEST_HERTZ, np.fft.rfftfreq(size, 1 / rate)] / 700)
    edges, width = np.linspace(mels[0], mels[-1], filters + 2, retstep=True)
    triangles = np.maximum(0, 1 - np.abs(mels[1:, None] - edges[1:-1]) / width)
    return Banded(np.repeat(size * triangles, 2, axis=0))
