#!/usr/bin/env python3
"""Train whitening, LDA, WCCN and PLDA on i-vectors or other embeddings.

For neural embeddings use --scorer auto. It keeps the cosine that they were trained for.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.embedding import UNLABELLED, train_backend
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.settings import BackendSettings
from eigenvox.store.models import save_model
from eigenvox.tables.archives import read_arrays
from eigenvox.tables.embeddings import FORMS, Embeddings
from eigenvox.tables.text import read_table


def main(
    embeddings: Annotated[str, FORMS],
    utt2spk: Annotated[Path, "speaker labels; unlabelled utterances train only the mean and the whitening"],
    backend: Annotated[Path, "model to write"],
    *,
    channel_pairs: Annotated[Path | None, "for --channel-whitening: lines of `copy original`"] = None,
    channel_examples: Annotated[str, "rspecifier of the embeddings of those copies and originals"] = "",
    settings: BackendSettings,
) -> None:
    vectors = Embeddings(embeddings)
    if len(vectors) < 2:
        raise EigenvoxError(f"a back end needs two embeddings or more, and {embeddings} holds {len(vectors)}")
    pairs = _paired(channel_pairs, channel_examples) if channel_pairs else None
    model = train_backend(vectors, _numbered(utt2spk, vectors), settings, pairs)
    save_model(backend, model, vectors.origin)


def _paired(pairs: Path, examples: str) -> Array:
    vectors = dict(read_arrays(examples))
    found = [(vectors[key], vectors[copy]) for copy, key in read_table(pairs).items() if {copy, key} <= vectors.keys()]
    if len(found) < 2:
        raise EigenvoxError(f"fewer than two pairs of {pairs} have speech: raise --channel-draws, or make it 0")
    return np.array(found, np.float64).swapaxes(0, 1)


def _numbered(path: Path, vectors: Embeddings) -> Array:
    """The number of each embedding's speaker, or UNLABELLED if the table does not give it."""
    table = {key: name for key, name in read_table(path).items() if name}
    if table and table.keys().isdisjoint(vectors.keys):
        raise EigenvoxError(
            f"no line of {path} starts with an utterance of {vectors.source}, such as {vectors.keys[0]}"
        )
    number_of = {name: number for number, name in enumerate(sorted(set(table.values())))}
    return np.array([number_of[table[key]] if key in table else UNLABELLED for key in vectors.keys])


if __name__ == "__main__":
    run(main)
