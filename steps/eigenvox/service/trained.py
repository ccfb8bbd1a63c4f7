"""A model directory in memory: its systems and its calibration, which turn audio into scores."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.backend.calibration import speech_amount
from eigenvox.backend.channel_calibration import ChannelCalibration
from eigenvox.backend.channel_space import Witness
from eigenvox.backend.scoring import REJECT_SCORE, Scorer, apart_from_rejection
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.flaws import flaw_of
from eigenvox.frontend.nonspeech import find_nonspeech, muted, nonspeech_share
from eigenvox.options import from_texts
from eigenvox.settings import POOLED, SpeechOnlySettings, SystemSettings, values_of
from eigenvox.store.files import digest
from eigenvox.store.manifest import CALIBRATION, Manifest
from eigenvox.systems import system_for
from eigenvox.systems.base import Extractor, System
from eigenvox.tables.fusion import load_calibration

MOST_NONSPEECH = 0.05  # of the loud frames, where the systems take it for speech
FLAW_SECONDS = 60  # from the start of a recording
LEAST_EXPLAINED = 0.45  # of two vectors' agreement must lie among the cohort's voices, where the audio has a flaw


class Recording(NamedTuple):
    """What the systems observed of one recording, or of several of one speaker."""

    observations: list[Array]  # a stack for each system; a test has one observation in each
    speech_seconds: float  # as the first system counts them, or 0 if any system found no speech


class Enrolled(NamedTuple):
    """Speakers as scoring takes them, a row each."""

    vectors: Array  # the systems' model vectors, end to end
    speech_seconds: Array
    sketches: Array  # their scores on each cohort and their places in each channel space, which are slow to compute


class Judged(NamedTuple):
    """For each model (row) and test (column)."""

    scores: Array  # what scores/final would hold
    is_unfamiliar: Array  # The two share a channel through which the model cannot judge.
    shares_a_channel: Array  # They seem to share one. Without channel protection, this says only that they may.


class TrainedModel:
    def __init__(self, directory: Path, extractors: Sequence[Extractor] = ()) -> None:
        self.directory, self.manifest, self.extractors = directory, Manifest.read(directory), extractors
        self.settings = {
            name: from_texts(SystemSettings, self.manifest.settings[name]) for name in self.manifest.systems
        }
        self.calibration = load_calibration(directory / CALIBRATION) if self.manifest.calibrated else None
        self._systems: dict[str, list[System]] = {}

    @property
    def is_protected(self) -> bool:
        """Whether its calibration withstands a channel that both sides share."""
        return isinstance(self.calibration, ChannelCalibration)

    @property
    def has_backend(self) -> bool:
        return any("backend" in roles for genders in self.manifest.parts.values() for roles in genders.values())

    @property
    def genders(self) -> list[str]:
        """Those that have models of their own, or else only "pooled"."""
        return max(map(list, self.manifest.parts.values()), key=lambda genders: POOLED not in genders)

    @cached_property
    def state(self) -> str:
        """Unlike the identity, this changes with adaptation."""
        sums = {name: own for name, own in self.manifest.checksums.items() if name != CALIBRATION}
        return digest([self.manifest.identity, sums])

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

        @cache
        def speech(settings: SpeechOnlySettings) -> Samples:
            samples = samples_at(settings.sample_rate)
            return muted(
                samples, settings.sample_rate, find_nonspeech(samples, settings) if settings.speech_only else None
            )

        heard = [
            system.hear(speech(SpeechOnlySettings(**values_of(system.settings, SpeechOnlySettings))))
            for system in self.systems(gender)
        ]
        seconds = [own.speech_seconds for own in heard]
        return Recording([own.observation[None] for own in heard], seconds[0] if all(seconds) else 0)

    def flaws(self, samples_at: Callable[[int], Samples]) -> tuple[bool, str]:
        """For a model with no channel protection: whether it takes other sounds for speech, and any other flaw."""
        if self.is_protected or not self.calibration:
            return False, ""
        first = next(iter(self.settings.values()))
        samples, skips = samples_at(first.sample_rate), all(own.speech_only for own in self.settings.values())
        flaw = "" if self.manifest.adapted else flaw_of(samples[: FLAW_SECONDS * first.sample_rate], first.sample_rate)
        return not skips and nonspeech_share(samples, first) > MOST_NONSPEECH, flaw

    def pool(self, recordings: Sequence[Recording], gender: str) -> Recording:
        """One speaker's recordings as one."""
        by_system = zip(*(own.observations for own in recordings if own.speech_seconds), strict=True)
        pooled = [system.pool(np.concatenate(own)) for system, own in zip(self.systems(gender), by_system, strict=True)]
        return Recording(pooled, sum(own.speech_seconds for own in recordings))

    def model_vector(self, pooled: Recording, gender: str) -> Array:
        """The systems' model vectors for one speaker, end to end."""
        systems = zip(self.systems(gender), pooled.observations, strict=True)
        return np.concatenate([dict(system.models([("", own)]))[""] for system, own in systems], dtype=np.float32)

    def enrolled(self, vectors: Array, speech_seconds: Array, gender: str) -> Enrolled:
        sketches, rest = [np.empty((len(vectors), 0))], vectors
        for system in self.systems(gender):
            own, rest = np.split(rest, [system.vector_dim], axis=1)
            if system.cohort:
                sketches.append(own @ system.cohort.tests.T)
            if system.channel_space:
                sketches.append(system.channel_space.sketch(system.unit_vectors(own, are_models=True)))
        return Enrolled(vectors, speech_seconds, np.hstack(sketches, dtype=np.float32))

    def enroll(self, speakers: Sequence[Recording], gender: str) -> Enrolled:
        """From each speaker's pooled recordings."""
        vectors = np.stack([self.model_vector(own, gender) for own in speakers])
        return self.enrolled(vectors, np.array([own.speech_seconds for own in speakers]), gender)

    def judge(self, models: Enrolled, tests: Sequence[Recording], gender: str) -> Judged:
        shape = len(models.vectors), len(tests)
        judged = Judged(np.full(shape, REJECT_SCORE), np.zeros(shape, bool), np.zeros(shape, bool))
        if spoken := [column for column, test in enumerate(tests) if test.speech_seconds]:
            for matrix, own in zip(judged, self._judge(models, [tests[n] for n in spoken], gender), strict=True):
                matrix[:, spoken] = own.reshape(len(matrix), -1)
        return judged

    def _judge(self, models: Enrolled, tests: Sequence[Recording], gender: str) -> Judged:
        """With a trial's figures in one row each."""
        rows, columns = np.indices((len(models.vectors), len(tests))).reshape(2, -1)
        by_system, evidence, unexplained = [], [], np.ones(len(rows), bool)
        rest, _, sketches = models
        for number, system in enumerate(self.systems(gender)):
            made = system.tests((str(n), test.observations[number][0]) for n, test in enumerate(tests))
            vectors, cohort, space = (
                np.stack([own for _, own in made], dtype=np.float32),
                system.cohort,
                system.channel_space,
            )
            own, rest = np.split(rest, [vectors.shape[1]], axis=1)
            on_cohort, sketches = np.split(sketches, [len(cohort.tests) if cohort else 0], axis=1)
            by_system.append(Scorer(own, cohort, system.settings, on_cohort)(vectors, rows, columns))
            if space:
                sketch, sketches = np.split(sketches, [space.sketch_length], axis=1)
                evidence.append(Witness(space, system.backend, own, sketch)(vectors, rows, columns))
            elif cohort and system.cohort_is_symmetric and not number:
                unexplained = (cohort.explained(on_cohort, vectors) < LEAST_EXPLAINED * (own @ vectors.T)).ravel()
        scores, nothing = apart_from_rejection(np.column_stack(by_system)), np.zeros(len(rows), bool)
        if not (calibration := self.calibration):
            return Judged(scores[:, 0], nothing, nothing)
        seconds = models.speech_seconds[rows], np.array([test.speech_seconds for test in tests])[columns]
        amounts = np.add(*(speech_amount(own, calibration.half_worth_seconds) for own in seconds))
        if not isinstance(calibration, ChannelCalibration):
            return Judged(calibration(scores, amounts), nothing, unexplained)
        trials = amounts, np.stack(evidence, axis=1)
        return Judged(
            calibration(scores, *trials), calibration.is_unfamiliar(*trials), calibration.shares_a_channel(*trials)
        )
