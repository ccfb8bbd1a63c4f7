"""The Python API: enrol, verify, identify, find, embed and adapt from audio, with a model directory."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.audio.reading import Audio, open_audio
from eigenvox.audio.recordings import name_of
from eigenvox.errors import EigenvoxError, EigenvoxWarning
from eigenvox.service.adaptation import Adapted, adapt, spread_over
from eigenvox.service.decision import (
    FLAWED,
    LEAST_TEST_SECONDS,
    NOT_SPEECH,
    OFF_SITE,
    RETRAIN,
    SHARED,
    UNFAMILIAR,
    Threshold,
    Verdict,
    choose_threshold,
)
from eigenvox.service.trained import Enrolled, Recording, TrainedModel
from eigenvox.service.turns import Turn, find_turns
from eigenvox.settings import POOLED, DecisionSettings
from eigenvox.store.enrolments import Enrolment
from eigenvox.store.manifest import earlier_model
from eigenvox.systems.base import Extractor

LEAST_ENROLMENT_SECONDS = 1.0
# A recording is the odd one out if it scores against the others as nine in ten held-out impostors do.
ODD_RATE = 0.1
ODD_RATIOS = (-3, 0)  # bounds on that limit, for a model with few held-out trials or none


class Verifier:
    """One instance is safe to share between threads.

    Audio is a path, bytes, a binary file object, or (samples, rate) as soundfile.read gives them. `channel` counts
    from 1, and is needed only where a file's channels hold different sound.
    """

    def __init__(self, model: str | PathLike[str], extractor: Extractor | str | Sequence[Extractor | str] = ()) -> None:
        """`extractor` is for a model trained with method=extractor: the Python file, or its `embed` function."""
        given = [extractor] if isinstance(extractor, str | Path) or callable(extractor) else extractor
        self.model = TrainedModel(Path(model), [Path(own) if isinstance(own, str) else own for own in given])
        self.directory, self.manifest = self.model.directory, self.model.manifest
        if self.manifest.input != "audio":
            raise EigenvoxError(
                f"{model} was trained on {self.manifest.input}, so it cannot take audio. Score with run.sh --model."
            )

    def enroll(
        self, files: Audio | Iterable[Audio], channel: int = 0, gender: str = POOLED, add_to: Enrolment | None = None
    ) -> Enrolment:
        """`gender` is m or f, and matters only to a gender-dependent model. `add_to` is an earlier enrolment.

        It warns, with EigenvoxWarning, if the recordings do not sound like one person.
        """
        recordings = _recordings(files)
        gender = add_to.gender if add_to and gender == POOLED else gender
        names = [
            name if (name := name_of(audio)) != "input" else f"recording {number}"
            for number, audio in enumerate(recordings, 1)
        ]
        heard = [self.hear(audio, channel, gender) for audio in recordings]
        return self.enroll_heard(list(zip(names, heard, strict=True)), gender, add_to)

    def enroll_heard(
        self, heard: Sequence[tuple[str, Recording]], gender: str, add_to: Enrolment | None = None
    ) -> Enrolment:
        """From recordings that `hear` has observed, each with its name."""
        if add_to:
            self._require_ours("the enrolment", add_to)
            if add_to.gender != gender:
                raise EigenvoxError(f"the enrolment was made for the gender {add_to.gender}: leave out --gender")
        earlier = [Recording(add_to.observations, add_to.speech_seconds)] if add_to else []
        spoken = [*earlier, *(own for _, own in heard if own.speech_seconds)]
        if (seconds := sum(own.speech_seconds for own in spoken)) < LEAST_ENROLMENT_SECONDS:
            raise EigenvoxError(
                f"an enrolment needs {LEAST_ENROLMENT_SECONDS} s of speech, and these files hold {seconds:.2f} s"
            )
        self._warn_of_odd_ones(heard, earlier, gender)
        pooled = self.model.pool(spoken, gender)
        enrolled = self.model.enroll([pooled], gender)
        made = Enrolment.of(enrolled.vectors[0], seconds, gender, self.manifest.identity, pooled.observations)
        return replace(made, sketch=enrolled.sketches[0], model_state=self.model.state)

    def verify(
        self, enrolment: Enrolment, file: Audio, channel: int = 0, decision: DecisionSettings | None = None
    ) -> Verdict:
        return self.identify({"the enrolment": enrolment}, file, channel, decision)["the enrolment"]

    def identify(
        self,
        enrolments: Mapping[str, Enrolment],
        file: Audio,
        channel: int = 0,
        decision: DecisionSettings | None = None,
    ) -> dict[str, Verdict]:
        """A verdict on each enrolment, the best first. If none is accepted, the speaker is none of them."""
        groups, threshold = self._by_gender(enrolments), self.threshold(decision, len(enrolments)).value
        verdicts: dict[str, Verdict] = {}
        with open_audio(file, channel) as sound:
            for gender, own in groups.items():
                test = self.model.hear(sound.stored, gender)
                judged = self.model.judge(self._enrolled(own.values(), gender), [test], gender)
                flaws = self.model.flaws(sound.stored)
                for name, score, *signs in zip(own, *(matrix[:, 0].tolist() for matrix in judged), strict=True):
                    verdicts[name] = Verdict(score, threshold, test.speech_seconds, *self._remarks(*flaws, *signs))
        return dict(sorted(verdicts.items(), key=lambda item: -item[1].score))

    def find(
        self,
        enrolments: Mapping[str, Enrolment],
        file: Audio,
        channel: int = 0,
        decision: DecisionSettings | None = None,
    ) -> list[Turn]:
        """Where the enrolled speakers talk in a long recording, in order of time."""
        groups, threshold = self._by_gender(enrolments), self.threshold(decision, len(enrolments)).value
        if not self.model.calibration or threshold is None:
            raise EigenvoxError(
                f"finding speakers needs a calibrated model: train {self.directory} with --calibrate true"
            )
        models = {gender: self._enrolled(own.values(), gender) for gender, own in groups.items()}
        with open_audio(file, channel) as sound:
            flaw = self.model.flaws(sound.stored)[1]

            def scores(spans: Sequence[tuple[float, float]]) -> Array:
                rows = []
                for gender, own in models.items():
                    tests = [self.model.hear(sound.part(*span), gender) for span in spans]
                    too_short = np.array([test.speech_seconds < LEAST_TEST_SECONDS for test in tests])
                    judged = self.model.judge(own, tests, gender)
                    is_doubted = judged.is_unfamiliar | (judged.shares_a_channel & bool(flaw))
                    rows.append(np.where(too_short | is_doubted, np.nan, judged.scores))
                return np.vstack(rows)

            return find_turns(scores, [name for own in groups.values() for name in own], sound.seconds, threshold)

    def embed(self, file: Audio, channel: int = 0, gender: str = POOLED) -> Array:
        """The i-vector, JFA's compensated supervector, or the extractor's vector. Fused systems' lie end to end."""
        observations, seconds = self.hear(file, channel, gender)
        if seconds < LEAST_TEST_SECONDS:
            raise EigenvoxError(
                f"{name_of(file)} holds {seconds:.2f} s of speech, and an embedding needs {LEAST_TEST_SECONDS} s"
            )
        systems = zip(self.model.systems(gender), observations, strict=True)
        return np.concatenate([system.embedding(own[0]) for system, own in systems], dtype=np.float32)

    def adapt(self, new_model: str | PathLike[str], files: Iterable[Audio], channel: int = 0) -> Adapted:
        """Write a model that suits the site where these unlabelled recordings were made. Enrolments stay valid."""

        def opened() -> Iterator[Callable[[int], Samples]]:
            for file in spread_over(_recordings(files)):
                with open_audio(file, channel) as sound:
                    yield sound.stored

        return adapt(self.model, Path(new_model), opened())

    def threshold(self, decision: DecisionSettings | None = None, enrolments: int = 1) -> Threshold:
        return choose_threshold(decision or DecisionSettings(), self.model.calibration, enrolments)

    def hear(self, audio: Audio, channel: int = 0, gender: str = POOLED) -> Recording:
        with open_audio(audio, channel) as sound:
            return self.model.hear(sound.stored, gender)

    def _enrolled(self, enrolments: Iterable[Enrolment], gender: str) -> Enrolled:
        enrolments = list(enrolments)
        seconds = np.array([own.speech_seconds for own in enrolments])
        sketches = [own.sketch for own in enrolments if own.model_state == self.model.state]
        if len(sketches) == len(enrolments):
            return Enrolled(np.stack([own.vector for own in enrolments]), seconds, np.array(sketches))
        return self.model.enrolled(np.stack([self._vector(own) for own in enrolments]), seconds, gender)

    def _vector(self, enrolment: Enrolment) -> Array:
        """Adaptation changes PLDA, and with it the vector of an enrolment that was made before or after."""
        is_stale = enrolment.model_state != self.model.state if enrolment.model_state else self.manifest.adapted
        if not (is_stale and self.model.has_backend):
            return enrolment.vector
        return self.model.model_vector(Recording(enrolment.observations, enrolment.speech_seconds), enrolment.gender)

    def _remarks(self, is_swayed: bool, flaw: str, is_unfamiliar: bool, shares_a_channel: bool) -> tuple[str, str]:
        """A verdict's doubt and its advice."""
        if self.model.is_protected:
            doubt = OFF_SITE if self.manifest.adapted else UNFAMILIAR
            return (doubt, "") if is_unfamiliar else ("", SHARED * shares_a_channel)
        if is_swayed or (flaw and shares_a_channel):
            return NOT_SPEECH if is_swayed else FLAWED.format(flaw), ""
        return "", RETRAIN * bool(self.model.calibration)

    def _by_gender(self, enrolments: Mapping[str, Enrolment]) -> dict[str, dict[str, Enrolment]]:
        if not isinstance(enrolments, Mapping) or not enrolments:
            raise EigenvoxError("give one or more enrolments, as a dictionary by name")
        groups: dict[str, dict[str, Enrolment]] = {}
        for name, enrolment in enrolments.items():
            self._require_ours(name, enrolment)
            groups.setdefault(enrolment.gender, {})[name] = enrolment
        return groups

    def _require_ours(self, name: str, enrolment: Enrolment) -> None:
        if not isinstance(enrolment, Enrolment):
            raise EigenvoxError(
                f"{name} is a {type(enrolment).__name__}, not an Enrolment: open it with Enrolment.load"
            )
        if enrolment.model_identity != self.manifest.identity:
            earlier = earlier_model(self.directory, enrolment.model_identity)
            advice = f"use {earlier}, or enrol again" if earlier else "enrol again"
            raise EigenvoxError(f"{name} was made with another model than {self.directory}: {advice}")

    def _warn_of_odd_ones(self, heard: Sequence[tuple[str, Recording]], earlier: list[Recording], gender: str) -> None:
        """Each recording is tried against all the others together."""
        spoken = [(name, own) for name, own in heard if own.speech_seconds]
        for name in (name for name, own in heard if not own.speech_seconds):
            warnings.warn(f"{name} holds no speech, and is left out", EigenvoxWarning, stacklevel=4)
        if not self.model.calibration or not spoken or len(spoken) + len(earlier) < 2:
            return
        tests = [own for _, own in spoken]
        rests = [self.model.pool([*earlier, *(own for own in tests if own is not test)], gender) for test in tests]
        ratios = self.model.judge(self.model.enroll(rests, gender), tests, gender).scores.diagonal()
        limit = np.clip(self.model.calibration.threshold_for(ODD_RATE), *ODD_RATIOS)
        if odd := [name for (name, _), ratio in zip(spoken, ratios, strict=True) if ratio < limit]:
            warnings.warn(
                f"these do not sound like the same person as the rest: {', '.join(odd)}", EigenvoxWarning, stacklevel=4
            )


def _recordings(files: Any) -> list[Audio]:
    return [files] if _is_one_recording(files) else list(files)


def _is_one_recording(files: object) -> bool:
    is_samples = isinstance(files, tuple | list) and len(files) == 2 and isinstance(files[1], int | float | np.number)
    is_content = isinstance(files, str | bytes | bytearray | memoryview | np.ndarray) or hasattr(files, "read")
    return is_samples or is_content or not isinstance(files, Iterable)
