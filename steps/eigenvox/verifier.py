"""Enrol, verify, identify and embed from audio files, with a model directory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.calibration import Calibration, speech_amount
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.metrics import Costs
from eigenvox.io.audio import load_file
from eigenvox.io.enrolments import Enrolment
from eigenvox.io.manifest import CALIBRATION, Manifest
from eigenvox.io.models import load_model
from eigenvox.loaded import LoadedSystem
from eigenvox.recipe.config import system_settings
from eigenvox.settings import POOLED, DecisionSettings

LEAST_ENROLMENT_SECONDS = 1.0
LEAST_TEST_SECONDS = 0.5

File = str | PathLike[str]


@dataclass(frozen=True)
class Verdict:
    score: float  # a natural-log likelihood ratio, if the model is calibrated
    threshold: float | None  # None if it is not, and then nothing is accepted
    speech_seconds: float

    @property
    def enough_speech(self) -> bool:
        return self.speech_seconds >= LEAST_TEST_SECONDS

    @property
    def accepted(self) -> bool:
        return self.enough_speech and self.threshold is not None and self.score >= self.threshold

    def __bool__(self) -> bool:
        """So that `if verifier.verify(...)` cannot let everyone in."""
        return self.accepted


class Verifier:
    """`channel` counts from 1. With 0, a file's channels must not differ."""

    def __init__(self, model: File) -> None:
        self.directory = Path(model)
        self.manifest = Manifest.read(self.directory)
        if self.manifest.input != "audio":
            raise EigenvoxError(f"{model} was trained on Kaldi's features, so it cannot take audio")
        self.calibration = (
            load_model(self.directory / CALIBRATION, Calibration).model if self.manifest.calibrated else None
        )
        self._loaded: dict[str, list[LoadedSystem]] = {}

    def enroll(self, files: File | Iterable[File], channel: int = 0, gender: str = POOLED) -> Enrolment:
        """`gender` is m or f, and matters only to a gender-dependent model."""
        files = [files] if isinstance(files, str | PathLike) else list(files)
        heard = [self._hear(file, channel, gender) for file in files]
        seconds = sum(seconds for _, seconds in heard)
        if seconds < LEAST_ENROLMENT_SECONDS:
            raise EigenvoxError(
                f"an enrolment needs {LEAST_ENROLMENT_SECONDS} s of speech, and these files hold {seconds:.2f} s"
            )
        by_system = zip(*(stats for stats, seconds in heard if seconds), strict=True)
        vectors = [system.model_vector(stats) for system, stats in zip(self._systems(gender), by_system, strict=True)]
        return Enrolment(np.concatenate(vectors, dtype=np.float32), seconds, gender, self.manifest.identity)

    def verify(
        self, enrolment: Enrolment, file: File, channel: int = 0, decision: DecisionSettings | None = None
    ) -> Verdict:
        return self.identify({"the enrolment": enrolment}, file, channel, decision)["the enrolment"]

    def identify(
        self,
        enrolments: Mapping[str, Enrolment],
        file: File,
        channel: int = 0,
        decision: DecisionSettings | None = None,
    ) -> dict[str, Verdict]:
        """A verdict on each enrolment, the best first. The speaker may be none of them."""
        for name, enrolment in enrolments.items():
            if enrolment.model_identity != self.manifest.identity:
                raise EigenvoxError(f"{name} was made with another model than {self.directory}: enrol again")
        threshold = _threshold(decision or DecisionSettings()) if self.calibration else None
        verdicts: dict[str, Verdict] = {}
        for gender in sorted({enrolment.gender for enrolment in enrolments.values()}):
            own = {name: enrolment for name, enrolment in enrolments.items() if enrolment.gender == gender}
            stats, seconds = self._hear(file, channel, gender)
            scores = self._scores(list(own.values()), stats, seconds) if seconds else [REJECT_SCORE] * len(own)
            verdicts |= {name: Verdict(score, threshold, seconds) for name, score in zip(own, scores, strict=True)}
        return dict(sorted(verdicts.items(), key=lambda item: -item[1].score))

    def embed(self, file: File, channel: int = 0, gender: str = POOLED) -> Array:
        """The i-vector, or JFA's compensated supervector; those of fused systems lie end to end."""
        stats, seconds = self._hear(file, channel, gender)
        if seconds < LEAST_TEST_SECONDS:
            raise EigenvoxError(
                f"{file} holds {seconds:.2f} s of speech, and an embedding needs {LEAST_TEST_SECONDS} s"
            )
        systems = zip(self._systems(gender), stats, strict=True)
        return np.concatenate([system.embedding(own) for system, own in systems], dtype=np.float32)

    def _scores(self, enrolments: list[Enrolment], stats: list[Array], seconds: float) -> list[float]:
        models = np.stack([enrolment.vector for enrolment in enrolments])
        columns = []
        for system, own in zip(self._systems(enrolments[0].gender), stats, strict=True):
            test = system.test_vector(own)
            columns.append(system.scores(models[:, : len(test)], test))
            models = models[:, len(test) :]
        scores = np.maximum(np.column_stack(columns), REJECT_SCORE + 1)
        enrolled = np.array([enrolment.speech_seconds for enrolment in enrolments])
        amounts = speech_amount(enrolled) + speech_amount(np.array(seconds))
        return list((self.calibration(scores, amounts) if self.calibration else scores[:, 0]).tolist())

    def _hear(self, file: File, channel: int, gender: str) -> tuple[list[Array], float]:
        """Each system's statistics, and the seconds of speech that the first found; 0 if any found none."""
        samples_at = cache(lambda rate: load_file(Path(file), rate, channel))
        stats, seconds = [], []
        for system in self._systems(gender):
            frames = system.front_end(samples_at(system.settings.sample_rate)).frames
            stats.append(system.statistics(frames))
            seconds.append(len(frames) * system.settings.frame_shift / 1000)
        return stats, seconds[0] if all(seconds) else 0

    def _systems(self, gender: str) -> list[LoadedSystem]:
        if gender not in self._loaded:
            self._loaded[gender] = [self._load(name, gender) for name in self.manifest.settings]
        return self._loaded[gender]

    def _load(self, name: str, gender: str) -> LoadedSystem:
        partitions = self.manifest.parts[name]
        parts = partitions.get(POOLED) or partitions.get(gender)
        if not parts:
            raise EigenvoxError(f"{self.directory} is gender-dependent: give --gender {' or '.join(partitions)}")
        paths = {role: self.directory / folder for role, folder in parts.items()}
        return LoadedSystem(system_settings(self.manifest.settings[name]), paths)


def _threshold(decision: DecisionSettings) -> float:
    return Costs(decision.miss_cost, decision.false_accept_cost, decision.prior).threshold
