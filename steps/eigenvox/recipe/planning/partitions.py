"""Which data train a chain of models, and which it is tried on: all of them, a gender, or a fold."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from eigenvox.errors import EigenvoxError, listing
from eigenvox.recipe.planning.copies import CopiedPart, Copy
from eigenvox.recipe.planning.corpus import Corpus, Part
from eigenvox.settings import POOLED
from eigenvox.sizes import FRAMES_A_SECOND
from eigenvox.tables.text import invert, read_table

FEWEST_SPEAKERS_OF_A_GENDER = 3

Groups = dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class Selection:
    part: Part
    keys: Sequence[str]

    @cached_property
    def weights(self) -> dict[str, float]:
        return self.part.weights(self.keys)

    @cached_property
    def frames(self) -> list[float]:
        """At most, for each utterance."""
        return [seconds * FRAMES_A_SECOND for seconds in self.weights.values()]

    def only(self, keys: Iterable[str]) -> Selection:
        wanted = set(keys)
        return replace(self, keys=[key for key in self.keys if key in wanted])

    def grouped(self, group_of: Mapping[str, str]) -> Groups:
        return invert({key: group_of[key] for key in self.keys if key in group_of})

    def of_each_speaker(self, seconds: float, seed: int) -> Selection:
        """About this much of each."""
        speakers = self.grouped({key: self.part.speaker_of.get(key, key) for key in self.keys}).values()
        return self.only(key for keys in speakers for key in self.part.up_to(seconds, shuffled(keys, seed)))

    def listed(self, path: Path | None) -> Selection:
        """The utterances that a list names, itself or through their speakers."""
        if not path:
            return self
        names, speaker_of = read_table(path), self.part.speaker_of
        if unknown := sorted(names.keys() - self.part.seconds.keys() - set(speaker_of.values())):
            raise EigenvoxError(f"{path} names what is neither a training utterance nor a speaker:{listing(unknown)}")
        chosen = self.only(key for key in self.keys if key in names or speaker_of.get(key) in names)
        if len(chosen.keys) < 2:
            raise EigenvoxError(f"{path} leaves fewer than two utterances for one gender or fold")
        return chosen


@dataclass(frozen=True, eq=False)
class Partition:
    fold: str  # empty for the evaluation
    gender: str
    pool: Selection | None  # the training utterances that get statistics; None under a trained model
    train: Selection | None  # those of them that models may learn from
    enroll: Selection
    test: Selection
    models: Groups
    gender_of_model: Mapping[str, str]
    genders_of_test: Mapping[str, str]

    @property
    def name(self) -> str:
        return f"{self.fold}_{self.gender}".removesuffix(f"_{POOLED}").strip("_")

    def of_gender(self, gender: str) -> Partition:
        def of_its_speakers(selection: Selection) -> Selection:
            part = selection.part
            return selection.only(
                key for key, speaker in part.speaker_of.items() if part.gender_of.get(speaker) == gender
            )

        models = {model: keys for model, keys in self.models.items() if self.gender_of_model[model] == gender}
        pool = self.pool and of_its_speakers(self.pool)
        enroll = self.enroll.only(key for keys in models.values() for key in keys)
        test = self.test.only(key for key, genders in self.genders_of_test.items() if gender in genders)
        return replace(
            self,
            gender=gender,
            pool=pool,
            train=self.train and of_its_speakers(self.train),
            enroll=enroll,
            test=test,
            models=models,
        )

    @cached_property
    def genders(self) -> list[Partition]:
        """One for each gender among the models, or none where genders are not known well enough."""
        if not all(self.gender_of_model.get(model) for model in self.models):
            return []
        halves = [self.of_gender(gender) for gender in sorted({self.gender_of_model[model] for model in self.models})]
        speakers = [len(half.train.grouped(half.train.part.speaker_of)) for half in halves if half.train]
        return halves if all(count >= FEWEST_SPEAKERS_OF_A_GENDER for count in speakers) else []


def evaluation(corpus: Corpus, pool: Selection | None, train: Selection | None, fold: str = "") -> Partition:
    enroll, test = corpus.parts["enroll"], corpus.parts["test"]
    sides = everything(enroll), everything(test)
    return Partition(fold, POOLED, pool, train, *sides, corpus.models, enroll.gender_of, test.table("utt2genders"))


@cache
def everything(part: Part) -> Selection:
    return Selection(part, list(part.seconds))


@cache
def augmented(part: Part, seconds: float, seed: int) -> Selection:
    """Copies of about this much of each speaker's speech, as if from other sessions."""
    keys = everything(part).of_each_speaker(seconds, seed).keys
    copies = {key: Copy(key, seconds, "session", number) for number, key in enumerate(keys)}
    return everything(CopiedPart("augmented", part, copies if seconds and part.has("wav.scp") else {}))


def shuffled[Item](items: Iterable[Item], seed: int) -> list[Item]:
    order = list(items)
    random.Random(seed).shuffle(order)
    return order


def whole_speakers(selection: Selection, most: int, seed: int) -> Selection:
    """At most about this many utterances. Speakers stay whole, since U needs their sessions."""
    if len(selection.keys) <= most:
        return selection
    speaker_of = selection.part.speaker_of
    speakers = selection.grouped({key: speaker_of.get(key, key) for key in selection.keys})
    each = max(8, 2 * most // len(speakers))
    keys = [key for group in shuffled(speakers.values(), seed) for key in shuffled(group, seed)[:each]]
    return selection.only(keys[:most])


def one_speaker_in(count: int, selection: Selection) -> tuple[Selection, Selection]:
    """One speaker in `count`, and the others. Both get their share of the speakers with much speech."""
    speakers = sorted(selection.grouped(selection.part.speaker_of).values(), key=len, reverse=True)
    taken = {key for keys in speakers[1::count] for key in keys}
    return selection.only(taken), selection.only(key for key in selection.keys if key not in taken)
