#!/usr/bin/env python3
"""Copy a model directory, with a calibration learnt from new labelled trials. Enrolments stay valid.

First score those trials: ./run.sh --model MODEL --data DIR --exp EXP
"""

import bootstrap

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from eigenvox.backend.calibration import train_calibration
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.io.files import copy_file
from eigenvox.io.manifest import CALIBRATION, Manifest
from eigenvox.io.models import save_model
from eigenvox.io.systems import SpeechTables, read_systems
from eigenvox.io.trials import read_trials
from eigenvox.recipe.stamps import read_stamp


def main(
    model: Annotated[Path, "model directory"],
    exp: Annotated[Path, "where run.sh scored the new trials with it"],
    new_model: Annotated[Path, "directory to write"],
) -> None:
    manifest = Manifest.read(model)
    if read_stamp(exp / "scoring/published").get("settings", {}).get("scored_by") != manifest.identity:
        raise EigenvoxError(f"{exp} holds no scores of {model}: run ./run.sh --model {model} --data DIR --exp {exp}")
    if new_model.exists():
        raise EigenvoxError(f"{new_model} exists: name a new directory")
    trials = read_trials(exp / "trials")
    scores = read_systems([exp / "scores" / system for system in manifest.systems], trials)
    speech = SpeechTables(exp / "scoring/speech/models", exp / "scoring/speech/tests")
    calibration = train_calibration(scores, speech.amounts(trials), trials.is_target)
    for file in manifest.part_files(model):
        copy_file(file, new_model / file.relative_to(model))
    save_model(new_model / CALIBRATION, calibration, {})
    replace(manifest, calibrated=True).write(new_model)  # Only now is the directory a model.


if __name__ == "__main__":
    run(main)
