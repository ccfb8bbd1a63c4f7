"""The subcommands of `eigenvox`. Results go to standard output, and explanations to standard error."""

import json as json_format
import math
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from eigenvox import log
from eigenvox.audio.reading import Audio
from eigenvox.audio.speakers import speakers_in
from eigenvox.errors import EigenvoxError, EigenvoxWarning, listing
from eigenvox.options import Range
from eigenvox.service import scaffold
from eigenvox.service.decision import Threshold, Verdict
from eigenvox.service.diarisation import MeetingSettings, Participant
from eigenvox.service.listener import Voice
from eigenvox.service.pretrained import write_ready_model
from eigenvox.service.verifier import Verifier
from eigenvox.service.voices import described, main_voice
from eigenvox.settings import POOLED, DecisionSettings, IdentifySettings
from eigenvox.store.enrolments import Enrolment, load_for_scoring, require_room, write_enrolment
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.rttm import Stretch, escaped, read_rttm, rttm_lines, unescaped

NOT_ACCEPTED = 3  # 1 and 2 are errors
SUFFIX = ".enrolment"

ModelDirectory = Annotated[Path, "model directory, such as exp/default/model"]
AudioFile = Annotated[str, "audio file, or - for standard input"]
EnrolmentFile = Annotated[Path, "from `eigenvox enroll`"]
Gender = Annotated[Literal["pooled", "m", "f"], "the speaker's gender, for a gender-dependent model"]
Json = Annotated[bool, "print the result as one line of JSON"]


@dataclass(frozen=True)
class Common:
    channel: Annotated[int, "the channel, from 1; needed where a file's channels hold different sound", Range(0)] = 0
    extractor: Annotated[tuple[Path, ...], "the Python file of an extractor that the model was trained with"] = ()
    json: Json = False

    def show(self, result: Any, lines: Sequence[str]) -> None:
        for line in [json_format.dumps(result)] if self.json else lines:
            print(line)


@dataclass(frozen=True)
class Existing:
    add: Annotated[bool, "add the recordings to an enrolment that exists"] = False
    replace: Annotated[bool, "replace an enrolment that exists"] = False

    def gender(self, path: Path, given: str) -> str:
        """Refuses early what could not be written. The gender is the enrolment's own, if that is added to."""
        if self.add and self.replace:
            raise EigenvoxError("give --add or --replace, not both")
        require_room(path, self.add or self.replace)
        return load_for_scoring(path).gender if self.add and given == POOLED and path.exists() else given

    def write(self, verifier: Verifier, path: Path, heard: Sequence[tuple[str, Voice]], gender: str) -> dict[str, Any]:
        def make() -> Enrolment:
            return verifier.enroll_heard(heard, gender, Enrolment.load(path) if self.add and path.exists() else None)

        made = write_enrolment(path, make, self.add or self.replace)
        left_out = {name: voice.left_out for name, voice in heard if voice.left_out}
        return {"enrolment": str(path), "speech_seconds": round(made.speech_seconds, 2), "left_out": left_out}


def enroll(
    model: ModelDirectory,
    enrolment: Annotated[Path, "file to write"],
    *audio: Annotated[str, "recordings of one speaker; - is standard input"],
    start: Annotated[float, "use one recording only from this second on", Range(0)] = 0,
    end: Annotated[float | None, "and only up to this second"] = None,
    gender: Gender = "pooled",
    existing: Existing,
    common: Common,
) -> None:
    """Make a speaker's enrolment from recordings."""
    if existing.add and not enrolment.exists():
        raise EigenvoxError(f"there is no {enrolment} to add to: check its name, or leave out --add to make it")
    verifier, chosen = Verifier(model, common.extractor), existing.gender(enrolment, gender)
    with _warnings() as said:
        span = (start, math.inf if end is None else end) if start or end is not None else None
        heard = verifier.hear_all(list(map(_audio, audio)), common.channel, chosen, span)
        result = existing.write(verifier, enrolment, heard, chosen)
    common.show(result | {"warnings": said}, [_enrolled_line(result)])


