"""From times to frames. A frame stands for the moment at its centre."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.settings import FeatureSettings


class Span(NamedTuple):
    start: float
    end: float
    label: str


def frame_centres(frames: Array, settings: FeatureSettings) -> Array:
    """In seconds."""
    return (frames * settings.shift_samples + settings.frame_samples / 2) / settings.sample_rate


def inside(times: Array, spans: Sequence[Span]) -> Array:
    """Whether any span covers each time. Spans may overlap."""
    starts, ends = np.sort([span.start for span in spans]), np.sort([span.end for span in spans])
    return np.searchsorted(starts, times, "right") > np.searchsorted(ends, times, "right")


def nearest_span(times: Array, spans: Sequence[Span]) -> Array:
    """The span that holds each time. A gap is split between its neighbours, so every frame has a span."""
    starts, ends = np.array([span[:2] for span in spans]).T
    borders = np.maximum.accumulate((np.minimum(ends[:-1], starts[1:]) + starts[1:]) / 2)
    return np.searchsorted(borders, times, "right")
