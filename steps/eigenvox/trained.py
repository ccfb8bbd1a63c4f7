"""A model directory in memory: its systems and its calibration, which turn audio into scores."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import Calibration, speech_amount
from eigenvox.backend.scoring import REJECT_SCORE, Scorer
from eigenvox.errors import EigenvoxError
from eigenvox.io.manifest import CALIBRATION, Manifest
from eigenvox.io.models import load_model
from eigenvox.options import from_texts
from eigenvox.settings import POOLED, SystemSettings
from eigenvox.systems import system_for
from eigenvox.systems.base import System


class Recording(NamedTuple):
    observations: list[Array]  # one for each system
    speech_seconds: float  # as the first system counts them, or 0 if any system found no speech


class TrainedModel:
    def __init__(self, directory: Path) -> None:
        self.directory, self.manifest = directory, Manifest.read(directory)
        self.settings = {
            name: from_texts(SystemSettings, self.manifest.settings[name]) for name in self.manifest.systems
        }
        self.calibration = load_model(directory / CALIBRATION, Calibration).model if self.manifest.calibrated else None
        self._systems: dict[str, list[System]] = {}

    def parts(self, system: str, gender: str) -> dict[str, Path]:
        genders = self.manifest.parts[system]
        folders = genders.get(POOLED) or genders.get(gender)
        if not folders:
            raise EigenvoxError(
                f"{self.directory} is gender-dependent: give --gender {' or '.join(genders)}, "
                "or for run.sh, every model's gender in enroll/spk2gender"
            )
        return {role: self.directory / folder for role, folder in folders.items()}

    def systems(self, gender: str) -> list[System]:
        if gender not in self._systems:
            self._systems[gender] = [system_for(own, self.parts(name, gender)) for name, own in self.settings.items()]
        return self._systems[gender]

    def hear(self, samples_at: Callable[[int], Array], gender: str) -> Recording:
        """`samples_at` gives the audio at a sample rate."""
        heard = [system.hear(samples_at(system.settings.sample_rate)) for system in self.systems(gender)]
        seconds = [own.speech_seconds for own in heard]
        return Recording([own.observation for own in heard], seconds[0] if all(seconds) else 0)

    def model_vector(self, recordings: Sequence[Recording], gender: str) -> Array:
        """The systems' model vectors for one speaker, end to end."""
        by_system = zip(*(own.observations for own in recordings if own.speech_seconds), strict=True)
        systems = zip(self.systems(gender), by_system, strict=True)
        return np.concatenate([dict(system.models([("", own)]))[""] for system, own in systems], dtype=np.float32)

    def scores(self, models: Array, model_seconds: Array, test: Recording, gender: str) -> Array:
        """What scores/final holds for this test against each row of `models`."""
        if not test.speech_seconds:
            return np.full(len(models), REJECT_SCORE)
        rows, columns = np.arange(len(models)), []
        for system, observation in zip(self.systems(gender), test.observations, strict=True):
            vector = dict(system.tests([("", observation)]))[""].astype(np.float32)
            own, models = np.split(models, [len(vector)], axis=1)
            columns.append(Scorer(own, system.cohort, system.settings)(vector[None], rows, 0 * rows))
        scores = np.maximum(np.column_stack(columns), REJECT_SCORE + 1)
        amounts = speech_amount(model_seconds) + speech_amount(np.array(test.speech_seconds))
        return self.calibration(scores, amounts) if self.calibration else scores[:, 0]
