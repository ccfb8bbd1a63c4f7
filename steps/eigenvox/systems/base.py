"""What every kind of system says of itself, and what all kinds have in common.

A system reduces each utterance to an observation, such as its statistics or its i-vector. From observations it
makes model vectors and test vectors, and a score is the product of the two.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.backend.channel_space import ChannelSpace, for_scoring, unit_vectors
from eigenvox.backend.embedding import Backend
from eigenvox.backend.scoring import Cohort
from eigenvox.frontend.pipeline import FrontEnd
from eigenvox.models.gmm import Gmm
from eigenvox.settings import FeatureSettings, SpeechOnlySettings, StatsSettings, SystemSettings, UbmTrainingSettings
from eigenvox.store.manifest import MODEL, SPEAKERS, VECTORS
from eigenvox.store.models import Origin, load_model
from eigenvox.tables.embeddings import read_cohort
from eigenvox.tables.statistics import checked_frames

COHORT = ("cohort_models", "cohort_tests")
CHANNEL_SPACE = "channel_space"

Extractor = Path | Callable[[Array, int], Any]  # embed(samples, rate), or the file that defines it
Keyed = Iterable[tuple[str, Array]]
Grouped = Iterable[tuple[str, Iterable[Array]]]


class Heard(NamedTuple):
    observation: Array
    speech_seconds: float


class System(ABC):
    observed: ClassVar[str]  # the kind of output that holds the observations, as run.sh names it
    table: ClassVar[str]  # their scp in that directory
    setting_groups: ClassVar[tuple[type, ...]]  # the settings that matter to this kind
    hears_audio: ClassVar[bool] = True
    defaults: ClassVar[dict[str, str]] = {}  # settings that suit this kind better than the usual defaults

    def __init__(
        self, settings: SystemSettings, parts: Mapping[str, Path], extractors: Sequence[Extractor] = ()
    ) -> None:
        """`extractors` are the only code from outside that a system may run."""
        self.settings, self.parts, self.extractors = settings, parts, extractors
        self._table: tuple[Origin, str] = ({}, "")

    @property
    def roles(self) -> list[str]:
        """Every trained part that scoring needs, which is what a model directory keeps."""
        cohort = COHORT if self.settings.score_norm != "none" else ()
        return [*self.observing_roles, *self.vector_roles(for_models=True), *cohort]

    @property
    @abstractmethod
    def observing_roles(self) -> list[str]:
        """The trained parts that turn audio into an observation."""

    @abstractmethod
    def vector_roles(self, for_models: bool) -> list[str]:
        """The trained parts that turn observations into model vectors, or else into test vectors."""

    def vector_settings(self, for_models: bool) -> dict[str, Any]:
        """The settings that those vectors depend on. Systems that agree in these and in their parts share vectors."""
        return {}

    @property
    def cohort_is_symmetric(self) -> bool:
        """Whether the cohort's models also serve as its tests."""
        return False

    @property
    def uses_phones(self) -> bool:
        return False

    @property
    @abstractmethod
    def vector_dim(self) -> int:
        """The length of a model vector or a test vector."""

    @abstractmethod
    def hear(self, samples: Samples) -> Heard:
        """From audio at the system's sample rate."""

    @abstractmethod
    def models(self, speakers: Grouped) -> Iterator[tuple[str, Array]]:
        """A model vector for each speaker's observations."""

    @abstractmethod
    def tests(self, observations: Keyed) -> Iterator[tuple[str, Array]]:
        """A test vector for each observation."""

    def test_vectors(self, observations: Iterable[Array]) -> Array:
        made = self.tests((str(number), observation) for number, observation in enumerate(observations))
        return np.stack([vector for _, vector in made], dtype=np.float32)

    def window_vectors(self, observed: Mapping[int, Array], count: int) -> Array:
        """A unit vector for each of `count` windows, or zeros where nothing was observed."""
        tests = np.zeros((count, self.vector_dim), np.float32)
        if observed:
            tests[list(observed)] = self.test_vectors(observed.values())
        return self.unit_vectors(tests, are_models=False)

    def observe_windows(self, samples: Array, windows: Sequence[slice]) -> dict[int, Array]:
        """By the window's number. A kind of system may have a faster or a better way than to hear each."""
        heard = (self.hear(samples[window]) for window in windows)
        return {number: observation for number, (observation, seconds) in enumerate(heard) if seconds}

    def pool(self, observations: Array) -> Array:
        """What an enrolment must keep of a speaker's observations, so that more can be added later."""
        return observations

    def embedding(self, observation: Array) -> Array:
        """The vector that `eigenvox embed` writes."""
        return observation

    @cached_property
    def cohort(self) -> Cohort | None:
        if self.settings.score_norm == "none":
            return None
        models, tests = (self.parts[role] for role in COHORT)
        return read_cohort(f"ark:{models / VECTORS}", f"ark:{tests / VECTORS}", tests / SPEAKERS)

    @cached_property
    def channel_space(self) -> ChannelSpace | None:
        """Only a system whose calibration withstands shared channels has one."""
        return self.load(CHANNEL_SPACE, ChannelSpace) if CHANNEL_SPACE in self.parts else None

    @cached_property
    def backend(self) -> Backend | None:
        return None

    def open(self) -> None:
        """Read every trained part now, rather than when it is first used."""
        for name, _ in inspect.getmembers(type(self), lambda member: isinstance(member, cached_property)):
            getattr(self, name)

    def unit_vectors(self, vectors: Array, are_models: bool) -> Array:
        """Model vectors or test vectors, as the channel space takes them."""
        return unit_vectors(vectors, self.backend, are_models)

    def for_scoring(self, vectors: Array) -> Array:
        return for_scoring(vectors, self.channel_space, self.backend)

    def expect(self, origin: Origin, table: str) -> None:
        """Refuse any part that was trained on other features or models than this table was made with."""
        self._table = origin, table

    def load[Part](self, role: str, *kinds: type[Part]) -> Part:
        stored = load_model(self.parts[role] / MODEL, *kinds)
        stored.require(*self._table)
        return stored.model

    def from_table(self, key: str, array: Array) -> Array:
        """The observation behind an entry of a table."""
        return array


