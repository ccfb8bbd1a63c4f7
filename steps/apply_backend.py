#!/usr/bin/env python3
"""Turn embeddings into test vectors or, with --spk2utt, into model vectors. A score is the product of the two."""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.backend.embedding import Backend
from eigenvox.backend.transforms import in_batches
from eigenvox.cli import run
from eigenvox.store.models import load_model
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.embeddings import FORMS, Embeddings


def main(
    backend: Annotated[Path, "the model from train_backend.py"],
    embeddings: Annotated[str, FORMS],
    vectors: Annotated[str, "wspecifier"],
    *,
    spk2utt: Annotated[Path | None, "lines of `model utterance...`"] = None,
) -> None:
    stored = load_model(backend, Backend)
    table = Embeddings(embeddings)
    stored.require(table.origin, embeddings)
    with write_arrays(vectors, {**stored.origin, "backend": stored.identity}) as write:
        if spk2utt:
            for speaker, enrolled in table.by_speaker(spk2utt):
                write(speaker, stored.model.models([enrolled])[0].astype(np.float32))
            return
        for rows, batch in in_batches(table):
            for key, vector in zip(table.keys[rows], stored.model.tests(batch).astype(np.float32), strict=True):
                write(key, vector)


if __name__ == "__main__":
    run(main)
