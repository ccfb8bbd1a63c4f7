"""What a trial's two vectors say about their channels, and about the voice once the channels are set aside.

Two recordings from one line or room share an offset, which a score reads as one voice. Copies of training speech
through simulated channels show the directions in which such offsets lie, and the cohort shows those of voices. A
channel that was never simulated still shows in the first directions, and moves a vector little in the second.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import ClassVar

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.embedding import Backend
from eigenvox.backend.scoring import Spread, pair_products
from eigenvox.backend.transforms import channel_changes, diagonalise, length_normalise

MOST_CHANNELS = 60  # directions
TINY = 1e-9


class Evidence(IntEnum):
    """The columns that each system gives for a trial."""

    COMPENSATED = 0  # the S-normalised cosine, with the channel directions projected out
    VOICE = 1  # the same within the voice directions alone
    VOICE_SHARE = 2  # how much of both vectors lies in the voice directions
    AGREEMENT = 3  # of the two channel offsets; only format 2 reads it
    NOVELTY = 4  # the log energies of both channel offsets, added; it is near 0 for clean speech
    IMBALANCE = 5  # their difference; only format 2 reads it


@dataclass(frozen=True)
class ChannelSpace:
    """Directions are orthonormal rows. They are stored in half precision, since they are as long as supervectors."""

    kind: ClassVar[str] = "channel space"

    centre: Array
    channels: Array  # the directions to project out; in an adapted model of format 2, its site's come last
    usual_offset: Array  # of clean speech
    offset_weights: Array  # bring out the directions in which channels vary more than clean speech does
    basis: Array  # the voice directions, and after them any others that the impostors need
    voice_rank: int  # With none, the space holds no voice prints, and its only evidence is about channels.
    impostors: Array  # their compensated vectors, in that basis
    full_voice_rank: int  # what a large enough cohort would give
    site: Array | None = None  # the directions of an adapted model's site, which every vector loses before scoring

    @property
    def sketch_length(self) -> int:
        return 1 + len(self.usual_offset) + len(self.basis)

    def sketch(self, vectors: Array) -> Array:
        """All that the evidence needs of one side, but for the product of the two: a short row for each vector."""
        return self._compensate(self.without_site(vectors))[1]

    def evidence(self, models: Array, sketches: Array, tests: Array, model_rows: Array, test_rows: Array) -> Array:
        """(trials, len(Evidence)), from unit vectors and the models' sketches."""
        compensated, test_sketches = self._compensate(self.without_site(tests))
        model, test = _Side(self, sketches), _Side(self, test_sketches)

        def paired(of_models: Array, of_tests: Array) -> Array:
            return pair_products(of_models, of_tests, model_rows, test_rows)

        def s_normalised(scores: Array, by_model: Spread, by_test: Spread) -> Array:
            return (by_model.normalise(scores, model_rows) + by_test.normalise(scores, test_rows)) / 2

        evidence = np.zeros((len(model_rows), len(Evidence)), np.float32)
        evidence[:, Evidence.AGREEMENT] = np.arcsinh(paired(model.offset, test.offset))
        evidence[:, Evidence.NOVELTY] = model.novelty[model_rows] + test.novelty[test_rows]
        evidence[:, Evidence.IMBALANCE] = np.abs(model.novelty[model_rows] - test.novelty[test_rows])
        if not self.voice_rank:
            return evidence
        # The tests are at right angles to the channel directions, so the models need no projecting.
        products = paired(self.without_site(models), compensated) - (compensated @ self.centre)[test_rows]
        evidence[:, Evidence.COMPENSATED] = s_normalised(products / model.length[model_rows], model.spread, test.spread)
        evidence[:, Evidence.VOICE] = s_normalised(
            paired(model.voice, test.voice), model.voice_spread, test.voice_spread
        )
        evidence[:, Evidence.VOICE_SHARE] = model.voice_share[model_rows] + test.voice_share[test_rows]
        return evidence

    def at_site(self, means: Array) -> ChannelSpace:
        """For a site whose unit vectors have these means."""
        return replace(self, site=np.linalg.qr((means - self.centre).T)[0].T.astype(np.float32))

    def without_site(self, vectors: Array) -> Array:
        """They keep their lengths."""
        if self.site is None:
            return vectors
        lengths = _lengths(vectors)
        return lengths * length_normalise(self.centre + _without(vectors / lengths - self.centre, self.site))

    @cached_property
    def _channels(self) -> Array:
        return self.channels.astype(np.float32)

    @cached_property
    def _basis(self) -> Array:
        return self.basis.astype(np.float32)

    def _compensate(self, vectors: Array) -> tuple[Array, Array]:
        rest = vectors - self.centre
        whole, offsets = _lengths(rest), rest @ self._channels.T
        rest -= offsets @ self._channels
        length = _lengths(rest)
        rest /= length
        offset = (offsets[:, : len(self.usual_offset)] / whole - self.usual_offset) @ self.offset_weights
        if len(self.channels) > len(self.usual_offset):  # More of a site's own offset than usual is no sign of another.
            offset[:, -1] = np.minimum(offset[:, -1], 0)
        return rest, np.hstack([length, offset, rest @ self._basis.T], dtype=np.float32)


