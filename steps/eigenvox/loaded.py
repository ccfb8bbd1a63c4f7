"""One system of a model directory, in memory. It calls what the steps call, on one speaker at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.embedding import Backend
from eigenvox.backend.scoring import Cohort, Scorer
from eigenvox.frontend.pipeline import FrontEnd
from eigenvox.io.embeddings import read_cohort
from eigenvox.io.manifest import MODEL, SPEAKERS, VECTORS
from eigenvox.io.models import Stored, load_model
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.dictionary import encoder
from eigenvox.models.gmm import Gmm
from eigenvox.models.jfa import Jfa
from eigenvox.models.ppca import Ppca
from eigenvox.models.stats import Stats
from eigenvox.models.subspace import Subspace, concatenate
from eigenvox.settings import SystemSettings
from eigenvox.system import subspace_names


class LoadedSystem:
    def __init__(self, settings: SystemSettings, parts: Mapping[str, Path]) -> None:
        self.settings, self.parts = settings, parts
        self.front_end = FrontEnd(settings)
        self.ubm = load_model(parts["ubm"] / MODEL, Gmm).model

    def statistics(self, frames: Array) -> Array:
        return self.ubm.statistics(frames, self.settings)

    def model_vector(self, utterances: Sequence[Array]) -> Array:
        if self.settings.method == "jfa":
            return self._jfa.models(Stats.stack([np.sum(utterances, axis=0)]))[0]
        return self._backend.models([np.stack([self.embedding(stats) for stats in utterances])])[0]

    def test_vector(self, stats: Array) -> Array:
        embedding = self.embedding(stats)
        return embedding if self.settings.method == "jfa" else self._backend.tests(embedding[None])[0]

    def embedding(self, stats: Array) -> Array:
        """The i-vector, or JFA's test vector."""
        encode = self._jfa.tests if self.settings.method == "jfa" else self._encoder
        return encode(Stats.stack([stats]))[0]

    def scores(self, models: Array, test: Array) -> Array:
        rows = np.arange(len(models))
        return Scorer(models, self._cohort, self.settings)(test[None].astype(np.float32), rows, 0 * rows)

    @cached_property
    def _jfa(self) -> Jfa:
        keep, remove = (
            concatenate(load_model(self.parts[role] / MODEL, Subspace).model for role in subspace_names(names))
            for names in (self.settings.keep, self.settings.remove)
        )
        trained = load_model(self.parts["diagonal"] / MODEL, Diagonal).model if "diagonal" in self.parts else None
        return Jfa(keep, remove, trained, self.settings)

    @cached_property
    def _encoder(self) -> Callable[[Stats], Array]:
        stored: Stored[Subspace | Ppca] = load_model(self.parts["dictionary"] / MODEL, Subspace, Ppca)
        return encoder(stored.model, self.settings)

    @cached_property
    def _backend(self) -> Backend:
        return load_model(self.parts["backend"] / MODEL, Backend).model

    @cached_property
    def _cohort(self) -> Cohort | None:
        if "cohort_models" not in self.parts:
            return None
        models, tests = self.parts["cohort_models"], self.parts["cohort_tests"]
        return read_cohort(f"ark:{models / VECTORS}", f"ark:{tests / VECTORS}", tests / SPEAKERS)