def enroll_all(
    model: ModelDirectory,
    source: Annotated[Path, "a folder with a folder for each speaker, or a data directory with wav.scp and utt2spk"],
    directory: Annotated[Path, f"where each SPEAKER{SUFFIX} is written"],
    *,
    gender: Annotated[
        Literal["pooled", "m", "f"], "for a gender-dependent model, where spk2gender gives none"
    ] = "pooled",
    existing: Existing,
    common: Common,
) -> None:
    """Enrol every speaker of a folder tree or a Kaldi data directory. One that fails does not stop the others."""
    verifier, speakers = Verifier(model, common.extractor), speakers_in(source)
    paths = {speaker.name: directory / f"{escaped(speaker.name, '/')}{SUFFIX}" for speaker in speakers}
    for path in paths.values():
        existing.gender(path, gender)
    results, faults = [], []
    for speaker in speakers:
        try:
            path = paths[speaker.name]
            chosen = existing.gender(path, POOLED) if existing.add and path.exists() else speaker.gender or gender
            with _warnings() as said:
                recordings = speaker.recordings(common.channel)
                heard = [(name, main_voice(verifier.model, samples_at, chosen)) for name, samples_at in recordings]
                result = existing.write(verifier, path, heard, chosen)
            results.append(result | {"warnings": said})
        except EigenvoxError as error:
            faults.append(f"{speaker.name}: {error}")
    common.show({"enrolled": results, "failed": faults}, list(map(_enrolled_line, results)))
    if faults:
        sys.exit(
            f"eigenvox enroll-all: error: {len(faults)} of {len(speakers)} speakers were not enrolled:{listing(faults)}"
        )


def verify(
    model: ModelDirectory, enrolment: EnrolmentFile, audio: AudioFile, *, decision: DecisionSettings, common: Common
) -> None:
    """Is this the enrolled speaker? The exit status is 0 if so, 3 if not, and 1 or 2 after an error."""
    verdicts, threshold = _judge(model, audio, [enrolment], decision, common)
    ((name, verdict),) = verdicts.items()
    common.show(_entry(name, verdict) | {"explanation": _grounds(verdict, threshold)}, [_line(name, verdict)])
    _conclude(verdict, threshold)


def identify(
    model: ModelDirectory,
    audio: AudioFile,
    *enrolments: EnrolmentFile,
    top: Annotated[int, "print only this many; 0 is all", Range(0)] = 0,
    closed_set: Annotated[bool, "the speaker is known to be one of them, so always name the best"] = False,
    decision: IdentifySettings,
    common: Common,
) -> None:
    """Rank enrolled speakers, the likeliest first. If it is none of them, the exit status is 3."""
    verdicts, threshold = _judge(model, audio, enrolments, decision, common, closed_set)
    ranking = list(verdicts.items())[: top or None]
    name, best = ranking[0]
    result = {"speaker": name if best else None, "explanation": _grounds(best, threshold)}
    common.show(result | {"ranking": [_entry(*item) for item in ranking]}, [_line(*item) for item in ranking])
    if not best:
        log.info("It is none of them, or there is too little evidence to say which.")
    _conclude(best, threshold)


def diarize(
    model: ModelDirectory,
    audio: AudioFile,
    *enrolments: Annotated[Path | None, "from `eigenvox enroll`: people to name"],
    speakers: Annotated[int, "how many people speak; 0 finds that out", Range(0)] = 0,
    rttm: Annotated[Path | None, "another tool's diarisation, whose speakers are to be named"] = None,
    decision: MeetingSettings,
    common: Common,
) -> None:
    """Write RTTM of who spoke when. Enrolled speakers get their names, and strangers a number."""
    _show_turns(model, audio, list(filter(None, enrolments)), decision, common, speakers, rttm)


def find(
    model: ModelDirectory, audio: AudioFile, *enrolments: EnrolmentFile, decision: MeetingSettings, common: Common
) -> None:
    """Write RTTM of where the enrolled speakers talk. If none does, the exit status is 3."""
    if not _show_turns(model, audio, enrolments, decision, common, named_only=True):
        log.info("None of the enrolled speakers was found.")
        sys.exit(NOT_ACCEPTED)


