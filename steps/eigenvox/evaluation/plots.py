"""The report's plots. Titles and legends are left to the page, where users' names wrap and stay plain text."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle
from statistics import NormalDist

import numpy as np

from eigenvox.arrays import Array
from eigenvox.evaluation.document import Key, Plot
from eigenvox.evaluation.results import Measured, System
from eigenvox.evaluation.svg import Axis, Chart

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
INK, GREY, FAINT = "#1b2430", "#8a94a1", "#c5ccd4"
LOW, SQUARE = 240, 326  # the heights of charts
DET_TICKS = (0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80)


def det_plot(title: str, measured: Mapping[str, Measured]) -> list[Plot]:
    """One plot, or none where no trials give a curve. A dot marks each EER."""
    drawn = {name: (one.curve, one.figures["eer"]) for name, one in measured.items() if one.curve}
    if not drawn:
        return []
    eers = [eer for _, eer in drawn.values()]
    low, high = (0.01 if min(eers) < 1.5 else 0.1), (80 if max(eers) > 25 else 60)
    percents = [tick for tick in DET_TICKS if low <= tick <= high]
    ticks = {place: f"{percent:g}" for place, percent in zip(_probit(percents), percents, strict=True)}
    ends = _probit([low, high])
    chart = Chart(
        Axis("false accepts (%)", ends[0], ends[1], ticks), Axis("misses (%)", ends[0], ends[1], ticks), SQUARE
    )
    chart.line(ends, ends, FAINT, width=1)
    legend = [key._replace(aside=f"EER {drawn[key.label][1]:.2f}%") for key in _keys(list(drawn))]
    for key in reversed(legend):  # so that the first lies on top
        (false_accepts, misses), eer = drawn[key.label]
        chart.line(_probit(false_accepts), _probit(misses), key.colour, key.dashed)
        chart.dots(_probit([eer]), _probit([eer]), key.colour)
    return [Plot(title, chart.svg(), legend)]


def distribution_plot(title: str, system: System) -> Plot:
    """Histograms of the scores, with the threshold: the default of `verify`, or else the one at the EER."""
    threshold, low, high = system.threshold, system.edges[0], system.edges[-1]
    if system.calibrated and threshold is not None:  # A threshold beyond every score is the one most worth seeing.
        margin = 0.03 * (high - low)
        low, high = min(low, threshold - margin), max(high, threshold + margin)
    top = 105 * max(shares.max() for shares in system.densities.values()) or 1
    across = Axis.spanning("log-likelihood ratio" if system.calibrated else "score", low, high)
    chart = Chart(across, Axis.spanning("share of its kind (%)", 0, top), SQUARE)
    legend = [Key(kind, COLOURS[kind == "non-targets"]) for kind in system.densities]
    for key, shares in zip(legend, system.densities.values(), strict=True):
        chart.fill(np.repeat(system.edges, 2), np.r_[0, np.repeat(100 * shares, 2), 0], key.colour)
    if threshold is not None and low <= threshold <= high:
        chart.line(np.full(2, threshold), np.array([0, top]), INK, dashed=True)
        legend.append(Key("default threshold" if system.calibrated else "EER threshold", INK, True, f"{threshold:.3g}"))
    return Plot(title, chart.svg(), legend)


def series_plot(
    title: str, series: Mapping[str, Sequence[float]], across: str, up: str, from_zero: bool = False
) -> Plot:
    """Lines over 1, 2, 3... A series called chance is drawn as a reference."""
    finite = [value for values in series.values() for value in values if math.isfinite(value)] or [0]
    low, high, longest = 0 if from_zero else min(finite), max(finite), max(map(len, series.values()))
    side, headroom = 0.05 * (longest - 1) or 0.5, 0.06 * (high - low)
    chart = Chart(
        Axis.spanning(across, 1 - side, longest + side, least_step=1),
        Axis.spanning(up, 0 if from_zero else low - headroom, high + headroom),
        LOW,
    )
    legend = [Key("chance", GREY, True) if key.label == "chance" else key for key in _keys(list(series))]
    for key, values in zip(legend, series.values(), strict=True):
        x, y = np.arange(1, len(values) + 1), np.array(values, float)
        chart.line(x, y, key.colour, key.dashed)
        if len(values) <= 20:
            chart.dots(x, y, key.colour)
    return Plot(title, chart.svg(), legend)


def _keys(labels: list[str]) -> list[Key]:
    styles = cycle((colour, dashed) for dashed in (False, True) for colour in COLOURS)
    return [Key(label, *next(styles)) for label in labels]


def _probit(percents: Sequence[float] | Array) -> Array:
    return np.array(list(map(NormalDist().inv_cdf, np.clip(np.divide(percents, 100), 1e-7, 1 - 1e-7).tolist())))
