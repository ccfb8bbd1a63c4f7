#!/usr/bin/env python3
"""Score a trial list from directories of vectors, by score_trials.py. It writes `scores`.

Give the directories once for each gender or fold: a trial goes to the one that holds its model.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.options import flags
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, ScoreSettings
from eigenvox.store.manifest import MODEL, SPEAKERS, VECTORS
from eigenvox.tables.fusion import EVIDENCE

Directories = tuple[Path, ...]


def main(
    trials: Annotated[Path, "the trial list"],
    out: OutputDirectory,
    *,
    models: Annotated[Directories, "holds the models' vectors.scp"] = (),
    tests: Annotated[Directories, "holds the tests' vectors.scp"] = (),
    cohort_models: Annotated[Directories, "holds the cohort's model vectors"] = (),
    cohort_tests: Annotated[Directories, "holds the cohort's test vectors, and `speakers`"] = (),
    channel_space: Annotated[Directories, "with it, evidence.npy is written too, for calibration"] = (),
    backend: Annotated[Directories, "the back end that made the vectors, which the channel space needs"] = (),
    settings: ScoreSettings,
    jobs: JobSettings,
) -> Task:
    given = {"models": models, "tests": tests, "cohort-models": cohort_models, "cohort-tests": cohort_tests}
    tables = [(name, vectors_in(directory)) for name, directories in given.items() for directory in directories]
    speakers = [directory / SPEAKERS for directory in cohort_tests]
    parts = [
        (name, own / MODEL)
        for name, given in {"channel-space": channel_space, "backend": backend}.items()
        for own in given
    ]

    def build(work: Workspace) -> None:
        words = [f"--{name}={path.suffix[1:]}:{path}" for name, path in tables]
        words += [*(f"--cohort-speakers={path}" for path in speakers), *flags(vars(settings)), "--reject-missing=true"]
        words += [f"--{name}={path}" for name, path in parts]
        words += [f"--write-evidence={out / EVIDENCE}"] if channel_space else []
        held = sum(stamps.table_bytes(path) for name, path in tables if name != "tests") / max(len(models), 1)
        cost = sizes.scoring(1, held / 4, sizes.trials_in(trials.stat().st_size))
        work.run(["score_trials.py", *words, trials, out / "scores"], out / "scores", cost)

    reads = [trials, *(path for _, path in tables + parts), *speakers]
    return Task(out, reads, ["scores", EVIDENCE], vars(settings), build, jobs)


def vectors_in(directory: Path) -> Path:
    """A model directory can move, so it keeps a cohort as an archive with no scp."""
    return directory / (
        VECTORS if (directory / VECTORS).exists() and not (directory / "vectors.scp").exists() else "vectors.scp"
    )


if __name__ == "__main__":
    run_step(main)
