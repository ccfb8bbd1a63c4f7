#!/usr/bin/env python3
"""Delete an experiment's intermediate archives: copied audio, features, statistics and vectors.

Scores, the report, models, logs, and whatever was made or edited by hand all stay. The experiment is still up to date,
and a later run makes again what it needs, from the audio.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.driver.claim import FOLDERS, take
from eigenvox.recipe.driver.cleaning import clean
from eigenvox.recipe.step.stamps import RUN_FILE
from eigenvox.sizes import amount


def main(exp: Annotated[Path, "the experiment directory"]) -> None:
    if not (exp / RUN_FILE).is_file():
        raise EigenvoxError(f"{exp} is not an experiment: it has no {RUN_FILE}")
    with take(exp):
        freed = clean(exp, [directory for folder in FOLDERS for directory in (exp / folder).glob("*")])
    print(f"Deleted {amount(freed)} from {exp}.")


if __name__ == "__main__":
    run(main)
