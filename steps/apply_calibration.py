#!/usr/bin/env python3
"""Fuse one or more systems' scores into log-likelihood ratios."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.tables.fusion import SpeechTables, evidence_for, load_calibration, read_systems
from eigenvox.tables.trials import read_trials, write_scores


def main(
    calibration: Annotated[Path, "from train_calibration.py"],
    trials: Annotated[Path, "trial list"],
    *paths: Annotated[Path, "the systems' score files, in the order of training, then the file to write"],
    speech: SpeechTables,
) -> None:
    listed = read_trials(trials)
    model = load_calibration(calibration)
    evidence = evidence_for(model, paths[:-1], listed)
    ratios = model(read_systems(paths[:-1], listed), speech.amounts(listed, model.half_worth_seconds), evidence)
    write_scores(paths[-1], listed, ratios)


if __name__ == "__main__":
    run(main)
