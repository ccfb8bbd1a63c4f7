#!/usr/bin/env python3
"""Copy a model directory, with a calibration learnt from new labelled trials. Enrolments stay valid.

A model with channel protection keeps it, and only the slope and the offset of its ratios change.
First score those trials: ./run.sh --model MODEL --data DIR --exp EXP
"""

import bootstrap

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from eigenvox.backend.calibration import HALF_WORTH_SECONDS, Calibration, Ratios, train_calibration
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.decisions import channel_entry
from eigenvox.recipe.step.stamps import Stamp
from eigenvox.service.trained import TrainedModel
from eigenvox.store import writers
from eigenvox.store.manifest import CALIBRATION
from eigenvox.store.models import save_model
from eigenvox.tables.fusion import SpeechTables, evidence_for, read_systems
from eigenvox.tables.trials import read_trials


def main(
    model: Annotated[Path, "model directory"],
    exp: Annotated[Path, "where run.sh scored the new trials with it"],
    new_model: Annotated[Path, "directory to write"],
) -> None:
    trained = TrainedModel(model)
    if Stamp(exp / "scoring/published").get("settings", {}).get("scored_by") != trained.state:
        raise EigenvoxError(f"{exp} holds no scores of {model}: run ./run.sh --model {model} --data DIR --exp {exp}")
    writers.require_new(new_model)
    trials, before, systems = read_trials(exp / "trials"), trained.calibration, trained.settings
    scores = read_systems([exp / "scores" / name for name in systems], trials)
    speech = SpeechTables(exp / "scoring/speech/models", exp / "scoring/speech/tests")
    is_plain = before is None or type(before) is Calibration
    amounts = speech.amounts(trials, before.half_worth_seconds if before else HALF_WORTH_SECONDS)
    if trials.is_target is None or amounts is None:
        raise EigenvoxError(f"calibration needs labelled trials, and {exp / 'trials'} has no labels")
    evidence = evidence_for(before, [exp / "scoring" / name / "scores" for name in systems], trials) if before else None
    if before and not is_plain:
        after: Ratios = before.recalibrated(scores, amounts, evidence, trials.is_target)
    else:
        is_fused = np.array([settings.in_clean_fusion for settings in systems.values()])
        after = train_calibration(scores, amounts, trials.is_target, is_fused)
    for name, calibration in {"before": before, "after": after}.items():
        if calibration:
            print(f"{name}: {summary(channel_entry(name, calibration(scores, amounts, evidence), trials.is_target))}")
    with writers.new_model(new_model) as directory:
        save_model(directory / CALIBRATION, after, {})
        replace(trained.manifest, calibrated=True).write_copy(model, directory)


def summary(figures: dict[str, Any]) -> str:
    rates = f"{figures['false_accept_rate']:.2%} false accepts and {figures['miss_rate']:.1%} misses"
    return f"{rates} at the default threshold, and a Cllr of {figures['cllr']:.3f} on these trials"


if __name__ == "__main__":
    run(main)
