"""Tables of embeddings, read a batch at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import Cohort
from eigenvox.errors import EigenvoxError
from eigenvox.io.archives import open_table, read_vectors
from eigenvox.io.text import read_groups, read_table


class Embeddings:
    """Slices like a matrix with a row for each key, but stays on disk."""

    def __init__(self, rspecifier: str) -> None:
        self.rspecifier, self._table = rspecifier, open_table(rspecifier)
        self.keys = list(self._table)
        self._shape = self._table[self.keys[0]].shape[-1:] if self.keys else ()

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice) -> Array:
        return self._stack(self.keys[rows])

    def by_speaker(self, spk2utt: Path) -> Iterator[tuple[str, Array]]:
        """Utterances without an embedding had no speech, and so has a speaker of only those."""
        for speaker, utterances in read_groups(spk2utt).items():
            if present := [key for key in utterances if key in self._table]:
                yield speaker, self._stack(present)

    def _stack(self, keys: Iterable[str]) -> Array:
        vectors = {key: self._table[key] for key in keys}
        for key, vector in vectors.items():
            if vector.shape != self._shape:
                raise EigenvoxError(f"{key} in {self.rspecifier} has the shape {vector.shape}, not {self._shape}")
        return np.stack(list(vectors.values()))


def read_cohort(models: str, tests: str, speakers: Path | None) -> Cohort:
    """A key that `speakers` does not list is its own speaker."""
    model_keys, model_vectors = read_vectors(models)
    test_keys, test_vectors = (model_keys, model_vectors) if tests == models else read_vectors(tests)
    speaker_of = read_table(speakers) if speakers else {}
    of_models, of_tests = (np.array([speaker_of.get(key, key) for key in keys]) for keys in (model_keys, test_keys))
    if min(len(set(of_models)), len(set(of_tests))) < 3 or model_vectors.shape[1] != test_vectors.shape[1]:
        raise EigenvoxError(f"{models} and {tests} must each hold three speakers or more, in vectors of one length")
    return Cohort(model_vectors, test_vectors, of_models[:, None] == of_tests)
