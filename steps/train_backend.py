#!/usr/bin/env python3
"""Train whitening, LDA, WCCN and PLDA on i-vectors or other embeddings.

For neural embeddings use --scorer auto. It ignores the other settings, and keeps the plain cosine unless another
back end clearly beats it on held-out training speakers.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.arrays import Array
from eigenvox.backend.embedding import UNLABELLED, Backend, train_backend
from eigenvox.backend.selection import choose_backend, train_choice
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.settings import BackendSettings
from eigenvox.store.models import load_model, save_model
from eigenvox.tables.archives import read_arrays
from eigenvox.tables.embeddings import FORMS, Embeddings
from eigenvox.tables.text import read_table


def main(
    embeddings: Annotated[str, FORMS],
    utt2spk: Annotated[Path, "speaker labels; unlabelled utterances train only the mean and the whitening"],
    backend: Annotated[Path, "model to write"],
    *,
    utt2session: Annotated[Path | None, "with --scorer auto, a held-out target trial must span two sessions"] = None,
    choice_of: Annotated[Path | None, "a back end from --scorer auto: train one of the same kind"] = None,
    channel_pairs: Annotated[Path | None, "for --channel-whitening: lines of `copy original`"] = None,
    channel_examples: Annotated[str, "rspecifier of the embeddings of those copies and originals"] = "",
    settings: BackendSettings,
) -> None:
    vectors = Embeddings(embeddings)
    if len(vectors) < 2:
        raise EigenvoxError(f"a back end needs two embeddings or more, and {embeddings} holds {len(vectors)}")
    labels = _numbered(utt2spk, vectors)
    if choice_of:
        if not (choice := load_model(choice_of, Backend).model.choice):
            raise EigenvoxError(f"{choice_of} was not trained with --scorer auto: leave out --choice-of")
        model = train_choice(choice, vectors, labels)
    elif settings.scorer == "auto":
        model = choose_backend(vectors, labels, _numbered(utt2session, vectors) if utt2session else None)
    else:
        model = train_backend(
            vectors, labels, settings, _paired(channel_pairs, channel_examples) if channel_pairs else None
        )
    save_model(backend, model, vectors.origin)


def _paired(pairs: Path, examples: str) -> Array:
    vectors = dict(read_arrays(examples))
    found = [(vectors[key], vectors[copy]) for copy, key in read_table(pairs).items() if {copy, key} <= vectors.keys()]
    if len(found) < 2:
        raise EigenvoxError(f"fewer than two pairs of {pairs} have speech: raise --channel-draws, or make it 0")
    return np.array(found, np.float64).swapaxes(0, 1)


def _numbered(path: Path, vectors: Embeddings) -> Array:
    """The number of each embedding's speaker or session, or UNLABELLED if the table does not give it."""
    table = {key: name for key, name in read_table(path).items() if name}
    if table and table.keys().isdisjoint(vectors.keys):
        raise EigenvoxError(
            f"no line of {path} starts with an utterance of {vectors.source}, such as {vectors.keys[0]}"
        )
    number_of = {name: number for number, name in enumerate(sorted(set(table.values())))}
    return np.array([number_of[table[key]] if key in table else UNLABELLED for key in vectors.keys])


if __name__ == "__main__":
    run(main)