def embed(
    model: ModelDirectory,
    *audio: AudioFile,
    output: Annotated[str, "wspecifier; a key is its file's path, with white space as in a URL"] = "ark,t:-",
    gender: Gender = "pooled",
    common: Common,
) -> None:
    """Write a vector for each recording."""
    verifier = Verifier(model, common.extractor)
    vectors = ((file, verifier.embed(_audio(file), common.channel, gender)) for file in audio)
    if common.json and output == "ark,t:-":
        common.show({"embeddings": {file: vector.tolist() for file, vector in vectors}}, [])
        return
    with write_arrays(output) as write:
        for file, vector in vectors:
            write(escaped(str(Path(file))), vector)
    common.show({"output": output, "count": len(audio)}, [])


def adapt(
    model: ModelDirectory,
    new_model: Annotated[Path, "directory to write"],
    *audio: Annotated[str, "a folder with a folder for each of six people or more; or about 100 unlabelled recordings"],
    common: Common,
) -> None:
    """Make a model that suits one site's people, line, room or prompt. Enrolments stay valid."""
    adapted = Verifier(model, common.extractor).adapt(new_model, audio, common.channel)
    common.show({"model": str(new_model), **adapted._asdict()}, adapted.lines(new_model))


def pretrained(
    directory: Annotated[Path, "the model directory to write"],
    *,
    network: Annotated[Path | None, "CAM++ as an ONNX file, in place of downloading it"] = None,
    json: Json = False,
) -> None:
    """Write a complete, calibrated model that is built on the pretrained network CAM++. It needs no corpus."""
    write_ready_model(directory, network)
    Common(json=json).show({"model": str(directory)}, [f"{directory} is ready for `eigenvox enroll` and `verify`."])


def init(directory: Annotated[Path, "where the recipe goes"], *, json: Json = False) -> None:
    """Lay out a recipe directory that uses this installation."""
    scaffold.init(directory)
    Common(json=json).show(
        {"recipe": str(directory)}, [f"The recipe is in {directory}. There, ./run.sh runs the demo."]
    )


FUNCTIONS = enroll, enroll_all, verify, identify, diarize, find, embed, adapt, pretrained, init
COMMANDS: dict[str, Callable[..., None]] = {each.__name__.replace("_", "-"): each for each in FUNCTIONS}


def _audio(name: str) -> Audio:
    return sys.stdin.buffer if name == "-" else name


@contextmanager
def _warnings() -> Iterator[list[str]]:
    said: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", EigenvoxWarning)
        yield said
    said += [str(warning.message) for warning in caught if warning.category is EigenvoxWarning]
    for message in said:
        log.info(f"warning: {message}")


def _enrolled_line(result: dict[str, Any]) -> str:
    return f"{result['enrolment']}: enrolled from {result['speech_seconds']:.1f} s of speech"


def _loaded(verifier: Verifier, paths: Sequence[Path]) -> dict[str, Enrolment]:
    """A back end may need the observations, which are then small. JFA's are large, and it never does."""
    load = Enrolment.load if verifier.model.has_backend else load_for_scoring
    return {str(path): load(path) for path in paths}


def _judge(
    model: Path, audio: str, paths: Sequence[Path], decision: DecisionSettings, common: Common, closed_set: bool = False
) -> tuple[dict[str, Verdict], Threshold]:
    verifier = Verifier(model, common.extractor)
    enrolments = _loaded(verifier, paths)
    verdicts = verifier.identify(enrolments, _audio(audio), common.channel, decision, closed_set)
    used, threshold = next(iter(verdicts.values())).threshold, verifier.threshold(decision, len(enrolments))
    if closed_set:
        return verdicts, Threshold(used, "the best score, since the set is closed")
    return verdicts, Threshold(
        used, threshold.grounds + ", raised by the other enrolments' scores" * (used != threshold.value)
    )


