#!/usr/bin/env python3
"""The principal angles between JFA's subspaces, beside those of random ones."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.cli import run
from eigenvox.evaluation.angles import angle_table
from eigenvox.models.subspace import Subspace
from eigenvox.store.files import write_json
from eigenvox.store.models import load_model


def main(
    speaker: Annotated[Path, "V"],
    channel: Annotated[Path, "U"],
    phone: Annotated[Path, "P"],
    angles: Annotated[Path, "JSON to write"],
) -> None:
    subspaces = {
        name: load_model(path, Subspace).model for name, path in zip("VUP", (speaker, channel, phone), strict=True)
    }
    write_json(angles, angle_table({name: model.loadings.reshape(-1, model.rank) for name, model in subspaces.items()}))


if __name__ == "__main__":
    run(main)
