"""A source-filter synthesiser for the demo. Spectra are natural logarithms of amplitude, one row a phone."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from eigenvox.arrays import Array

RATE = 8000
HOP = 80
WINDOW = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
FFT_SIZE = 4 * HOP  # leaves room for the filter's response on both sides of the window
HERTZ = np.linspace(0, RATE / 2, FFT_SIZE // 2 + 1, dtype=np.float32)
RIPPLES = np.cos(np.outer(np.arange(1, 9), np.pi * np.log1p(HERTZ / 700) / np.log1p(HERTZ[-1] / 700)))

# Three formants in Hz, their bandwidth, the level in dB, the share of voicing, and the length in hops.
PHONES = {
    "SIL": (500, 1500, 2500, 900, -70, 0, 18),
    "IY": (280, 2250, 2950, 90, -2, 1, 11),
    "IH": (400, 1950, 2550, 90, -1, 1, 8),
    "EH": (540, 1800, 2480, 90, 0, 1, 10),
    "AE": (670, 1700, 2420, 90, 1, 1, 13),
    "AA": (720, 1100, 2450, 90, 1, 1, 13),
    "AH": (620, 1220, 2400, 90, 0, 1, 8),
    "AO": (570, 860, 2420, 90, 0, 1, 12),
    "UW": (310, 900, 2250, 90, -2, 1, 11),
    "ER": (480, 1350, 1700, 90, -1, 1, 11),
    "W": (310, 650, 2200, 120, -6, 1, 6),
    "Y": (260, 2100, 3000, 120, -6, 1, 6),
    "L": (360, 1100, 2800, 120, -5, 1, 7),
    "R": (350, 1100, 1450, 120, -5, 1, 7),
    "M": (260, 1000, 2200, 200, -8, 1, 7),
    "N": (260, 1500, 2600, 200, -8, 1, 7),
    "S": (2900, 3400, 3800, 600, -13, 0, 10),
    "SH": (1900, 2500, 3200, 500, -10, 0, 10),
    "F": (1100, 2100, 3300, 1200, -17, 0, 8),
    "Z": (250, 3100, 3700, 500, -11, 0.6, 8),
    "T": (1700, 2700, 3500, 700, -14, 0, 5),
    "K": (1400, 1900, 2900, 500, -14, 0, 6),
    "B": (220, 1000, 2200, 300, -13, 0.9, 5),
    "D": (220, 1650, 2600, 300, -13, 0.9, 5),
}
NAMES = list(PHONES)
TABLE = np.array(list(PHONES.values()), dtype=np.float32)
FORMANTS, (BANDWIDTH, LEVEL, VOICING, LENGTH) = TABLE[:, :3], TABLE[:, 3:].T
VOWELS, CONSONANTS = np.arange(1, NAMES.index("W")), np.arange(NAMES.index("W"), len(NAMES))
SILENCE = NAMES.index("SIL")
NEPERS = np.log(10) / 20  # in a decibel


class Voice(NamedTuple):
    formants: Array  # the tract's length and the speaker's habits, as log ratios to FORMANTS
    pitch: float
    tilt: float


class Channel(NamedTuple):
    response: Array
    noise: Array
    snr: float
    gain: float


def new_voice(rng: np.random.Generator, gender: str) -> Voice:
    tract, pitch = (0.1, 205) if gender == "f" else (-0.02, 115)
    habits = rng.normal(0, 0.07, 3) + rng.normal(0, 0.05, FORMANTS.shape)
    return Voice(tract + rng.normal(0, 0.04) + habits, pitch * np.exp(rng.normal(0, 0.15)), rng.normal(1, 0.25))


def on_the_day(rng: np.random.Generator, voice: Voice) -> Voice:
    """The voice in one session. All voices vary in the same few ways, which session compensation can learn."""
    effort = rng.normal(0, 0.07) * np.array([1, 0, 0])  # a wider jaw raises the first formant
    return Voice(voice.formants + effort, voice.pitch * np.exp(rng.normal(0, 0.03)), voice.tilt + rng.normal(0, 0.2))


def new_channel(rng: np.random.Generator, snr: float) -> Channel:
    response, colour = rng.normal(size=(2, len(RIPPLES))) / np.arange(1, len(RIPPLES) + 1) ** 0.5 @ RIPPLES
    noise = 0.5 * colour - rng.uniform(0, 1) * np.log1p(HERTZ / 300)
    return Channel(0.4 * response, noise, snr, rng.uniform(-38, -26))


def new_sentence(rng: np.random.Generator, syllables: int) -> tuple[Array, Array]:
    """Phones, and their lengths in hops. A sentence has most phones, so that its text matters less than its voice."""
    onsets, nuclei = (np.resize(rng.permutation(group), syllables) for group in (CONSONANTS, VOWELS))
    pauses = [*(rng.random(syllables - 1) < 0.12), True]
    phones = [SILENCE]
    for onset, nucleus, pause in zip(onsets, nuclei, pauses, strict=True):
        phones += [int(onset), int(nucleus), *([SILENCE] if pause else [])]
    return np.array(phones), np.rint(LENGTH[phones] * rng.uniform(0.7, 1.4, len(phones))).astype(int)


def speak(rng: np.random.Generator, voice: Voice, channel: Channel, phones: Array, lengths: Array) -> Array:
    """16-bit samples, HOP of them for each unit of `lengths`."""
    gains = np.exp(_spectra(rng, voice, phones) + channel.response).astype(np.float32)
    gains = np.repeat(gains, lengths, axis=0)
    speech = _filtered(_source(rng, voice.pitch, np.repeat(VOICING[phones], lengths)), gains)
    size = fft.next_fast_len(len(speech), real=True)
    colour = np.interp(np.linspace(0, RATE / 2, size // 2 + 1), HERTZ, np.exp(channel.noise))
    noise = fft.irfft(fft.rfft(_hiss(rng, size)) * colour.astype(np.float32), size)[: len(speech)]
    mixture = speech / speech.std() + noise / noise.std() * 10 ** (-channel.snr / 20)
    return np.clip(mixture * 2**15 * 10 ** (channel.gain / 20), -(2**15), 2**15 - 1).astype(np.int16)


def _spectra(rng: np.random.Generator, voice: Voice, phones: Array) -> Array:
    centres = FORMANTS[phones] * np.exp(voice.formants[phones] + rng.normal(0, 0.02, (len(phones), 3)))
    distances = (HERTZ - centres[..., None].astype(np.float32)) / (BANDWIDTH[phones, None, None] / 2)
    peaks = (1 / (1 + distances**2)).sum(axis=1)
    slope = voice.tilt * VOICING[phones, None] * np.log1p(HERTZ / 500)
    shape = 0.5 * np.log(peaks) - slope
    level = (LEVEL[phones] + rng.normal(0, 2, len(phones))) * NEPERS
    return shape + (level - 0.5 * np.log(np.exp(2 * shape).mean(axis=1)))[:, None]


def _source(rng: np.random.Generator, pitch: float, voicing: Array) -> Array:
    """Glottal pulses that follow an intonation, and breath."""
    turns = rng.normal(0, 0.08, len(voicing) // 30 + 2)
    contour = pitch * np.exp(np.interp(np.arange(len(voicing)) / 30, np.arange(len(turns)), turns))
    steps = np.repeat(contour / RATE, HOP)
    cycles = np.cumsum(steps)
    delays = np.abs(cycles - np.rint(cycles)) / steps  # from the nearest pulse, in samples
    pulses = (np.maximum(1 - delays, 0) / np.sqrt(steps)).astype(np.float32)
    share = np.repeat(voicing, HOP)
    return share * pulses + (1 - 0.9 * share) * _hiss(rng, len(share))


def _hiss(rng: np.random.Generator, size: int) -> Array:
    return (rng.random(size, dtype=np.float32) - 0.5) * 12**0.5


def _filtered(source: Array, gains: Array) -> Array:
    """Overlap-add, with a row of gains for each hop."""
    frames = np.zeros((len(gains), FFT_SIZE), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(source, HOP // 2), 2 * HOP)[::HOP]
    frames[:, HOP : 3 * HOP] = windows * WINDOW
    pieces = fft.irfft(fft.rfft(frames) * gains).reshape(len(gains), 4, HOP)
    total = np.zeros((len(gains) + 3, HOP), np.float32)
    for shift in range(4):
        total[shift : shift + len(gains)] += pieces[:, shift]
    return total.ravel()[3 * HOP // 2 :][: len(source)]
