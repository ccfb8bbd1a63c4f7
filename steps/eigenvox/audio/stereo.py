"""Tell whether the channels of a recording hold one sound or several."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

WINDOW_SECONDS = 0.5
# Each is a ratio of energies in the loudest windows, so that a few words on one side of a long call still count.
SILENT = 1e-4  # A channel 40 dB below the loudest one holds nothing.
CODING_NOISE = 0.1  # Copies of one sound differ by less than this, even in low-rate AAC.

CHOOSE_CHANNEL = (
    "its channels hold different sound, perhaps different speakers: choose one with --channel 1 or --channel 2"
)


class Channels(NamedTuple):
    default: int  # the channel, from 1, that holds the only sound; 0 if the user has to choose
    distinct: bool  # False if they are all copies of one sound


def compare_channels(blocks: Iterable[Array], rate: int) -> Channels:
    step = max(1, int(rate * WINDOW_SECONDS))
    scatters = np.array([_scatter(block[at : at + step]) for block in blocks for at in range(0, len(block), step)])
    energies = np.einsum("wcc->wc", scatters)
    loudest = energies.max(axis=0)
    has_sound = loudest >= SILENT * loudest.max()
    first = int(has_sound.argmax())
    # What is left of each channel, once the best multiple of the first one with sound is taken away.
    products = scatters[:, first]
    gains = products.sum(axis=0) / (energies[:, first].sum() or 1)
    residuals = energies - 2 * gains * products + gains**2 * energies[:, first, None]
    differs = bool((has_sound & (residuals.max(axis=0) > CODING_NOISE * loudest)).any())
    return Channels(0 if differs else first + 1, differs or not has_sound.all())


def _scatter(window: Array) -> Array:
    rows = window.T.astype(np.float64, order="C")
    rows -= rows.mean(axis=1, keepdims=True)
    return rows @ rows.T
