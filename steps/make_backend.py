#!/usr/bin/env python3
"""Train whitening, LDA, WCCN and PLDA on i-vectors or embeddings, by train_backend.py. It writes final.npz."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.recipe.step.inputs import OutputDirectory, Utterances, first_shape, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import BackendSettings, JobSettings, MethodSettings
from eigenvox.store.manifest import MODEL
from eigenvox.systems import KINDS
from eigenvox.tables.text import read_table, write_table


def main(
    data: Annotated[Path, "holds utt2spk"],
    observations: Annotated[Path, "holds ivector.scp, or with --method embeddings, embeddings.scp"],
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    pairs: Annotated[Path | None, "for --channel-whitening: lines of `copy original`"] = None,
    examples: Annotated[Path | None, "holds the observations of those copies and originals"] = None,
    kind: MethodSettings,
    settings: BackendSettings,
    jobs: JobSettings,
) -> Task:
    table, utt2spk = KINDS[kind.method].table, data / "utt2spk"
    scp, copies = table_in(observations, table), examples and table_in(examples, table)

    def build(work: Workspace) -> None:
        entries = only(read_table(scp), utterances)
        write_table(out / "ivector.scp", entries)
        write_table(out / "utt2spk", only(read_table(utt2spk), utterances))
        options = vars(settings) | {"channel_pairs": pairs, "channel_examples": copies and f"scp:{copies}"}
        command = ["train_backend.py", options, f"scp:{out / 'ivector.scp'}", out / "utt2spk", out / MODEL]
        work.run(command, out / MODEL, sizes.backend(first_shape(scp)[-1], len(entries)))

    reads = [scp, utt2spk, utterances, copies, pairs]
    return Task(out, reads, [MODEL, "ivector.scp", "utt2spk"], vars(settings), build, jobs)


if __name__ == "__main__":
    run_step(main)
