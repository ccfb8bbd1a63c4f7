"""Held-out trials through simulated channels, and the copies from which each system learns what channels do."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, cycle, islice, zip_longest
from typing import NamedTuple

from eigenvox.recipe.copies import CopiedPart, Copy
from eigenvox.recipe.corpus import Part
from eigenvox.recipe.heldout import Trial, random_length
from eigenvox.recipe.partitions import Groups, Partition, Selection, everything, shuffled

SPEAKERS_A_CHANNEL, TESTS_A_SPEAKER = 3, 2
MODEL_SECONDS = 18
CLEAN_MODELS_A_TEST = 20  # impostors that were enrolled without the channel
EXAMPLES_A_DRAW, COPIES_AN_EXAMPLE, EXAMPLE_SECONDS = 3, 2, 8
NUMBERS_A_SEED = 10**6  # Examples take the second half of these, so that no trial's channel is one that was learnt.


class Simulation(NamedTuple):
    partitions: list[Partition]
    trials: list[Trial]
    channel_of: dict[str, int]  # for each model and test that came through one


def examples(train: Selection, draws: int, seed: int) -> Selection:
    """Excerpts of as many speakers as can be, each as it is and through a few channels of its own."""
    speakers = train.grouped({key: train.part.speaker_of.get(key, key) for key in train.keys}).values()
    rounds = zip_longest(*(shuffled(keys, seed)[: EXAMPLES_A_DRAW * draws] for keys in shuffled(speakers, seed)))
    numbers, copies = count(seed * NUMBERS_A_SEED + NUMBERS_A_SEED // 2), {}
    for key in islice(cycle(key for keys in rounds for key in keys if key), EXAMPLES_A_DRAW * draws):
        copies[key] = Copy(key, EXAMPLE_SECONDS)
        for number in islice(numbers, COPIES_AN_EXAMPLE):
            copies[f"{key}@{number}"] = Copy(key, EXAMPLE_SECONDS, "channel", number)
    return everything(CopiedPart("channel_examples", train.part, copies))


def simulate(held_out: Sequence[Partition], targets: Groups, draws: int, seed: int) -> Simulation:
    """Each draw is a channel through which a few speakers are enrolled and tested.

    `targets` gives each model's target tests. The same tests also meet models that came through no channel.
    """
    lots, speaker_of = random.Random(seed), _speakers(targets)
    enroll, test = (_original(side) for side in (held_out[0].enroll, held_out[0].test))
    enrolments: dict[str, Copy] = {}
    tests: dict[str, Copy] = {}
    trials: list[Trial] = []
    channel_of: dict[str, int] = {}
    models: list[Groups] = [{} for _ in held_out]
    genders: list[dict[str, str]] = [{} for _ in held_out]  # of the copied models and tests
    numbers = range(seed * NUMBERS_A_SEED, seed * NUMBERS_A_SEED + draws)
    for number, (place, gender, speakers) in zip(numbers, cycle(_alike(held_out, targets, speaker_of))):
        own_models: dict[str, str] = {}  # the speaker of each
        own_tests: dict[str, str] = {}  # the clean model of which each is a target
        for speaker in lots.sample(list(speakers), min(SPEAKERS_A_CHANNEL, len(speakers))):
            model = lots.choice(speakers[speaker])
            keys = enroll.up_to(MODEL_SECONDS, held_out[place].models[model])
            for name, members in {f"{model}@{number}": keys, f"{model}@{number}-short": keys[:1]}.items():
                if not name.endswith("-short") or len(keys) > 1:
                    models[place][name], own_models[name] = [f"{key}@{number}" for key in members], speaker
            enrolments |= {f"{key}@{number}": Copy(key, 2 * MODEL_SECONDS, "channel", number) for key in keys}
            for key in lots.sample(targets[model], min(TESTS_A_SPEAKER, len(targets[model]))):
                tests[f"{key}@{number}"] = Copy(key, random_length(lots), "channel", number)
                own_tests[f"{key}@{number}"] = model
        for key, model in own_tests.items():
            trials += [(name, key, speaker == speaker_of[model]) for name, speaker in own_models.items()]
            own = [name for name in speakers[speaker_of[model]] if tests[key].source in targets[name]]
            others = [name for speaker, names in speakers.items() if speaker != speaker_of[model] for name in names]
            trials += [(name, key, True) for name in own]
            trials += [(name, key, False) for name in lots.sample(others, min(CLEAN_MODELS_A_TEST, len(others)))]
        channel_of |= dict.fromkeys([*own_models, *own_tests], number)
        genders[place] |= dict.fromkeys([*own_models, *own_tests], gender)

    copied_enroll = everything(CopiedPart("channel_enroll", enroll, enrolments))
    copied_test = everything(CopiedPart("channel_test", test, tests))
    partitions = []
    for clean, own, gender_of in zip(held_out, models, genders, strict=True):
        if own:
            test_only = replace(clean, test=copied_test.only(gender_of), genders_of_test=gender_of)
            members = copied_enroll.only(key for keys in own.values() for key in keys)
            partitions += [test_only, replace(test_only, enroll=members, models=own, gender_of_model=gender_of)]
    return Simulation(partitions, trials, channel_of)


def _original(side: Selection) -> Part:
    return side.part.source if isinstance(side.part, CopiedPart) else side.part


def _speakers(targets: Groups) -> dict[str, str]:
    """A trial list names no speakers, so models count as one speaker's if a chain of target tests joins them."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name], name = parents[parent], parent
        return name

    for model, keys in targets.items():
        for key in keys:
            parents[root(f"test {key}")] = root(model)
    return {model: root(model) for model in targets}


def _alike(
    held_out: Sequence[Partition], targets: Groups, speaker_of: Mapping[str, str]
) -> list[tuple[int, str, Groups]]:
    """The speakers of one gender in one partition, each with its models, wherever there are two or more."""
    groups: dict[tuple[int, str], Groups] = {}
    for place, partition in enumerate(held_out):
        for model in filter(targets.get, partition.models):
            speakers = groups.setdefault((place, partition.gender_of_model.get(model, "")), {})
            speakers.setdefault(speaker_of[model], []).append(model)
    return [(place, gender, speakers) for (place, gender), speakers in groups.items() if len(speakers) > 1]
