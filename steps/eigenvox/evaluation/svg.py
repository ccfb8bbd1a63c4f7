"""A chart with two axes, written directly as SVG. Importing a plotting library would take longer than the report."""

import math
from collections.abc import Mapping
from html import escape
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array

WIDTH = 340
LEFT, RIGHT, TOP, BOTTOM = 56, 12, 12, 42  # the margins around the plotting area


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: Mapping[float, str]

    @classmethod
    def spanning(cls, title: str, low: float, high: float, least_step: float = 0) -> Axis:
        """An axis with at most six ticks, at round numbers."""
        if high - low <= 1e-9 * abs(high):
            margin = 0.05 * abs(high) or 1
            low, high = low - margin, high + margin
        power = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = max(least_step, next(factor * power for factor in (1, 2, 5, 10, 20) if high - low < 6 * factor * power))
        places = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(title, low, high, {place: _tick_label(place, step) for place in places})

    def share(self, values: Array | float) -> Array:
        """How far along the axis each value lies, from 0 to 1."""
        return (np.asarray(values) - self.low) / (self.high - self.low)


class Chart:
    """Takes marks in the units of its axes, and draws later ones on top. page.css styles the grid and the text."""

    def __init__(self, across: Axis, up: Axis, height: int) -> None:
        self.across, self.up, self.height = across, up, height
        self.area = WIDTH - LEFT - RIGHT, height - TOP - BOTTOM
        self.marks: list[str] = []

    def line(self, x: Array, y: Array, colour: str, dashed: bool = False, width: float = 2) -> None:
        dashes = ' stroke-dasharray="2 3"' * dashed
        self.marks.append(f'<path d="M{self._points(x, y)}" stroke="{colour}" stroke-width="{width}"{dashes}/>')

    def dots(self, x: Array, y: Array, colour: str) -> None:
        """Each dot is a line of no length with round ends."""
        moves = "".join(f"M{point}h0" for point in self._points(x, y).split())
        self.marks.append(f'<path d="{moves}" stroke="{colour}" stroke-width="6" stroke-linecap="round"/>')

    def fill(self, x: Array, y: Array, colour: str) -> None:
        self.marks.append(f'<path d="M{self._points(x, y)}" stroke="{colour}" fill="{colour}" fill-opacity=".3"/>')

    def svg(self) -> str:
        width, height = self.area
        grid, texts = "", ""
        for place, label in self.across.ticks.items():
            x = width * self.across.share(place)
            grid += f"M{x:.1f} 0v{height}"
            texts += f'<text x="{x:.1f}" y="{height + 15}">{label}</text>'
        for place, label in self.up.ticks.items():
            y = height * (1 - self.up.share(place))
            grid += f"M0 {y:.1f}h{width}"
            texts += f'<text x="-5" y="{y + 4:.1f}" text-anchor="end">{label}</text>'
        # The inner svg element clips the marks to the plotting area.
        return (
            f'<svg viewBox="{-LEFT} {-TOP} {WIDTH} {self.height}" text-anchor="middle"><path class="grid" d="{grid}"/>'
            f'<path class="frame" d="M0 0h{width}v{height}H0z"/>{texts}'
            f'<text x="{width / 2}" y="{height + 35}">{escape(self.across.title)}</text>'
            f'<text transform="rotate(-90)" x="{-height / 2}" y="{14 - LEFT}">{escape(self.up.title)}</text>'
            f'<svg width="{width}" height="{height}" fill="none">{"".join(self.marks)}</svg></svg>'
        )

    def _points(self, x: Array, y: Array) -> str:
        pixels = np.column_stack([self.across.share(x), 1 - self.up.share(y)]) * self.area
        pixels = pixels[np.isfinite(pixels).all(axis=1)]
        return ("%.1f,%.1f " * len(pixels)) % tuple(pixels.ravel().tolist())


def _tick_label(place: float, step: float) -> str:
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    label = f"{place:.{decimals}f}" if abs(place) < 1e7 and decimals < 6 else f"{place:.4g}"
    return label.replace("-", "\N{MINUS SIGN}")
