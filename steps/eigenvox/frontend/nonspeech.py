"""Find the loud sounds that are not speech, which a detector of energy would keep: tones, music and pulsing noise.

A tone has nearly all its power in one or two peaks. Music holds its partials still, while a voice's glide and come in
syllables. Noise and buzzes keep one spectral shape, however their level pulses.

A model stores the limits and durations, which are settings. The numbers here define what those measure, so a change to
one would change the scores of stored models.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigenvox.arrays import Array, Samples
from eigenvox.frontend.banded import Banded
from eigenvox.frontend.offset import without_offset
from eigenvox.frontend.speech import viterbi
from eigenvox.settings import NonspeechSettings

HOP_SECONDS = 0.024  # a frame is two hops long, so a bin is 21 Hz wide at any sample rate
BINS = np.arange(5, 182)  # 100 to 3,800 Hz, so that a telephone call is heard as any other audio is
EMPHASIS = np.square(np.minimum(BINS, 40), dtype=np.float32)  # or a voice's first harmonic would pass for a tone
BANDS = (np.searchsorted([19, 35, 55, 80, 110, 145], BINS, "right")[:, None] == np.arange(7)).astype(np.float32)
_NEAR = (np.abs(BINS[:, None] - BINS) <= 4).astype(np.float32)
RIPPLE = Banded(np.eye(len(BINS)) - _NEAR / _NEAR.sum(axis=0))  # takes the envelope off a spectrum
PEAK = np.arange(-2, 3)  # the bins of a tone, around its strongest
BLOCK_FRAMES = 2500  # a minute, which bounds the memory


@dataclass(frozen=True)
class Muted:
    """Audio with digital silence in place of what is not speech. Front ends skip that, and times stay true."""

    samples: Samples
    rate: int
    spans: Array  # (count, 2), in seconds

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, part: slice) -> Array:
        piece = self.samples[part].copy()
        bounds = (np.rint(self.spans * self.rate).astype(int) - part.indices(len(self))[0]).clip(0, len(piece))
        for start, end in bounds[bounds[:, 0] < bounds[:, 1]]:
            piece[start:end] = 0
        return piece

    def rest(self) -> Array:
        """The audio with those stretches cut out."""
        return np.concatenate(np.split(self.samples[:], np.rint(self.spans.ravel() * self.rate).astype(int))[::2])


def muted(samples: Samples, rate: int, spans: Array | None) -> Samples:
    """The audio as every system hears it: with no DC offset, and with silence in these spans."""
    samples = without_offset(samples, rate)
    return Muted(samples, rate, spans) if spans is not None and len(spans) else samples


def find_nonspeech(samples: Samples, settings: NonspeechSettings) -> Array:
    """The start and end of each stretch, in seconds."""
    hop = round(settings.sample_rate * HOP_SECONDS)
    frames = len(samples) // hop - 1
    if frames <= 2 * settings.change_lag:
        return np.empty((0, 2))
    samples, blocks = without_offset(samples, settings.sample_rate), -(-frames // BLOCK_FRAMES)
    found = np.concatenate(
        [
            _nonspeech(_spectra(sliding_window_view(samples[first * hop : (last + 1) * hop], 2 * hop)[::hop]), settings)
            for first, last in pairwise(frames * block // blocks for block in range(blocks + 1))
        ]
    )
    hops = np.r_[False, found, found[-1], found[-1], False] | np.r_[False, found[0], found, found[-1], False]
    return (np.flatnonzero(np.diff(hops)).reshape(-1, 2) * hop / settings.sample_rate).round(3)


def nonspeech_share(samples: Samples, settings: NonspeechSettings) -> float:
    """The share of the loud frames that are not speech."""
    hop, spans = round(settings.sample_rate * HOP_SECONDS), find_nonspeech(samples, settings)
    if not len(spans):
        return 0
    step, end = hop * BLOCK_FRAMES, len(samples) // hop * hop
    energy = np.concatenate(
        [samples[start : min(start + step, end)].reshape(-1, hop).var(axis=1) for start in range(0, end, step)]
    )
    loud = np.flatnonzero(energy >= np.quantile(energy, 0.95) / 1000)
    return float(np.mean(np.searchsorted(spans.ravel(), (loud + 0.5) * HOP_SECONDS) % 2))


def _spectra(frames: Array) -> Array:
    """Emphasised power, (frames, bins)."""
    spectra = np.fft.rfft(frames * _window(frames.shape[1]), norm="ortho")[:, BINS[0] : BINS[-1] + 1]
    power = np.zeros((len(frames), len(BINS)), np.float32)
    np.square(np.abs(spectra), out=power[:, : spectra.shape[1]])
    power *= EMPHASIS / (power.max() or 1)
    return power + np.float32(1e-12)


@cache
def _window(length: int) -> Array:
    return np.hanning(length).astype(np.float32)


def _nonspeech(power: Array, settings: NonspeechSettings) -> Array:
    tones = _tones(power, settings)
    power[tones] = power.min()
    return tones | ~viterbi(_speech_evidence(power, settings), settings.nonspeech_switch_cost)


def _tones(power: Array, settings: NonspeechSettings) -> Array:
    rest, rows = power.copy(), np.arange(len(power))[:, None]
    for _ in range(2):
        rest[rows, (rest.argmax(axis=1)[:, None] + PEAK).clip(0, len(BINS) - 1)] = 0
    energy = power.sum(axis=1)
    purity = np.minimum(_decibels(energy / rest.sum(axis=1)), 1.5 * settings.tone_purity)
    sure = _average(purity, energy, settings.tone_frames) > settings.tone_purity
    return _summed(sure, 5) > 0  # with the click at either end


def _speech_evidence(power: Array, settings: NonspeechSettings) -> Array:
    """How much more the spectrum's shape changes than noise or music would explain. It is near 0 in a pause."""
    lag, context = settings.change_lag, settings.change_frames
    bands = power @ BANDS
    energy = bands.sum(axis=1)
    usual = _average(energy, np.ones(len(energy)), settings.loudness_frames)
    both = np.sqrt(np.minimum(energy, _later(energy, lag)))

    ripple = RIPPLE.apply(np.exp(np.log(power) / 3))  # This cube root is three times as fast as np.cbrt.
    ripple /= np.sqrt(np.vecdot(ripple, ripple))[:, None] + 1e-20
    held = np.vecdot(ripple, _later(ripple, lag) + _later(ripple, 1) / 2)
    shapes = _decibels(bands / energy[:, None] + 1e-3)
    change = _average((shapes - _later(shapes, lag)).std(axis=1), both, context)
    needed = np.maximum(settings.noise_change, settings.music_change * (0.2 + _average(held, np.sqrt(energy), context)))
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