class Witness:
    """Holds the models as a Scorer does, and gives the evidence on their trials."""

    def __init__(
        self, space: ChannelSpace, backend: Backend | None, models: Array, sketches: Array | None = None
    ) -> None:
        self.space, self.backend, self.models = space, backend, unit_vectors(models, backend, are_models=True)
        self.sketches = space.sketch(self.models) if sketches is None else sketches

    def __call__(self, tests: Array, model_rows: Array, test_rows: Array) -> Array:
        directions = unit_vectors(tests, self.backend, are_models=False)
        return self.space.evidence(self.models, self.sketches, directions, model_rows, test_rows)


class _Side:
    """The sketches of the models or of the tests, unpacked."""

    def __init__(self, space: ChannelSpace, sketches: Array) -> None:
        length, self.offset, coordinates = np.split(sketches, [1, 1 + len(space.usual_offset)], axis=1)
        self.length, self.novelty = length[:, 0], 2 * np.log(_lengths(self.offset)[:, 0])
        if not space.voice_rank:
            return
        voices = slice(1, space.voice_rank)  # The first direction tells little but the gender.
        self.voice = length_normalise(coordinates[:, voices])
        self.voice_share = 2 * np.log(_lengths(coordinates[:, voices])[:, 0])
        # The cohort of a calibration fold is smaller than the final one, and spans less.
        self.voice_share += np.log(max(space.full_voice_rank - 1, 1) / max(space.voice_rank - 1, 1))
        self.spread = Spread.of(coordinates @ space.impostors.T)
        self.voice_spread = Spread.of(self.voice @ length_normalise(space.impostors[:, voices]).T)


def train_channel_space(speakers: Array, originals: Array, copies: Array, voice_rank: int) -> ChannelSpace:
    """From unit vectors: one for each cohort speaker, and pairs of an utterance and its copy through a channel."""
    centre = speakers.mean(axis=0)
    speakers, originals, copies = (length_normalise(rows - centre) for rows in (speakers, originals, copies))
    changes = channel_changes(originals, copies)
    channels = _principal(changes, max(1, min(MOST_CHANNELS, len(centre) // 6, len(copies) // 6)))
    clean = np.vstack([originals @ channels.T, speakers @ channels.T])
    usual = clean.mean(axis=0)
    scatters = [rows.T.astype(np.float64) @ rows / len(rows) for rows in (copies @ channels.T - usual, clean - usual)]
    ratios, axes = diagonalise(scatters[0], scatters[1] + TINY * np.eye(len(usual)))
    weights = axes * np.sqrt(np.maximum(1 - 1 / np.maximum(ratios, TINY), 0.01))
    impostors = length_normalise(_without(speakers, channels))
    voices = _principal(impostors, voice_rank)
    return ChannelSpace(
        centre,
        channels.astype(np.float16),
        usual,
        _scaled(weights, clean),
        voices.astype(np.float16),
        len(voices),
        impostors @ voices.T,
        voice_rank,
    )


def unit_vectors(vectors: Array, backend: Backend | None, are_models: bool) -> Array:
    """Any system's model vectors or test vectors as directions in one space."""
    directions = backend.directions(vectors, are_models) if backend else vectors
    lengths = _lengths(directions)
    # A thousand supervectors that have unit length already would take long to copy.
    return (directions if np.allclose(lengths, 1) else directions / lengths).astype(np.float32, copy=False)


def for_scoring(vectors: Array, space: ChannelSpace | None, backend: Backend | None) -> Array:
    """Model vectors or test vectors lose a site's directions, unless a back end has made them more than directions."""
    return space.without_site(vectors) if space and (not backend or backend.is_cosine) else vectors


def _principal(rows: Array, most: int) -> Array:
    """The directions in which the rows have the most energy."""
    energies, mixtures = np.linalg.eigh((rows @ rows.T).astype(np.float64))
    kept = np.flatnonzero(energies > 1e-5 * max(energies[-1], 1e-3))[::-1][:most]
    return (mixtures[:, kept] / np.sqrt(energies[kept])).T.astype(np.float32) @ rows


def _without(vectors: Array, directions: Array) -> Array:
    return vectors - vectors @ directions.T @ directions


def _scaled(weights: Array, offsets: Array) -> Array:
    """So that these offsets, once centred and weighted, have a mean energy of 1."""
    return (weights / np.sqrt((offsets @ weights).var(axis=0).sum() + TINY)).astype(np.float32)


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows) + np.float32(1e-30))[:, None]
