"""The Python API: enrol, verify, identify, find, embed and adapt from audio, with a model directory."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.reading import Audio, open_audio
from eigenvox.audio.recordings import name_of
from eigenvox.audio.speakers import SamplesAt, speakers_in
from eigenvox.errors import EigenvoxError, EigenvoxWarning
from eigenvox.service.adaptation import Adapted, adapt, spread_over, turns_of
from eigenvox.service.decision import (
    FLAWED,
    LEAST_TEST_SECONDS,
    NOT_SPEECH,
    OFF_SITE,
    RETRAIN,
    UNFAMILIAR,
    Threshold,
    Verdict,
    choose_threshold,
    in_closed_set,
    more_speech_could_turn,
    with_rivals,
)
from eigenvox.service.trained import Enrolled, Recording, TrainedModel
from eigenvox.service.turns import Turn, find_turns
from eigenvox.settings import POOLED, DecisionSettings, IdentifySettings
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
        self.model = TrainedModel(Path(model), [Path(code) if isinstance(code, str) else code for code in given])
        self.directory, self.manifest = self.model.directory, self.model.manifest
        if self.manifest.input != "audio":
            raise EigenvoxError(
                f"{model} was trained on {self.manifest.input}, so it cannot take audio. Score with run.sh --model."
            )
        self.model.open()

    def enroll(
        self, files: Audio | Iterable[Audio], channel: int = 0, gender: str = POOLED, add_to: Enrolment | None = None
    ) -> Enrolment:
        """`gender` is m or f, and matters only to a gender-dependent model. `add_to` is an earlier enrolment.

        It warns, with EigenvoxWarning, if the recordings do not sound like one person.
        """
        gender = add_to.gender if add_to and gender == POOLED else gender
        return self.enroll_heard(self.hear_all(files, channel, gender), gender, add_to)

    def hear_all(self, files: Audio | Iterable[Audio], channel: int, gender: str) -> list[tuple[str, Recording]]:
        """Each recording with its name, for `enroll_heard`."""
        return [
            (name if (name := name_of(audio)) != "input" else f"recording {number}", self.hear(audio, channel, gender))
            for number, audio in enumerate(_recordings(files), 1)
        ]

    def enroll_heard(
        self, heard: Sequence[tuple[str, Recording]], gender: str, add_to: Enrolment | None = None
    ) -> Enrolment:
        """From recordings that `hear` has observed, each with its name."""
        if add_to:
            self._require_ours("the enrolment", add_to)
            if add_to.gender != gender:
                raise EigenvoxError(f"the enrolment was made for the gender {add_to.gender}: leave out --gender")
        earlier = [Recording(add_to.observations, add_to.speech_seconds)] if add_to else []
        fingerprints = add_to.fingerprints.tolist() if add_to and add_to.fingerprints is not None else []
        fresh, remarks = [], []
        for name, recording in heard:
            if not recording.speech_seconds:
                remarks.append(f"{name} holds no speech, and is left out")
            elif recording.fingerprint in fingerprints:
                remarks.append(f"{name} is enrolled already, and counts once")
            else:
                fresh.append((name, recording))
                fingerprints.append(recording.fingerprint)
        spoken = [*earlier, *(recording for _, recording in fresh)]
        if (seconds := sum(recording.speech_seconds for recording in spoken)) < LEAST_ENROLMENT_SECONDS:
            raise EigenvoxError(
                f"an enrolment needs {LEAST_ENROLMENT_SECONDS} s of speech, and these files hold {seconds:.2f} s"
            )
        if odd := self._odd_ones(fresh, earlier, gender):
            remarks.append(f"these do not sound like the same person as the rest: {', '.join(odd)}")
        for remark in remarks:
            warnings.warn(remark, EigenvoxWarning, stacklevel=3)
        pooled = self.model.pool(spoken, gender)
        enrolled = self.model.enroll([pooled], gender)
        made = Enrolment.of(enrolled.vectors[0], seconds, gender, self.manifest.identity, pooled.observations)
        return replace(
            made, sketch=enrolled.sketches[0], model_state=self.model.state, fingerprints=np.array(fingerprints)
        )

    def verify(
        self, enrolment: Enrolment, file: Audio, channel: int = 0, decision: DecisionSettings | None = None
    ) -> Verdict:
        return self.identify({"the enrolment": enrolment}, file, channel, decision or DecisionSettings())[
            "the enrolment"
        ]

    def identify(
        self,
        enrolments: Mapping[str, Enrolment],
        file: Audio,
        channel: int = 0,
        decision: DecisionSettings | None = None,
        closed_set: bool = False,
    ) -> dict[str, Verdict]:
        """A verdict on each enrolment, the best first. If none is accepted, the speaker is none of them.

        With `closed_set`, the speaker is known to be one of them, and the best is always accepted.
        """
        groups, decision = self._by_gender(enrolments), decision or IdentifySettings()
        threshold, verdicts = self.threshold(decision, len(enrolments)).value, dict[str, Verdict]()
        with open_audio(file, channel) as sound:
            flaws = self.model.flaws(sound.stored)
            for gender, group in groups.items():
                test = self.model.hear(sound.stored, gender)
                scores, unfamiliar = self.model.judge(self._enrolled(group.values(), gender), [test], gender)
                for name, score, is_unfamiliar in zip(group, scores[:, 0].tolist(), unfamiliar[:, 0], strict=True):
                    remarks = self._remarks(*flaws, bool(is_unfamiliar))
                    verdicts[name] = Verdict(score, threshold, test.speech_seconds, *remarks)
        ranking = dict(sorted(verdicts.items(), key=lambda item: -item[1].score))
        ranking = in_closed_set(ranking) if closed_set else with_rivals(ranking, decision)
        return {
            name: replace(verdict, needs_more_speech=more_speech_could_turn(verdict, enrolments[name].speech_seconds))
            for name, verdict in ranking.items()
        }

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
                    is_doubted = judged.is_unfamiliar & bool(flaw)
                    rows.append(np.where(too_short | is_doubted, np.nan, judged.scores))
                return np.vstack(rows)

            return find_turns(scores, [name for own in groups.values() for name in own], sound.seconds, threshold)

    def embed(self, file: Audio, channel: int = 0, gender: str = POOLED) -> Array:
        """The i-vector, JFA's compensated supervector, or the extractor's vector. Fused systems' lie end to end."""
        observations, seconds, _ = self.hear(file, channel, gender)
        if seconds < LEAST_TEST_SECONDS:
            raise EigenvoxError(
                f"{name_of(file)} holds {seconds:.2f} s of speech, and an embedding needs {LEAST_TEST_SECONDS} s"
            )
        systems = zip(self.model.systems(gender), observations, strict=True)
        return np.concatenate([system.embedding(own[0]) for system, own in systems], dtype=np.float32)

    def adapt(self, new_model: str | PathLike[str], files: Audio | Iterable[Audio], channel: int = 0) -> Adapted:
        """Write a model that suits one site. Enrolments stay valid.

        `files` is a folder with a folder for each person, or else recordings with no labels.
        """
        recordings = _recordings(files)

        def unlabelled() -> Iterator[tuple[str, SamplesAt]]:
            for file in spread_over(recordings):
                with open_audio(file, channel) as sound:
                    yield "", sound.stored

        if len(recordings) == 1 and isinstance(recordings[0], str | PathLike) and Path(recordings[0]).is_dir():
            return adapt(self.model, Path(new_model), turns_of(speakers_in(Path(recordings[0])), channel))
        return adapt(self.model, Path(new_model), unlabelled())

    def threshold(self, decision: DecisionSettings | None = None, enrolments: int = 1) -> Threshold:
        return choose_threshold(decision or DecisionSettings(), self.model.calibration, enrolments)

    def hear(self, audio: Audio, channel: int = 0, gender: str = POOLED) -> Recording:
        with open_audio(audio, channel) as sound:
            return self.model.hear(sound.stored, gender)

    def _enrolled(self, enrolments: Iterable[Enrolment], gender: str) -> Enrolled:
        enrolments = list(enrolments)
        seconds = np.array([enrolment.speech_seconds for enrolment in enrolments])
        vectors = np.stack(list(map(self._vector, enrolments)))
        sketches = [enrolment.sketch for enrolment in enrolments if enrolment.model_state == self.model.state]
        if len(sketches) == len(enrolments):
            return Enrolled(vectors, seconds, np.array(sketches))
        return self.model.enrolled(vectors, seconds, gender)

    def _vector(self, enrolment: Enrolment) -> Array:
        """Adaptation changes PLDA, and with it the vector of an enrolment that was made before or after."""
        is_stale = enrolment.model_state != self.model.state if enrolment.model_state else self.manifest.adapted
        if not (is_stale and self.model.has_backend):
            return enrolment.vector
        return self.model.model_vector(Recording(enrolment.observations, enrolment.speech_seconds), enrolment.gender)

    def _remarks(self, is_swayed: bool, flaw: str, is_unfamiliar: bool) -> tuple[str, str]:
        """A verdict's doubt and its advice. A protected model has weighed its doubt in the score."""
        if self.model.is_protected:
            return "", (OFF_SITE if self.manifest.adapted else UNFAMILIAR) * is_unfamiliar
        if is_swayed or (flaw and is_unfamiliar):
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

    def _odd_ones(self, fresh: Sequence[tuple[str, Recording]], earlier: list[Recording], gender: str) -> list[str]:
        """Each recording is tried against all the others together."""
        if not self.model.calibration or not fresh or len(fresh) + len(earlier) < 2:
            return []
        tests = [recording for _, recording in fresh]
        rests = [self.model.pool([*earlier, *tests[:n], *tests[n + 1 :]], gender) for n in range(len(tests))]
        ratios = self.model.judge(self.model.enroll(rests, gender), tests, gender).scores.diagonal()
        limit = np.clip(self.model.calibration.threshold_for(ODD_RATE), *ODD_RATIOS)
        return [name for (name, _), ratio in zip(fresh, ratios, strict=True) if ratio < limit]


def _recordings(files: Any) -> list[Audio]:
    return [files] if _is_one_recording(files) else list(files)


def _is_one_recording(files: object) -> bool:
    is_samples = isinstance(files, tuple | list) and len(files) == 2 and isinstance(files[1], int | float | np.number)
    is_content = isinstance(files, str | bytes | bytearray | memoryview | np.ndarray) or hasattr(files, "read")
    return is_samples or is_content or not isinstance(files, Iterable)
