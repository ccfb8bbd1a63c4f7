"""What calibration takes for a trial list: several systems' scores, and their evidence and the amounts of speech."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import HALF_WORTH_SECONDS, Calibration, Ratios, speech_amount
from eigenvox.backend.channel_calibration import ChannelCalibration
from eigenvox.backend.channel_space import Evidence
from eigenvox.backend.format_2 import GatedCalibration
from eigenvox.backend.site_calibration import SiteCalibration
from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.models import load_model
from eigenvox.tables.text import read_table
from eigenvox.tables.trials import Trials, read_scores

EVIDENCE = "evidence.npy"  # beside a system's scores
CHANNEL_KINDS = "channel2kinds"  # beside copies of audio
CHANNEL_FIGURES = "channels.json"  # beside a calibration


def load_calibration(path: Path) -> Ratios:
    return load_model(path, Calibration, ChannelCalibration, SiteCalibration, GatedCalibration).model


def evidence_for(calibration: Ratios, scores: Sequence[Path], trials: Trials) -> Array | None:
    return read_evidence(scores, trials) if calibration.is_protected else None


def read_evidence(scores: Sequence[Path], trials: Trials) -> Array:
    """(trials, systems, columns), from the file beside each system's scores."""
    evidence = np.empty((len(trials), len(scores), len(Evidence)), np.float32)
    for system, path in enumerate(file.with_name(EVIDENCE) for file in scores):
        if not path.is_file() or (columns := np.load(path)).shape != evidence[:, system].shape:
            raise EigenvoxError(
                f"channel protection needs {path} for these trials: give the scores of make_scores.py --channel-space"
            )
        evidence[:, system] = columns
    return evidence


def read_systems(paths: Sequence[Path], trials: Trials) -> Array:
    """(trials, systems)."""
    if not paths:
        raise EigenvoxError("name at least one score file, and then the output")
    return np.column_stack([read_scores(path, trials) for path in paths])


@dataclass(frozen=True)
class SpeechTables:
    model_seconds: Annotated[Path | None, "each model's seconds of speech; without both, length is ignored"] = None
    test_seconds: Annotated[Path | None, "each test's"] = None

    def amounts(self, trials: Trials, half_worth: float = HALF_WORTH_SECONDS) -> Array | None:
        if not (self.model_seconds and self.test_seconds):
            return None
        of_models, of_tests = _seconds(self.model_seconds, trials.models), _seconds(self.test_seconds, trials.tests)
        return (
            speech_amount(of_models, half_worth)[trials.model_index]
            + speech_amount(of_tests, half_worth)[trials.test_index]
        )


def _seconds(path: Path, names: list[str]) -> Array:
    table = read_table(path)
    if bad := [name for name in names if not re.fullmatch(r"[0-9]+\.?[0-9]*", table.get(name, ""))]:
        raise EigenvoxError(f"{path} gives no number of seconds for:{listing(bad)}")
    return np.array([table[name] for name in names], np.float32)
