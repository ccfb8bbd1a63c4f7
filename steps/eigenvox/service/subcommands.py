"""The subcommands of `eigenvox`. Results go to standard output, and explanations to standard error."""

import json as json_format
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
from eigenvox.service.pretrained import write_ready_model
from eigenvox.service.trained import Recording
from eigenvox.service.verifier import Verifier
from eigenvox.settings import POOLED, DecisionSettings, IdentifySettings
from eigenvox.store.enrolments import Enrolment, load_for_scoring, require_room, write_enrolment
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.rttm import escaped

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

    def write(
        self, verifier: Verifier, path: Path, heard: Sequence[tuple[str, Recording]], gender: str
    ) -> dict[str, Any]:
        def make() -> Enrolment:
            return verifier.enroll_heard(heard, gender, Enrolment.load(path) if self.add and path.exists() else None)

        made = write_enrolment(path, make, self.add or self.replace)
        return {"enrolment": str(path), "speech_seconds": round(made.speech_seconds, 2)}


def enroll(
    model: ModelDirectory,
    enrolment: Annotated[Path, "file to write"],
    *audio: Annotated[str, "recordings of one speaker; - is standard input"],
    gender: Gender = "pooled",
    existing: Existing,
    common: Common,
) -> None:
    """Make a speaker's enrolment from recordings."""
    if existing.add and not enrolment.exists():
        raise EigenvoxError(f"there is no {enrolment} to add to: check its name, or leave out --add to make it")
    verifier, chosen = Verifier(model, common.extractor), existing.gender(enrolment, gender)
    with _warnings() as said:
        heard = verifier.hear_all(list(map(_audio, audio)), common.channel, chosen)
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
                heard = [(name, verifier.model.hear(samples_at, chosen)) for name, samples_at in recordings]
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


def find(
    model: ModelDirectory, audio: AudioFile, *enrolments: EnrolmentFile, decision: DecisionSettings, common: Common
) -> None:
    """Write RTTM of where the enrolled speakers talk. If none does, the exit status is 3."""
    verifier = Verifier(model, common.extractor)
    turns = verifier.find(_loaded(verifier, enrolments), _audio(audio), common.channel, decision)
    stems = {str(path): path.name.removesuffix(SUFFIX) for path in enrolments}
    names = stems if len(set(stems.values())) == len(stems) else {path: path for path in stems}
    start = f"SPEAKER {escaped(Path(audio).stem)} {common.channel or 1}"
    lines = [
        f"{start} {turn.start:.2f} {turn.end - turn.start:.2f} <NA> <NA> {escaped(names[turn.name])} <NA> <NA>"
        for turn in turns
    ]
    common.show({"turns": [turn._asdict() for turn in turns]}, lines)
    if not turns:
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


FUNCTIONS: list[Callable[..., None]] = [enroll, enroll_all, verify, identify, find, embed, adapt, pretrained, init]
COMMANDS = {function.__name__.replace("_", "-"): function for function in FUNCTIONS}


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
    return " ".join(filter(None, (grounds, more, verdict.advice)))
