"""Check the trial list and its conditions."""

import re
import unicodedata
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.checks.faults import Findings
from eigenvox.checks.utterances import Part
from eigenvox.tables.names import composed
from eigenvox.tables.text import invert
from eigenvox.tables.trials import Trials, line_numbers, read_trials, rows_of


class Protocol(NamedTuple):
    path: Path
    trials: Trials
    models: dict[str, list[str]]  # every enrolled speaker, and each utterance that a trial uses as a model
    tests: dict[str, str]  # from the name in the trials to the key in test/
    usable: Array  # for each trial, whether it passed the checks
    conditions: dict[str, Array]  # rows of the trials
    malformed: int  # how many lines of the list could not be read


def check_trials(data: Path, enroll: Part, test: Part, findings: Findings) -> Protocol | None:
    path = data / "trials"
    malformed: dict[int, str] = {}
    if (trials := _read(path, malformed, findings)) is None:
        return None
    if trials.spoofs:
        findings.notices.append(f"Spoof trials are set aside, and not scored: {trials.spoofs}.")
    models = invert({key: utterance.speaker for key, utterance in enroll.utterances.items()})
    enrolled, tested = (part.listing.utterances.lines for part in (enroll, test))
    singles = {name: _key(name, enrolled) for name in trials.models if composed(name) not in enroll.speakers}
    models |= {name: models[composed(name)] for name in trials.models if composed(name) in models}
    models |= {name: [key] for name, key in singles.items() if key in enroll.utterances}
    tests = {name: _key(name, tested) for name in trials.tests}
    if enroll.speakers:
        unknown = [singles.get(name) == "" for name in trials.models]
        _report_unknown(path, trials.models, trials.model_index, unknown, "model {} is not in enroll/", findings)
    if tested:
        unknown = [not tests[name] for name in trials.tests]
        _report_unknown(path, trials.tests, trials.test_index, unknown, "utterance {} is not in test/", findings)

    usable = _check_repeats(path, trials, findings)
    usable &= np.array([name in models for name in trials.models])[trials.model_index]
    usable &= np.array([tests[name] in test.utterances for name in trials.tests])[trials.test_index]
    if trials.is_target is not None and np.ptp(trials.is_target.view(np.uint8)) == 0:
        findings.notices.append("All trials have the same label, so no error rate can be measured.")
    files = sorted(file for file in data.glob("conditions/[!.]*") if not file.is_dir())
    conditions = {file.name: _check_condition(file, trials, findings) for file in files}
    return Protocol(path, trials, models, tests, usable, conditions, len(malformed))


def _read(path: Path, malformed: dict[int, str], findings: Findings) -> Trials | None:
    with findings.reading(path):
        if path.exists():
            trials = read_trials(path, malformed)
            for line, message in malformed.items():
                findings.fault(path, line, message)
            return trials
        findings.fault(path, 0, "the file is missing", curable=False)
    return None


def _key(name: str, keys: Container[str]) -> str:
    """The utterance that a name stands for, or "". VoxCeleb's names are paths: id1/vid/00001.wav."""
    if name in keys:
        return name
    stem = re.sub(r"\.(wav|flac|m4a|mp3|ogg|opus|sph)$", "", name, flags=re.IGNORECASE)
    spellings = (name, stem, stem.replace("/", "-"))
    forms = (form for s in spellings for form in (s, composed(s), unicodedata.normalize("NFD", s)))
    return next((key for key in forms if key in keys), "")


def _report_unknown(
    path: Path, names: Sequence[str], index: Array, unknown: list[bool], problem: str, findings: Findings
) -> None:
    rows = np.flatnonzero(np.array(unknown)[index])
    which, first, counts = np.unique(index[rows], return_index=True, return_counts=True)
    others = (f" ({count} lines name it)" if count > 1 else "" for count in counts)
    messages = [f"the {problem.format(names[i])}{more}" for i, more in zip(which, others, strict=True)]
    _report(path, rows[first], messages, findings)


def _report(path: Path, rows: Array, messages: list[str], findings: Findings) -> None:
    if messages:
        for line, message in zip(line_numbers(path, rows), messages, strict=True):
            findings.fault(path, int(line), message)


def _named(trials: Trials, rows: Array, problem: str) -> list[str]:
    return [f"the trial {trials.name(row)} {problem}" for row in rows]


def _check_repeats(path: Path, trials: Trials, findings: Findings) -> Array:
    """For each trial, whether it is usable: the same pair is not also listed with the other label."""
    ordered = trials.pairs()
    ordered.sort()
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    usable = np.ones(len(ordered), bool)
    if len(repeats):
        findings.notices.append(f"Trials that repeat an earlier line count each time: {len(repeats)}.")
    if len(repeats) and trials.is_target is not None:
        pairs = trials.pairs()
        usable = ~np.isin(pairs, np.intersect1d(pairs[trials.is_target], pairs[~trials.is_target]))
        rows = np.flatnonzero(~usable)
        _report(path, rows, _named(trials, rows, "is listed as both target and nontarget"), findings)
    return usable


def _check_condition(path: Path, trials: Trials, findings: Findings) -> Array:
    if (subset := _read(path, {}, findings)) is None:
        return np.zeros(0, int)
    rows = rows_of(subset, trials)
    unlisted = np.flatnonzero(rows < 0)
    _report(path, unlisted, _named(subset, unlisted, "is not in the trial list"), findings)
    if subset.is_target is not None and trials.is_target is not None:
        differing = np.flatnonzero((rows >= 0) & (subset.is_target != trials.is_target[rows]))
        _report(path, differing, _named(subset, differing, "has the other label in the trial list"), findings)
    return rows[rows >= 0]
