"""eigenvox: use a trained model on audio files, or lay out a recipe directory.

  enroll    make a speaker's enrolment from recordings
  verify    is this the enrolled speaker?
  identify  which of these enrolled speakers is it, if any?
  embed     write a vector for each recording
  init      lay out a recipe directory that uses this installation

`eigenvox COMMAND --help` says more.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from eigenvox import scaffold
from eigenvox.cli import run
from eigenvox.io.archives import write_arrays
from eigenvox.io.enrolments import Enrolment
from eigenvox.options import Range, suggestion
from eigenvox.settings import DecisionSettings
from eigenvox.verifier import Verdict, Verifier

NOT_ACCEPTED = 3  # 1 and 2 are errors

ModelDirectory = Annotated[Path, "model directory, such as exp/default/model"]
Audio = Annotated[Path, "audio file"]
Channel = Annotated[int, "the channel, from 1; needed where a file's channels differ", Range(0)]
Gender = Annotated[Literal["pooled", "m", "f"], "for a gender-dependent model"]


def enroll(
    model: ModelDirectory,
    enrolment: Annotated[Path, "file to write"],
    *audio: Annotated[Path, "recordings of one speaker"],
    channel: Channel = 0,
    gender: Gender = "pooled",
) -> None:
    """Make a speaker's enrolment from recordings."""
    made = Verifier(model).enroll(audio, channel, gender)
    made.save(enrolment)
    print(f"{enrolment}: enrolled from {made.speech_seconds:.1f} s of speech")


def verify(
    model: ModelDirectory,
    enrolment: Annotated[Path, "from `eigenvox enroll`"],
    audio: Audio,
    *,
    channel: Channel = 0,
    decision: DecisionSettings,
) -> None:
    """Is this the enrolled speaker? The exit status is 0 if so, and 3 if not."""
    identify(model, audio, enrolment, channel=channel, decision=decision)


def identify(
    model: ModelDirectory,
    audio: Audio,
    *enrolments: Annotated[Path, "from `eigenvox enroll`"],
    channel: Channel = 0,
    decision: DecisionSettings,
) -> None:
    """Rank enrolled speakers, the likeliest first. The exit status is 3 if none is accepted."""
    enrolled = {str(path): Enrolment.load(path) for path in enrolments}
    verdicts = Verifier(model).identify(enrolled, audio, channel, decision)
    for name, verdict in verdicts.items():
        print(f"{'accept' if verdict else 'reject'} {verdict.score:.4f} {name}")
    best = next(iter(verdicts.values()))
    print(_grounds(best, decision), file=sys.stderr)
    if not best:
        sys.exit(NOT_ACCEPTED)


def embed(
    model: ModelDirectory,
    *audio: Audio,
    output: Annotated[str, "wspecifier; a key is its file's path, with white space as in a URL"] = "ark,t:-",
    channel: Channel = 0,
    gender: Gender = "pooled",
) -> None:
    """Write a vector for each recording."""
    verifier = Verifier(model)
    with write_arrays(output) as write:
        for file in audio:
            key = "".join(quote(letter) if letter.isspace() or letter == "%" else letter for letter in str(file))
            write(key, verifier.embed(file, channel, gender))


def init(directory: Annotated[Path, "where the recipe goes"]) -> None:
    """Lay out a recipe directory that uses this installation."""
    scaffold.init(directory)
    print(f"The recipe is in {directory}. There, ./run.sh runs the demo.")


def main() -> None:
    commands: dict[str, Callable[..., None]] = {f.__name__: f for f in (enroll, verify, identify, embed, init)}
    name = sys.argv[1] if sys.argv[1:] else "--help"
    if name in ("-h", "--help"):
        print(__doc__, end="")
    elif name in commands:
        run(commands[name], sys.argv[2:], f"eigenvox {name}")
    else:
        sys.exit(f"eigenvox: error: there is no command {name}{suggestion(name, commands)}")


def _grounds(verdict: Verdict, decision: DecisionSettings) -> str:
    speech = f"{verdict.speech_seconds:.1f} s of speech"
    if not verdict.enough_speech:
        return f"{speech} is too little to accept anyone."
    if verdict.threshold is None:
        return "The model is not calibrated, so its score is no ratio and accepts nobody. Train with --calibrate true."
    costs = (
        f"prior {decision.prior:g}, miss cost {decision.miss_cost:g}, false-accept cost {decision.false_accept_cost:g}"
    )
    return f"Log-likelihood ratio from {speech}; the threshold is {verdict.threshold:.2f} ({costs})."
