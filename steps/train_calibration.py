#!/usr/bin/env python3
"""Learn the weighted sum of one or more systems' scores that is a log-likelihood ratio.

The trials' speakers must be ones that the systems were not trained on.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.backend.calibration import train_calibration
from eigenvox.cli import run
from eigenvox.io.models import save_model
from eigenvox.io.systems import SpeechTables, read_systems
from eigenvox.io.trials import read_trials


def main(
    trials: Annotated[Path, "labelled trials"],
    *paths: Annotated[Path, "a score file for each system, then the calibration to write"],
    speech: SpeechTables,
) -> None:
    listed = read_trials(trials)
    calibration = train_calibration(read_systems(paths[:-1], listed), speech.amounts(listed), listed.is_target)
    log.info(f"weights of the standardised systems, of two terms for length, and the offset: {calibration.weights}")
    save_model(paths[-1], calibration, {})


if __name__ == "__main__":
    run(main)
