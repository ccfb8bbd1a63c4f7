#!/usr/bin/env python3
"""Write a UBM in Kaldi's .dubm format."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.models.gmm import Gmm
from eigenvox.store.models import load_model
from eigenvox.tables.dubm import write_dubm


def main(ubm: Annotated[Path, "our model"], dubm: Annotated[Path, "file to write"]) -> None:
    gmm = load_model(ubm, Gmm).model
    write_dubm(dubm, gmm.weights, gmm.means, gmm.variances)


if __name__ == "__main__":
    run(main)
