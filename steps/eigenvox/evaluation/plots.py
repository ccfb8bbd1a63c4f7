"""Small SVG plots. Titles and legends are left to the page, where users' names wrap and stay plain text."""

import io
import re
from collections.abc import Mapping, Sequence
from itertools import cycle
from statistics import NormalDist

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eigenvox.arrays import Array
from eigenvox.evaluation.document import Key, Plot
from eigenvox.evaluation.results import Measured, System

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
GREY = "#8a94a1"
LOW, SQUARE = 2.8, 3.8  # heights in inches, for a width of 4
DET_TICKS = (0.01, 0.1, 1, 2, 5, 10, 20, 40, 60, 80)
matplotlib.rcdefaults()
matplotlib.rcParams.update(
    {
        "svg.fonttype": "none",
        "svg.hashsalt": "eigenvox",
        "font.size": 10,
        "font.family": "DejaVu Sans",
        "axes.edgecolor": "#c5ccd4",
        "axes.labelcolor": "#5b6675",
        "axes.formatter.useoffset": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e9ecf0",
        "lines.linewidth": 1.7,
        "xtick.color": "#5b6675",
        "ytick.color": "#5b6675",
        "xtick.bottom": False,
        "ytick.left": False,
        "xtick.major.pad": 2.5,
        "ytick.major.pad": 1,
    }
)


def det_plot(title: str, measured: Mapping[str, Measured]) -> list[Plot]:
    """One plot, or none where no trials give a curve. A dot marks each EER."""
    drawn = {name: (one.curve, one.figures["eer"]) for name, one in measured.items() if one.curve}
    if not drawn:
        return []
    eers = [eer for _, eer in drawn.values()]
    low, high = (0.01 if min(eers) < 1.5 else 0.1), (80 if max(eers) > 25 else 60)
    ticks = [tick for tick in DET_TICKS if low <= tick <= high]
    places, labels = _probit(ticks), [f"{tick:g}" for tick in ticks]
    axes = _axes("false accepts (%)", "misses (%)", SQUARE)
    axes.plot(places[[0, -1]], places[[0, -1]], color="#c5ccd4", linewidth=0.8)
    legend = [key._replace(aside=f"EER {drawn[key.label][1]:.2f}%") for key in _keys(list(drawn))]
    for depth, (key, (curve, eer)) in enumerate(zip(legend, drawn.values(), strict=True)):
        _line(axes, key, _probit(curve[0]), _probit(curve[1]), zorder=3 - depth / len(drawn))
        axes.plot(_probit([eer]), _probit([eer]), "o", color=key.colour, markersize=4, zorder=4)
    axes.set_xticks(places, labels)
    axes.set_yticks(places, labels)
    axes.set(xlim=places[[0, -1]], ylim=places[[0, -1]])
    return [Plot(title, _svg(axes), legend)]


def distribution_plot(title: str, system: System) -> Plot:
    axes = _axes("log-likelihood ratio" if system.calibrated else "score", "share of its kind (%)", SQUARE)
    legend = [Key(kind, COLOURS[kind == "non-targets"]) for kind in system.densities]
    for key, shares in zip(legend, system.densities.values(), strict=True):
        outline = np.repeat(system.edges, 2), np.r_[0, np.repeat(100 * shares, 2), 0]
        axes.fill(*outline, facecolor=(key.colour, 0.3), edgecolor=key.colour)
    axes.set_ylim(bottom=0)
    return Plot(title, _svg(axes), legend)


def series_plot(
    title: str, series: Mapping[str, Sequence[float]], across: str, up: str, from_zero: bool = False
) -> Plot:
    """Lines over 1, 2, 3... A series called chance is drawn as a reference."""
    axes = _axes(across, up)
    legend = [Key("chance", GREY, True) if key.label == "chance" else key for key in _keys(list(series))]
    for key, values in zip(legend, series.values(), strict=True):
        marker = "o" if len(values) <= 20 else ""
        _line(axes, key, np.arange(1, len(values) + 1), np.array(values, float), marker=marker, markersize=3.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    if from_zero:
        axes.set_ylim(0, 1.04 * axes.get_ylim()[1])
    return Plot(title, _svg(axes), legend)


def _keys(labels: list[str]) -> list[Key]:
    styles = cycle((colour, dashed) for dashed in (False, True) for colour in COLOURS)
    return [Key(label, *next(styles)) for label in labels]


def _line(axes: Axes, key: Key, x: Array, y: Array, **style: float | str) -> None:
    axes.plot(x, y, color=key.colour, linestyle=":" if key.dashed else "-")[0].update(style)


def _probit(percents: Sequence[float] | Array) -> Array:
    return np.array(list(map(NormalDist().inv_cdf, np.clip(np.divide(percents, 100), 1e-7, 1 - 1e-7))))


def _axes(across: str, up: str, height: float = LOW) -> Axes:
    """Fixed margins and label positions spare Matplotlib its measuring passes."""
    axes = Figure((4, height)).add_axes((0.175, 0.48 / height, 0.795, 1 - 0.66 / height))
    axes.locator_params(nbins=5)
    axes.set(xlabel=across, ylabel=up)
    axes.set_title("", y=1)
    axes.xaxis.set_label_coords(0.5, -0.28 / (height - 0.66))
    axes.yaxis.set_label_coords(-0.165, 0.5)
    return axes


def _svg(axes: Axes) -> str:
    stream = io.StringIO()
    assert isinstance(axes.figure, Figure)
    FigureCanvasSVG(axes.figure).print_svg(stream)  # type: ignore[no-untyped-call]
    svg = stream.getvalue()
    # Group ids would repeat from plot to plot, and a page needs neither metadata nor namespaces.
    unwanted = r'(?s)<metadata>.*?</metadata>|(?<=<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"'
    return " ".join(re.sub(unwanted, "", svg[svg.index("<svg") :]).split())
