"""Tables of statistics: stored, or made from features as they are read."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.gmm import Gmm
from eigenvox.models.ppca import Ppca
from eigenvox.models.subspace import Subspace, concatenate
from eigenvox.settings import StatsSettings
from eigenvox.store.models import Stored, load_model
from eigenvox.tables.archives import open_table, provenance, read_arrays

UBM_HELP = "read features, and make their statistics with this UBM without storing them"


class StatsTable:
    def __init__(self, rspecifier: str, ubm: Path | None = None, settings: StatsSettings | None = None) -> None:
        self.rspecifier, self.settings = rspecifier, settings or StatsSettings()
        self.origin = provenance(rspecifier)
        self.ubm = load_model(ubm, Gmm) if ubm else None
        self.shape: tuple[int, ...] | None = None
        if self.ubm:
            self.ubm.require(self.origin, rspecifier)
            self.origin = {**self.origin, **self.ubm.origin, "ubm": self.ubm.identity}

    def load[Model: Subspace | Ppca | Diagonal](self, path: Path, *kinds: type[Model]) -> Stored[Model]:
        """A model to apply to these statistics, which must be of its UBM."""
        stored = load_model(path, *kinds)
        stored.require(self.origin, self.rspecifier)
        count, dim = stored.model.shape
        self.shape = (count, 1 + dim)
        return stored

    def subspace(self, paths: Sequence[Path]) -> Subspace | None:
        return concatenate(self.load(path, Subspace).model for path in paths)

    def __iter__(self) -> Iterator[tuple[str, Array]]:
        for key, matrix in log.progress(read_arrays(self.rspecifier)):
            yield key, self.statistics(key, matrix)

    def pooled(self, groups: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, Array]]:
        """The sum of each group's statistics. Members without any had no speech, and so has a group of them."""
        for name, members in groups.items():
            present = [key for key in members if key in self._table]
            if present:
                total = self.statistics(present[0], self._table[present[0]]).copy()
                for key in present[1:]:
                    total += self.statistics(key, self._table[key])
                yield name, total

    def statistics(self, key: str, matrix: Array) -> Array:
        if self.ubm:
            matrix = self.ubm.model.statistics(checked_frames(key, matrix, self.ubm.model), self.settings)
        self.shape = self.shape or matrix.shape
        if matrix.shape != self.shape or matrix.ndim != 2 or (matrix[:, 0] < 0).any():
            raise EigenvoxError(f"{key} in {self.rspecifier} is not a {self.shape} matrix of statistics")
        return matrix

    @cached_property
    def _table(self) -> Mapping[str, Array]:
        return open_table(self.rspecifier)


def checked_frames(key: str, frames: Array, ubm: Gmm) -> Array:
    if len(frames) and frames.shape[1:] != ubm.means.shape[1:]:
        raise EigenvoxError(f"{key} has the shape {frames.shape}, but the UBM has {ubm.means.shape[1]} dimensions")
    return frames
