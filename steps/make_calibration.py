#!/usr/bin/env python3
"""Learn to fuse systems' scores into log-likelihood ratios (calibration.npz), or with --apply, fuse them (scores)."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.recipe.step.loops import Command
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.store.manifest import CALIBRATION
from eigenvox.tables.fusion import (
    CHANNEL_FIGURES,
    CHANNEL_KINDS,
    EVIDENCE,
    SpeechTables,
    evidence_for,
    load_calibration,
    read_systems,
)
from eigenvox.tables.trials import read_trials, write_scores


def main(
    trials: Annotated[Path, "the trial list"],
    speech: Annotated[Path, "the output of count_speech.py"],
    *directories: Annotated[Path, "the directory of each system's scores, then the directory to write"],
    apply: Annotated[Path | None, "a trained calibration, or its directory"] = None,
    channels: Annotated[Path | None, "the number of each model's and test's simulated channel"] = None,
    copies: Annotated[Path | None, "the output of make_copies.py for those tests, which names their channels"] = None,
    not_in_clean_fusion: Annotated[str, "without --channels: systems to ignore, from 1, joined by commas"] = "",
    jobs: JobSettings,
) -> Task:
    *systems, out = directories
    scores, calibration = [table_in(system, "scores") for system in systems], apply and table_in(apply, CALIBRATION)
    seconds = {"model_seconds": speech / "models", "test_seconds": speech / "tests"}
    options = {"not_in_clean_fusion": not_in_clean_fusion}
    tables = {"channels": channels, "channel_kinds": copies and table_in(copies, CHANNEL_KINDS)}
    training = options | tables | {"write_figures": out / CHANNEL_FIGURES}
    program: Command = [job, calibration] if apply else ["train_calibration.py", training]
    output = "scores" if apply else CALIBRATION

    def build(work: Workspace) -> None:
        cost = sizes.fusion(len(scores), sizes.trials_in(trials.stat().st_size))
        work.run([*program, seconds, trials, *scores, out / output], out / output, cost)

    reads = [trials, *seconds.values(), *scores, calibration, *tables.values()]
    evidence = [path.with_name(EVIDENCE) for path in scores]
    return Task(out, reads, [output, CHANNEL_FIGURES], options, build, jobs, evidence)


def job(calibration: Path, trials: Path, *paths: Path, speech: SpeechTables) -> None:
    """`paths` are the systems' score files, in the order of training, and then the file of ratios to write."""
    listed = read_trials(trials)
    model = load_calibration(calibration)
    evidence = evidence_for(model, paths[:-1], listed)
    ratios = model(read_systems(paths[:-1], listed), speech.amounts(listed, model.half_worth_seconds), evidence)
    write_scores(paths[-1], listed, ratios)


if __name__ == "__main__":
    run_step(main, job)
