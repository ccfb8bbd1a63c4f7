#!/usr/bin/env python3
"""Train whitening, LDA, WCCN and PLDA on i-vectors or anyone's embeddings."""

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.backend.embedding import UNLABELLED, train_backend
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.io.archives import provenance
from eigenvox.io.embeddings import Embeddings
from eigenvox.io.models import save_model
from eigenvox.io.text import read_table
from eigenvox.settings import BackendSettings


def main(
    embeddings: Annotated[str, "rspecifier"],
    utt2spk: Annotated[Path, "utterances that are not in it count toward the mean and whitening alone"],
    backend: Annotated[Path, "model to write"],
    *,
    settings: BackendSettings,
) -> None:
    vectors = Embeddings(embeddings)
    keys = vectors.keys
    if len(keys) < 2:
        raise EigenvoxError(f"a back end needs two embeddings or more, and {embeddings} holds {len(keys)}")
    speaker_of = read_table(utt2spk)
    number_of = {speaker: number for number, speaker in enumerate(sorted(set(speaker_of.values())))}
    labels = np.array([number_of[speaker_of[key]] if key in speaker_of else UNLABELLED for key in keys])
    save_model(backend, train_backend(vectors, labels, settings), provenance(embeddings))


if __name__ == "__main__":
    run(main)
