#!/usr/bin/env python3
"""Each speaker's mean i-vector and number of utterances, as Kaldi's ivector-plda-scoring takes them."""

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.io.archives import provenance, write_arrays
from eigenvox.io.embeddings import Embeddings
from eigenvox.io.text import write_table


def main(
    ivectors: Annotated[str, "rspecifier"],
    spk2utt: Annotated[Path, "each speaker's utterances"],
    spk_ivectors: Annotated[str, "wspecifier"],
    num_utts: Annotated[Path, "text archive to write"],
) -> None:
    counts = {}
    with write_arrays(spk_ivectors, provenance(ivectors)) as write:
        for speaker, vectors in Embeddings(ivectors).by_speaker(spk2utt):
            write(speaker, vectors.mean(axis=0))
            counts[speaker] = len(vectors)
    write_table(num_utts, counts)


if __name__ == "__main__":
    run(main)
