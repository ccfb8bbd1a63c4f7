"""Signs in the audio itself of a channel that could fool a model with no channel protection. They change no score."""

import numpy as np

from eigenvox.arrays import Array

FRAME_SECONDS = 0.024
TELEPHONE_HERTZ = 4600  # Above this, an upsampled call holds only the resampler's leakage.
EMPTY_BAND_DECIBELS = 55  # below the whole; wideband speech is within 40
CLIPPED_SHARE = 0.02  # of the samples lie near the peak; in clean speech under 0.5% do
LEAST_RANGE_DECIBELS = 29  # between loud and quiet frames; 98% of clean read speech has more


def flaw_of(samples: Array, rate: int) -> str:
    """What is wrong with the audio, in words that follow "is", or nothing."""
    length = round(rate * FRAME_SECONDS)
    frames = samples[: len(samples) // length * length].reshape(-1, length)
    if not len(frames := frames[frames.any(axis=1)]):
        return ""
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(length))))[:, 3:]
    above = power[:, np.fft.rfftfreq(length, 1 / rate)[3:] > TELEPHONE_HERTZ]
    quiet, loud = np.quantile(power.sum(axis=1), [0.1, 0.95])
    if above.size and above.sum() < power.sum() / 10 ** (EMPTY_BAND_DECIBELS / 10):
        return "narrowband, as a telephone call is"
    if np.mean(np.abs(frames) > 0.8 * np.abs(frames).max()) > CLIPPED_SHARE:
        return "clipped"
    return "noisy or reverberant" if loud < quiet * 10 ** (LEAST_RANGE_DECIBELS / 10) else ""
