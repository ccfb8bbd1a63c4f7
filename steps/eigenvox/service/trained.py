"""A model directory in memory: its systems and its calibration, which turn audio into scores."""

import hashlib
from collections.abc import Callable, Sequence
from copy import copy
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.backend.calibration import HALF_WORTH_SECONDS, speech_amount
from eigenvox.backend.channel_space import Witness
from eigenvox.backend.scoring import REJECT_SCORE, Scorer, apart_from_rejection
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.flaws import flaw_of
from eigenvox.frontend.nonspeech import find_nonspeech, muted, nonspeech_share
from eigenvox.options import from_texts
from eigenvox.settings import POOLED, SpeechOnlySettings, SystemSettings, values_of
from eigenvox.store.files import digest
from eigenvox.store.manifest import CALIBRATION, MANIFEST, Manifest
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
    fingerprint: int = 0  # of one recording's samples


class Enrolled(NamedTuple):
    """Speakers as scoring takes them, a row each."""

    vectors: Array  # the systems' model vectors, end to end
    speech_seconds: Array
    sketches: Array  # their scores on each cohort and their places in each channel space, which are slow to compute


class Compared(NamedTuple):
    """What the calibration reads, with a row for each model's trial with each test."""

    scores: Array
    amounts: Array
    evidence: Array
    is_unexplained: Array  # For a model with no channel protection: the sides agree in something other than a voice.


class Judged(NamedTuple):
    """For each model (row) and test (column)."""

    scores: Array  # what scores/final would hold
    is_unfamiliar: Array  # Without channel protection, this says only that the two may share a channel.


