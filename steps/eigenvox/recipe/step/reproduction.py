"""Whether a model directory gives an experiment's scores from its audio, as `eigenvox verify` would."""

from functools import cache, partial
from pathlib import Path

import numpy as np

from eigenvox.audio.reading import read_segment
from eigenvox.backend.scoring import REJECT_SCORE
from eigenvox.errors import EigenvoxError
from eigenvox.options import flags, spell
from eigenvox.recipe.planning.corpus import Corpus, Part
from eigenvox.recipe.step import stamps
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.settings import POOLED
from eigenvox.store.manifest import CALIBRATION, MODEL, SPEAKERS
from eigenvox.tables.segments import parse_segment
from eigenvox.tables.trials import read_scores, read_trials

TOLERANCE = 0.01  # of the scores' standard deviation


def why_not_reproduced(
    model: TrainedModel, corpus: Corpus, scores: Path, published: Path, systems: dict[str, dict[str, str]], channel: int
) -> str:
    """Empty if it does. The stamps show edits and changed options, and a few trials show other changes."""
    overridden = ""
    # The model holds the trained parts as they are, so it does not matter how those were made.
    for stamp in stamps.lineage([published], ends=(MODEL, SPEAKERS, CALIBRATION, "summary.json")):
        if edited := stamp.edited_outputs():
            return f"{edited[0]} was edited by hand"
        if not stamp["step"]:
            return f"{stamp.directory} was made by a program that the model does not hold"
        for name, text in stamp.plan.get("options", {}).items():
            if name != "bits" and not _is_spelt(used := stamp["settings"].get(name, text), text):
                overridden = (
                    f"{stamp.directory} was made with {flags({name: spell(used)})[0]}, where the conf has {text}"
                )
    is_cut = any(float(settings["test_seconds"]) for settings in systems.values())
    is_marked = any(corpus.parts[side].has("speech.ctm") for side in ("enroll", "test"))
    if is_cut or is_marked or model.manifest.input != "audio":
        return overridden  # The recipe was told to hear these trials otherwise than a model does.
    return _differing_trial(model, corpus, scores, channel) or overridden


def _is_spelt(value: object, text: str) -> bool:
    return spell(value) == text or (isinstance(value, float) and value == float(text))


def _differing_trial(model: TrainedModel, corpus: Corpus, scores: Path, channel: int) -> str:
    enroll, test = corpus.parts["enroll"], corpus.parts["test"]
    trials = read_trials(corpus.directory / "trials")
    wanted = read_scores(scores, trials)
    if not (has_speech := wanted != REJECT_SCORE).any():
        return ""
    # A step that cuts or pads its input shows only at one end of the range of lengths.
    longest = np.array([max(enroll.weights(corpus.models[name]).values()) for name in trials.models], np.float32)
    enrolled = longest[trials.model_index]
    tested = np.array([test.seconds[key] for key in trials.tests], np.float32)[trials.test_index]
    extremes = (enrolled, tested, -enrolled - tested)
    spread = wanted[has_speech].std()
    for row in sorted({int(np.where(has_speech, lengths, -np.inf).argmax()) for lengths in extremes}):
        name, key = trials.models[trials.model_index[row]], trials.tests[trials.test_index[row]]
        gender = enroll.gender_of.get(name, POOLED)
        try:
            speaker = model.pool([_hear(model, enroll, one, gender, channel) for one in corpus.models[name]], gender)
            heard = _hear(model, test, key, gender, channel)
            given = model.judge(model.enroll([speaker], gender), [heard], gender).scores[0][0]
        except (EigenvoxError, ValueError) as error:  # as when a changed pipeline gives its parts other dimensions
            return f"its parts do not fit together ({error})"
        if abs(given - wanted[row]) > TOLERANCE * spread + 1e-3 * abs(wanted[row]):
            return f"it scores the trial `{name} {key}` as {given:.4g}, not {wanted[row]:.4g}"
    return ""


def _hear(model: TrainedModel, part: Part, key: str, gender: str, channel: int) -> Recording:
    segment = parse_segment(f"{key} {part.segments.get(key, f'{key} 0 -1')}")
    return model.hear(cache(partial(read_segment, part.sources[segment.recording], segment, channel)), gender)
