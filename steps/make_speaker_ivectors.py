#!/usr/bin/env python3
"""spk_ivector.scp and num_utts.ark, which Kaldi's ivector-plda-scoring takes for the enrolled side."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.loops import one_job
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.settings import JobSettings


def main(
    spk2utt: Annotated[Path, "each speaker's utterances"],
    ivectors: Annotated[Path, "holds ivector.scp"],
    out: OutputDirectory,
    *,
    jobs: JobSettings,
) -> Task:
    scp, table = table_in(ivectors, "ivector.scp"), f"ark,scp:{out / 'spk_ivector.ark'},{out / 'spk_ivector.scp'}"
    build = one_job(["average_ivectors.py", f"scp:{scp}", spk2utt, table, out / "num_utts.ark"], sizes.Cost())
    makes = ["spk_ivector.scp", "spk_ivector.ark", "spk_ivector.ark.json", "num_utts.ark"]
    return Task(out, [spk2utt, scp], makes, {}, build, jobs)


if __name__ == "__main__":
    run_step(main)
