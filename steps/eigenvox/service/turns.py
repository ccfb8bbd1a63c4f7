"""Find where enrolled speakers talk in a long recording.

Short overlapping windows suggest who speaks when. They are too short to accept anyone, so each stretch that one
speaker leads is then verified as a whole.
"""

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

STEP_SECONDS, STEPS_IN_A_WINDOW = 1.0, 3
LONGEST_VERIFIED = 30  # steps; a longer stretch is verified in pieces
WINDOWS_AT_ONCE = 200
NOBODY = -1

Span = tuple[float, float]


class Turn(NamedTuple):
    name: str
    start: float  # in seconds
    end: float
    score: float  # a log-likelihood ratio


def find_turns(
    scores: Callable[[Sequence[Span]], Array], names: Sequence[str], seconds: float, threshold: float
) -> list[Turn]:
    """`scores` gives a ratio for each speaker (row) and span (column), or NaN for a span with too little speech."""

    def span(first: int, last: int) -> Span:
        return first * STEP_SECONDS, min(last * STEP_SECONDS, seconds)

    def score_all(spans: Sequence[Span]) -> Array:
        batches = range(0, len(spans), WINDOWS_AT_ONCE)
        return np.hstack(
            [np.empty((len(names), 0)), *(scores(spans[start : start + WINDOWS_AT_ONCE]) for start in batches)]
        )

    steps, half = math.ceil(seconds / STEP_SECONDS), STEPS_IN_A_WINDOW // 2
    windows = np.nan_to_num(score_all([span(max(step - half, 0), step + half + 1) for step in range(steps)]), nan=-5)
    # Weighing in its neighbours keeps one poor window from splitting a turn.
    padded = np.pad(windows, ((0, 0), (1, 1)), "edge")
    smooth = (padded[:, :-2] + 2 * windows + padded[:, 2:]) / 4
    leaders = np.where(smooth.max(axis=0) > min(0, threshold), smooth.argmax(axis=0), NOBODY)

    stretches = []
    for leader, run in groupby(range(steps), leaders.__getitem__):
        own = list(run)
        pieces = np.array_split(own, math.ceil(len(own) / LONGEST_VERIFIED)) if leader != NOBODY else []
        stretches += [(leader, span(int(piece[0]), int(piece[-1]) + 1)) for piece in pieces]
    turns: list[Turn] = []
    for (leader, (start, end)), ratios in zip(stretches, score_all([own for _, own in stretches]).T, strict=True):
        if ratios[leader] >= threshold:
            turn = Turn(names[leader], start, end, float(ratios[leader]))
            if turns and (turns[-1].name, turns[-1].end) == (turn.name, start):
                turn = turn._replace(start=turns[-1].start, score=min(turn.score, turns.pop().score))
            turns.append(turn)
    return turns