class UbmSystem(System):
    """A system that starts from the Baum-Welch statistics of MFCCs."""

    setting_groups: ClassVar[tuple[type, ...]] = (
        SpeechOnlySettings,
        FeatureSettings,
        UbmTrainingSettings,
        StatsSettings,
    )

    def hear(self, samples: Samples) -> Heard:
        stats, frames = np.zeros((), np.float32), 0
        for piece in self.front_end.pieces(samples):
            stats, frames = stats + self.statistics("", piece.frames), frames + len(piece.frames)
        return Heard(self.observe([stats])[0], frames * self.settings.frame_shift / 1000)

    def observe_windows(self, samples: Array, windows: Sequence[slice]) -> dict[int, Array]:
        """The features are normalised together, so each window keeps what sets its spectrum apart from the others'."""
        frames, is_speech = self.front_end(samples)
        starts = np.flatnonzero(is_speech) * self.settings.shift_samples
        parts = (frames[slice(*np.searchsorted(starts, [window.start, window.stop]))] for window in windows)
        stats = {number: self.statistics("", part) for number, part in enumerate(parts) if len(part)}
        return dict(zip(stats, self.observe(list(stats.values())), strict=True)) if stats else {}

    def statistics(self, key: str, frames: Array) -> Array:
        return self.ubm.statistics(checked_frames(key, frames, self.ubm), self.settings)

    def observe(self, stats: Sequence[Array]) -> Sequence[Array]:
        return stats

    @cached_property
    def front_end(self) -> FrontEnd:
        return FrontEnd(self.settings)

    @cached_property
    def ubm(self) -> Gmm:
        return self.load("ubm", Gmm)
