"""Impostors for score normalisation, drawn from the training speakers."""

from typing import NamedTuple

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.partitions import Groups, Selection, shuffled
from eigenvox.settings import SystemSettings

FEWEST_SPEAKERS = 3
MODEL_SECONDS = 60


class CohortChoice(NamedTuple):
    models: Groups
    tests: list[str]
    speaker_of: dict[str, str]  # of the models and the tests
    notices: list[str]


def choose_cohort(selection: Selection, settings: SystemSettings) -> CohortChoice:
    """Each speaker gives a model, from up to a minute of one session, and a test."""
    part = selection.part
    speakers = selection.grouped(part.speaker_of) or {key: [key] for key in selection.keys}
    if len(speakers) < FEWEST_SPEAKERS:
        raise EigenvoxError(
            f"a cohort needs {FEWEST_SPEAKERS} training speakers, not {len(speakers)}: use --score-norm none"
        )
    models, speaker_of = {}, {}
    for speaker in sorted(shuffled(speakers, settings.seed)[: settings.cohort_size]):
        keys = shuffled(speakers[speaker], settings.seed)
        models[speaker] = up_to(
            MODEL_SECONDS,
            [
                key
                for key in keys
                if part.session_of[key] == part.session_of[keys[0]] or not part.facts["has_sessions"]
            ],
            part.seconds,
        )
        speaker_of[keys[-1]] = speaker
    short = len(models) < settings.cohort_size
    notices = (
        [f"The cohort has {len(models)} speakers, not {settings.cohort_size}: there are no more."]
        if short
        else []
    )
    return CohortChoice(models, sorted(speaker_of), speaker_of, notices)


def up_to(limit: float, keys: list[str], seconds: dict[str, float]) -> list[str]:
    """The first keys that together reach the limit."""
    total = 0.0
    for count, key in enumerate(keys, 1):
        total += seconds[key]
        if total >= limit:
            return keys[:count]
    return keys
