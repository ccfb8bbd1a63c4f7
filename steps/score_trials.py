#!/usr/bin/env python3
"""Score trials as model vector times test vector, with Z-, T-, ZT-, S- or adaptive S-norm.

Give the tables once for each partition, such as a gender: a trial goes to the one that holds its model and test.
"""

import bootstrap

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.backend.channel_space import ChannelSpace, Evidence, Witness, for_scoring
from eigenvox.backend.embedding import Backend
from eigenvox.backend.scoring import BLOCK, REJECT_SCORE, Scorer, apart_from_rejection
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, listing
from eigenvox.settings import ScoreSettings
from eigenvox.store.files import atomic
from eigenvox.store.models import load_model, require_same_origin
from eigenvox.tables.archives import provenance, read_arrays, read_vectors
from eigenvox.tables.embeddings import read_cohort
from eigenvox.tables.trials import Trials, read_trials, write_scores


@dataclass(frozen=True)
class Tables:
    models: Annotated[tuple[str, ...], "rspecifier of model vectors"] = ()
    tests: Annotated[tuple[str, ...], "rspecifier of test vectors"] = ()
    cohort_models: Annotated[tuple[str, ...], "rspecifier of impostors' model vectors"] = ()
    cohort_tests: Annotated[tuple[str, ...], "rspecifier of impostors' test vectors"] = ()
    cohort_speakers: Annotated[tuple[Path, ...], "utt2spk of the cohort, so that ZT-norm skips same-speaker pairs"] = ()
    channel_space: Annotated[tuple[Path, ...], "from train_channel_space.py, for --write-evidence"] = ()
    backend: Annotated[tuple[Path, ...], "the back end that made the vectors, if any, for --write-evidence"] = ()

    def witness(self, part: int, models: Array) -> Witness:
        backend = load_model(self.backend[part], Backend).model if self.backend else None
        return Witness(load_model(self.channel_space[part], ChannelSpace).model, backend, models)

    def cohort(self, part: int) -> tuple[str, str, Path | None]:
        speakers = self.cohort_speakers[part] if part < len(self.cohort_speakers) else None
        return self.cohort_models[part], self.cohort_tests[part], speakers


def main(
    trials: Annotated[Path, "trial list"],
    scores: Annotated[Path, "lines of `model test score`, in the order of the trials"],
    *,
    tables: Tables,
    reject_missing: Annotated[bool, "score trials with a missing vector as -1000, rather than fail"] = False,
    write_evidence: Annotated[Path | None, "a .npy file of what each trial's vectors say of their channels"] = None,
    settings: ScoreSettings,
) -> None:
    normalised = settings.score_norm != "none"
    needed = [tables.models, tables.tests, *([tables.cohort_models, tables.cohort_tests] if normalised else [])]
    if (write_evidence or tables.channel_space) and len(tables.channel_space) != len(tables.models):
        raise EigenvoxError("--write-evidence needs a --channel-space for each partition")
    if not tables.models or len({len(given) for given in needed}) > 1:
        raise EigenvoxError("each partition needs --models and --tests, and to normalise, both cohort tables")
    listed = read_trials(trials)
    values = np.full(len(listed), REJECT_SCORE, np.float32)
    evidence = np.zeros((len(listed) if write_evidence else 0, len(Evidence)), np.float32)
    cohort_of = lru_cache(1)(read_cohort)  # Neighbouring partitions often have the same one.
    for part, (models, tests) in enumerate(zip(tables.models, tables.tests, strict=True)):
        require_same_origin(provenance(models), models, provenance(tests), tests)
        names, vectors = read_vectors(models)
        if names:
            witness = tables.witness(part, vectors) if tables.channel_space else None
            ready = partial(
                for_scoring, space=witness.space if witness else None, backend=witness.backend if witness else None
            )
            scorer = Scorer(ready(vectors), cohort_of(*tables.cohort(part)) if normalised else None, settings)
            for rows, batch, *sides in batches(listed, names, vectors, tests):
                values[rows] = apart_from_rejection(scorer(ready(batch), *sides))
                if witness and write_evidence:
                    evidence[rows] = witness(batch, *sides)
    missing = np.flatnonzero(values == REJECT_SCORE)
    if len(missing) and not reject_missing:
        pairs = [f"{listed.models[listed.model_index[i]]} {listed.tests[listed.test_index[i]]}" for i in missing[:20]]
        raise EigenvoxError(f"{len(missing)} trials lack a model or a test vector, among them:{listing(pairs)}")
    if write_evidence:
        with atomic(write_evidence) as stream:
            np.save(stream, evidence)
    write_scores(scores, listed, values)


def batches(trials: Trials, names: list[str], models: Array, tests: str) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Some trials' rows in the list, their test vectors, and each one's row among the models and among those.

    The tests stream past the models, so that neither they nor the score matrix need fit in memory.
    """
    row_of = {name: row for row, name in enumerate(names)}
    model_rows = np.array([row_of.get(name, -1) for name in trials.models], np.int32)
    by_test = np.split(np.argsort(trials.test_index), np.bincount(trials.test_index).cumsum()[:-1])
    trials_of = dict(zip(trials.tests, by_test, strict=True))
    entries = ((key, vector) for key, vector in log.progress(read_arrays(tests)) if key in trials_of)
    while batch := dict(islice(entries, min(4096, max(64, 4 * BLOCK // max(models.shape))))):
        for key, vector in batch.items():
            if vector.shape != models.shape[1:]:
                raise EigenvoxError(f"{key} has the shape {vector.shape}, and the models {models.shape[1:]}")
        rows = np.concatenate([trials_of[key] for key in batch])
        test_rows = np.repeat(np.arange(len(batch)), [len(trials_of[key]) for key in batch])
        their_rows = model_rows[trials.model_index[rows]]
        ours = their_rows >= 0
        yield rows[ours], np.stack(list(batch.values())), their_rows[ours], test_rows[ours]


if __name__ == "__main__":
    run(main)
