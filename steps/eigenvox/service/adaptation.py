"""Adapt a model to a site from its recordings, with no training data.

Every vector loses what the site's recordings have in common. Trials between the site's people then show where its
impostors lie. Each such trial is scored by a model that was adapted without either person, as a newcomer's would be.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.speakers import SamplesAt, Speaker
from eigenvox.backend.calibration import Ratios, floored
from eigenvox.backend.plda_adaptation import adapt_plda
from eigenvox.backend.scoring import Cohort
from eigenvox.backend.site import count_voices, people_of
from eigenvox.backend.site_calibration import SiteCalibration, train_site_calibration
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.decisions import DEFAULT_THRESHOLD
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.store.manifest import CALIBRATION, MODEL, SPEAKERS, VECTORS
from eigenvox.store.models import load_model, save_model
from eigenvox.store.writers import new_model, require_new
from eigenvox.systems.base import CHANNEL_SPACE, COHORT, System
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.text import write_table

FEWEST_PEOPLE = 6
FEWEST_UNLABELLED = 30  # recordings
FEWEST_FOR_A_COHORT = 30  # people. In a smaller cohort, an enrolled person would weigh too much against themselves.
MOST_RECORDINGS = 200  # More would be slower, and hardly better.
LEAST_SECONDS = 1  # of speech in a recording
PART_SECONDS = 4
GROUPS = 4  # of people, for the site's trials
MOST_MISSES = 0.98  # at the default threshold. A model that would reject more true speakers is not written.
SHOWN_RATES = (0.05, 0.01, 0.001)
CHANGES = {
    "backend": "PLDA is centred on the site, and widened where the site varies more than training did.",
    "cohort": "Scores are normalised against the site's people.",
    CHANNEL_SPACE: "What the site's recordings have in common is projected out of every vector.",
}


class Adapted(NamedTuple):
    recordings: int
    voices: int  # an estimate, where the recordings have no labels
    changes: list[str]
    warnings: list[str]
    expected: list[dict[str, float | None]]  # a threshold, its false_accept_rate and its miss_rate; the default first

    def lines(self, model: Path) -> list[str]:
        rows = [
            f"{row['threshold']:9.2f}  {row['false_accept_rate']:13.2%}  "
            + ("unknown" if row["miss_rate"] is None else f"{row['miss_rate']:7.0%}")
            + "  the default" * (row is self.expected[0])
            for row in self.expected
        ]
        caution = "Expect more misses than these if each person's recordings are from one sitting."
        return [
            f"{model}: adapted to {self.recordings} recordings of {self.voices} voices",
            *self.changes,
            *(["threshold  false accepts   misses", *rows, caution] if rows else []),
            *(f"warning: {warning}" for warning in self.warnings),
        ]


class _Take(NamedTuple):
    """One recording, as one gender's models hear it. In its opening, a prompt or a beep counts for most."""

    whole: Recording
    opening: Recording
    middle: Recording
    ending: Recording


People = list[list[_Take]]


def adapt(model: TrainedModel, directory: Path, audio: Iterable[tuple[str, SamplesAt]]) -> Adapted:
    """Write the adapted model, which keeps the identity. Each recording comes with its person's name, or with none."""
    require_new(directory)
    if model.manifest.adapted:
        raise EigenvoxError(f"{model.directory} is adapted already: adapt the model that it was made from")
    names, takes, warnings = _hear(model, audio)
    labels = np.unique(names, return_inverse=True)[1] if any(names) else _guess_people(model, takes)
    if (count := len(set(labels))) < FEWEST_PEOPLE:
        raise EigenvoxError(
            f"adaptation needs {FEWEST_PEOPLE} people with {LEAST_SECONDS} s of speech or more, and these are {count}"
        )
    sites = {
        gender: [[heard[row] for row in np.flatnonzero(labels == person)] for person in np.unique(labels)]
        for gender, heard in takes.items()
    }
    changes = [_changes(system, count) for system in model.systems(model.genders[0])]
    calibration, expected = _calibrate(model, model.calibration, sites, changes) if model.calibration else (None, [])
    if not calibration and not any(changes):
        raise EigenvoxError(f"{model.directory} has nothing to adapt: train it again with --calibrate true")
    with new_model(directory) as fresh:
        _write(model, sites, changes, calibration, fresh)
    said = [text for name, text in CHANGES.items() if any(name in changed for changed in changes)]
    said += ["The log ratios are moved to suit the site's impostors."] if calibration else []
    return Adapted(len(names), count, said, warnings, expected)


