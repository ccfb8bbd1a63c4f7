"""Simulated channels: a random chain of rooms, noises, filters, distortions and codecs. It needs no download.

Each stage takes two generators. `channel` draws what stays fixed at a site, such as the room or the noise's colour,
and `take` draws what differs from one recording to the next, such as the noise itself.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import fft
from scipy.special import expit

from eigenvox.arrays import Array

Stage = Callable[[Array, int, Generator, Generator], Array]

STAGE_COUNT_CHANCES = {1: 0.7, 2: 0.25, 3: 0.05}
TELEPHONE_EVERY = 5  # One channel in this many is a plain telephone line, the commonest of all.
LOW_PASS_EVERY = 10  # One in this many only lacks its top, as after a lower sample rate or a lossy format.
SIGNAL_DECIBELS = (5, 25)  # above whatever is added to it
MICROPHONE_DECIBELS = 4  # the standard deviation of its gain at each knot
KNOTS = np.r_[0, np.geomspace(0.015, 1, 9)]  # of a random frequency response, as shares of the Nyquist frequency
RESPONSE_TAPS = 512
BLOCK_SECONDS = 0.016


@dataclass(frozen=True)
class Channel:
    """A random microphone and one to three stages. A mild one stands in for another session in a quiet place."""

    number: int  # seeds every choice
    is_mild: bool = False

    def __call__(self, samples: Array, rate: int, take: Generator) -> Array:
        if not samples.any():
            return samples
        changed = _filtered(samples, _response(self._lots("microphone"), MICROPHONE_DECIBELS))
        for stage in self.stages:
            dry = changed / (_level(changed) or 1)
            changed = stage(dry, rate, self._lots(stage.__name__), take)
            changed = changed + dry if self.is_mild else changed
        return changed

    @cached_property
    def stages(self) -> list[Stage]:
        lots = self._lots("stages")
        if self.is_mild:
            return [stage for stage, chance in MILD_CHANCES.items() if lots.random() < chance]
        if self.number % TELEPHONE_EVERY == 0:
            return [codec, telephone] if lots.random() < 0.5 else [telephone]
        if self.number % LOW_PASS_EVERY == 1:
            return [low_pass]
        count = lots.choice(list(STAGE_COUNT_CHANCES), p=list(STAGE_COUNT_CHANCES.values()))
        shares = np.array(list(STAGE_SHARES.values()))
        chosen = lots.choice(len(STAGE_SHARES), count, replace=False, p=shares / shares.sum())
        return [stage for number, stage in enumerate(STAGE_SHARES) if number in chosen]

    def _lots(self, purpose: str) -> Generator:
        return np.random.default_rng([self.number, zlib.crc32(purpose.encode())])


def room(samples: Array, rate: int, channel: Generator, _: Generator) -> Array:
    """A direct sound, then a tail of noise that falls by 60 dB."""
    length = round(rate * _log_uniform(channel, 0.15, 1.5))
    response = channel.standard_normal(length) * _gain(np.linspace(0, -60, length))
    response[: round(rate * channel.uniform(0.002, 0.03))] = 0
    response *= _gain(channel.uniform(-12, 3)) / np.linalg.norm(response)
    response[0] = 1
    return _filtered(samples, response)


def far_room(samples: Array, rate: int, channel: Generator, _: Generator) -> Array:
    """The microphone is across a room, so the walls colour the sound and outweigh the direct path."""
    length = round(rate * _log_uniform(channel, 0.2, 1.2))
    tail = channel.standard_normal(length).astype(np.float32)
    response = _filtered(tail, _response(channel, 5, tilt=channel.uniform(-15, 0))) * _gain(np.linspace(0, -60, length))
    response *= _gain(channel.uniform(0, 12)) / np.linalg.norm(response)
    response[0] = 1
    return _filtered(samples, response)


def echo(samples: Array, rate: int, channel: Generator, _: Generator) -> Array:
    echoed = samples.copy()
    for _echo in range(channel.integers(1, 4)):
        delay = round(rate * _log_uniform(channel, 0.003, 0.3))
        echoed[delay:] += channel.uniform(0.3, 0.8) * samples[:-delay]
    return echoed


def noise(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    """Of any colour, steady or gusting."""
    hiss = _filtered(take.random(len(samples), np.float32) - 0.5, _response(channel, 6, tilt=channel.uniform(-40, 5)))
    gusts = _gain(take.normal(0, channel.choice([0, 0, 6]), len(samples) * 20 // rate + 1)).astype(np.float32)
    return _mixed(samples, hiss * np.repeat(gusts, -(-rate // 20))[: len(samples)], channel)


def babble(samples: Array, _: int, channel: Generator, take: Generator) -> Array:
    """Other voices are made from this one, played backward at other speeds."""
    crowd, times = np.zeros_like(samples), np.arange(len(samples))
    for _voice in range(channel.integers(2, 6)):
        speed = take.uniform(1.15, 1.5) ** take.choice([-1, 1])
        voice = samples[::-1][(times[: int(len(samples) / max(speed, 1))] * speed).astype(int)]
        crowd += np.resize(np.roll(voice, take.integers(len(samples))), len(samples))
    return _mixed(samples, crowd, channel)


def tones(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    """A hum on one note, or a tune on several."""
    pitch, tilt, notes = _log_uniform(channel, 50, 500), channel.uniform(0.3, 2), channel.choice([1, 12])
    harmonics = np.arange(1, 101) ** -tilt * _gain(channel.normal(0, 6, 100))
    periods = np.maximum(rate / pitch * 2 ** (-np.arange(notes) / 12), 4).astype(int)
    waves = [(period * fft.irfft(np.r_[0, harmonics], period)).astype(np.float32) for period in periods]
    length = rate // 2 if notes > 1 else len(samples)
    tune = [np.resize(waves[note], length) for note in take.integers(notes, size=len(samples) // length + 1)]
    return _mixed(samples, np.concatenate(tune)[: len(samples)], channel)


def knocks(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    """One short sound again and again, as from a clock, a keyboard or a dog. It is loud enough to pass for speech."""
    length, period = round(rate * _log_uniform(channel, 0.02, 0.4)), rate * _log_uniform(channel, 0.2, 1.2)
    colour = _response(channel, 10, tilt=channel.uniform(-25, 15))
    sound = _filtered(channel.standard_normal(length + len(colour), np.float32), colour)[-length:]
    if channel.random() < 0.5:  # It rings, or has a pitch.
        sound = np.resize(sound[: round(rate / _log_uniform(channel, 300, 2000))], length)
    beats = np.zeros_like(samples)
    beats[take.integers(len(samples), size=1 + int(len(samples) / period))] = 1
    return _mixed(samples, _filtered(beats, sound * _gain(np.linspace(0, -40, length))), channel)


def distortion(samples: Array, _: int, channel: Generator, __: Generator) -> Array:
    """Hard or soft clipping, at a level between three times the RMS and a fifth of it."""
    driven = samples * _log_uniform(channel, 0.3, 5) + channel.choice([0, 0, 0.5]).item()
    clipped = driven.clip(-1, 1) if channel.random() < 0.5 else np.tanh(driven)
    return clipped - clipped.mean()


def gain_control(samples: Array, rate: int, channel: Generator, _: Generator) -> Array:
    """A compressor raises quiet stretches, and a gate lowers them."""
    blocks = _blocks(samples, rate)
    span = np.hanning(channel.integers(5, 25))
    power = np.convolve(np.square(blocks).mean(axis=1), span / span.sum())[len(span) // 2 :][: len(blocks)]
    gains = (power + 1e-4) ** (channel.uniform(0.15, 0.45) * channel.choice([-1, 1]))
    ramps = np.linspace(gains, np.r_[gains[1:], gains[-1]], blocks.shape[1], endpoint=False, axis=1, dtype=np.float32)
    return (blocks * ramps).ravel()[: len(samples)]


def flutter(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    """The level swings, as behind a fan, or drops out, as when packets are lost."""
    period, depth = round(rate / _log_uniform(channel, 3, 40)), channel.uniform(0.6, 1)
    if channel.random() < 0.3:
        dips = np.repeat(take.random(len(samples) // period + 1) < channel.uniform(0.05, 0.3), period)[: len(samples)]
    else:
        dips = np.resize(np.roll(np.hanning(period), take.integers(period)), len(samples))
    return samples * (1 - depth * dips).astype(np.float32)


def denoiser(samples: Array, rate: int, channel: Generator, _: Generator) -> Array:
    """Noise suppression, which like a lossy format leaves holes where the short spectra are weak."""
    blocks = _blocks(np.pad(samples, round(rate * BLOCK_SECONDS)), rate)
    hop = blocks.shape[1]
    window = np.sin(np.pi * np.arange(2 * hop, dtype=np.float32) / (2 * hop))
    spectra = fft.rfft(np.hstack([blocks[:-1], blocks[1:]]) * window, norm="ortho")
    limits = _gain(channel.uniform(-35, -5) + np.linspace(0, channel.uniform(-20, 0), hop + 1)).astype(np.float32)
    spectra *= np.maximum(1 - limits / (np.abs(spectra) + 1e-9), float(_gain(channel.uniform(-50, -12))))
    frames = fft.irfft(spectra, norm="ortho") * window
    return (frames[:-1, hop:] + frames[1:, :hop]).ravel()[: len(samples)]


def codec(samples: Array, rate: int, channel: Generator, _: Generator) -> Array:
    """Coarse quantisation of the waveform or of its short spectra, with a fixed step or one that follows the level."""
    blocks, spectral = _blocks(samples, rate), channel.random() < 0.6
    values = fft.dct(blocks, norm="ortho") if spectral else blocks
    levels = blocks.std(axis=1, keepdims=True) ** channel.choice([0, 1, 1]).item() + 1e-6
    steps = levels * _log_uniform(channel, 0.04, 0.6)
    rounded = np.rint(values / steps) * steps
    return (fft.idct(rounded, norm="ortho") if spectral else rounded).ravel()[: len(samples)]


def band(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    return _between(channel.uniform(0, 800), _log_uniform(channel, 2000, 7500), samples, rate, channel, take)


def telephone(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    low = channel.uniform(150, 350) if channel.random() < 0.7 else 0
    return _between(low, channel.uniform(3300, 3950), samples, rate, channel, take)


def low_pass(samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    return _between(0, channel.uniform(4000, 7400), samples, rate, channel, take)


def _between(low: float, high: float, samples: Array, rate: int, channel: Generator, take: Generator) -> Array:
    """An analogue line leaves its hiss outside the band too, and a digital one leaves nothing there."""
    is_digital = channel.random() < 0.6
    hertz = np.fft.rfftfreq(RESPONSE_TAPS, 1 / rate) + 1
    order = _log_uniform(channel, 30, 200) if is_digital else _log_uniform(channel, 8, 120)
    gains = expit(order / 2 * np.log(hertz / (low + 1e-9))) * expit(2 * order * np.log(high / hertz))
    hiss = (take.random(len(samples), np.float32) - 0.5) * _log_uniform(channel, 1e-3, 1e-1)
    if is_digital:
        return _filtered(samples + hiss, _taps(gains))
    return _filtered(samples, _taps(gains)) + hiss / 10


# Each stage's share of the draws, in the order in which sound meets them.
STAGE_SHARES: dict[Stage, float] = {
    room: 1.5,
    far_room: 1.5,
    echo: 0.7,
    flutter: 1,
    noise: 2,
    babble: 1.2,
    tones: 1,
    knocks: 2.5,
    distortion: 1.5,
    gain_control: 1,
    denoiser: 1.8,
    codec: 1.5,
    band: 1.2,
}
MILD_CHANCES: dict[Stage, float] = {room: 0.5, noise: 0.7}


def _response(channel: Generator, decibels: float, tilt: float = 0) -> Array:
    """A filter whose gain wanders by `decibels`, and changes by `tilt` from the first knot to the last."""
    knots = channel.normal(0, decibels, len(KNOTS)) + np.linspace(0, tilt, len(KNOTS))
    return _taps(_gain(np.interp(np.linspace(0, 1, RESPONSE_TAPS // 2 + 1), KNOTS, knots)))


def _taps(gains: Array) -> Array:
    return fft.fftshift(fft.irfft(gains)) * np.hanning(RESPONSE_TAPS)


def _filtered(samples: Array, response: Array) -> Array:
    """Overlap-save, because many short transforms at once are several times faster than one long one."""
    size, overlap = fft.next_fast_len(4 * len(response), real=True), len(response) - 1
    blocks = sliding_window_view(np.pad(samples, (overlap, size)), size)[:: size - overlap]
    filtered = fft.irfft(fft.rfft(blocks) * fft.rfft(response.astype(np.float32), size), size)
    return filtered[:, overlap:].ravel()[: len(samples)]


def _mixed(samples: Array, background: Array, channel: Generator) -> Array:
    return samples + background * (float(_gain(-channel.uniform(*SIGNAL_DECIBELS))) / (_level(background) or 1))


def _blocks(samples: Array, rate: int) -> Array:
    length = round(rate * BLOCK_SECONDS)
    return np.pad(samples, (0, -len(samples) % length)).reshape(-1, length)


def _level(samples: Array) -> float:
    return float(np.linalg.norm(samples)) / max(len(samples), 1) ** 0.5


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _gain(decibels: Array | float) -> Array:
    return np.power(10, np.divide(decibels, 20))
