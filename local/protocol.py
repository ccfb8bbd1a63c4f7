"""Trial lists: a corpus's own, or one made from speakers held out of training."""

import random
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Annotated

from corpus import Protocol, Trial, Utterance, refuse_case_variants, write_data, write_notes
from eigenvox.errors import EigenvoxError
from eigenvox.options import Range
from eigenvox.store.directories import new_directory
from eigenvox.tables.trials import read_trials

FEWEST_SPEAKERS = 2  # in training and in evaluation
NO_SESSIONS = (
    "Some recordings have no session, so a target trial may compare two parts of one sitting "
    "and make the error rates look too low."
)


@dataclass(frozen=True)
class TrialOptions:
    enroll_utterances: Annotated[int, "enrol each model on at most this many utterances", Range(1)] = 3
    max_targets: Annotated[int, "keep at most this many target trials", Range(1)] = 20_000
    max_nontargets: Annotated[int, "keep at most this many non-target trials", Range(1)] = 100_000
    seed: Annotated[int, "the random seed", Range(0)] = 0


@dataclass(frozen=True)
class SplitOptions(TrialOptions):
    eval_share: Annotated[float, "the share of speakers to evaluate on; 1 makes a set for --model", Range(0, 1)] = 0.25


def write_split(source: Path, out: Path, utterances: Sequence[Utterance], options: SplitOptions) -> None:
    """Write a --data directory from one set of recordings, which came from `source`."""
    refuse_case_variants(utterances)
    train, held = hold_out(utterances, options.eval_share, options.seed)
    protocol = make_protocol(held, options)
    with new_directory(out, [source]) as folder:
        write_data(folder, train, protocol)
        if any(u.is_session_guessed or not u.session for u in held):
            write_notes(folder, NO_SESSIONS)


def official_trials(path: Path, labelled: bool = True) -> list[Trial]:
    """Read a corpus's official trial list, keeping its order."""
    trials = read_trials(path)
    if labelled and trials.is_target is None:
        raise EigenvoxError(f"{path} does not say which trials are targets: use the list that has the labels")
    labels = [False] * len(trials) if trials.is_target is None else trials.is_target.tolist()
    rows = zip(trials.model_index.tolist(), trials.test_index.tolist(), labels, strict=True)
    return [Trial(trials.models[model], trials.tests[test], label) for model, test, label in rows]


def grouped(utterances: Iterable[Utterance], by: Callable[[Utterance], str]) -> dict[str, list[Utterance]]:
    groups: dict[str, list[Utterance]] = {}
    for utterance in sorted(utterances, key=lambda u: u.key):
        groups.setdefault(by(utterance), []).append(utterance)
    return groups


def session_of(utterance: Utterance) -> str:
    return utterance.session or utterance.key


def hold_out(utterances: Sequence[Utterance], share: float, seed: int) -> tuple[list[Utterance], list[Utterance]]:
    """Split into training and evaluation utterances. Only speakers with several sessions can give target trials."""
    speakers = grouped(utterances, lambda u: u.speaker)
    if share == 1 and speakers:
        return [], list(utterances)
    if len(speakers) < 2 * FEWEST_SPEAKERS:
        raise EigenvoxError(
            f"found {len(speakers)} speakers, and at least {2 * FEWEST_SPEAKERS} are needed: "
            f"{FEWEST_SPEAKERS} to train on and {FEWEST_SPEAKERS} to evaluate (--eval-share 1 trains on none)"
        )
    count = min(max(round(share * len(speakers)), FEWEST_SPEAKERS), len(speakers) - FEWEST_SPEAKERS)
    order = random.Random(seed).sample(sorted(speakers), len(speakers))
    several = [name for name in order if len({session_of(u) for u in speakers[name]}) > 1]
    # Training also needs such speakers, to learn session variability. Evaluation takes half of them, or its share.
    preferred = several[: max(len(several) // 2, len(several) * count // len(order), FEWEST_SPEAKERS)]
    repeated = set(several)
    held = set(list(dict.fromkeys(preferred + [s for s in order if s not in repeated] + several))[:count])
    return [u for u in utterances if u.speaker not in held], [u for u in utterances if u.speaker in held]


def make_protocol(utterances: Sequence[Utterance], options: TrialOptions) -> Protocol:
    """Make a model of each session. Test it on the speaker's other sessions, and on other speakers of that gender."""
    rng = random.Random(options.seed)
    models = {name: members[: options.enroll_utterances] for name, members in grouped(utterances, session_of).items()}
    targets = list(_pairs(utterances, lambda u: u.speaker, session_of, options.max_targets, rng))
    if not targets:
        raise EigenvoxError(
            "no evaluation speaker has two sessions (two files, where sessions are not known), "
            "so there can be no target trial: add recordings"
        )
    by_gender = all(u.gender for u in utterances)
    nontargets = list(
        _pairs(utterances, lambda u: u.gender * by_gender, lambda u: u.speaker, options.max_nontargets, rng)
    ) or list(_pairs(utterances, lambda u: "", lambda u: u.speaker, options.max_nontargets, rng))
    if not nontargets:
        raise EigenvoxError("there is one evaluation speaker, and non-target trials need at least two")
    trials = sorted([Trial(*pair, True) for pair in targets] + [Trial(*pair, False) for pair in nontargets])
    tested = {trial.test for trial in trials}
    enroll = [u._replace(speaker=name, session="") for name in sorted({t.model for t in trials}) for u in models[name]]
    return Protocol(enroll, [u for u in utterances if u.key in tested], trials)


def _pairs(
    utterances: Sequence[Utterance],
    same: Callable[[Utterance], str],
    different: Callable[[Utterance], str],
    most: int,
    rng: random.Random,
) -> Iterator[tuple[str, str]]:
    """A uniform sample of the (session, utterance) pairs that agree in one label and differ in another.

    Pairs are numbered and never listed, since their count is the square of the corpus.
    """
    rows = []  # a session, its pool of utterances, and the stretch of the pool that it must skip
    for members in grouped(utterances, same).values():
        pool: list[Utterance] = []
        for block in grouped(members, different).values():
            rows += [(session, pool, len(pool), len(block)) for session in grouped(block, session_of)]
            pool += block
    starts = [0, *accumulate(len(pool) - skipped for _, pool, _, skipped in rows)]
    for number in rng.sample(range(starts[-1]), min(most, starts[-1])):
        row = bisect_right(starts, number) - 1
        session, pool, first, skipped = rows[row]
        place = number - starts[row]
        yield session, pool[place + skipped * (place >= first)].key
