#!/usr/bin/env python3
"""Store an extractor's embedding of a test signal, to identify it. It writes final.npz."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import Range
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.loops import one_job
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.settings import FeatureSettings, JobSettings
from eigenvox.store.manifest import MODEL
from eigenvox.store.models import save_model
from eigenvox.systems.extractor import Probe


def main(
    extractor: Annotated[Path, "the Python file that defines embed(samples, rate)"],
    out: OutputDirectory,
    *,
    sample_rate: Annotated[int, "in Hz", Range(4000)] = FeatureSettings.sample_rate,
    jobs: JobSettings,
) -> Task:
    options, cost = {"sample_rate": sample_rate}, sizes.embeddings(sizes.Audio(), by_network=False)

    return Task(out, [extractor], [MODEL], options, one_job([job, options, extractor, out / MODEL], cost), jobs)


def job(extractor: Path, probe: Path, *, sample_rate: int) -> None:
    save_model(probe, Probe.of(extractor, sample_rate), {})


if __name__ == "__main__":
    run_step(main, job)
