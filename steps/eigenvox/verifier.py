"""Enrol, verify, identify and embed from audio files, with a model directory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.metrics import Costs
from eigenvox.io.audio import load_audio
from eigenvox.io.enrolments import Enrolment
from eigenvox.io.manifest import earlier_model
from eigenvox.settings import POOLED, DecisionSettings
from eigenvox.trained import Recording, TrainedModel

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
        self.model = TrainedModel(Path(model))
        self.directory, self.manifest = self.model.directory, self.model.manifest
        if self.manifest.input != "audio":
            raise EigenvoxError(f"{model} was trained on Kaldi's features, so it cannot take audio")

    def enroll(self, files: File | Iterable[File], channel: int = 0, gender: str = POOLED) -> Enrolment:
        """`gender` is m or f, and matters only to a gender-dependent model."""
        files = [files] if isinstance(files, str | PathLike) else list(files)
        heard = [self._hear(file, channel, gender) for file in files]
        seconds = sum(seconds for _, seconds in heard)
        if seconds < LEAST_ENROLMENT_SECONDS:
            raise EigenvoxError(
                f"an enrolment needs {LEAST_ENROLMENT_SECONDS} s of speech, and these files hold {seconds:.2f} s"
            )
        return Enrolment(self.model.model_vector(heard, gender), seconds, gender, self.manifest.identity)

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
                earlier = earlier_model(self.directory, enrolment.model_identity)
                advice = f"use {earlier}, or enrol again" if earlier else "enrol again"
                raise EigenvoxError(f"{name} was made with another model than {self.directory}: {advice}")
        threshold = _threshold(decision or DecisionSettings()) if self.model.calibration else None
        verdicts: dict[str, Verdict] = {}
        for gender in sorted({enrolment.gender for enrolment in enrolments.values()}):
            own = {name: enrolment for name, enrolment in enrolments.items() if enrolment.gender == gender}
            test = self._hear(file, channel, gender)
            models = np.stack([enrolment.vector for enrolment in own.values()])
            enrolled = np.array([enrolment.speech_seconds for enrolment in own.values()])
            scores, seconds = self.model.scores(models, enrolled, test, gender).tolist(), test.speech_seconds
            verdicts |= {name: Verdict(score, threshold, seconds) for name, score in zip(own, scores, strict=True)}
        return dict(sorted(verdicts.items(), key=lambda item: -item[1].score))

    def embed(self, file: File, channel: int = 0, gender: str = POOLED) -> Array:
        """The i-vector, or JFA's compensated supervector; those of fused systems lie end to end."""
        stats, seconds = self._hear(file, channel, gender)
        if seconds < LEAST_TEST_SECONDS:
            raise EigenvoxError(
                f"{file} holds {seconds:.2f} s of speech, and an embedding needs {LEAST_TEST_SECONDS} s"
            )
        systems = zip(self.model.systems(gender), stats, strict=True)
        return np.concatenate([system.embedding(own) for system, own in systems], dtype=np.float32)

    def _hear(self, file: File, channel: int, gender: str) -> Recording:
        return self.model.hear(cache(lambda rate: load_audio(Path(file), rate, channel)), gender)


def _threshold(decision: DecisionSettings) -> float:
    return Costs(decision.miss_cost, decision.false_accept_cost, decision.prior).threshold
