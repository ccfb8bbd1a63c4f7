#!/usr/bin/env python3
"""Copy a model directory, with a calibration learnt from new labelled trials. Enrolments stay valid.

A model with channel protection keeps it, and only the slope and the offset of its ratios change.
First score those trials: ./run.sh --model MODEL --data DIR --exp EXP
"""

import bootstrap

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from eigenvox.backend.calibration import Calibration, train_calibration
from eigenvox.backend.channel_calibration import ChannelCalibration
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.decisions import channel_entry
from eigenvox.recipe.step.stamps import read_stamp
from eigenvox.store.files import copy_file
from eigenvox.store.manifest import CALIBRATION, Manifest
from eigenvox.store.models import save_model
from eigenvox.tables.fusion import SpeechTables, load_calibration, read_evidence, read_systems
from eigenvox.tables.trials import read_trials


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
    paths = [exp / "scoring" / system / "scores" for system in manifest.systems]
    scores = read_systems([exp / "scores" / system for system in manifest.systems], trials)
    amounts = SpeechTables(exp / "scoring/speech/models", exp / "scoring/speech/tests").amounts(trials)
    if trials.is_target is None or amounts is None:
        raise EigenvoxError(f"calibration needs labelled trials, and {exp / 'trials'} has no labels")
    before = load_calibration(model / CALIBRATION) if manifest.calibrated else None
    evidence = read_evidence(paths, trials) if isinstance(before, ChannelCalibration) else None
    if isinstance(before, ChannelCalibration) and evidence is not None:
        calibration: Calibration = before.recalibrated(scores, amounts, evidence, trials.is_target)
    else:
        calibration = train_calibration(scores, amounts, trials.is_target)
    for name, own in {"before": before, "after": calibration}.items():
        if own:
            figures = channel_entry(name, own(scores, amounts, evidence), trials.is_target)
            print(f"{name}: {summary(figures)}")
    for file in manifest.part_files(model):
        copy_file(file, new_model / file.relative_to(model))
    save_model(new_model / CALIBRATION, calibration, {})
    replace(manifest, calibrated=True).write(new_model)  # Only now is the directory a model.


def summary(figures: dict[str, Any]) -> str:
    rates = f"{figures['false_accept_rate']:.2%} false accepts and {figures['miss_rate']:.1%} misses"
    return f"{rates} at the default threshold, and a Cllr of {figures['cllr']:.3f} on these trials"


if __name__ == "__main__":
    run(main)
