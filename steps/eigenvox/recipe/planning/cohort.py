"""Impostors for score normalisation, drawn from the training speakers."""

from functools import cache
from typing import NamedTuple

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.partitions import Groups, Selection, shuffled

FEWEST_SPEAKERS = 3
MODEL_SECONDS = 60


class CohortChoice(NamedTuple):
    models: Groups
    tests: list[str]
    speaker_of: dict[str, str]  # of the models and the tests
    notices: list[str]


@cache
def choose_cohort(selection: Selection, size: int, seed: int) -> CohortChoice:
    """Each speaker gives a model, from up to a minute of speech, and a test."""
    part = selection.part
    speakers = selection.grouped(part.speaker_of) or {key: [key] for key in selection.keys}
    if len(speakers) < FEWEST_SPEAKERS:
        raise EigenvoxError(
            f"a cohort needs {FEWEST_SPEAKERS} training speakers, not {len(speakers)}: use --score-norm none"
        )
    chosen = sorted(shuffled(speakers, seed)[:size])
    models = {speaker: part.up_to(MODEL_SECONDS, shuffled(speakers[speaker], seed)) for speaker in chosen}
    speaker_of = {shuffled(speakers[speaker], seed)[-1]: speaker for speaker in chosen}
    short = len(models) < size
    notices = [f"The cohort has {len(models)} speakers, not {size}: there are no more."] if short else []
    return CohortChoice(models, sorted(speaker_of), speaker_of, notices)
