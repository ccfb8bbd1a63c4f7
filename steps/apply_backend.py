#!/usr/bin/env python3
"""Turn embeddings into test vectors or, with --spk2utt, into model vectors. A score is the product of the two."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.backend.embedding import Backend
from eigenvox.cli import run
from eigenvox.io.archives import provenance, read_vectors, write_arrays
from eigenvox.io.embeddings import read_enrolments
from eigenvox.io.models import load_model

BATCH = 4096


def main(
    backend: Annotated[Path, "model"],
    embeddings: Annotated[str, "rspecifier"],
    vectors: Annotated[str, "wspecifier"],
    *,
    spk2utt: Annotated[Path | None, "each model's utterances"] = None,
) -> None:
    stored = load_model(backend, Backend)
    stored.require(provenance(embeddings), embeddings)
    entries = read_enrolments(embeddings, spk2utt) if spk2utt else zip(*read_vectors(embeddings), strict=True)
    with write_arrays(vectors, {**stored.origin, "backend": stored.identity}) as write:
        while batch := dict(islice(entries, BATCH)):
            inputs = list(batch.values())
            made = stored.model.models(inputs) if spk2utt else stored.model.tests(np.stack(inputs))
            for key, vector in zip(batch, made.astype(np.float32), strict=True):
                write(key, vector)


if __name__ == "__main__":
    run(main)
