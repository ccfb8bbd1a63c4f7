"""Remove a DC offset, which would pass for sound in the pauses and hide quiet speech."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from eigenvox.arrays import Array, Samples

LEAST_OFFSET = 0.01  # An offset under this share of the RMS level is left as it is.
STEADINESS = 3  # An offset is this many times the spread of the pauses' means, which rumble is not.
FRAME_SECONDS = 0.05
FEWEST_FRAMES = 5  # The quietest tenth of the frames stand for the pauses, but never fewer than this.
SILENCE_SECONDS = 0.01  # One value held this long is digital silence. A clipped peak is shorter.
BLOCK_FRAMES = 1200  # A minute at a time bounds the memory.


@dataclass(frozen=True)
class Centred:
    """Audio less its offset. Digital silence becomes zeros, whether it lay at the offset or was spliced in at zero."""

    samples: Samples
    rate: int
    offset: float

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(len(self))
        margin = round(SILENCE_SECONDS * self.rate)  # A silence may reach only a little way into the slice.
        first = max(start - margin, 0)
        piece = self.samples[first : stop + margin]
        return np.where(_is_silent(piece, self.rate), 0, piece - self.offset)[start - first : stop - first]


def without_offset(samples: Samples, rate: int) -> Samples:
    """Audio that has no offset comes back untouched.

    The offset is the steady level of the pauses. The mean of the whole will not do, since a voice can be lopsided.
    """
    length = round(FRAME_SECONDS * rate)
    total = energy = 0.0
    for frames in _frames(samples, length):
        total, energy = total + float(frames.sum()), energy + float(np.vdot(frames, frames))
    if total**2 <= LEAST_OFFSET**2 * energy * len(samples):  # This quick test settles nearly all audio.
        return samples
    means, variances = np.hstack([_moments(frames, rate) for frames in _frames(samples, length)])
    if not len(means):
        return Centred(samples, rate, 0)
    pauses = means[np.argsort(variances)[: max(len(means) // 10, FEWEST_FRAMES)]]
    least = max(LEAST_OFFSET * np.sqrt(energy / len(samples)), STEADINESS * pauses.std())
    return Centred(samples, rate, float(pauses.mean())) if abs(pauses.mean()) > least else samples


def _frames(samples: Samples, length: int) -> Iterator[Array]:
    """(frames, samples), a block at a time."""
    step, end = BLOCK_FRAMES * length, len(samples) // length * length
    return (samples[start : min(start + step, end)].reshape(-1, length) for start in range(0, end, step))


def _moments(frames: Array, rate: int) -> Array:
    """The means and the variances of the frames that hold no digital silence."""
    sound = frames[~_is_silent(frames.ravel(), rate).reshape(frames.shape).any(axis=1)]
    return np.array([sound.mean(axis=1), sound.var(axis=1)])


def _is_silent(samples: Array, rate: int) -> Array:
    runs = np.diff(np.flatnonzero(np.diff(samples)), prepend=-1, append=len(samples) - 1)
    return np.repeat(runs >= round(SILENCE_SECONDS * rate), runs)
