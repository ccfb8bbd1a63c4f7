#!/usr/bin/env python3
"""Copy the trial list to EXP/trials, and each system's scores to EXP/scores/NAME."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.options import labelled
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.store.files import copy_file


def main(
    trials: Annotated[Path, "the trial list"],
    exp: Annotated[Path, "the experiment directory"],
    out: Annotated[Path, "the directory for this step's record"],
    *,
    scores: Annotated[tuple[str, ...], "NAME=DIRECTORY of a system's scores; may repeat"] = (),
    scored_by: Annotated[str, "the identity of the trained model that made the scores, if one did"] = "",
    jobs: JobSettings,
) -> Task:
    copies = {exp / "scores" / name: table_in(path, "scores") for name, path in labelled(scores).items()}
    copies[exp / "trials"] = trials

    def build(_: Workspace) -> None:
        for copy, original in copies.items():
            copy_file(original, copy)

    # The names do not follow a link at EXP/scores, or the record in a copy of EXP would name the original's files.
    makes = [str(Path(stamps.name_of(exp / "trials", out)).parent / copy.relative_to(exp)) for copy in copies]
    return Task(out, list(copies.values()), makes, {"scored_by": scored_by}, build, jobs)


if __name__ == "__main__":
    run_step(main)
