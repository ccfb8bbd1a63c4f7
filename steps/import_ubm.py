#!/usr/bin/env python3
"""Turn Kaldi's diagonal UBM (.dubm, binary or text) into a model file."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.models.gmm import Gmm
from eigenvox.store.models import save_model
from eigenvox.tables.archives import provenance
from eigenvox.tables.dubm import read_dubm


def main(
    dubm: Annotated[Path, "Kaldi's model"],
    ubm: Annotated[Path, "model to write"],
    *,
    feats: Annotated[str, "rspecifier of the features it fits; their settings are stored in the model"] = "",
) -> None:
    save_model(ubm, Gmm(*(part.astype(float) for part in read_dubm(dubm))), provenance(feats) if feats else {})


if __name__ == "__main__":
    run(main)
