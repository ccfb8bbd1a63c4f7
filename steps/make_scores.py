#!/usr/bin/env python3
"""Score a trial list from directories of vectors, by score_trials.py. It writes `scores`.

Give the directories once for each gender or fold: a trial goes to the one that holds its model.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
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
    given = {"models": models, "tests": tests, "cohort_models": cohort_models, "cohort_tests": cohort_tests}
    tables = {name: list(map(vectors_in, directories)) for name, directories in given.items()}
    files = {
        "cohort_speakers": [directory / SPEAKERS for directory in cohort_tests],
        "channel_space": [directory / MODEL for directory in channel_space],
        "backend": [directory / MODEL for directory in backend],
    }

    def build(work: Workspace) -> None:
        specifiers = {name: [f"{path.suffix[1:]}:{path}" for path in paths] for name, paths in tables.items()}
        options = vars(settings) | {"reject_missing": True, "write_evidence": out / EVIDENCE if channel_space else None}
        held = sum(stamps.table_bytes(path) for name in tables if name != "tests" for path in tables[name])
        cost = sizes.scoring(1, held / 4 / max(len(models), 1), sizes.trials_in(trials.stat().st_size))
        work.run(["score_trials.py", specifiers, files, options, trials, out / "scores"], out / "scores", cost)

    reads = [trials, *(path for paths in (tables | files).values() for path in paths)]
    return Task(out, reads, ["scores", EVIDENCE], vars(settings), build, jobs)


def vectors_in(directory: Path) -> Path:
    """A model directory can move, so it keeps a cohort as an archive with no scp."""
    return directory / (
        VECTORS if (directory / VECTORS).exists() and not (directory / "vectors.scp").exists() else "vectors.scp"
    )


if __name__ == "__main__":
    run_step(main)
