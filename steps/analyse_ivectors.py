#!/usr/bin/env python3
"""Compare kinds of i-vector of the same utterances, as in Madikeri's Tables 1 and 2.

Writes, as JSON, the mean and variance of cosines between and within speakers, and for each pair of kinds the
first canonical correlation (CCA, and KCCA of degree 4) on held-out speakers, beside that of shuffled pairs.
The paper's kinds are fa, ppca and hybrid. From hybrid comes hybrid_ln, whitened and length-normalised.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.backend.transforms import length_normalise, whitening
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.similarity import correlations, cosine_moments, sample
from eigenvox.options import Range
from eigenvox.store.files import write_json
from eigenvox.tables.archives import read_vectors
from eigenvox.tables.text import read_table


def main(
    utt2spk: Annotated[Path, "the speaker of each utterance; others are left out"],
    *words: Annotated[str, "NAME=RSPECIFIER for each kind of vector, then the JSON file to write"],
    max_utterances: Annotated[int, "how many utterances to sample", Range(2, 10_000)] = 1500,
    ridge: Annotated[float, "added to each variance in CCA, as a share of their mean", Range(0)] = 0.1,
    seed: Annotated[int, "the random seed", Range(0)] = 0,
) -> None:
    *named, out_json = words
    sources = {name: source for name, _, source in (word.partition("=") for word in named)}
    if not named or len(sources) < len(named) or not all([*sources, *sources.values()]):
        raise EigenvoxError("give NAME=RSPECIFIER for each kind, each under its own name, then the output")
    if out_json.partition("=")[2].startswith(("ark", "scp")):
        raise EigenvoxError(f"the last argument is the JSON file to write, not {out_json}")
    speaker_of = {key: speaker for key, speaker in read_table(utt2spk).items() if speaker}
    tables = {name: read_vectors(sources[name]) for name in sorted(sources, key=_paper_order)}
    shared = sorted(set(speaker_of).intersection(*(keys for keys, _ in tables.values())))
    if not shared:
        raise EigenvoxError(f"no utterance of {utt2spk} has a vector in each of {', '.join(sources.values())}")

    rng = np.random.default_rng(seed)
    speakers = np.unique([speaker_of[key] for key in shared], return_inverse=True)[1]
    chosen = sample(speakers, max_utterances, rng)
    speakers, vectors = speakers[chosen], {}
    for name, (keys, matrix) in tables.items():
        row = {key: at for at, key in enumerate(keys)}
        vectors[name] = matrix[[row[shared[at]] for at in chosen]].astype(np.float64)
        if name == "hybrid":
            mean, white = whitening(matrix)
            vectors["hybrid_ln"] = length_normalise((vectors[name] - mean) @ white)

    related = correlations(vectors, speakers, ridge, rng)
    if len(vectors) > 1 and not related:
        log.notice("CCA and KCCA are left out: there are too few speakers and utterances to hold some out")
    analysis = {
        "utterances": len(chosen),
        "speakers": len(np.unique(speakers)),
        "cosines": {name: cosine_moments(rows, speakers) for name, rows in vectors.items()},
        "correlations": related,
    }
    write_json(Path(out_json), analysis)


def _paper_order(name: str) -> tuple[bool, bool, str]:
    """A pair's name, such as "fa vs ppca", must not depend on the order of the arguments."""
    return name != "fa", name != "ppca", name


if __name__ == "__main__":
    run(main)
