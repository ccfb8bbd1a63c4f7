"""The diarisation error rate (DER), and a picture of a result against its reference."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from eigenvox.arrays import Array
from eigenvox.evaluation.plots import COLOURS
from eigenvox.evaluation.svg import Axis
from eigenvox.tables.rttm import Span, Stretch, escaped

LEFT, WIDTH, LANE = 170, 900, 15  # pixels: the names, the time axis, and the height of a row


class Errors(NamedTuple):
    """Seconds of speech. A second in which two people talk counts twice."""

    speech: float  # in the reference
    missed: float
    false_alarm: float
    confusion: float

    @property
    def rate(self) -> float | None:
        return (self.missed + self.false_alarm + self.confusion) / self.speech if self.speech else None


class Comparison(NamedTuple):
    errors: Errors
    matches: dict[str, str]  # for a speaker of the reference, the speaker of the result who stands for them
    reference: dict[str, list[Span]]
    result: dict[str, list[Span]]
    wrong: list[Span]  # where an error was counted


def compare(
    reference: Iterable[Stretch],
    result: Iterable[Stretch],
    scored: Sequence[Span] | None = None,
    collar: float = 0,
    skip_overlap: bool = False,
) -> Comparison:
    """Match one recording's speakers one to one, so that they share the most time, and count what is left.

    `collar` seconds on each side of a boundary of the reference are not scored. Channels are not told apart.
    """
    truth, found = _by_speaker(reference), _by_speaker(result)
    collars = [(time - collar, time + collar) for spans in truth.values() for span in spans for time in span]
    # Nothing changes between two neighbouring edges, so the sums over those intervals are exact.
    groups = [*truth.values(), *found.values(), collars, scored or []]
    edges = np.unique([0.0, *(time for spans in groups for span in spans for time in span)])
    speaking, labelled = _covered(truth.values(), edges), _covered(found.values(), edges)
    voices, labels = speaking.sum(axis=0), labelled.sum(axis=0)
    seconds = np.diff(edges) * ~_covered([collars], edges)[0]
    if scored is not None:
        seconds *= _covered([scored], edges)[0]
    if skip_overlap:
        seconds *= voices < 2

    shared = (speaking * seconds) @ labelled.T
    rows, columns = linear_sum_assignment(shared, maximize=True)
    right = (speaking[rows] & labelled[columns]).sum(axis=0)
    paired = np.minimum(voices, labels)
    counts = voices, voices - paired, labels - paired, paired - right
    is_wrong = (np.maximum(voices, labels) > right) & (seconds > 0)
    return Comparison(
        Errors(*(float(count @ seconds) for count in counts)),
        {list(truth)[i]: list(found)[j] for i, j in zip(rows, columns, strict=True) if shared[i, j]},
        truth,
        found,
        list(zip(edges[:-1][is_wrong].tolist(), edges[1:][is_wrong].tolist(), strict=True)),
    )


def total(errors: Iterable[Errors]) -> Errors:
    return Errors(*map(sum, zip(*errors, strict=True)))


def _by_speaker(stretches: Iterable[Stretch]) -> dict[str, list[Span]]:
    spans: dict[str, list[Span]] = {}
    for start, end, speaker, _ in sorted(stretches):
        if end > start:
            spans.setdefault(speaker, []).append((start, end))
    return spans


def _covered(groups: Iterable[Sequence[Span]], edges: Array) -> Array:
    """For each group of spans, whether it covers each interval between the edges."""
    listed = list(groups)
    covered = np.zeros((len(listed), len(edges) - 1), bool)
    for row, spans in zip(covered, listed, strict=True):
        for first, last in np.searchsorted(edges, spans):
            row[first:last] = True
    return covered


def timeline(comparisons: Mapping[str, Comparison]) -> str:
    """An SVG document, with a panel under each title. Each speaker of the reference lies over their match, paler."""
    marks, y = [], 0
    for title, comparison in comparisons.items():
        lanes = _lanes(comparison)
        axis = Axis.spanning("", 0, max((end for _, spans, _ in lanes for _, end in spans), default=1))
        marks.append(f'<text x="{10 - LEFT}" y="{y + 22}" font-weight="bold">{escape(title)}</text>')
        y += 32
        height = LANE * len(lanes)
        for place, label in axis.ticks.items():
            x = WIDTH * axis.share(place)
            marks.append(f'<path d="M{x:.1f} {y}v{height}" stroke="#c5ccd4"/>')
            marks.append(f'<text x="{x:.1f}" y="{y + height + 13}" text-anchor="middle">{label} s</text>')
        for name, spans, paint in lanes:
            pixels = WIDTH * axis.share(np.array(spans))
            bars = "".join(f"M{start:.2f} {y}H{end:.2f}v{LANE - 3}H{start:.2f}z" for start, end in pixels)
            marks.append(f'<text x="-8" y="{y + 10}" text-anchor="end">{escape(name)}</text><path d="{bars}" {paint}/>')
            y += LANE
        y += 20
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 30}" height="{y}" font-family="sans-serif" '
        f'font-size="12"><rect width="100%" height="100%" fill="white"/><g transform="translate({LEFT})">'
        f"{''.join(marks)}</g></svg>\n"
    )


def _lanes(comparison: Comparison) -> list[tuple[str, list[Span], str]]:
    """The name, spans and SVG attributes of each row."""
    lanes, unmatched = [], dict(comparison.result)
    for (speaker, spans), colour in zip(comparison.reference.items(), cycle(COLOURS[:-1])):
        lanes.append((f"reference: {escaped(speaker)}", spans, f'fill="{colour}"'))
        if (match := comparison.matches.get(speaker)) is not None:
            lanes.append((f"result: {escaped(match)}", unmatched.pop(match), f'fill="{colour}" fill-opacity=".45"'))
    lanes += [(f"unmatched: {escaped(speaker)}", spans, 'fill="#aaa"') for speaker, spans in unmatched.items()]
    return [*lanes, ("errors", comparison.wrong, 'fill="black"')]
