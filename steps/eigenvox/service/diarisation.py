"""Who spoke when: group a recording's windows by speaker, refine the boundaries, and name the speakers."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Annotated, NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.clustering import find_speakers
from eigenvox.backend.segmentation import resegment
from eigenvox.frontend.ticks import TICKS_A_SECOND
from eigenvox.frontend.timing import Span, inside
from eigenvox.options import Range
from eigenvox.service.decision import Verdict
from eigenvox.service.listener import BATCH_WINDOWS, Listener
from eigenvox.settings import DecisionSettings
from eigenvox.tables.rttm import Stretch

MOST_CLUSTERED = 1000  # Windows. The speakers of a longer recording are found in an even sample of it.
LEAST_SPEAKER_SECONDS = 4  # A smaller group is nearly always a laugh, an overlap or a change of tone.
NAMING_SECONDS = 60  # of a speaker's speech; more would take longer and say no more
HIGHEST_PRIOR = 0.9  # However many people are enrolled, a meeting may have a guest.

Progress = Callable[[float], None]  # takes the share of the work that is done


@dataclass(frozen=True)
class MeetingSettings(DecisionSettings):
    prior: Annotated[float, "the probability that a speaker is enrolled; 0 chooses it", Range(0, 1 - 1e-9)] = 0

    def among(self, enrolments: int, speakers: int) -> DecisionSettings:
        """A speaker is any one of the enrolled, or of as many strangers as there are speakers."""
        is_given = self.threshold is not None or self.false_accept_rate is not None
        prior = DecisionSettings.prior if is_given else min(enrolments / (enrolments + speakers), HIGHEST_PRIOR)
        return DecisionSettings(**vars(self) | {"prior": self.prior or prior})


class Turn(NamedTuple):
    name: str
    start: float  # in seconds
    end: float
    score: float | None  # the log-likelihood ratio that gave the speaker an enrolment's name; None for a stranger


class Participant(NamedTuple):
    name: str
    seconds: float
    nearest: str | None = None  # the enrolment that scores highest, which is also the name if it was given
    verdict: Verdict | None = None  # on that enrolment


class Diarisation(NamedTuple):
    turns: list[Turn]  # in order of time
    speakers: list[Participant]  # in order of their first turns
    channel: int  # the one that was read, from 1

    def stretches(self) -> list[Stretch]:
        return [Stretch(turn.start, turn.end, turn.name, self.channel) for turn in self.turns]


def find_stretches(listener: Listener, speakers: int = 0, progress: Progress | None = None) -> list[Stretch]:
    """The speakers are numbered in order of their first turns. `speakers` says how many there are, if it is not 0."""
    is_alone = speakers == 1 or len(listener.windows) < 2
    labels = np.zeros(len(listener.speech.ticks), int) if is_alone else _labels(listener, speakers, progress)
    turns = listener.turns(labels)
    names = dict(zip(dict.fromkeys(label for label, _ in turns), _numbered(()), strict=False))
    return [Stretch(start, end, names[label]) for label, (start, end) in turns]


def solo_rows(listener: Listener, stretches: Sequence[Stretch], speaker: str) -> Array:
    """The speech by which a speaker is named: pieces of 5 s from start to end, in which nobody else talks."""
    theirs, others = ([Span(*each[:3]) for each in stretches if (each.speaker == speaker) == side] for side in (1, 0))
    times = (listener.speech.ticks + 0.5) / TICKS_A_SECOND
    rows = np.flatnonzero(inside(times, theirs) & ~inside(times, others))
    step = math.ceil(len(rows) / (NAMING_SECONDS * TICKS_A_SECOND)) or 1
    return rows[np.arange(len(rows)) // (5 * TICKS_A_SECOND) % step == 0]


def named(
    stretches: Sequence[Stretch], nearest: Mapping[str, tuple[str, Verdict]], enrolled: Collection[str], channel: int
) -> Diarisation:
    """`nearest` has each speaker's best enrolment. Of two speakers who would get one name, the likelier gets it."""
    claims = sorted((verdict.score, name, label) for label, (name, verdict) in nearest.items() if verdict)
    winners = {label: (name, score) for name, (label, score) in {n: (label, s) for s, n, label in claims}.items()}
    seconds = dict.fromkeys((stretch.speaker for stretch in stretches), 0.0)
    for start, end, label, _ in stretches:
        seconds[label] += end - start
    spare = _numbered({*enrolled, *seconds})  # A stranger's label must not be an enrolment's name by chance.
    names = {label: winners.get(label) or (next(spare) if label in enrolled else label, None) for label in seconds}
    return Diarisation(
        [Turn(names[label][0], start, end, names[label][1]) for start, end, label, _ in stretches],
        [Participant(names[label][0], round(total, 3), *nearest.get(label, ())) for label, total in seconds.items()],
        channel,
    )


def _numbered(taken: Collection[str]) -> Iterator[str]:
    return (name for number in count(1) if (name := f"speaker{number}") not in taken)


def _labels(listener: Listener, speakers: int, progress: Progress | None) -> Array:
    """A speaker's number for each tick of the speech."""
    windows = np.arange(len(listener.windows))
    step = math.ceil(len(windows) / MOST_CLUSTERED)

    def batches(numbers: Array) -> Iterator[tuple[Array, Array]]:
        """Each is spread over the whole recording, so that features are normalised alike in all."""
        stride = math.ceil(len(numbers) / BATCH_WINDOWS)
        for batch in (numbers[first::stride] for first in range(stride)):
            yield batch, listener.vectors(listener.observe(batch), len(batch))
            is_done[batch] = True
            if progress:
                progress(float(is_done.mean()))

    is_done = np.zeros(len(windows), bool)
    sample, vectors = map(np.concatenate, zip(*batches(windows[::step]), strict=True))
    centres, offsets = find_speakers(vectors, speakers)
    scores = np.empty((len(windows), len(centres)))
    scores[sample] = vectors @ centres.T + offsets
    for batch, vectors in batches(windows[~is_done]):
        scores[batch] = vectors @ centres.T + offsets
    clustered = np.repeat(scores.argmax(axis=1), listener.lengths)
    labels = resegment(listener.speech, clustered)
    if speakers:  # The HMM may drop a speaker.
        return labels if len(set(labels)) == len(set(clustered)) else clustered
    while True:
        kept, ticks = np.unique(labels, return_counts=True)
        if len(kept) == 1 or ticks.min() >= LEAST_SPEAKER_SECONDS * TICKS_A_SECOND * step:
            return labels
        kept = np.delete(kept, ticks.argmin())
        nearest = np.repeat(kept[scores[:, kept].argmax(axis=1)], listener.lengths)
        labels = resegment(listener.speech, np.where(np.isin(labels, kept), labels, nearest))
