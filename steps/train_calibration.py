#!/usr/bin/env python3
"""Learn the weighted sum of one or more systems' scores that is a log-likelihood ratio.

The trials' speakers must be ones that the systems were not trained on.
"""

import bootstrap

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.backend.calibration import Calibration, train_calibration
from eigenvox.backend.channel_calibration import Condition, train_channel_calibration
from eigenvox.cli import run
from eigenvox.evaluation.decisions import channel_entry
from eigenvox.frontend.channels import STAGES, Channel, low_pass, telephone
from eigenvox.store.files import write_json
from eigenvox.store.models import save_model
from eigenvox.tables.fusion import SpeechTables, read_evidence, read_systems
from eigenvox.tables.text import read_table
from eigenvox.tables.trials import Trials, read_trials


def main(
    trials: Annotated[Path, "labelled trials"],
    *paths: Annotated[Path, "a score file for each system, then the calibration to write"],
    channels: Annotated[
        Path | None, "the number of each model's and test's simulated channel; it needs evidence.npy beside the scores"
    ] = None,
    not_in_clean_fusion: Annotated[str, "numbers, from 1, of systems that clean trials ignore, joined by commas"] = "",
    write_figures: Annotated[Path | None, "JSON with the errors through each kind of simulated channel"] = None,
    speech: SpeechTables,
) -> None:
    listed = read_trials(trials)
    scores, amounts, is_target = read_systems(paths[:-1], listed), speech.amounts(listed), listed.is_target
    is_fused = np.array([str(number) not in not_in_clean_fusion.split(",") for number in range(1, len(paths))])
    is_fused |= not is_fused.any()
    if channels and is_target is not None:
        amounts, evidence = np.zeros(len(listed)) if amounts is None else amounts, read_evidence(paths[:-1], listed)
        conditions, kinds = conditions_of(listed, read_table(channels))
        calibration: Calibration = train_channel_calibration(scores, amounts, evidence, is_target, conditions, is_fused)
        ratios = calibration(scores, amounts, evidence)
        figures = [channel_entry(name, ratios[rows], is_target[rows]) for name, rows in kinds.items() if rows.any()]
    else:
        calibration, figures = train_calibration(scores, amounts, is_target, is_fused), []
    log.info(f"weights of the standardised systems, of two terms for length, and the offset: {calibration.weights}")
    if write_figures:
        write_json(write_figures, figures)
    save_model(paths[-1], calibration, {})


def conditions_of(trials: Trials, numbers: dict[str, str]) -> tuple[Array, dict[str, Array]]:
    """Each trial's Condition, and for the report, which trials came through each kind of channel."""
    of_models, of_tests = (
        [Channel(int(numbers[name])) if name in numbers else None for name in side]
        for side in (trials.models, trials.tests)
    )

    def where(holds: Callable[[Channel], bool]) -> Array:
        return np.array([bool(own and holds(own)) for own in of_models])[trials.model_index]

    shared, narrowband = where(bool), where(lambda channel: channel.is_narrowband)
    test_only = np.array(list(map(bool, of_tests)))[trials.test_index] & ~shared
    labels = [Condition.SHARED_NARROWBAND, Condition.SHARED, Condition.TEST_ONLY]
    kinds = {"none": ~shared & ~test_only, "any, on the test alone": test_only}
    kinds |= {
        stage.__name__.replace("_", " "): where(lambda channel, stage=stage: stage in channel.stages)  # type: ignore[misc]
        for stage in (telephone, low_pass, *STAGES)
    }
    return np.select([narrowband, shared, test_only], labels, Condition.CLEAN), kinds


if __name__ == "__main__":
    run(main)
