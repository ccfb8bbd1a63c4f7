"""Systems whose observation is one short vector, which LDA, WCCN and PLDA or a cosine then compare."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.embedding import Backend
from eigenvox.backend.transforms import BATCH
from eigenvox.errors import EigenvoxError
from eigenvox.systems.base import Grouped, Keyed, System


class BackendSystem(System):
    def vector_roles(self, for_models: bool) -> list[str]:
        return ["backend"]

    @cached_property
    def vector_dim(self) -> int:
        return self.backend.tests(self.backend.mean[None]).shape[1]

    def models(self, speakers: Grouped) -> Iterator[tuple[str, Array]]:
        for speaker, vectors in speakers:
            yield speaker, self.backend.models([np.stack(list(vectors))])[0]

    def tests(self, observations: Keyed) -> Iterator[tuple[str, Array]]:
        entries = iter(observations)
        while batch := dict(islice(entries, BATCH)):
            yield from zip(batch, self.backend.tests(np.stack(list(batch.values()), dtype=np.float64)), strict=True)

    def from_table(self, key: str, array: Array) -> Array:
        if array.shape != self.backend.mean.shape:
            raise EigenvoxError(f"{key} has the shape {array.shape}, and the back end takes {self.backend.mean.shape}")
        return array

    @cached_property
    def backend(self) -> Backend:
        return self.load("backend", Backend)
