"""A recording in ticks of a tenth of a second: which of them hold speech, and how each sounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eigenvox.arrays import Array, Samples
from eigenvox.frontend.fbank import FRAME_SECONDS, filter_energies
from eigenvox.frontend.mfcc import dct
from eigenvox.frontend.speech import three_gaussian_speech
from eigenvox.settings import FeatureSettings

TICKS_A_SECOND, FRAMES_A_TICK = 10, 10
BLOCK_TICKS = 600  # A minute at a time bounds the memory.
FILTERS, CEPSTRA = 28, 20
FLOOR = 1e-7  # Energies are floored at this share of the loudest, so that an empty band says nothing.
FEWEST_SPEECH_FRAMES = 2  # in a tick of speech
LONGEST_KEPT_PAUSE = 2  # Ticks. Such pauses are part of speech, and networks heard them in training.
PITCH_HERTZ, HARMONICS_HERTZ = (70, 400), 1500  # Above that, a room and a gliding pitch blur the harmonics.
LEAST_PERIODICITY = 0.3  # Most vowels reach it in a room or in noise, and breath and knocks do not.
VOWEL_RANGE_DECIBELS = 30  # under the recording's loud vowels
HANGOVER_TICKS = 4  # Consonants lie within this many of a vowel.


@dataclass(frozen=True)
class Excerpt:
    """Some ticks of a recording, end to end."""

    samples: Samples
    rate: int
    ticks: Array

    def __len__(self) -> int:
        return len(self.ticks) * (self.rate // TICKS_A_SECOND)

    def __getitem__(self, part: slice) -> Array:
        (start, stop, _), length = part.indices(len(self)), self.rate // TICKS_A_SECOND
        pieces = [np.empty(0, np.float32)]
        for run in runs(self.ticks[start // length : -(-stop // length)]):
            first = int(run[0]) * self.rate // TICKS_A_SECOND
            pieces.append(self.samples[first : first + len(run) * length])
        return np.concatenate(pieces)[start % length :][: max(stop - start, 0)]


@dataclass(frozen=True)
class Speech:
    """The ticks of a recording that hold speech. Each array has a row for each of them."""

    ticks: Array
    cepstra: Array  # (ticks, frames, cepstra)
    is_spoken: Array  # (ticks, frames)
    powers: Array

    @classmethod
    def of(cls, samples: Samples, rate: int) -> Speech:
        count = max(len(samples) - round(rate * FRAME_SECONDS), 0) * TICKS_A_SECOND // rate
        energies = np.empty((count, FRAMES_A_TICK, FILTERS), np.float32)
        for first in range(0, count, BLOCK_TICKS):
            block, start = energies[first : first + BLOCK_TICKS], first * rate // TICKS_A_SECOND
            stop = start + len(block) * rate // TICKS_A_SECOND + round(rate * FRAME_SECONDS)
            # At a rate such as 22,050 Hz a frame's shift is rounded, and the block has a few frames more or fewer.
            frames = filter_energies(samples[start:stop], rate, FILTERS, "hamming")
            places = np.linspace(0, len(frames) - 1, len(block) * FRAMES_A_TICK, endpoint=False).round().astype(int)
            block[:] = frames[places].reshape(block.shape)
        totals, floor = energies.sum(axis=2), FLOOR * energies.max(initial=1)
        levels = np.log(totals, out=np.full_like(totals, -np.inf), where=totals > floor)
        is_spoken = three_gaussian_speech(levels.ravel(), FeatureSettings()).reshape(totals.shape)
        spoken = runs(np.flatnonzero(is_spoken.sum(axis=1) >= FEWEST_SPEECH_FRAMES), LONGEST_KEPT_PAUSE)
        ticks = np.array([tick for run in spoken for tick in range(run[0], run[-1] + 1)], int)
        energies += floor
        cepstra = np.log(energies, out=energies) @ dct(FILTERS, CEPSTRA)
        powers = np.concatenate([block.var(axis=1) for block in _in_blocks(samples, rate, ticks)])
        return cls(ticks, cepstra[ticks], is_spoken[ticks], powers)

    def near_vowels(self, samples: Samples, rate: int) -> Speech:
        """Without the breath, knocks and rustling that are as loud as speech, but have no pitch."""
        is_vowel = np.concatenate([_has_pitch(block, rate) for block in _in_blocks(samples, rate, self.ticks)])
        if is_vowel.any():
            is_vowel &= self.powers > np.quantile(self.powers[is_vowel], 0.9) / 10 ** (VOWEL_RANGE_DECIBELS / 10)
        kept = np.isin(self.ticks, self.ticks[is_vowel, None] + np.arange(-HANGOVER_TICKS, HANGOVER_TICKS + 1))
        return Speech(self.ticks[kept], self.cepstra[kept], self.is_spoken[kept], self.powers[kept])

    @property
    def pauses(self) -> Array:
        """The length of the pause before each tick, in ticks."""
        silent = 1 - self.is_spoken.mean(axis=1)
        return np.diff(self.ticks, prepend=-1) - 1 + silent + np.r_[0, silent[:-1]]


def _in_blocks(samples: Samples, rate: int, ticks: Array) -> Iterator[Array]:
    """The samples of these ticks, a row each."""
    for block in np.split(ticks, range(BLOCK_TICKS, len(ticks), BLOCK_TICKS)):
        yield Excerpt(samples, rate, block)[:].reshape(len(block), rate // TICKS_A_SECOND)


def _has_pitch(ticks: Array, rate: int) -> Array:
    """Whether each tick is periodic, by the autocorrelation of three frames that are half as long."""
    length = ticks.shape[1] // 2
    frames = sliding_window_view(ticks, length, axis=1)[:, :: length // 2] * np.hanning(length).astype(np.float32)
    hertz = np.fft.rfftfreq(2 * length, 1 / rate)
    band = (hertz > PITCH_HERTZ[0]) & (hertz < HARMONICS_HERTZ)
    # Magnitudes stand in for powers, or one resonance would pass for a pitch.
    spectra = np.abs(np.fft.rfft(frames, 2 * length)[:, :, band])
    correlations = spectra @ np.cos(2 * np.pi * hertz[band, None] / np.geomspace(*PITCH_HERTZ, 150)).astype(np.float32)
    return (correlations.max(axis=2) / (spectra.sum(axis=2) + 1e-9)).mean(axis=1) > LEAST_PERIODICITY


def runs(ticks: Array, longest_pause: int = 0) -> list[Array]:
    """Split ticks, which are in order, at every longer pause."""
    return np.split(ticks, np.flatnonzero(np.diff(ticks) > longest_pause + 1) + 1) if len(ticks) else []
