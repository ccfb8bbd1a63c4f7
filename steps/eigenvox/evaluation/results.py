"""Measure systems on a trial list and its subsets, keeping only what results.json and the plots need."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.bootstrap import SpeakerBootstrap, interval
from eigenvox.evaluation.decisions import DEFAULT_THRESHOLD, best_threshold
from eigenvox.evaluation.metrics import COSTS, ENOUGH_ERRORS, OperatingPoint, Roc
from eigenvox.evaluation.speakers import find_speakers
from eigenvox.tables.datadir import gender_of
from eigenvox.tables.text import read_lines, read_table
from eigenvox.tables.trials import Trials, read_trials, rows_of

ALL = "all trials"
GENDER_COLUMNS = {"f": "female", "m": "male"}
CURVE_POINTS = 120
HISTOGRAM_BINS = 60
LENGTH_EDGES = (0, 2, 5, 10, 20, 60, math.inf)  # in seconds

Figures = dict[str, Any]


class Measured(NamedTuple):
    """One system on one set of trials. Rates are in percent. A curve needs both kinds of trial."""

    figures: Figures
    curve: tuple[Array, Array] | None = None  # false accepts and misses
    eer_draws: Array | None = None


class System(NamedTuple):
    columns: dict[str, Measured]
    calibrated: bool
    edges: Array
    densities: dict[str, Array]

    @property
    def figures(self) -> Figures:
        return self.columns[ALL].figures

    @property
    def threshold(self) -> float | None:
        """The default threshold if the system is calibrated, and else the EER's. Both need both kinds of trial."""
        decision = self.figures["decision"]
        return decision["threshold"] if decision else self.figures["eer_threshold"]

    def entry(self) -> Figures:
        """The system as results.json holds it."""
        conditions = {name: measured.figures for name, measured in self.columns.items() if name != ALL}
        return {**self.figures, "calibrated": self.calibrated, "conditions": conditions}


class Evaluation:
    """A trial list and its columns: all trials, then the named subsets, each a mask over the list."""

    def __init__(
        self, trials: Trials, subsets: Mapping[str, Array], speaker_of: Mapping[str, str] | None = None
    ) -> None:
        if ALL in subsets:
            raise EigenvoxError(f"a condition cannot be called {ALL!r}: rename its file")
        self.is_target = trials.is_target
        self.columns = {ALL: np.ones(len(trials), bool), **subsets}
        self.speakers = None if self.is_target is None else find_speakers(trials, speaker_of)
        self.bootstrap = SpeakerBootstrap(trials, self.speakers) if self.speakers else None

    def totals(self) -> Figures:
        """The numbers of trials and of speakers with target trials, as results.json gives them."""
        return self._counts(self.columns[ALL]) | {"speakers": self.speakers.with_targets if self.speakers else None}

    def _counts(self, chosen: Array) -> Figures:
        trials = int(np.count_nonzero(chosen))
        if self.is_target is None:
            return {"trials": trials, "targets": None, "nontargets": None}
        targets = int(np.count_nonzero(chosen & self.is_target))
        return {"trials": trials, "targets": targets, "nontargets": trials - targets}

    def measure(self, scores: Array, calibrated: bool = False, rates: Sequence[float] = ()) -> System:
        spoken = scores != REJECT_SCORE
        columns = {
            name: self.measure_subset(chosen, scores, calibrated, rates) for name, chosen in self.columns.items()
        }
        kinds = {"trials": spoken}
        if self.is_target is not None:
            kinds = {"non-targets": spoken & ~self.is_target, "targets": spoken & self.is_target}
        return System(columns, calibrated, *_histograms(scores, kinds))

    def measure_subset(self, chosen: Array, scores: Array, calibrated: bool, rates: Sequence[float] = ()) -> Measured:
        counts = self._counts(chosen)
        figures = dict.fromkeys(["eer", "eer_interval", "eer_threshold", "min_dcf", "min_cllr"])
        figures |= dict.fromkeys(["actual_dcf", "cllr", "decision", "other_decision"])
        figures |= counts | {"no_speech": int(np.count_nonzero(chosen & (scores == REJECT_SCORE))), "thresholds": []}
        if self.is_target is None or self.bootstrap is None or not (counts["targets"] and counts["nontargets"]):
            return Measured(figures)
        silent_score = REJECT_SCORE
        if figures["no_speech"] and (lowest := scores.min()) < REJECT_SCORE:
            # A trial without speech is a rejection, so it must rank below even such a low real score.
            silent_score = np.nextafter(lowest, -np.inf)
            scores = np.where(scores == REJECT_SCORE, silent_score, scores)
        roc = Roc(scores[chosen & self.is_target], scores[chosen & ~self.is_target])
        draws = 100 * self.bootstrap.eers(roc, scores, chosen)
        figures |= {
            "eer": 100 * roc.eer(),
            "eer_interval": interval(draws),
            "eer_threshold": roc.eer_threshold(),
            "min_dcf": {name: roc.min_dcf(costs) for name, costs in COSTS.items()},
            "thresholds": [_threshold(roc, rate) for rate in rates],
        }
        if calibrated:
            figures["actual_dcf"] = {name: roc.actual_dcf(costs) for name, costs in COSTS.items()}
            for name, threshold in {"decision": DEFAULT_THRESHOLD, "other_decision": best_threshold(roc)}.items():
                if threshold is not None:
                    figures[name] = _rates(roc, OperatingPoint(threshold, *map(int, roc.errors(threshold))))
        curve = _thinned(roc)
        if figures["no_speech"]:
            sides = [side[side != silent_score] for side in (roc.targets, roc.nontargets)]
            del roc  # with tens of millions of trials, two at once would set the peak
            if not all(map(len, sides)):
                return Measured(figures, curve, draws)
            roc = Roc(*sides)
        figures |= {"min_cllr": roc.min_cllr(), "cllr": roc.cllr() if calibrated else None}
        return Measured(figures, curve, draws)


