"""Find the loud sounds that are not speech, which a detector of energy would keep: tones, music and pulsing noise.

A tone has nearly all its power in one or two peaks. Music holds its partials still, while a voice's glide and come in
syllables. Noise and buzzes keep one spectral shape, however their level pulses.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigenvox.arrays import Array
from eigenvox.frontend.speech import viterbi

HOP_SECONDS = 0.024  # a frame is two hops long, so a bin is 21 Hz wide at any sample rate
BINS = np.arange(5, 182)  # 100 to 3,800 Hz, so that a telephone call is heard as any other audio is
EMPHASIS = np.square(np.minimum(BINS, 40), dtype=np.float32)  # or a voice's first harmonic would pass for a tone
BANDS = (np.searchsorted([19, 35, 55, 80, 110, 145], BINS, "right")[:, None] == np.arange(7)).astype(np.float32)
_NEAR = (np.abs(BINS[:, None] - BINS) <= 4).astype(np.float32)
RIPPLE = np.eye(len(BINS), dtype=np.float32) - _NEAR / _NEAR.sum(axis=0)  # takes the envelope off a spectrum
PEAK = np.arange(-2, 3)  # the bins of a tone, around its strongest
BLOCK_FRAMES = 2500  # a minute, which bounds the memory

TONE_DECIBELS = 20  # of the two strongest peaks above all the rest
TONE_FRAMES = 7  # over which that is averaged
LAG = 5  # frames, or about half a syllable
CONTEXT_FRAMES = 31
LOUDNESS_FRAMES = 125
CHANCE_DECIBELS = 2.1  # a little above the change in the shape of noise
HELD_PARTIAL_DECIBELS = {1: 2, LAG: 4}  # the further change that speech must show, if its partials last this many frames
SWITCH_COST = 20  # in frames of full evidence


def without_nonspeech(samples: Array, rate: int) -> Array:
    """The samples, with digital silence in place of what is not speech. Front ends skip that, and times stay true."""
    hop = round(rate * HOP_SECONDS)
    if len(samples) <= (LAG + 2) * hop:
        return samples
    frames = sliding_window_view(samples, 2 * hop)[::hop]
    blocks = np.array_split(frames, -(-len(frames) // BLOCK_FRAMES))
    muted = np.concatenate([_nonspeech(_spectra(block)) for block in blocks])
    if not muted.any():
        return samples
    hops = np.r_[muted, muted[-1], muted[-1]] | np.r_[muted[0], muted, muted[-1]]
    return np.where(np.repeat(hops, hop)[: len(samples)], np.float32(0), samples)


def _spectra(frames: Array) -> Array:
    """Emphasised power, (frames, bins)."""
    windowed = frames * np.hanning(frames.shape[1]).astype(np.float32)
    spectra = np.fft.rfft(windowed, norm="ortho")[:, BINS[0] : BINS[-1] + 1]
    power = np.zeros((len(frames), len(BINS)), np.float32)
    power[:, : spectra.shape[1]] = np.square(spectra.real) + np.square(spectra.imag)
    return power / (power.max() or 1) * EMPHASIS + np.float32(1e-12)


def _nonspeech(power: Array) -> Array:
    tones = _tones(power)
    power[tones] = power.min()
    evidence = _speech_evidence(power)
    return tones | ~viterbi(evidence, SWITCH_COST)


def _tones(power: Array) -> Array:
    rest, rows = power.copy(), np.arange(len(power))[:, None]
    for _ in range(2):
        rest[rows, (rest.argmax(axis=1)[:, None] + PEAK).clip(0, len(BINS) - 1)] = 0
    energy = power.sum(axis=1)
    purity = np.minimum(_decibels(energy / rest.sum(axis=1)), 1.5 * TONE_DECIBELS)
    sure = _average(purity, energy, TONE_FRAMES) > TONE_DECIBELS
    return _summed(sure, 5) > 0  # with the click at either end


def _speech_evidence(power: Array) -> Array:
    """How much more the spectrum's shape changes than noise or music would explain. It is near 0 in a pause."""
    bands = power @ BANDS
    energy = bands.sum(axis=1)
    usual = _average(energy, np.ones(len(energy)), LOUDNESS_FRAMES)
    both = np.sqrt(np.minimum(energy, _later(energy, LAG)))

    ripple = np.cbrt(power) @ RIPPLE
    ripple /= np.sqrt(np.vecdot(ripple, ripple))[:, None] + 1e-20
    held = sum(cost * np.vecdot(ripple, _later(ripple, lag)) for lag, cost in HELD_PARTIAL_DECIBELS.items())
    shapes = _decibels(bands / energy[:, None] + 1e-3)
    change = _average((shapes - _later(shapes, LAG)).std(axis=1), both, CONTEXT_FRAMES)
    needed = np.maximum(CHANCE_DECIBELS, 1 + _average(held, np.sqrt(energy), CONTEXT_FRAMES))
    return (change - needed).clip(-2, 1) * np.minimum(10 * energy / usual, 1)


def _later(values: Array, lag: int) -> Array:
    """The last frames, which have no later one, get an earlier one."""
    return np.concatenate([values[lag:], values[np.abs(np.arange(len(values) - 2 * lag, len(values) - lag))]])


def _average(values: Array, weights: Array, frames: int) -> Array:
    return _summed(values * weights, frames) / _summed(weights, frames)


def _summed(values: Array, frames: int) -> Array:
    """Over the frames around each."""
    return np.convolve(values, np.ones(frames))[frames // 2 :][: len(values)]


def _decibels(ratios: Array) -> Array:
    return 10 * np.log10(ratios)
