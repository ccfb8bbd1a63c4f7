"""The Python API: enrol, verify, identify, diarise, find, embed and adapt from audio, with a model directory."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.reading import Audio, Sound, open_audio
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
from eigenvox.service.diarisation import Diarisation, MeetingSettings, Progress, Turn, find_stretches, named, solo_rows
from eigenvox.service.listener import Listener, Voice
from eigenvox.service.trained import Enrolled, Recording, TrainedModel
from eigenvox.service.voices import described, main_voice, odd_ones, require_no_rival
from eigenvox.settings import POOLED, DecisionSettings, IdentifySettings
from eigenvox.store.enrolments import Enrolment
from eigenvox.store.manifest import earlier_model
from eigenvox.systems.base import Extractor
from eigenvox.tables.rttm import Span, Stretch

LEAST_ENROLMENT_SECONDS = 1.0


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
        self,
        files: Audio | Iterable[Audio],
        channel: int = 0,
        gender: str = POOLED,
        add_to: Enrolment | None = None,
        span: Span | None = None,
    ) -> Enrolment:
        """`gender` is m or f, and matters only to a gender-dependent model. `add_to` is an earlier enrolment.

        `span` is the start and the end, in seconds, of the part of one recording to use. Other voices than the main
        one are left out, with an EigenvoxWarning.
        """
        gender = add_to.gender if add_to and gender == POOLED else gender
        return self.enroll_heard(self.hear_all(files, channel, gender, span), gender, add_to)

    def hear_all(
        self, files: Audio | Iterable[Audio], channel: int, gender: str, span: Span | None = None
    ) -> list[tuple[str, Voice]]:
        """Each recording's main voice with its name, for `enroll_heard`."""
        recordings, heard, (start, end) = _recordings(files), [], span or (0, math.inf)
        if span and len(recordings) > 1:
            raise EigenvoxError("a start and an end belong to one recording: enrol that alone, and add the others")
        for number, audio in enumerate(recordings, 1):
            name = name if (name := name_of(audio)) != "input" else f"recording {number}"
            with open_audio(audio, channel) as sound:
                if span and not 0 <= start < min(end, sound.seconds):
                    raise EigenvoxError(
                        f"{name} lasts {sound.seconds:.1f} s, and has nothing from {start:g} to {end:g} s"
                    )
                voice = main_voice(
                    self.model, sound.part(start, min(end, sound.seconds)) if span else sound.stored, gender
                )
            left_out = tuple((round(start + first, 3), round(start + last, 3)) for first, last in voice.left_out)
            heard.append((name, voice._replace(left_out=left_out)))
        return heard

    def enroll_heard(
        self, heard: Sequence[tuple[str, Voice]], gender: str, add_to: Enrolment | None = None
    ) -> Enrolment:
        """From what `hear_all` gives."""
        if add_to:
            self._require_ours("the enrolment", add_to)
            if add_to.gender != gender:
                raise EigenvoxError(f"the enrolment was made for the gender {add_to.gender}: leave out --gender")
        earlier = [Recording(add_to.observations, add_to.speech_seconds)] if add_to else []
        fingerprints = add_to.fingerprints.tolist() if add_to and add_to.fingerprints is not None else []
        fresh, remarks = list[tuple[str, Recording]](), []
        require_no_rival(self.model, heard)
        for name, (recording, left_out, _) in heard:
            if not recording.speech_seconds:
                remarks.append(f"{name} holds no speech, and is left out")
            elif recording.fingerprint in [*fingerprints, *(each.fingerprint for _, each in fresh)]:
                remarks.append(f"{name} is enrolled already, and counts once")
            else:
                fresh.append((name, recording))
                remarks += [f"{name}: left out {described(left_out)}"] if left_out else []
        candidates = [*(("the enrolment", recording) for recording in earlier), *fresh]
        if odd := odd_ones(self.model, candidates, gender):
            if earlier and (0 in odd or len(odd) == len(fresh)):
                names = ", ".join(name for number, (name, _) in enumerate(fresh, 1) if (number in odd) != (0 in odd))
                raise EigenvoxError(f"these do not sound like the enrolled person, so nothing is added: {names}")
            names = ", ".join(candidates[number][0] for number in odd)
            remarks.append(f"these are left out, since they do not sound like the same person as the rest: {names}")
        spoken = [recording for number, (_, recording) in enumerate(candidates) if number not in odd]
        fingerprints += [recording.fingerprint for recording in spoken[len(earlier) :]]
        if (seconds := sum(recording.speech_seconds for recording in spoken)) < LEAST_ENROLMENT_SECONDS:
            raise EigenvoxError(
                f"an enrolment needs {LEAST_ENROLMENT_SECONDS} s of speech, and these files hold {seconds:.2f} s"
            )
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
        threshold = self.threshold(decision, len(enrolments)).value
        with open_audio(file, channel) as sound:
            hear = partial(main_voice, self.model, sound.stored)
            ranking = self._ranking(groups, threshold, self.model.flaws(sound.stored), hear)
        ranking = in_closed_set(ranking) if closed_set else with_rivals(ranking, decision)
        return {
            name: replace(verdict, needs_more_speech=more_speech_could_turn(verdict, enrolments[name].speech_seconds))
            for name, verdict in ranking.items()
        }

    def diarize(
        self,
        file: Audio | Sound,
        enrolments: Mapping[str, Enrolment] | None = None,
        channel: int = 0,
        decision: DecisionSettings | None = None,
        speakers: int = 0,
        stretches: Iterable[Stretch] | None = None,
        progress: Progress | None = None,
    ) -> Diarisation:
        """Who spoke when. Speakers get the names of their enrolments, and strangers a number.

        `speakers` says how many there are, if that is known. `stretches` are another tool's diarisation, to be named.
        `progress` is called now and then with the share of the work that is done.
        """
        if not isinstance(speakers, int | np.integer) or speakers < 0 or (speakers and stretches is not None):
            raise EigenvoxError("give a whole number of speakers, or another tool's turns, or neither")
        enrolments, asked = enrolments or {}, decision or MeetingSettings()
        groups = self._by_gender(enrolments) if enrolments else {}

        def decided(voices: int) -> DecisionSettings:
            return asked.among(len(enrolments), voices) if isinstance(asked, MeetingSettings) else asked

        if enrolments and self.threshold(decided(1), len(enrolments)).value is None:
            raise EigenvoxError(
                f"naming speakers needs a calibrated model: train {self.directory} with --calibrate true, "
                "or give --threshold"
            )
        with nullcontext(file) if isinstance(file, Sound) else open_audio(file, channel) as sound:
            listener = Listener(self.model, sound.stored, self.model.genders[0], voiced_only=True)
            found = find_stretches(listener, speakers, progress) if stretches is None else sorted(stretches)
            labels, nearest = {stretch.speaker for stretch in found}, {}
            if enrolments and labels:
                decision, flaws = decided(len(labels)), self.model.flaws(sound.stored)
                threshold = self.threshold(decision, len(enrolments)).value
                for label in labels:
                    hear = partial(listener.hear, solo_rows(listener, found, label))
                    ranking = with_rivals(self._ranking(groups, threshold, flaws, hear), decision)
                    nearest[label] = next(iter(ranking.items()))
        return named(found, nearest, enrolments, sound.channel)

    def find(
        self,
        enrolments: Mapping[str, Enrolment],
        file: Audio,
        channel: int = 0,
        decision: DecisionSettings | None = None,
    ) -> list[Turn]:
        """Where the enrolled speakers talk in a long recording, in order of time."""
        self._by_gender(enrolments)
        return [turn for turn in self.diarize(file, enrolments, channel, decision).turns if turn.name in enrolments]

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

    def _ranking(
        self,
        groups: Mapping[str, Mapping[str, Enrolment]],
        threshold: float | None,
        flaws: tuple[bool, str],
        hear: Callable[[str], Voice],
    ) -> dict[str, Verdict]:
        """A verdict on each enrolment, the best first. `hear` gives the test as a gender's models hear it."""
        verdicts = {}
        for gender, group in groups.items():
            test, left_out, _ = hear(gender)
            scores, unfamiliar = self.model.judge(self._enrolled(group.values(), gender), [test], gender)
            for name, score, is_unfamiliar in zip(group, scores[:, 0].tolist(), unfamiliar[:, 0], strict=True):
                remarks = self._remarks(*flaws, bool(is_unfamiliar))
                verdicts[name] = Verdict(score, threshold, test.speech_seconds, *remarks, left_out=left_out)
        return dict(sorted(verdicts.items(), key=lambda item: -item[1].score))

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


def _recordings(files: Any) -> list[Audio]:
    is_samples = isinstance(files, tuple | list) and len(files) == 2 and isinstance(files[1], int | float | np.number)
    is_content = isinstance(files, str | bytes | bytearray | memoryview | np.ndarray) or hasattr(files, "read")
    return [files] if is_samples or is_content or not isinstance(files, Iterable) else list(files)