def read_conditions(directory: Path, trials: Trials) -> dict[str, Array]:
    paths = [path for path in sorted(directory.iterdir()) if path.is_file() and path.name[0] != "."]
    return {path.name: _subset(path, trials) for path in paths}


def read_gender_columns(path: Path, trials: Trials) -> dict[str, Array]:
    """A trial has the gender of its model. A model that the table lacks is in neither column."""
    columns = {}
    for model, word in read_table(path).items():
        if not (gender := gender_of(word)):
            raise EigenvoxError(f"{path}: the gender of {model} is {word!r}: write m or f")
        columns[model] = GENDER_COLUMNS[gender]
    genders = np.array([columns.get(model, "") for model in trials.models])
    if not any(genders):
        raise EigenvoxError(f"{path} names none of the models in the trials, such as {trials.models[0]}")
    return {name: (genders == name)[trials.model_index] for name in sorted(set(genders.tolist()) - {""})}


def read_length_columns(path: Path, trials: Trials) -> dict[str, Array]:
    """A mask of the trials for each range of test lengths that has some. A test that the table lacks is in none."""
    table, seconds = read_table(path), np.full(len(trials.tests), np.nan)
    for row, test in enumerate(trials.tests):
        if test in table:
            with suppress(ValueError):
                seconds[row] = float(table[test])
            if not 0 <= seconds[row] < math.inf:
                raise EigenvoxError(f"{path}: the length of {test} is {table[test]!r}: write seconds, such as 4.5")
    if np.isnan(seconds).all():
        raise EigenvoxError(f"{path} names none of the tests in the trials, such as {trials.tests[0]}")
    ranges = {
        f"{low} to {high} s" if high < math.inf else f"{low} s or more": (low <= seconds) & (seconds < high)
        for low, high in pairwise(LENGTH_EDGES)
    }
    return {name: tests[trials.test_index] for name, tests in ranges.items() if tests.any()}


def _subset(path: Path, trials: Trials) -> Array:
    if next(read_lines(path), None) is None:
        return np.zeros(len(trials), bool)
    subset = read_trials(path)
    rows = rows_of(trials, subset)
    chosen, met = rows >= 0, np.zeros(len(subset), bool)
    met[rows[chosen]] = True
    del rows
    # An unmatched line either repeats another or is not in the trial list. Only the slower search tells which.
    if not met.all() and len(strays := np.flatnonzero(rows_of(subset, trials) < 0)):
        raise EigenvoxError(
            f"{path}: a condition is a subset of the trial list, which lacks {len(strays)} of its trials, "
            f"such as {subset.name(int(strays[0]))}"
        )
    return chosen


def _threshold(roc: Roc, rate: float) -> Figures:
    return _rates(roc, roc.at_false_accept_rate(rate)) | {"false_accept_percent": 100 * rate}


def _rates(roc: Roc, point: OperatingPoint) -> Figures:
    return {
        "false_accept_percent": 100 * point.false_accepts / len(roc.nontargets),
        "miss_percent": 100 * point.misses / len(roc.targets),
        **point._asdict(),
        "too_few_trials": min(point.misses, point.false_accepts) < ENOUGH_ERRORS,
    }


def _thinned(roc: Roc) -> tuple[Array, Array]:
    """Points spread evenly along the curve as a DET plot draws it, for which log odds are near enough."""
    along = np.log(np.clip(roc.miss, 1e-5, None) / np.clip(roc.false_accept, 1e-5, None))
    kept = np.unique(np.searchsorted(along, np.linspace(along[0], along[-1], CURVE_POINTS)))
    return 100 * roc.false_accept[kept], 100 * roc.miss[kept]


def _histograms(scores: Array, kinds: Mapping[str, Array]) -> tuple[Array, dict[str, Array]]:
    """Each kind's share of its trials in common bins, which leave out the farthest outliers."""
    kinds = {name: chosen for name, chosen in kinds.items() if chosen.any()}
    if not kinds:
        return np.empty(0), {}
    ends = [np.percentile(scores[chosen], [0.05, 99.95], overwrite_input=True) for chosen in kinds.values()]
    low, high = np.clip([np.min(ends), np.max(ends)], -1e30, 1e30)
    margin = max(0.03 * (high - low), 1e-4 * abs(high)) or 0.5
    span = low - margin, high + margin
    shares = {
        name: np.histogram(scores[chosen], HISTOGRAM_BINS, span)[0] / np.count_nonzero(chosen)
        for name, chosen in kinds.items()
    }
    return np.linspace(*span, HISTOGRAM_BINS + 1), shares
