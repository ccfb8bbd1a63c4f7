"""Embeddings by speaker."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.scoring import Cohort
from eigenvox.errors import EigenvoxError
from eigenvox.io.archives import read_vectors
from eigenvox.io.text import read_groups, read_table


def read_enrolments(rspecifier: str, spk2utt: Path) -> Iterator[tuple[str, Array]]:
    """Each speaker's embeddings. Utterances without one had no speech, and so has a speaker of only those."""
    keys, embeddings = read_vectors(rspecifier)
    row_of = {key: row for row, key in enumerate(keys)}
    for speaker, utterances in read_groups(spk2utt).items():
        if rows := [row_of[key] for key in utterances if key in row_of]:
            yield speaker, embeddings[rows]


def read_cohort(models: str, tests: str, speakers: Path | None) -> Cohort:
    """A key that `speakers` does not list is its own speaker."""
    model_keys, model_vectors = read_vectors(models)
    test_keys, test_vectors = (model_keys, model_vectors) if tests == models else read_vectors(tests)
    speaker_of = read_table(speakers) if speakers else {}
    of_models, of_tests = (np.array([speaker_of.get(key, key) for key in keys]) for keys in (model_keys, test_keys))
    if min(len(set(of_models)), len(set(of_tests))) < 3 or model_vectors.shape[1] != test_vectors.shape[1]:
        raise EigenvoxError(f"{models} and {tests} must each hold three speakers or more, in vectors of one length")
    return Cohort(model_vectors, test_vectors, of_models[:, None] == of_tests)
