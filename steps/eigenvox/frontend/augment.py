"""The same speech as if from another session: a random room, noise and microphone. It needs no download."""

import zlib

import numpy as np
from scipy import fft

from eigenvox.arrays import Array, Samples
from eigenvox.settings import Perturbation

ROOM_CHANCE, NOISE_CHANCE = 0.5, 0.7
REVERBERATION_SECONDS = (0.15, 0.7)  # to fall by 60 dB
DIRECT_DECIBELS = (0, 12)  # above the reverberation
FIRST_ECHO_SECONDS = 0.0025
SIGNAL_DECIBELS = (8, 25)  # above the noise
NOISE_POLE = (0, 0.98)  # from white to brown
MICROPHONE_DECIBELS = 5  # the standard deviation of its gain at each knot
MICROPHONE_KNOTS = np.r_[0, np.geomspace(0.015, 1, 9)]  # as shares of the Nyquist frequency


def perturbed(samples: Samples, rate: int, key: str, settings: Perturbation) -> Samples:
    """Seeded by the utterance's key, so neither the job nor the front end changes it."""
    if not (settings.longest_crop or settings.augment_share):
        return samples
    random = np.random.default_rng(zlib.crc32(key.encode()))
    if settings.longest_crop:
        shortest = min(settings.shortest_crop, settings.longest_crop)
        samples = samples[: round(rate * shortest * (settings.longest_crop / shortest) ** random.random())]
    return another_session(samples[:], rate, random) if random.random() < settings.augment_share else samples


def another_session(samples: Array, rate: int, random: np.random.Generator) -> Array:
    size = fft.next_fast_len(len(samples) + round(rate * REVERBERATION_SECONDS[1]), real=True)
    spectrum = fft.rfft(samples, size)
    frequencies = np.linspace(0, 1, len(spectrum), dtype=np.float32)
    if random.random() < ROOM_CHANCE:
        spectrum *= fft.rfft(_room(random, rate), size)
    if random.random() < NOISE_CHANCE:
        noise = _noise(random, frequencies)
        level = np.linalg.norm(spectrum) * (size / max(len(samples), 1)) ** 0.5
        spectrum += noise * float(level / np.linalg.norm(noise) * _gain(-random.uniform(*SIGNAL_DECIBELS)))
    gains = _gain(random.normal(0, MICROPHONE_DECIBELS, len(MICROPHONE_KNOTS)))
    spectrum *= np.interp(frequencies, MICROPHONE_KNOTS, gains).astype(np.float32)
    return fft.irfft(spectrum, size)[: len(samples)]


def _room(random: np.random.Generator, rate: int) -> Array:
    length = round(rate * random.uniform(*REVERBERATION_SECONDS))
    response = random.standard_normal(length) * _gain(np.linspace(0, -60, length))
    response[: round(rate * FIRST_ECHO_SECONDS)] = 0
    response *= _gain(-random.uniform(*DIRECT_DECIBELS)) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _noise(random: np.random.Generator, frequencies: Array) -> Array:
    pole = random.uniform(*NOISE_POLE)
    white = random.standard_normal(2 * len(frequencies), np.float32).view(np.complex64)
    return white / np.sqrt(1 + pole**2 - 2 * pole * np.cos(np.pi * frequencies))


def _gain(decibels: Array | float) -> Array:
    return np.power(10, np.divide(decibels, 20))