def _show_turns(
    model: Path,
    audio: str,
    paths: Sequence[Path],
    decision: DecisionSettings,
    common: Common,
    speakers: int = 0,
    rttm: Path | None = None,
    named_only: bool = False,
) -> bool:
    """Whether there were any."""

    def progress(share: float) -> None:
        if share < 1:
            log.info(f"{share:.0%} done")

    verifier, given = Verifier(model, common.extractor), _stretches_in(rttm, audio, common.channel) if rttm else None
    found = verifier.diarize(
        _audio(audio), _loaded(verifier, paths), common.channel, decision, speakers, given, progress
    )
    # `enroll-all` escapes the names of its files, and RTTM must not escape them again.
    stems = {str(path): unescaped(path.name.removesuffix(SUFFIX)) for path in paths}
    labels = [*stems.values(), *(speaker.name for speaker in found.speakers if speaker.name not in stems)]
    names = {path: stem for path, stem in stems.items() if labels.count(stem) == 1}
    found = found._replace(turns=[turn for turn in found.turns if turn.name in stems or not named_only])
    said = [_introduction(speaker) for speaker in found.speakers] or ["The recording holds no speech."]
    entries = [
        {"name": name, "seconds": seconds, "nearest": nearest and verdict is not None and _entry(nearest, verdict)}
        for name, seconds, nearest, verdict in found.speakers
    ]
    result = {"turns": [turn._asdict() for turn in found.turns], "speakers": entries, "channel": found.channel}
    stretches = (each._replace(speaker=names.get(each.speaker, each.speaker)) for each in found.stretches())
    common.show(result | {"explanation": " ".join(said)}, rttm_lines(Path(audio).stem, stretches))
    log.info("\n".join(said))
    return bool(found.turns)


def _stretches_in(rttm: Path, audio: str, channel: int) -> list[Stretch]:
    recordings, name = read_rttm(rttm), Path(audio).stem
    if name not in recordings and len(recordings) != 1:
        raise EigenvoxError(f"{rttm} must hold one recording, or one that is called {name}")
    stretches = recordings.get(name) or next(iter(recordings.values()))
    if len({stretch.channel for stretch in stretches}) == 1:
        return stretches
    if not (chosen := [stretch for stretch in stretches if stretch.channel == channel]):
        raise EigenvoxError(f"{rttm} has turns on several channels: choose one of those with --channel")
    return chosen


def _introduction(speaker: Participant) -> str:
    name, seconds, nearest, verdict = speaker
    speaks = f"{name} speaks for {seconds:.1f} s"
    if verdict is None:
        return f"{speaks}."
    if not verdict.enough_speech or verdict.doubt:
        return f"{speaks}, and cannot be named. {verdict.doubt or 'There is too little speech.'}"
    score = f"{verdict.score:.2f} against a threshold of {verdict.threshold:.2f}"
    if name == nearest:
        return f"{speaks}, and scores {score}."
    why = ", but another speaker scores higher" if verdict else ""
    return f"{speaks}. The nearest enrolment, {nearest}, scores {score}{why}. {verdict.advice}".rstrip()


def _entry(name: str, verdict: Verdict) -> dict[str, Any]:
    return {"enrolment": name, "accepted": verdict.accepted, **vars(verdict)}


def _line(name: str, verdict: Verdict) -> str:
    return f"{'accept' if verdict else 'reject'} {verdict.score:.4f} {name}"


def _conclude(best: Verdict, threshold: Threshold) -> None:
    log.info(_grounds(best, threshold))
    if not best:
        sys.exit(NOT_ACCEPTED)


def _grounds(verdict: Verdict, threshold: Threshold) -> str:
    speech = f"{verdict.speech_seconds:.1f} s of speech"
    if not verdict.enough_speech:
        return f"{speech} is too little to accept anyone: try a longer recording."
    if threshold.value is None:
        return "The model is not calibrated, so it accepts nobody. Train with --calibrate true, or give --threshold."
    if verdict.doubt:
        return f"The model cannot judge this pair, so it does not accept it. {verdict.doubt}"
    grounds = f"The score comes from {speech}; the threshold is {threshold.value:.2f} ({threshold.grounds})."
    more = "More speech could turn this rejection: try a longer recording." * verdict.needs_more_speech
    left_out = f"It leaves out {described(verdict.left_out)}." if verdict.left_out else ""
    return " ".join(filter(None, (grounds, left_out, more, verdict.advice)))
