#!/usr/bin/env python3
"""Train whitening, LDA, WCCN and PLDA on a directory of i-vectors, by train_backend.py. It writes final.npz."""

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.io.manifest import MODEL
from eigenvox.io.text import read_table, write_table
from eigenvox.options import flags
from eigenvox.recipe.inputs import OutputDirectory, Utterances, first_shape, only
from eigenvox.recipe.task import Task, run_step, table_in
from eigenvox.recipe.workspace import Workspace
from eigenvox.settings import BackendSettings, JobSettings


def main(
    data: Annotated[Path, "holds utt2spk"],
    ivectors: Annotated[Path, "holds ivector.scp"],
    out: OutputDirectory,
    *,
    utterances: Utterances = None,
    settings: BackendSettings,
    jobs: JobSettings,
) -> Task:
    scp, utt2spk = table_in(ivectors, "ivector.scp"), table_in(data, "utt2spk")

    def build(work: Workspace) -> None:
        entries = only(read_table(scp), utterances)
        write_table(out / "ivector.scp", entries)
        write_table(out / "utt2spk", only(read_table(utt2spk), utterances))
        command = [
            "train_backend.py",
            *flags(vars(settings)),
            f"scp:{out / 'ivector.scp'}",
            out / "utt2spk",
            out / MODEL,
        ]
        work.run(command, out / MODEL, sizes.backend(first_shape(scp)[-1], len(entries)))

    return Task(out, [scp, utt2spk, utterances], [MODEL, "ivector.scp", "utt2spk"], vars(settings), build, jobs)


if __name__ == "__main__":
    run_step(main)
