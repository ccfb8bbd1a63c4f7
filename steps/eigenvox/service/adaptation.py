"""Adapt a model to a site from unlabelled recordings, with no training data.

The recordings become each system's cohort. PLDA is adapted as Kaldi does it, and a channel space learns to project
out what the recordings have in common.
"""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.speakers import SamplesAt
from eigenvox.backend.plda_adaptation import adapt_plda
from eigenvox.errors import EigenvoxError
from eigenvox.service.trained import Recording, TrainedModel
from eigenvox.store.files import copy_file
from eigenvox.store.manifest import CALIBRATION, MODEL, SPEAKERS, VECTORS
from eigenvox.store.models import load_model, save_model
from eigenvox.systems import system_for
from eigenvox.systems.base import CHANNEL_SPACE, COHORT, System
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.text import write_table

FEWEST_RECORDINGS, ENOUGH_RECORDINGS = 30, 100
MOST_RECORDINGS = 200  # More would make the model larger and slower, and hardly better.
LEAST_SECONDS = 1  # of speech in a recording
PART_SECONDS = 4
FEWEST_VOICES = 8  # by a count that is low: 20 people on a telephone line give about 10, and five give 5 to 7
CHANGES = {
    "backend": "PLDA is centred on the site, and widened where the site varies more than training did.",
    COHORT[0]: "Scores are normalised against the site's recordings.",
    CHANNEL_SPACE: "What the site's recordings have in common is projected out of every vector.",
}

Item = TypeVar("Item")


class Adapted(NamedTuple):
    recordings: int
    voices: int  # an estimate
    changes: list[str]
    warnings: list[str]

    def lines(self, model: Path) -> list[str]:
        summary = f"{model}: adapted to {self.recordings} recordings of {self.voices} or more voices"
        return [summary, *self.changes, *(f"warning: {warning}" for warning in self.warnings)]


class _Site(NamedTuple):
    recordings: list[Recording]
    openings: list[Recording]
    middles: list[Recording]
    endings: list[Recording]


def adapt(model: TrainedModel, new_model: Path, audio: Iterable[SamplesAt]) -> Adapted:
    """Write the adapted model. It keeps the identity, so enrolments stay valid."""
    if new_model.exists():
        raise EigenvoxError(f"{new_model} exists: name a new directory")
    if model.manifest.adapted:
        raise EigenvoxError(f"{model.directory} is adapted already: adapt the model that it was made from")
    sites, given = _hear(model, audio)
    first = next(iter(sites))
    if (count := len(sites[first].recordings)) < FEWEST_RECORDINGS:
        raise EigenvoxError(
            f"adaptation needs {FEWEST_RECORDINGS} recordings with {LEAST_SECONDS} s of speech or more, and only "
            f"{count} of the {given} have that. Give about {ENOUGH_RECORDINGS}, of as many people as you can."
        )
    if (voices := _count_voices(model, sites[first], first)) < FEWEST_VOICES:
        raise EigenvoxError(
            f"the {count} recordings are too alike: they sound like about {voices} "
            f"{'person' if voices == 1 else 'people'}, whose voices would be taken for the site's channel. "
            f"Give recordings of 30 people or more."
        )
    new_model.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", f".{new_model.name}.", new_model.parent) as scratch:
        changes = _write(model, sites, Path(scratch, "model"))
        Path(scratch, "model").rename(new_model)
    warnings = [f"{count} recordings are few: about {ENOUGH_RECORDINGS} would do better."] * (
        count < ENOUGH_RECORDINGS / 2
    )
    if given > count < MOST_RECORDINGS:
        warnings.append(f"left out, for holding under {LEAST_SECONDS} s of speech: {given - count} of the recordings.")
    return Adapted(count, voices, changes, warnings)


def spread_over(items: Sequence[Item]) -> list[Item]:
    """At most as many as adaptation uses, evenly through a list in which one person's tend to lie together."""
    return (
        [items[place] for place in np.unique(np.linspace(0, len(items) - 1, MOST_RECORDINGS).round().astype(int))]
        if items
        else []
    )


def _hear(model: TrainedModel, audio: Iterable[SamplesAt]) -> tuple[dict[str, _Site], int]:
    """Genders are not known, so each gender's models hear every recording. Also counts the recordings given."""
    sites, given = {gender: _Site([], [], [], []) for gender in model.genders}, 0
    for samples_at in audio:
        given += 1
        for gender, site in sites.items():
            whole = model.hear(samples_at, gender)
            if whole.speech_seconds >= LEAST_SECONDS:
                parts = [model.hear(partial(_part, samples_at, number), gender) for number in range(3)]
                for heard, own in zip(site, (whole, *parts), strict=True):
                    heard.append(own if own.speech_seconds else whole)
    return sites, given


