#!/usr/bin/env python3
"""Write each speaker's mean i-vector and number of utterances, as Kaldi's ivector-plda-scoring takes them."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.embeddings import FORMS, Embeddings
from eigenvox.tables.text import write_table


def main(
    ivectors: Annotated[str, FORMS],
    spk2utt: Annotated[Path, "each speaker's utterances"],
    spk_ivectors: Annotated[str, "wspecifier"],
    num_utts: Annotated[Path, "text archive to write"],
) -> None:
    table, counts = Embeddings(ivectors), {}
    with write_arrays(spk_ivectors, table.origin) as write:
        for speaker, vectors in table.by_speaker(spk2utt):
            write(speaker, vectors.mean(axis=0))
            counts[speaker] = len(vectors)
    write_table(num_utts, counts)


if __name__ == "__main__":
    run(main)
