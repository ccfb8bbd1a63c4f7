#!/usr/bin/env python3
"""Score sets from sets.py with a model, and print a Markdown table of what `eigenvox verify` would do.

Each cell is EER % / false accepts % / misses %, at the default threshold.
"""

import json
import subprocess
from pathlib import Path
from runpy import run_path
from typing import Annotated
from unittest.mock import patch

import numpy as np
import soundfile

from eigenvox.backend import channel_calibration
from eigenvox.backend.calibration import speech_amount, train_calibration
from eigenvox.backend.channel_calibration import Condition, train_channel_calibration
from eigenvox.backend.channel_space import Evidence
from eigenvox.backend.transforms import length_normalise
from eigenvox.cli import run
from eigenvox.evaluation.decisions import channel_entry
from eigenvox.store.manifest import Manifest
from eigenvox.tables.fusion import SpeechTables, read_evidence, read_systems
from eigenvox.tables.text import invert, read_table
from eigenvox.tables.trials import read_trials
from train_calibration import conditions_of

RECIPE = Path(__file__).parents[2]
CONSTANTS = {
    "as it is": {},
    "a share of 0.25 for shared ones": {"CONDITION_SHARES": dict(zip(Condition, (0.7, 0.05, 0.25), strict=True))},
    "no share for shared channels": {"CONDITION_SHARES": dict(zip(Condition, (0.95, 0.05, 0), strict=True))},
    "none for a channel on the test alone": {"CONDITION_SHARES": dict(zip(Condition, (0.55, 0, 0.45), strict=True))},
    "a training prior of 0.5": {"TRAINING_PRIOR": 0.5},
    "no fading": {"FADING": 0},
    "no fading of the signs": {"SIGN_FADING": 0},
    "the signs fade as the scores do": {"SIGN_FADING": channel_calibration.FADING},
    "no pull toward equal weights": {"TOWARD_EQUAL": 0},
    "signs are not kept to their usual range": {"USUAL_RANGE": (0, 1)},
    "no floor in the fit": {"UNRECOGNISABLE": 0, "floored": lambda odds, *_: odds},
}
UNSEEN = {
    "no novelty": [Evidence.NOVELTY],
    "no voice share": [Evidence.VOICE_SHARE],
    "plain scores alone": [Evidence.COMPENSATED, Evidence.VOICE],
}


def cell(ratios, is_target):
    entry = channel_entry("", ratios, is_target)
    return f"{entry['eer']:.2f} / {100 * entry['false_accept_rate']:.2f} / {100 * entry['miss_rate']:.0f}"


def plain_cosine_eer(embed, data, trials):
    """As a network's own users score: whole files, and the mean of an enrolment's unit vectors."""
    files = read_table(data / "enroll/wav.scp"), read_table(data / "test/wav.scp")
    enroll, test = (
        {key: length_normalise(embed(*soundfile.read(path, dtype="float32"))) for key, path in paths.items()}
        for paths in files
    )
    members = invert(read_table(data / "enroll/utt2spk"))
    models = length_normalise(np.array([sum(enroll[key] for key in members[name]) for name in trials.models]))
    scores = models @ np.array([test[key] for key in trials.tests]).T
    return channel_entry("", scores[trials.model_index, trials.test_index], trials.is_target)["eer"]


def inputs(exp, systems, trials, prefix="", half_worth=5):
    paths = [exp / "scoring" / f"{prefix}{name}" / "scores" for name in systems]
    speech = SpeechTables(*(exp / f"scoring/{prefix}speech" / side for side in ("models", "tests")))
    return read_systems(paths, trials), speech.amounts(trials, half_worth), read_evidence(paths, trials)


def ablation(trained, systems, scored):
    """Fit the calibration again on the training run's held-out trials, with one thing changed at a time."""
    held = read_trials(trained / "plan/scoring/calibration.trials")
    conditions, _ = conditions_of(held, read_table(trained / "plan/scoring/calibration.channels"), {})
    lists = [read_trials(exp / "trials") for exp in scored]
    sets = [
        inputs(trained, systems, held, "held_out_"),
        *map(inputs, scored, [systems] * len(scored), lists, strict=True),
    ]

    def row(name, calibration, changed):
        print(
            f"| {name} |",
            *(
                f"{cell(calibration(*values), trials.is_target)} |"
                for values, trials in zip(changed[1:], lists, strict=True)
            ),
        )

    def refit(name, changed):
        row(name, train_channel_calibration(*changed[0], held.is_target, conditions), changed)

    print("\n| calibration |", *(f"{exp.name} |" for exp in scored), "\n|---|" + "---|" * len(scored))
    for name, constants in CONSTANTS.items():
        with patch.multiple(channel_calibration, **constants or {"TOWARD_EQUAL": channel_calibration.TOWARD_EQUAL}):
            refit(name, sets)
    for name, columns in UNSEEN.items():
        refit(name, [(*rest, evidence * ~np.isin(range(len(Evidence)), columns)) for *rest, evidence in sets])
    refit(
        "no amount of speech",
        [(scores, 0 * amounts + speech_amount(np.float32(10)), evidence) for scores, amounts, evidence in sets],
    )
    clean = conditions == Condition.CLEAN
    row("no protection", train_calibration(sets[0][0][clean], sets[0][1][clean], held.is_target[clean]), sets)


def main(
    model: Annotated[Path, "model directory"],
    out: Annotated[Path, "gets an experiment for each set"],
    *sets: Annotated[Path, "data directories"],
    extractor: Annotated[Path | None, "the extractor that the model was trained with"] = None,
    peer: Annotated[Path | None, "an extractor whose plain cosine gets a column"] = None,
    ablate: Annotated[bool, "also change the calibration in turn; the model must be in its experiment"] = False,
) -> None:
    systems = Manifest.read(model).systems
    embed = peer and run_path(str(peer))["embed"]
    print("| set | peer's EER % | best system's EER % | final |\n|---|---|---|---|")
    for data in sets:
        options = [
            "--model",
            model,
            "--data",
            data,
            "--exp",
            out / data.name,
            *(["--extractor", extractor] if extractor else []),
        ]
        subprocess.run([RECIPE / "run.sh", *options], check=True, stdout=subprocess.DEVNULL)
        results = json.loads((out / data.name / "results.json").read_text())["systems"]
        trials = read_trials(out / data.name / "trials")
        final = cell(read_systems([out / data.name / "scores/final"], trials)[:, 0], trials.is_target)
        best = min(results[name]["eer"] for name in systems)
        cosine = f"{plain_cosine_eer(embed, data, trials):.2f}" if embed else ""
        print(f"| {data.name} | {cosine} | {best:.2f} | {final} |", flush=True)
    if ablate:
        ablation(model.parent, systems, [out / data.name for data in sets])


if __name__ == "__main__":
    run(main)