class TrainedModel:
    def __init__(self, directory: Path, extractors: Sequence[Extractor] = ()) -> None:
        self._opened = (directory / MANIFEST).read_bytes() if (directory / MANIFEST).is_file() else b""
        self.directory, self.manifest, self.extractors = directory, Manifest.read(directory), extractors
        self.settings = {
            name: from_texts(SystemSettings, self.manifest.settings[name]) for name in self.manifest.systems
        }
        self.calibration = load_calibration(directory / CALIBRATION) if self.manifest.calibrated else None
        self._systems: dict[str, list[System]] = {}

    @property
    def is_protected(self) -> bool:
        """Whether its calibration withstands a channel that both sides share."""
        return bool(self.calibration and self.calibration.is_protected)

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
        sums = {name: value for name, value in self.manifest.checksums.items() if name != CALIBRATION}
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
                system_for(settings, self.parts(name, gender), self.extractors)
                for name, settings in self.settings.items()
            ]
        return self._systems[gender]

    def open(self) -> None:
        """Read the whole model now, so that it stays the same if its directory is retrained or replaced."""
        for gender in self.genders:
            for system in self.systems(gender):
                system.open()
        if (self.directory / MANIFEST).read_bytes() != self._opened:
            raise EigenvoxError(f"{self.directory} was replaced while it was being opened: open it again")

    def with_systems(self, gender: str, systems: list[System]) -> TrainedModel:
        changed = copy(self)
        changed._systems = {gender: systems}
        return changed

    def prepare(self, samples_at: Callable[[int], Samples], gender: str) -> list[Samples]:
        """The audio for each system, with what is not speech muted. `samples_at` gives the audio at a sample rate."""

        @cache
        def speech(settings: SpeechOnlySettings) -> Samples:
            samples = samples_at(settings.sample_rate)
            return muted(
                samples, settings.sample_rate, find_nonspeech(samples, settings) if settings.speech_only else None
            )

        groups = (values_of(system.settings, SpeechOnlySettings) for system in self.systems(gender))
        return [speech(SpeechOnlySettings(**values)) for values in groups]

    def hear(self, samples_at: Callable[[int], Samples], gender: str) -> Recording:
        """Every voice in the audio."""
        return self.hear_prepared(self.prepare(samples_at, gender), gender)

    def hear_prepared(self, audio: Sequence[Samples], gender: str) -> Recording:
        heard = [system.hear(samples) for system, samples in zip(self.systems(gender), audio, strict=True)]
        observations, seconds = zip(*heard, strict=True)
        fingerprint = _fingerprint(audio[0])
        return Recording([observation[None] for observation in observations], seconds[0] * all(seconds), fingerprint)

    def flaws(self, samples_at: Callable[[int], Samples]) -> tuple[bool, str]:
        """For a model with no channel protection: whether it takes other sounds for speech, and any other flaw."""
        if self.is_protected or not self.calibration:
            return False, ""
        first = next(iter(self.settings.values()))
        samples, skips = samples_at(first.sample_rate), all(system.speech_only for system in self.settings.values())
        flaw = "" if self.manifest.adapted else flaw_of(samples[: FLAW_SECONDS * first.sample_rate], first.sample_rate)
        return not skips and nonspeech_share(samples, first) > MOST_NONSPEECH, flaw

    def pool(self, recordings: Sequence[Recording], gender: str) -> Recording:
        """One speaker's recordings as one."""
        by_system = zip(*(recording.observations for recording in recordings if recording.speech_seconds), strict=True)
        systems = zip(self.systems(gender), by_system, strict=True)
        pooled = [system.pool(np.concatenate(stacks)) for system, stacks in systems]
        return Recording(pooled, sum(recording.speech_seconds for recording in recordings))

    def model_vector(self, pooled: Recording, gender: str) -> Array:
        """The systems' model vectors for one speaker, end to end."""
        systems = zip(self.systems(gender), pooled.observations, strict=True)
        return np.concatenate([dict(system.models([("", stack)]))[""] for system, stack in systems], dtype=np.float32)

    def enrolled(self, vectors: Array, speech_seconds: Array, gender: str) -> Enrolled:
        sketches, rest = [np.empty((len(vectors), 0))], vectors
        for system in self.systems(gender):
            models, rest = np.split(rest, [system.vector_dim], axis=1)
            if system.cohort:
                sketches.append(system.for_scoring(models) @ system.cohort.tests.T)
            if system.channel_space:
                sketches.append(system.channel_space.sketch(system.unit_vectors(models, are_models=True)))
        return Enrolled(vectors, speech_seconds, np.hstack(sketches, dtype=np.float32))

    def enroll(self, speakers: Sequence[Recording], gender: str) -> Enrolled:
        """From each speaker's pooled recordings."""
        vectors = np.stack([self.model_vector(speaker, gender) for speaker in speakers])
        return self.enrolled(vectors, np.array([speaker.speech_seconds for speaker in speakers]), gender)

    def judge(self, models: Enrolled, tests: Sequence[Recording], gender: str) -> Judged:
        shape = len(models.vectors), len(tests)
        judged = Judged(np.full(shape, REJECT_SCORE), np.zeros(shape, bool))
        if spoken := [column for column, test in enumerate(tests) if test.speech_seconds]:
            for matrix, values in zip(judged, self._judge(models, [tests[n] for n in spoken], gender), strict=True):
                matrix[:, spoken] = values.reshape(len(matrix), -1)
        return judged

    def _judge(self, enrolled: Enrolled, recordings: Sequence[Recording], gender: str) -> Judged:
        scores, amounts, evidence, unexplained = self.compare(enrolled, recordings, gender)
        if not (calibration := self.calibration):
            return Judged(scores[:, 0], np.zeros(len(scores), bool))
        is_unfamiliar = calibration.is_unfamiliar(amounts, evidence) if calibration.is_protected else unexplained
        return Judged(calibration(scores, amounts, evidence), is_unfamiliar)

    def compare(self, enrolled: Enrolled, recordings: Sequence[Recording], gender: str) -> Compared:
        rows, columns = np.indices((len(enrolled.vectors), len(recordings))).reshape(2, -1)
        by_system, witnessed, unexplained = [], [], np.ones(len(rows), bool)
        rest, _, sketches = enrolled
        for number, system in enumerate(self.systems(gender)):
            tests = system.test_vectors(recording.observations[number][0] for recording in recordings)
            cohort, space = system.cohort, system.channel_space
            models, rest = np.split(rest, [tests.shape[1]], axis=1)
            on_cohort, sketches = np.split(sketches, [len(cohort.tests) if cohort else 0], axis=1)
            scorer = Scorer(system.for_scoring(models), cohort, system.settings, on_cohort)
            by_system.append(scorer(system.for_scoring(tests), rows, columns))
            if space:
                sketch, sketches = np.split(sketches, [space.sketch_length], axis=1)
                witnessed.append(Witness(space, system.backend, models, sketch)(tests, rows, columns))
            elif cohort and system.cohort_is_symmetric and not number:
                unexplained = (cohort.explained(on_cohort, tests) < LEAST_EXPLAINED * (models @ tests.T)).ravel()
        half_worth = self.calibration.half_worth_seconds if self.calibration else HALF_WORTH_SECONDS
        seconds = enrolled.speech_seconds[rows], np.array([test.speech_seconds for test in recordings])[columns]
        amounts = np.add(*(speech_amount(side, half_worth) for side in seconds))
        evidence = np.stack(witnessed, axis=1) if witnessed else np.empty((len(rows), 0))
        return Compared(apart_from_rejection(np.column_stack(by_system)), amounts, evidence, unexplained)


def _fingerprint(samples: Samples) -> int:
    total, block = hashlib.sha256(), 2**20
    for start in range(0, len(samples), block):
        total.update(np.rint(samples[start : start + block]).astype(np.int32).data)
    return int.from_bytes(total.digest()[:7])
