"""Calibration trials among training speakers, each scored by models that never saw them."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.copies import CopiedPart, Copy
from eigenvox.recipe.planning.partitions import Groups, Partition, Selection, everything, shuffled
from eigenvox.settings import POOLED

FEWEST_IN_A_FOLD = 2
FEWEST_SPEAKERS = 6  # so that any fold leaves a cohort
ENOUGH_SPEAKERS = 20
FEWEST_WITH_SESSIONS = 8  # with fewer such speakers, targets are drawn within sessions too
HOURS_FOR_TWO_FOLDS = 3  # with less, models trained on half would say too little about the whole
# With this many speakers, a few are held out for good, and nothing is trained twice.
MIN_SPEAKERS_FOR_FIXED_SPLIT, FIXED_SPLIT_SPEAKERS = 1000, 200
MODEL_SECONDS = 30
SESSIONS_EACH, TESTS_EACH = 4, 24  # of a speaker
NONTARGETS_EACH = 400  # of a model
MOST_NONTARGETS = 250_000  # of a fold, which bounds the memory of calibration
TEST_SECONDS = (1.5, 30)  # Tests of many lengths teach the calibration what length is worth.

Trial = tuple[str, str, bool]


class HeldOut(NamedTuple):
    train: Selection  # what is left for the final models
    folds: list[Partition]
    trials: list[Trial]
    notices: list[str]


def hold_out(pool: Selection, folds: int, seed: int, has_audio: bool) -> HeldOut:
    """Where all the systems hear audio, the tests are cut copies of the utterances."""
    part = pool.part
    speakers = pool.grouped(part.speaker_of)
    sessions = {
        speaker: list(Selection(part, keys).grouped(part.session_of).values()) for speaker, keys in speakers.items()
    }
    usable = {speaker: groups for speaker, groups in sessions.items() if len(groups) > 1}
    notices, changes = [], ["none"]
    if not part.facts["has_sessions"] or len(usable) < FEWEST_WITH_SESSIONS:
        usable = {speaker: _halves(keys) for speaker, keys in speakers.items() if len(keys) > 1}
        changes.append("session")
        notices.append(
            "Too few training speakers are known to have two sessions (train/utt2session), "
            "so calibration has to guess how much a new session changes a voice."
        )
    folds = folds or (2 if part.facts["hours"] >= HOURS_FOR_TWO_FOLDS else 3)
    folds = min(max(folds, 2), len(usable) // FEWEST_IN_A_FOLD)
    if len(usable) < FEWEST_SPEAKERS:
        raise EigenvoxError(
            f"calibration needs {FEWEST_SPEAKERS} training speakers with two utterances or more, "
            f"not {len(usable)}. Cut long recordings with a `segments` file, "
            "name trials with --dev, or use conf/ivector.conf."
        )
    if len(usable) < ENOUGH_SPEAKERS:
        notices.append(f"Calibration rests on only {len(usable)} speakers, so its ratios are rough.")
    order = sorted(shuffled(usable, seed), key=lambda speaker: part.gender_of.get(speaker, ""))
    spare = len(order) >= MIN_SPEAKERS_FOR_FIXED_SPLIT
    held = [order[:: len(order) // FIXED_SPLIT_SPEAKERS]] if spare else [order[fold::folds] for fold in range(folds)]

    own_keys = ([key for keys in usable[speaker] for key in keys] for members in held for speaker in members)
    tests = pool.only(key for keys in own_keys for key in shuffled(keys, seed)[:TESTS_EACH])
    if has_audio:
        lots = random.Random(seed)
        copies = {key: Copy(key, random_length(lots), lots.choice(changes), n) for n, key in enumerate(tests.keys)}
        tests = everything(CopiedPart("held_out", part, copies))

    partitions, trials = [], []
    for number, members in enumerate(held, 1):
        partition, more = _fold(f"fold{number}", pool, tests, {speaker: usable[speaker] for speaker in members}, seed)
        partitions.append(partition)
        trials += more
    if spare:
        notices.append(f"{len(held[0])} training speakers are held out for calibration.")
    return HeldOut(partitions[0].train or pool if spare else pool, partitions, trials, notices)


def random_length(lots: random.Random) -> float:
    shortest, longest = TEST_SECONDS
    return round(shortest * (longest / shortest) ** lots.random(), 2)


def _halves(keys: list[str]) -> list[list[str]]:
    """Neighbouring names tend to come from one recording, so the halves are the best guess at two sessions."""
    return [keys[: len(keys) // 2], keys[len(keys) // 2 :]]


def _fold(
    name: str, pool: Selection, all_tests: Selection, sessions: dict[str, list[list[str]]], seed: int
) -> tuple[Partition, list[Trial]]:
    part = pool.part
    models: Groups = {}
    session_of: dict[str, tuple[str, int]] = {}  # of models and of tests
    for speaker, groups in sessions.items():
        for number, keys in enumerate(groups):
            session_of |= dict.fromkeys(keys, (speaker, number))
        for keys in shuffled(groups, seed)[:SESSIONS_EACH]:  # each gives a short enrolment and a full one
            models |= {keys[-1]: keys[-1:], keys[0]: part.up_to(MODEL_SECONDS, keys)}
    own_tests = all_tests.only(session_of)
    tests = own_tests.keys
    gender_of = {key: part.gender_of.get(speaker, "") for key, (speaker, _) in session_of.items()}

    def trials() -> Iterator[Trial]:
        lots, most = random.Random(seed), min(NONTARGETS_EACH, MOST_NONTARGETS // len(models))
        for model in models:
            speaker = session_of[model][0]
            yield from (
                (model, test, True)
                for test in tests
                if session_of[test][0] == speaker and session_of[test] != session_of[model]
            )
            others = [test for test in tests if session_of[test][0] != speaker]
            alike: Sequence[str] = [test for test in others if gender_of[test] == gender_of[model]] or others
            yield from ((model, test, False) for test in lots.sample(alike, min(len(alike), most)))

    train = pool.only(key for key in pool.keys if part.speaker_of.get(key) not in sessions)
    enroll = pool.only(key for keys in models.values() for key in keys)
    return Partition(name, POOLED, pool, train, enroll, own_tests, models, gender_of, gender_of), list(trials())
