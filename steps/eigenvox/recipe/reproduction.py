"""Whether a model directory gives an experiment's scores from its audio, as `eigenvox verify` would."""

from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError, unreadable
from eigenvox.io.audio import read_utterances
from eigenvox.io.manifest import CALIBRATION, MODEL, SPEAKERS
from eigenvox.io.text import read_lines, write_table
from eigenvox.recipe import stamps
from eigenvox.recipe.corpus import Corpus, Part
from eigenvox.settings import POOLED
from eigenvox.trained import Recording, TrainedModel

LINES_READ, TESTS_TRIED = 2000, 3
TOLERANCE = 0.01  # of the scores' standard deviation


def why_not_reproduced(
    model: Path, corpus: Corpus, scores: Path, published: Path, systems: dict[str, dict[str, str]], channel: int
) -> str:
    """Empty if it does. The stamps show edits to single utterances, and a few trials show any other change."""
    # The model holds the trained parts as they are, so it does not matter how those were made.
    for directory, stamp in stamps.lineage([published], ends=(MODEL, SPEAKERS, CALIBRATION, "summary.json")).items():
        if edited := stamps.edited_outputs(directory, stamp):
            return f"{edited[0]} was edited by hand"
        if not stamp["step"]:
            return f"{directory} was made by a program that the model does not hold"
    enroll, test = corpus.parts["enroll"], corpus.parts["test"]
    is_cut = any(float(settings["test_seconds"]) for settings in systems.values())
    if is_cut or not test.has("wav.scp") or enroll.has("speech.ctm") or test.has("speech.ctm"):
        return ""  # The recipe was told to hear these trials otherwise than a model does.

    rows = [line.split() for _, line in islice(read_lines(scores), LINES_READ)]
    trials = [(name, key, float(score)) for name, key, score in rows if float(score) != REJECT_SCORE]
    if not trials:
        return ""
    name = min(
        {name for name, _, _ in trials}, key=lambda name: (sum(enroll.weights(corpus.models[name]).values()), name)
    )
    wanted = dict(
        sorted(((key, score) for own, key, score in trials if own == name), key=lambda pair: test.seconds[pair[0]])[
            :TESTS_TRIED
        ]
    )
    try:
        trained, gender = TrainedModel(model), enroll.gender_of.get(name, POOLED)
        enrolled = list(_hear(trained, enroll, corpus.models[name], gender, channel, model.parent).values())
        vector, seconds = trained.model_vector(enrolled, gender), sum(own.speech_seconds for own in enrolled)
        tests = _hear(trained, test, list(wanted), gender, channel, model.parent)
        given = {key: trained.scores(vector[None], np.array([seconds]), own, gender)[0] for key, own in tests.items()}
    except (EigenvoxError, ValueError) as error:  # as when a changed pipeline gives its parts other dimensions
        return f"its parts do not fit together ({error})"
    worst = max(wanted, key=lambda key: abs(given[key] - wanted[key]))
    if abs(given[worst] - wanted[worst]) > TOLERANCE * np.std([score for _, _, score in trials]) + 1e-3 * abs(
        wanted[worst]
    ):
        return f"it scores the trial `{name} {worst}` as {given[worst]:.4g}, not {wanted[worst]:.4g}"
    return ""


def _hear(
    model: TrainedModel, part: Part, keys: list[str], gender: str, channel: int, scratch: Path
) -> dict[str, Recording]:
    segments = {key: part.segments.get(key, f"{key} 0 -1") for key in keys}
    write_table(scratch / "segments", segments)

    @cache
    def audio_at(rate: int) -> dict[str, Array]:
        faults: list[str] = []
        audio = dict(read_utterances(part.directory / "wav.scp", scratch / "segments", rate, channel, faults))
        if faults:
            raise unreadable(faults)
        return audio

    return {key: model.hear(lambda rate, key=key: audio_at(rate)[key], gender) for key in keys}  # type: ignore[misc]
