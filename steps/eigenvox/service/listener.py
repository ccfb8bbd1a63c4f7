"""A recording as diarisation and the search for a main voice both take it: its speech, cut into short windows."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.audio.speakers import SamplesAt
from eigenvox.backend.segmentation import cut_windows
from eigenvox.frontend.ticks import TICKS_A_SECOND, Excerpt, Speech
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.tables.rttm import Span

BATCH_WINDOWS = 200  # the most that are observed at once, which bounds the memory
LONGEST_PAUSE_SECONDS = 1  # within a turn

Observed = Sequence[Mapping[int, Array]]  # for each system, by the place of each window in which it heard speech


class Voice(NamedTuple):
    """One speaker of a recording."""

    recording: Recording
    left_out: tuple[Span, ...] = ()  # where others speak
    rivalry: float = 0  # how much the next voice counts, as a share of this one


class Listener:
    def __init__(self, model: TrainedModel, samples_at: SamplesAt, gender: str, voiced_only: bool = False) -> None:
        self.model, self.gender, self.systems = model, gender, model.systems(gender)
        self.audio = model.prepare(samples_at, gender)
        rate = self.systems[0].settings.sample_rate
        speech = Speech.of(self.audio[0], rate)
        self.speech = speech.near_vowels(self.audio[0], rate) if voiced_only else speech
        self.windows = cut_windows(self.speech)
        self.lengths = np.array([window.stop - window.start for window in self.windows], int)

    def rows(self, numbers: Sequence[int] | Array) -> Array:
        """Those of the speech that lie in the windows with these numbers."""
        return np.r_[tuple(self.windows[number] for number in numbers)]

    def hear(self, rows: Array, gender: str) -> Voice:
        return Voice(self.model.hear_prepared(self._excerpts(rows), gender))

    def _excerpts(self, rows: Array) -> list[Samples]:
        """For each system."""
        ticks, rates = self.speech.ticks[rows], (system.settings.sample_rate for system in self.systems)
        return [Excerpt(samples, rate, ticks) for samples, rate in zip(self.audio, rates, strict=True)]

    def observe(self, numbers: Array) -> Observed:
        rows, observed = self.rows(numbers), []
        for system, excerpt in zip(self.systems, self._excerpts(rows), strict=True):
            bounds = np.r_[0, self.lengths[numbers].cumsum()] * (len(excerpt) // len(rows))
            observed.append(system.observe_windows(excerpt[:], [slice(*pair) for pair in pairwise(bounds)]))
        return observed

    def vectors(self, observed: Observed, count: int) -> Array:
        """The systems' vectors of each window, end to end."""
        pairs = zip(self.systems, observed, strict=True)
        return np.hstack([system.window_vectors(observations, count) for system, observations in pairs])

    def turns(self, labels: Array) -> list[tuple[int, Span]]:
        """The label and the seconds of each turn, given a label for each tick of the speech."""
        ticks = self.speech.ticks
        breaks = (np.diff(labels) != 0) | (np.diff(ticks) > 1 + LONGEST_PAUSE_SECONDS * TICKS_A_SECOND)
        bounds = pairwise([0, *np.flatnonzero(breaks) + 1, len(ticks)]) if len(ticks) else []
        starts, ends = (ticks / TICKS_A_SECOND).tolist(), ((ticks + 1) / TICKS_A_SECOND).tolist()
        return [(int(labels[first]), (starts[first], ends[end - 1])) for first, end in bounds]