def _part(samples_at: SamplesAt, number: int, rate: int) -> Array:
    """The opening, the middle or the ending."""
    samples = samples_at(rate)
    length = min(PART_SECONDS * rate, len(samples) // 3)
    start = number * (len(samples) - length) // 2
    return samples[start : start + length]


def _count_voices(model: TrainedModel, site: _Site, gender: str) -> int:
    products = 0
    for number, system in enumerate(model.systems(gender)):
        middles, endings = (
            _directions(system, [own.observations[number][0] for own in heard])
            for heard in (site.middles, site.endings)
        )
        products += (middles - middles.mean(axis=0)) @ (endings - endings.mean(axis=0)).T
    return count_voices(np.asarray(products))


def count_voices(products: Array) -> int:
    """About how many voices there are, from the products of the recordings' centred middles and endings.

    The two parts of a recording share the voice and not the words, so the noise cancels and leaves the voices' rank.
    """
    chance = 3 * np.mean(np.square(products)) / len(products)  # what noise alone could add to the denominator
    rank = max(products.diagonal().mean(), 0) ** 2 / max(np.mean(products * products.T), chance, 1e-20)
    return 1 + round(rank)


def _write(model: TrainedModel, sites: dict[str, _Site], directory: Path) -> list[str]:
    layout: dict[str, dict[str, dict[str, str]]] = {name: {} for name in model.settings}
    changes: dict[str, None] = {}
    for gender, site in sites.items():
        for number, (name, system) in enumerate(zip(model.settings, model.systems(gender), strict=True)):
            recordings, openings = ([own.observations[number][0] for own in heard] for heard in site[:2])
            fresh = {role: directory / f"{name}-{gender}-site_{role}" for role in system.parts}
            made = _adapt_system(system, recordings, openings, fresh)
            changes |= dict.fromkeys(CHANGES[role] for role in made if role in CHANGES)
            kept = {role: path.name for role, path in system.parts.items()}
            layout[name][gender] = kept | {role: path.name for role, path in made.items()}
    if not changes:
        raise EigenvoxError(
            f"{model.directory} has no PLDA, no cohort and no channel protection, so there is nothing to adapt: "
            "train it again with --calibrate true"
        )
    manifest = replace(model.manifest, parts=layout, adapted=True)
    for file in manifest.part_files(model.directory):
        copy_file(file, directory / file.relative_to(model.directory))
    if calibration := model.calibration:
        save_model(directory / CALIBRATION, calibration.adapted(), {})
    manifest.write(directory)
    return list(changes)


def _adapt_system(
    system: System, recordings: list[Array], openings: list[Array], folders: dict[str, Path]
) -> dict[str, Path]:
    """Write the parts that change, and give their folders by role."""
    made: dict[str, Path] = {}
    if (backend := system.backend) and backend.psi is not None:
        origin = load_model(system.parts["backend"] / MODEL, type(backend)).origin
        save_model(folders["backend"] / MODEL, adapt_plda(backend, np.stack(recordings)), origin)
        made["backend"] = folders["backend"]
        system = system_for(system.settings, {**system.parts, **made}, system.extractors)
    tests = _test_vectors(system, recordings)
    if system.cohort:
        models = dict(system.models((key, [own]) for key, own in zip(tests, recordings, strict=True)))
        for role, vectors in zip(COHORT, (models, tests), strict=True):
            made[role] = folders[COHORT[0] if system.cohort_is_symmetric else role]
            with write_arrays(f"ark:{made[role] / VECTORS}") as write:
                for key, vector in vectors.items():
                    write(key, vector.astype(np.float32))
            write_table(made[role] / SPEAKERS, {key: key for key in vectors})
    if space := system.channel_space:
        directions = _directions(system, recordings), _directions(system, openings)
        save_model(folders[CHANNEL_SPACE] / MODEL, space.adapted(*directions), {})
        made[CHANNEL_SPACE] = folders[CHANNEL_SPACE]
    return made


def _directions(system: System, observations: list[Array]) -> Array:
    return system.unit_vectors(np.stack(list(_test_vectors(system, observations).values())), are_models=False)


def _test_vectors(system: System, observations: list[Array]) -> dict[str, Array]:
    return dict(system.tests((f"site{number}", own) for number, own in enumerate(observations)))
