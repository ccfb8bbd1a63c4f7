#!/usr/bin/env python3
"""Learn the weighted sum of one or more systems' scores that is a log-likelihood ratio.

The trials' speakers must be ones that the systems were not trained on.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import Ratios, train_calibration
from eigenvox.backend.channel_calibration import Condition, train_channel_calibration
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.decisions import CLEAN, channel_entry
from eigenvox.store.files import write_json
from eigenvox.store.models import save_model
from eigenvox.tables.fusion import SpeechTables, read_evidence, read_systems
from eigenvox.tables.text import read_groups, read_table
from eigenvox.tables.trials import Trials, read_trials


def main(
    trials: Annotated[Path, "labelled trials"],
    *paths: Annotated[Path, "a score file for each system, then the calibration to write"],
    channels: Annotated[
        Path | None, "the number of each model's and test's simulated channel; it needs evidence.npy beside the scores"
    ] = None,
    channel_kinds: Annotated[Path | None, "what each numbered channel is made of, for --write-figures"] = None,
    not_in_clean_fusion: Annotated[str, "without --channels: systems to ignore, from 1, joined by commas"] = "",
    write_figures: Annotated[Path | None, "JSON with the errors through each kind of simulated channel"] = None,
    speech: SpeechTables,
) -> None:
    listed = read_trials(trials)
    scores, amounts, is_target = read_systems(paths[:-1], listed), speech.amounts(listed), listed.is_target
    is_fused = np.array([str(number) not in not_in_clean_fusion.split(",") for number in range(1, len(paths))])
    if is_target is None:
        raise EigenvoxError(f"calibration needs labelled trials, and {trials} has no labels")
    conditions, kinds = conditions_of(
        listed, read_table(channels) if channels else {}, read_groups(channel_kinds) if channel_kinds else {}
    )
    evidence = read_evidence(paths[:-1], listed) if channels else None
    if evidence is None:
        calibration: Ratios = train_calibration(scores, amounts, is_target, is_fused)
    else:
        amounts = np.zeros(len(listed)) if amounts is None else amounts
        calibration = train_channel_calibration(scores, amounts, evidence, is_target, conditions)
    if write_figures:
        ratios = calibration(scores, amounts, evidence)
        write_json(
            write_figures,
            [channel_entry(name, ratios[rows], is_target[rows]) for name, rows in kinds.items() if rows.any()],
        )
    save_model(paths[-1], calibration, {})


def conditions_of(
    trials: Trials, numbers: dict[str, str], kinds_of: dict[str, list[str]]
) -> tuple[Array, dict[str, Array]]:
    """Each trial's Condition, and for the report, which trials came through each kind of channel."""
    shared = np.array([name in numbers for name in trials.models])[trials.model_index]
    test_only = np.array([name in numbers for name in trials.tests])[trials.test_index] & ~shared
    of_models = [kinds_of.get(numbers.get(name, ""), []) for name in trials.models]
    kinds = {CLEAN: ~shared & ~test_only, "any, on the test alone": test_only} | {
        kind.replace("_", " "): np.array([kind in stages for stages in of_models])[trials.model_index]
        for kind in sorted({kind for stages in of_models for kind in stages})
    }
    return np.select([shared, test_only], [Condition.SHARED, Condition.TEST_ONLY], Condition.CLEAN), kinds


if __name__ == "__main__":
    run(main)
