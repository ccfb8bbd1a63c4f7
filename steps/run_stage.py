#!/usr/bin/env python3
"""For run.sh: make an experiment's outputs of these kinds, but for those that are up to date."""

from pathlib import Path
from typing import Annotated, Literal

from eigenvox.cli import run
from eigenvox.recipe.experiment import Experiment

Kind = Literal["checked", "features", "phones", "ubm", "stats", "subspaces", "vectors", "scoring", "analysis"]


def main(exp: Annotated[Path, "experiment directory"], *kinds: Annotated[Kind, "of one stage"]) -> None:
    Experiment(exp).run_stage(kinds)


if __name__ == "__main__":
    run(main, prog="run.sh")
