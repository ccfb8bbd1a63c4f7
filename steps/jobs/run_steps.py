#!/usr/bin/env python3
"""Run several small steps in turn within one job. On a grid, run.sh launches this in place of each step's own jobs."""

import shlex
from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.recipe.driver.lines import step_task
from eigenvox.recipe.step.launcher import STEPS
from eigenvox.store.files import read_json, write_text


def main(
    steps: Annotated[Path, "the list that run.sh wrote"], done: Annotated[Path, "an empty file to write last"]
) -> None:
    for entry in read_json(steps):
        log.info(entry["command"])
        task = step_task([*shlex.split(entry["command"]), f"--cmd={shlex.quote(str(STEPS / 'jobs/run.py'))}", "--nj=1"])
        assert task
        task.command, task.planned, task.redo_other_code = entry["command"], entry["planned"], entry["redo_other_code"]
        if not task.settle():
            task.perform(task.workspace())
    write_text(done, "")


if __name__ == "__main__":
    run(main)
