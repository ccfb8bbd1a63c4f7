"""A model directory in memory: its systems and its calibration, which turn audio into scores."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.backend.calibration import Calibration, speech_amount
from eigenvox.backend.scoring import REJECT_SCORE, Scorer, apart_from_rejection
from eigenvox.errors import EigenvoxError
from eigenvox.io.manifest import CALIBRATION, Manifest
from eigenvox.io.models import load_model
from eigenvox.options import from_texts
from eigenvox.settings import POOLED, SystemSettings
from eigenvox.systems import system_for
from eigenvox.systems.base import Extractor, System


class Recording(NamedTuple):
    """What the systems observed of one recording, or of several of one speaker."""

    observations: list[Array]  # a stack for each system; a test has one observation in each
    speech_seconds: float  # as the first system counts them, or 0 if any system found no speech


class TrainedModel:
    def __init__(self, directory: Path, extractors: Sequence[Extractor] = ()) -> None:
        self.directory, self.manifest, self.extractors = directory, Manifest.read(directory), extractors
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
            self._systems[gender] = [
                system_for(own, self.parts(name, gender), self.extractors) for name, own in self.settings.items()
            ]
        return self._systems[gender]

    def hear(self, samples_at: Callable[[int], Samples], gender: str) -> Recording:
        """`samples_at` gives the audio at a sample rate."""
        heard = [system.hear(samples_at(system.settings.sample_rate)) for system in self.systems(gender)]
        seconds = [own.speech_seconds for own in heard]
        return Recording([own.observation[None] for own in heard], seconds[0] if all(seconds) else 0)

    def pool(self, recordings: Sequence[Recording], gender: str) -> Recording:
        """One speaker's recordings as one."""
        by_system = zip(*(own.observations for own in recordings if own.speech_seconds), strict=True)
        pooled = [system.pool(np.concatenate(own)) for system, own in zip(self.systems(gender), by_system, strict=True)]
        return Recording(pooled, sum(own.speech_seconds for own in recordings))

    def model_vector(self, pooled: Recording, gender: str) -> Array:
        """The systems' model vectors for one speaker, end to end."""
        systems = zip(self.systems(gender), pooled.observations, strict=True)
        return np.concatenate([dict(system.models([("", own)]))[""] for system, own in systems], dtype=np.float32)

    def scores(self, models: Array, model_seconds: Array, tests: Sequence[Recording], gender: str) -> Array:
        """What scores/final would hold for each model (row) and each test (column)."""
        matrix = np.full((len(models), len(tests)), REJECT_SCORE)
        if not (spoken := [column for column, test in enumerate(tests) if test.speech_seconds]):
            return matrix
        rows, columns = np.indices((len(models), len(spoken))).reshape(2, -1)
        by_system = []
        for number, system in enumerate(self.systems(gender)):
            made = system.tests((str(column), tests[column].observations[number][0]) for column in spoken)
            vectors = np.stack([vector for _, vector in made], dtype=np.float32)
            own, models = np.split(models, [vectors.shape[1]], axis=1)
            by_system.append(Scorer(own, system.cohort, system.settings)(vectors, rows, columns))
        scores = apart_from_rejection(np.column_stack(by_system))
        test_seconds = np.array([tests[column].speech_seconds for column in spoken])
        if self.calibration:
            sides = (
                speech_amount(own, self.calibration.half_worth_seconds)
                for own in (model_seconds[rows], test_seconds[columns])
            )
            scores = self.calibration(scores, np.add(*sides))[:, None]
        matrix[:, spoken] = scores[:, 0].reshape(len(models), -1)
        return matrix