def spread_over[Item](items: Sequence[Item], most: int = MOST_RECORDINGS) -> list[Item]:
    """At most this many, evenly through a list in which one person's tend to lie together."""
    return [items[place * len(items) // min(most, len(items))] for place in range(min(most, len(items)))]


def turns_of(speakers: Sequence[Speaker], channel: int) -> Iterator[tuple[str, SamplesAt]]:
    """As many recordings as adaptation uses, with the same share for each person."""
    chosen = spread_over(speakers, MOST_RECORDINGS // 2)
    for speaker in chosen:
        each = partial(spread_over, most=MOST_RECORDINGS // len(chosen))
        for _, samples_at in speaker._replace(
            files=each(speaker.files), utterances=each(speaker.utterances)
        ).recordings(channel):
            yield speaker.name, samples_at


def _hear(
    model: TrainedModel, audio: Iterable[tuple[str, SamplesAt]]
) -> tuple[list[str], dict[str, list[_Take]], list[str]]:
    """Each usable recording's name and takes, and warnings. Every gender's models hear every recording."""
    takes: dict[str, list[_Take]] = {gender: [] for gender in model.genders}
    name_of, too_short, repeated = dict[int, str](), 0, 0
    for name, samples_at in audio:
        wholes = {gender: model.hear(samples_at, gender) for gender in takes}
        first = wholes[model.genders[0]]
        if min(whole.speech_seconds for whole in wholes.values()) < LEAST_SECONDS:
            too_short += 1
        elif first.fingerprint in name_of:
            repeated += 1
            if name != name_of[first.fingerprint]:
                raise EigenvoxError(f"{name} and {name_of[first.fingerprint]} have the same recording: remove one")
        else:
            name_of[first.fingerprint] = name
            for gender, whole in wholes.items():
                parts = (model.hear(partial(_part, samples_at, number), gender) for number in range(3))
                takes[gender].append(_Take(whole, *(part if part.speech_seconds else whole for part in parts)))
    left_out = {f"hold under {LEAST_SECONDS} s of speech": too_short, "repeat others": repeated}
    warnings = [f"{count} recordings {reason}, and are left out." for reason, count in left_out.items() if count]
    return list(name_of.values()), takes, warnings


def _part(samples_at: SamplesAt, number: int, rate: int) -> Array:
    """The opening, the middle or the ending."""
    samples = samples_at(rate)
    length = min(PART_SECONDS * rate, len(samples) // 3)
    start = number * (len(samples) - length) // 2
    return samples[start : start + length]


def _guess_people(model: TrainedModel, takes: dict[str, list[_Take]]) -> Array:
    gender, heard = next(iter(takes.items()))
    labelled = f"Or give a folder with a folder for each of {FEWEST_PEOPLE} people or more."
    if len(heard) < FEWEST_UNLABELLED:
        raise EigenvoxError(
            f"without labels, adaptation needs {FEWEST_UNLABELLED} recordings that differ and hold {LEAST_SECONDS} s "
            f"of speech or more, and has {len(heard)}. Give about 100, of as many people as you can. {labelled}"
        )

    def centred(recordings: Sequence[Recording]) -> Array:
        systems = enumerate(model.systems(gender))
        directions = np.hstack([_directions(system, number, recordings) for number, system in systems])
        return directions - directions.mean(axis=0)

    wholes, _, middles, endings = map(centred, zip(*heard, strict=True))
    if (voices := count_voices(middles @ endings.T)) < FEWEST_PEOPLE:
        raise EigenvoxError(
            f"the {len(heard)} recordings are too alike: they sound like about {voices} "
            f"{'person' if voices == 1 else 'people'}, whose voices would be taken for the site's channel. "
            f"Give recordings of more people. {labelled}"
        )
    return people_of(wholes @ wholes.T)


def _changes(system: System, people: int) -> list[str]:
    """The names of the system's parts that adaptation changes."""
    wanted = {
        "backend": system.backend and system.backend.psi is not None,
        "cohort": system.cohort and not system.channel_space and people >= FEWEST_FOR_A_COHORT,
        CHANNEL_SPACE: system.channel_space,
    }
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _at_site(system: System, number: int, people: People, changes: list[str]) -> System:
    """A copy of the model's system with this number, adapted in memory."""
    system = copy(system)
    observed = [np.concatenate([take.whole.observations[number] for take in takes]) for takes in people]
    if system.backend and "backend" in changes:
        system.backend = adapt_plda(system.backend, np.concatenate(observed))
    if "cohort" in changes:
        models = np.stack([vector for _, vector in system.models(("", stack) for stack in observed)], dtype=np.float32)
        tests = models if system.cohort_is_symmetric else system.test_vectors(stack[-1] for stack in observed)
        system.cohort = Cohort(models, tests, np.eye(len(models), dtype=bool))
    if system.channel_space:
        # Every person counts alike, however many recordings they have.
        shares = np.concatenate([np.full(len(takes), 1 / len(takes) / len(people), np.float32) for takes in people])
        wholes, openings, *_ = zip(*(take for takes in people for take in takes), strict=True)
        means = [shares @ _directions(system, number, recordings) for recordings in (wholes, openings)]
        system.channel_space = system.channel_space.at_site(np.array(means))
    return system


def _calibrate(
    model: TrainedModel, trained: Ratios, sites: dict[str, People], changes: list[list[str]]
) -> tuple[SiteCalibration, list[dict[str, float | None]]]:
    found = [
        trials
        for gender, people in sites.items()
        for tried in combinations(range(GROUPS), 2)
        for trials in _trials(model, trained, gender, people, tried, changes)
    ]
    impostors, targets = (np.hstack(side) for side in zip(*found, strict=True))
    calibration = train_site_calibration(trained, impostors, len(sites[model.genders[0]]), DEFAULT_THRESHOLD)
    ratios = floored(calibration.moved(targets), calibration.unrecognisable)
    if len(ratios) and np.mean(ratios < DEFAULT_THRESHOLD) > MOST_MISSES:
        raise EigenvoxError(
            "no model is written, because it would reject nearly every true speaker here. Check that each folder holds "
            "one person and that nobody has two. Or use longer recordings, or a model from `eigenvox pretrained`."
        )
    return calibration, [
        {
            "threshold": threshold,
            "false_accept_rate": calibration.rate_at(threshold),
            "miss_rate": float(np.mean(ratios < threshold)) if len(ratios) else None,
        }
        for threshold in (DEFAULT_THRESHOLD, *map(calibration.threshold_for, SHOWN_RATES))
    ]


def _trials(
    model: TrainedModel, trained: Ratios, gender: str, people: People, tried: tuple[int, int], changes: list[list[str]]
) -> Iterator[tuple[Array, Array]]:
    """The opinions on impostors and on true speakers, for two groups of people under a model of the other two."""
    others = [takes for number, takes in enumerate(people) if number % GROUPS not in tried]
    systems = [_at_site(system, n, others, changes[n]) for n, system in enumerate(model.systems(gender))]
    fold = model.with_systems(gender, systems)
    for enrolled, tested in (tried, tried[::-1]):
        # A person's last recording is their test, and the others their enrolment.
        members = [[take.whole for take in takes] for takes in people[enrolled::GROUPS]]
        models = fold.enroll([fold.pool(wholes[:-1] or wholes, gender) for wholes in members], gender)
        strangers = [take.whole for takes in people[tested::GROUPS] for take in takes]
        tests = [wholes[-1] for wholes in members] + strangers
        opinions = trained.opinions(*fold.compare(models, tests, gender)[:3]).reshape(-1, len(members), len(tests))
        repeats = np.flatnonzero([len(wholes) > 1 for wholes in members])
        yield opinions[:, :, len(members) :].reshape(len(opinions), -1), opinions[:, repeats, repeats]


def _write(
    model: TrainedModel, sites: dict[str, People], changes: list[list[str]], calibration: Ratios | None, directory: Path
) -> None:
    layout: dict[str, dict[str, dict[str, str]]] = {name: {} for name in model.settings}
    for gender, people in sites.items():
        for number, (name, trained) in enumerate(zip(model.settings, model.systems(gender), strict=True)):
            system = _at_site(trained, number, people, changes[number])
            folders = layout[name][gender] = {role: path.name for role, path in system.parts.items()}
            for role in changes[number]:
                if role == "cohort" and system.cohort:
                    for side, vectors in zip(COHORT, (system.cohort.models, system.cohort.tests), strict=True):
                        folders[side] = f"{name}-{gender}-site_{COHORT[0] if system.cohort_is_symmetric else side}"
                        _write_cohort(vectors, directory / folders[side])
                else:
                    folders[role], part = f"{name}-{gender}-site_{role}", getattr(system, role)
                    save_model(
                        directory / folders[role] / MODEL,
                        part,
                        load_model(system.parts[role] / MODEL, type(part)).origin,
                    )
    if calibration:
        save_model(directory / CALIBRATION, calibration, {})
    replace(model.manifest, parts=layout, adapted=True).write_copy(model.directory, directory)


def _write_cohort(vectors: Array, folder: Path) -> None:
    keys = [f"site{row}" for row in range(len(vectors))]
    with write_arrays(f"ark:{folder / VECTORS}") as write:
        for key, vector in zip(keys, vectors, strict=True):
            write(key, vector)
    write_table(folder / SPEAKERS, dict(zip(keys, keys, strict=True)))


def _directions(system: System, number: int, recordings: Sequence[Recording]) -> Array:
    vectors = system.test_vectors(recording.observations[number][0] for recording in recordings)
    return system.unit_vectors(vectors, are_models=False)
