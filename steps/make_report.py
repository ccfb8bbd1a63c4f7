#!/usr/bin/env python3
"""EXP/RESULTS.md, results.json and report.html, by evaluate_scores.py.

The notices, times and training curves come from the stamps of every directory that led to the scores.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.options import flags, labelled
from eigenvox.recipe.driver.claim import REPORTS
from eigenvox.recipe.planning.config import items
from eigenvox.recipe.step import history as run_history
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import FINAL, JobSettings, RunSettings
from eigenvox.store.files import digest, read_json, write_json
from eigenvox.tables.fusion import CHANNEL_FIGURES

Paths = tuple[Path, ...]


def main(
    checked: Annotated[Path, "the checked data, with the trials and their conditions"],
    *paths: Annotated[Path, "the score files, then the experiment directory, then the directory for this step's log"],
    run: Annotated[Path | None, "JSON that describes the run's settings and data"] = None,
    history: Annotated[Paths, "a directory whose making the report describes; may repeat"] = (),
    tables: Annotated[Paths, "a paper's tables, as in conf/tables; may repeat"] = (),
    correlations: Annotated[tuple[str, ...], "GENDER=DIRECTORY of an analysis of i-vectors; may repeat"] = (),
    angles: Annotated[tuple[str, ...], "GENDER=DIRECTORY of an analysis of subspaces; may repeat"] = (),
    calibration: Annotated[Path | None, "holds channels.json, the errors through simulated channels"] = None,
    calibrated: Annotated[bool, "whether `final` holds log-likelihood ratios"] = False,
    false_accept_rates: Annotated[
        str, "rates to give thresholds for, joined by commas"
    ] = RunSettings.false_accept_rates,
    jobs: JobSettings,
) -> Task:
    if len(paths) < 3:
        raise EigenvoxError("give one or more score files, the experiment directory, and a directory for the log")
    *scores, exp, out = paths
    analyses = {"analyses": labelled(correlations), "angles": labelled(angles)}
    directories = [directory for found in analyses.values() for directory in found.values()]
    record = run_history.record([*history, *directories], read_json(run) if run else {})
    for name, found in analyses.items():
        record[name] = {gender: read_json(directory / "analysis.json") for gender, directory in found.items()}
    if calibration and (calibration / CHANNEL_FIGURES).exists():
        record["channels"] = read_json(calibration / CHANNEL_FIGURES)
    asked = {
        "tables": tables,
        "false_accept_rate": items(false_accept_rates),
        "calibrated": FINAL if calibrated else None,
    }
    optional = {"conditions": checked / "conditions", "model2gender": checked / "enroll/spk2gender"}
    optional |= {"test_seconds": checked / "test/utt2dur", "utt2spk": checked / "test/utt2spk"}
    recordings = [checked / "enroll/wav.scp", checked / "test/wav.scp"]

    def build(work: Workspace) -> None:
        write_json(out / "run.json", record)
        present = {name: path for name, path in optional.items() if path.is_file() or any(path.glob("*"))}
        present |= {"audio": checked} if all(map(Path.exists, recordings)) else {}
        command = ["evaluate_scores.py", asked, present, {"run": out / "run.json"}, checked / "trials"]
        cost = sizes.evaluation(len(scores), sizes.trials_in((checked / "trials").stat().st_size))
        work.run([*command, *scores, exp], exp / REPORTS[0], cost)

    makes = [*(stamps.name_of(exp / name, out) for name in REPORTS), "run.json"]
    options = {"record": digest(record), "words": flags(asked), "names": [path.name for path in scores]}
    may_read = [*(path for path in optional.values() if not path.is_dir()), *sorted(checked.glob("conditions/*"))]
    return Task(out, [checked / "trials", *scores, *tables], makes, options, build, jobs, [*may_read, *recordings])


if __name__ == "__main__":
    run_step(main)
