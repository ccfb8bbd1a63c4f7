"""MFCCs with python_speech_features' filterbank, framed as Kaldi frames them: only whole frames count."""

import numpy as np
import scipy  # loads scipy.fft on first use, which is a third faster than NumPy's
from numpy.lib.stride_tricks import sliding_window_view

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.banded import BLOCK_COLUMNS, Banded
from eigenvox.settings import FeatureSettings

BLOCK_SAMPLES = 2**16  # a block's frames and spectra stay in the core's cache
LARGEST_FFT = 2**13


class Mfcc:
    def __init__(self, settings: FeatureSettings) -> None:
        bank = filterbank(settings)
        self.length = settings.frame_samples
        self.shift = settings.shift_samples
        self.preemphasis = np.float32(settings.preemphasis)
        self.band_floor = settings.band_floor
        self.loud_share = 10 ** (-settings.loud_range / 10)
        # A floor under the loudest energy does dither's job on digital silence, and is the same at every gain.
        self.floor_share = 10 ** (-settings.dynamic_range / 10)
        self.window = np.hamming(self.length).astype(np.float32)
        fft_size = 2 * (bank.shape[1] - 1)
        # A spectrum is read as real and imaginary parts side by side, so each weight comes twice.
        # Filters of zeros fill the last vector register, which makes the product a third faster.
        spare = -len(bank) % BLOCK_COLUMNS
        self.weights = Banded(np.pad(np.repeat(bank.T / fft_size, 2, axis=0), ((0, 0), (0, spare))))
        self.dct = np.pad(dct(len(bank), settings.num_ceps), ((0, spare), (0, 0)))
        self.frames = np.zeros((BLOCK_SAMPLES // fft_size, fft_size), np.float32)
        self.emphasised = np.empty((len(self.frames) - 1) * self.shift + self.length, np.float32)
        self.windows = sliding_window_view(self.emphasised, self.length)[:: self.shift]

    def __call__(self, samples: Array) -> tuple[Array, Array]:
        """Each frame's cepstra, from C0 up, and its log energy, which is -inf in digital silence."""
        energies = self._filter_energies(samples)
        floor = max(self.floor_share * energies.max(initial=0), np.finfo(np.float32).tiny)
        totals = energies @ np.ones(energies.shape[1], np.float32)
        log_energy = np.log(totals, out=np.full_like(totals, -np.inf), where=totals > floor)
        np.maximum(energies, floor, out=energies)
        if self.band_floor and len(energies):
            is_loud = totals >= self.loud_share * np.quantile(totals, 0.98)
            energies += self.band_floor * np.exp(is_loud.astype(np.float32) @ np.log(energies) / int(is_loud.sum()))
        return np.log(energies, out=energies) @ self.dct, log_energy

    def _filter_energies(self, samples: Array) -> Array:
        count = max(0, 1 + (len(samples) - self.length) // self.shift)
        energies = np.empty((count, self.weights.width), np.float32)
        for start in range(0, count, len(self.frames)):
            block = energies[start : start + len(self.frames)]
            self._emphasise(samples, start * self.shift, (len(block) - 1) * self.shift + self.length)
            frames = self.frames[: len(block)]
            np.multiply(self.windows[: len(block)], self.window, out=frames[:, : self.length])
            parts = scipy.fft.rfft(frames).view(np.float32)
            self.weights.apply(np.square(parts, out=parts), out=block)
        return energies

    def _emphasise(self, samples: Array, first: int, count: int) -> None:
        """Fill the buffer that `windows` looks into."""
        emphasised = self.emphasised[:count]
        emphasised[0] = -self.preemphasis * samples[first - 1] if first else 0
        np.multiply(samples[first : first + count - 1], -self.preemphasis, out=emphasised[1:])
        emphasised += samples[first : first + count]


def filterbank(settings: FeatureSettings) -> Array:
    """(filters, bins), on the smallest FFT that holds a frame and gives every filter two bins or more."""
    from python_speech_features import get_filterbanks  # It loads much of SciPy, which most steps never need.

    nyquist = settings.sample_rate / 2
    low, high = settings.low_freq, settings.high_freq + (nyquist if settings.high_freq <= 0 else 0)
    if not low < high <= nyquist:
        raise EigenvoxError(f"the band {low:g}-{high:g} Hz does not fit --sample-rate {settings.sample_rate}")
    make = get_filterbanks if settings.filter_scale == "mel" else _linear_filterbank
    fft_size = 1 << (settings.frame_samples - 1).bit_length()
    while fft_size <= LARGEST_FFT:
        bank = make(settings.num_mel_bins, fft_size, settings.sample_rate, low, high)
        if np.count_nonzero(bank, axis=1).min() >= 2:
            return bank
        fft_size *= 2
    raise EigenvoxError(f"no FFT of up to {LARGEST_FFT} points suits --frame-length and --num-mel-bins")


def _linear_filterbank(filters: int, fft_size: int, rate: int, low: float, high: float) -> Array:
    edges, width = np.linspace(low, high, filters + 2, retstep=True)
    return np.maximum(0, 1 - np.abs(np.fft.rfftfreq(fft_size, 1 / rate) - edges[1:-1, None]) / width)


def dct(filters: int, cepstra: int) -> Array:
    if cepstra > filters:
        raise EigenvoxError(f"--num-ceps {cepstra} is more than --num-mel-bins {filters}")
    basis = np.cos(np.pi / filters * np.outer(np.arange(filters) + 0.5, np.arange(cepstra)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)
