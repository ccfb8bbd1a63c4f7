"""Whether a model directory gives an experiment's scores from its audio, as `eigenvox verify` would."""

from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from eigenvox.audio.reading import read_segment
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.corpus import Corpus, Part
from eigenvox.recipe.step import stamps
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.settings import POOLED
from eigenvox.store.manifest import CALIBRATION, MODEL, SPEAKERS
from eigenvox.tables.segments import parse_segment
from eigenvox.tables.text import read_lines

LINES_READ, TESTS_TRIED = 2000, 3
TOLERANCE = 0.01  # of the scores' standard deviation


def why_not_reproduced(
    model: TrainedModel, corpus: Corpus, scores: Path, published: Path, systems: dict[str, dict[str, str]], channel: int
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
    if is_cut or model.manifest.input != "audio" or enroll.has("speech.ctm") or test.has("speech.ctm"):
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
        gender = enroll.gender_of.get(name, POOLED)
        enrolled = model.pool([_hear(model, enroll, key, gender, channel) for key in corpus.models[name]], gender)
        tests = [_hear(model, test, key, gender, channel) for key in wanted]
        given = dict(zip(wanted, model.judge(model.enroll([enrolled], gender), tests, gender).scores[0], strict=True))
    except (EigenvoxError, ValueError) as error:  # as when a changed pipeline gives its parts other dimensions
        return f"its parts do not fit together ({error})"
    worst = max(wanted, key=lambda key: abs(given[key] - wanted[key]))
    if abs(given[worst] - wanted[worst]) > TOLERANCE * np.std([score for _, _, score in trials]) + 1e-3 * abs(
        wanted[worst]
    ):
        return f"it scores the trial `{name} {worst}` as {given[worst]:.4g}, not {wanted[worst]:.4g}"
    return ""


def _hear(model: TrainedModel, part: Part, key: str, gender: str, channel: int) -> Recording:
    segment = parse_segment(f"{key} {part.segments.get(key, f'{key} 0 -1')}")
    return model.hear(cache(partial(read_segment, part.sources[segment.recording], segment, channel)), gender)
