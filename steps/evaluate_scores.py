#!/usr/bin/env python3
"""Measure score files against a trial list, and write RESULTS.md, results.json and report.html.

A score file has lines of `model test score` in any order, and its name is the system's name. The main system
is `final` if there is one, and otherwise the first. docs/results.md explains each figure.
"""

import bootstrap

import filecmp
from pathlib import Path
from typing import Annotated

from eigenvox import cli
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.mistakes import add_audio, find_mistakes
from eigenvox.evaluation.outputs import require_own_outputs, write_report
from eigenvox.evaluation.papers import read_layout
from eigenvox.evaluation.record import read_record
from eigenvox.evaluation.report import printed_summary, report
from eigenvox.evaluation.results import Evaluation, read_conditions, read_gender_columns, read_length_columns
from eigenvox.options import Range, suggestion
from eigenvox.settings import FINAL
from eigenvox.tables.text import read_table
from eigenvox.tables.trials import read_scores, read_trials

RATES = (0.05, 0.01, 0.001, 0.0001)


def main(
    trials: Annotated[Path, "the trial list"],
    *paths: Annotated[Path, "one or more score files, then the output directory"],
    conditions: Annotated[Path | None, "a directory of trial lists, each a subset that gets a column"] = None,
    model2gender: Annotated[Path | None, "lines of `model m|f`, for a column for each gender"] = None,
    test_seconds: Annotated[Path | None, "lines of `test seconds`, such as utt2dur, for the EER by length"] = None,
    utt2spk: Annotated[Path | None, "lines of `test speaker` or `model speaker`, which say who is who"] = None,
    audio: Annotated[Path | None, "holds enroll/ and test/, whose wav.scp locate the worst trials"] = None,
    run: Annotated[Path | None, "JSON that describes the run: settings, times, training curves"] = None,
    tables: Annotated[tuple[Path, ...], "a paper's tables, as in conf/tables; may repeat"] = (),
    calibrated: Annotated[tuple[str, ...], "a system that gives log-likelihood ratios; may repeat"] = (),
    false_accept_rate: Annotated[
        tuple[float, ...], "a rate, as a fraction, to find the threshold for; may repeat", Range(0, 1)
    ] = RATES,
) -> None:
    *score_files, out_dir = paths
    if not score_files or out_dir.is_file():
        raise EigenvoxError("give one or more score files, and the output directory last")
    require_own_outputs(out_dir)
    files = _named(score_files)
    record, layouts = read_record(run), [read_layout(path) for path in tables]
    main_name = _main_system(files, record.get("final"))
    aliases = {FINAL: main_name} if FINAL in files or main_name == record.get("final") else {}
    for name in calibrated:
        if name not in files and name not in aliases:
            raise EigenvoxError(f"--calibrated {name} is not among the score files{suggestion(name, files)}")
    ratios = {aliases.get(name, name) for name in calibrated}

    trial_list = read_trials(trials)
    subsets = read_conditions(conditions, trial_list) if conditions else {}
    for gender, chosen in (read_gender_columns(model2gender, trial_list) if model2gender else {}).items():
        subsets[f"{gender} models" if gender in subsets else gender] = chosen
    lengths = read_length_columns(test_seconds, trial_list) if test_seconds else {}
    evaluation = Evaluation(trial_list, subsets, read_table(utt2spk) if utt2spk else None)
    speakers = evaluation.speakers
    if speakers and speakers.table_contradicts_trials:
        notice = f"{utt2spk} is not used: it gives one speaker to both sides of a non-target trial."
        record["notices"] = [*(record.get("notices") or []), notice]

    systems, errors, by_length = {}, None, {}
    for name in (name for name in files if aliases.get(name, name) == name):
        scores = read_scores(files[name], trial_list)
        systems[name] = system = evaluation.measure(scores, name in ratios, false_accept_rate)
        if name == main_name and speakers and system.figures["eer"] is not None:
            errors = find_mistakes(trial_list, speakers, scores, system.figures["eer_threshold"])
            if audio:
                add_audio(errors, audio)
            for length, chosen in lengths.items():
                by_length[length] = evaluation.measure_subset(chosen, scores, system.calibrated).figures

    results = {
        "main": main_name,
        **evaluation.totals(),
        "systems": {name: systems[aliases.get(name, name)].entry() for name in [*systems, *aliases]},
        "test_lengths": by_length,
        "errors": errors,
        "run": record,
    }
    write_report(out_dir, report(systems, results, layouts), results)
    print(printed_summary(systems, main_name))


def _named(paths: list[Path]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in paths:
        if files.setdefault(path.name, path) != path:
            raise EigenvoxError(f"{files[path.name]} and {path} would both be called {path.name}: rename one")
    return files


def _main_system(files: dict[str, Path], original: str | None) -> str:
    """The name of the main system. If `final` is an exact copy of `original`, the report uses that name for it."""
    if original in files and (FINAL not in files or filecmp.cmp(files[FINAL], files[original], shallow=False)):
        return original
    return FINAL if FINAL in files else next(iter(files))


if __name__ == "__main__":
    cli.run(main)
