"""Held-out trials through simulated channels, and the copies from which each system learns what channels do."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, cycle, islice, zip_longest
from typing import NamedTuple

from eigenvox.recipe.planning.copies import CopiedPart, Copy
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.planning.heldout import Trial, random_length
from eigenvox.recipe.planning.partitions import Groups, Partition, Selection, everything, shuffled

SPEAKERS_A_CHANNEL, TESTS_A_SPEAKER = 3, 2
MODEL_SECONDS = 15
CLEAN_MODELS_A_TEST = 20  # impostors that were enrolled without the channel
EXAMPLES_A_DRAW, COPIES_AN_EXAMPLE, EXAMPLE_SECONDS = 2, 3, 7
NUMBERS_A_SEED = 10**6  # Examples take the second half of these, so that no trial's channel is one that was learnt.
TESTS = "channel_test"  # the label of their copies


class Simulation(NamedTuple):
    partitions: list[Partition]
    trials: list[Trial]
    channel_of: dict[str, int]  # for each model and test that came through one


class _Group(NamedTuple):
    """Two or more held-out speakers of one gender."""

    partition: Partition
    gender: str
    speakers: Groups  # the models of each


class _Draw(NamedTuple):
    number: int
    group: _Group
    models: Groups
    enrolments: dict[str, Copy]
    tests: dict[str, Copy]
    trials: list[Trial]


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


def simulate(
    held_out: Sequence[Partition], trials: Sequence[Trial], speaker_of: Mapping[str, str], draws: int, seed: int
) -> Simulation:
    """Each draw is a channel through which a few speakers are enrolled and tested.

    `speaker_of` gives each model's speaker. The same tests also meet models that came through no channel.
    """
    targets: Groups = {}
    for model, key, is_target in trials:
        if is_target:
            targets.setdefault(model, []).append(key)
    lots, numbers = random.Random(seed), range(seed * NUMBERS_A_SEED, seed * NUMBERS_A_SEED + draws)
    groups = _alike(held_out, targets, speaker_of)
    # Telephone lines come at a fixed step among the numbers, so the groups must not come at one too.
    turns = shuffled(islice(cycle(groups), draws), seed)
    made = [_draw(number, group, targets, lots) for number, group in zip(numbers, turns, strict=False)]
    enrolments = {key: copy for draw in made for key, copy in draw.enrolments.items()}
    tests = {key: copy for draw in made for key, copy in draw.tests.items()}
    enroll = everything(CopiedPart("channel_enroll", _original(held_out[0].enroll), enrolments))
    test = everything(CopiedPart(TESTS, _original(held_out[0].test), tests))

    partitions = []
    for clean in held_out:
        if own := [draw for draw in made if draw.group.partition is clean]:
            models = {name: keys for draw in own for name, keys in draw.models.items()}
            gender_of = {name: draw.group.gender for draw in own for name in [*draw.models, *draw.tests]}
            copied = test.only(key for draw in own for key in draw.tests)
            test_only = replace(clean, test=copied, genders_of_test=gender_of)
            members = enroll.only(key for keys in models.values() for key in keys)
            partitions += [test_only, replace(test_only, enroll=members, models=models, gender_of_model=gender_of)]
    channel_of = {name: draw.number for draw in made for name in [*draw.models, *draw.tests]}
    return Simulation(partitions, [trial for draw in made for trial in draw.trials], channel_of)


def _draw(number: int, group: _Group, targets: Groups, lots: random.Random) -> _Draw:
    draw, enroll, speakers = _Draw(number, group, {}, {}, {}, []), group.partition.enroll.part, group.speakers
    speaker_of_model, speaker_of_test = {}, {}
    for speaker in lots.sample(list(speakers), min(SPEAKERS_A_CHANNEL, len(speakers))):
        model = lots.choice(speakers[speaker])
        keys = enroll.up_to(MODEL_SECONDS, group.partition.models[model])
        copies = {f"{key}@{number}": Copy(key, 2 * MODEL_SECONDS, "channel", number) for key in keys}
        draw.enrolments.update(copies)
        for length in sorted({1, len(keys)}):  # a short enrolment and a full one
            draw.models[name := f"{model}@{number}-{length}"] = list(copies)[:length]
            speaker_of_model[name] = speaker
        for key in lots.sample(targets[model], min(TESTS_A_SPEAKER, len(targets[model]))):
            draw.tests[name := f"{key}@{number}"] = Copy(key, random_length(lots), "channel", number)
            speaker_of_test[name] = speaker
    for key, speaker in speaker_of_test.items():
        draw.trials.extend((name, key, own == speaker) for name, own in speaker_of_model.items())
        draw.trials.extend((name, key, True) for name in speakers[speaker] if draw.tests[key].source in targets[name])
        others = [name for own, names in speakers.items() if own != speaker for name in names]
        draw.trials.extend((name, key, False) for name in lots.sample(others, min(CLEAN_MODELS_A_TEST, len(others))))
    return draw


def _original(side: Selection) -> Part:
    return side.part.source if isinstance(side.part, CopiedPart) else side.part


def _alike(held_out: Sequence[Partition], targets: Groups, speaker_of: Mapping[str, str]) -> list[_Group]:
    groups: dict[tuple[Partition, str], Groups] = {}
    for partition in held_out:
        for model in filter(targets.get, partition.models):
            speakers = groups.setdefault((partition, partition.gender_of_model.get(model, "")), {})
            speakers.setdefault(speaker_of[model], []).append(model)
    return [_Group(*alike, speakers) for alike, speakers in groups.items() if len(speakers) > 1]
