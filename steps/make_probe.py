#!/usr/bin/env python3
"""Store an extractor's embedding of a test signal, by probe_extractor.py, to identify it. It writes final.npz."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import Range
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import FeatureSettings, JobSettings
from eigenvox.store.manifest import MODEL


def main(
    extractor: Annotated[Path, "the Python file that defines embed(samples, rate)"],
    out: OutputDirectory,
    *,
    sample_rate: Annotated[int, "in Hz", Range(4000)] = FeatureSettings.sample_rate,
    jobs: JobSettings,
) -> Task:
    def build(work: Workspace) -> None:
        work.run(
            ["probe_extractor.py", f"--sample-rate={sample_rate}", extractor, out / MODEL],
            out / MODEL,
            sizes.embeddings(sizes.Audio(), by_network=False),
        )

    return Task(out, [extractor], [MODEL], {"sample_rate": sample_rate}, build, jobs)


if __name__ == "__main__":
    run_step(main)
