"""The Python API: enrol, verify, identify, find and embed from audio, with a model directory."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.decision import LEAST_TEST_SECONDS, Threshold, Verdict, choose_threshold
from eigenvox.errors import EigenvoxError, EigenvoxWarning
from eigenvox.io.audio import Audio, open_audio
from eigenvox.io.enrolments import Enrolment
from eigenvox.io.manifest import earlier_model
from eigenvox.io.recordings import name_of
from eigenvox.settings import POOLED, DecisionSettings
from eigenvox.systems.base import Extractor
from eigenvox.trained import Recording, TrainedModel
from eigenvox.turns import Turn, find_turns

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
        given: Any = files
        recordings: list[Audio] = [given] if _is_one_recording(given) else list(given)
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
        return Enrolment.of(
            self.model.model_vector(pooled, gender), seconds, gender, self.manifest.identity, pooled.observations
        )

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
                scores = self.model.scores(*_stacked(own.values()), [test], gender)[:, 0].tolist()
                verdicts |= {
                    name: Verdict(score, threshold, test.speech_seconds)
                    for name, score in zip(own, scores, strict=True)
                }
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
        with open_audio(file, channel) as sound:

            def scores(spans: Sequence[tuple[float, float]]) -> Array:
                rows = []
                for gender, own in groups.items():
                    tests = [self.model.hear(sound.part(*span), gender) for span in spans]
                    too_short = np.array([test.speech_seconds < LEAST_TEST_SECONDS for test in tests])
                    rows.append(np.where(too_short, np.nan, self.model.scores(*_stacked(own.values()), tests, gender)))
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

    def threshold(self, decision: DecisionSettings | None = None, enrolments: int = 1) -> Threshold:
        return choose_threshold(decision or DecisionSettings(), self.model.calibration, enrolments)

    def hear(self, audio: Audio, channel: int = 0, gender: str = POOLED) -> Recording:
        with open_audio(audio, channel) as sound:
            return self.model.hear(sound.stored, gender)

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
        models = np.stack([self.model.model_vector(rest, gender) for rest in rests])
        ratios = self.model.scores(models, np.array([rest.speech_seconds for rest in rests]), tests, gender).diagonal()
        limit = np.clip(self.model.calibration.threshold_for(ODD_RATE), *ODD_RATIOS)
        if odd := [name for (name, _), ratio in zip(spoken, ratios, strict=True) if ratio < limit]:
            warnings.warn(
                f"these do not sound like the same person as the rest: {', '.join(odd)}", EigenvoxWarning, stacklevel=4
            )


def _is_one_recording(files: object) -> bool:
    is_samples = isinstance(files, tuple | list) and len(files) == 2 and isinstance(files[1], int | float | np.number)
    is_content = isinstance(files, str | bytes | bytearray | memoryview | np.ndarray) or hasattr(files, "read")
    return is_samples or is_content or not isinstance(files, Iterable)


def _stacked(enrolments: Iterable[Enrolment]) -> tuple[Array, Array]:
    """Their model vectors and their seconds of speech."""
    vectors, seconds = zip(*((own.vector, own.speech_seconds) for own in enrolments), strict=True)
    return np.stack(vectors), np.array(seconds)
