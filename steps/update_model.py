#!/usr/bin/env python3
"""Sum accumulators and make the M-step, for a UBM, a subspace, a PPCA dictionary or JFA's diagonal term."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.gmm import Gmm
from eigenvox.models.ppca import Ppca
from eigenvox.models.subspace import Subspace
from eigenvox.store.accumulators import add_sums
from eigenvox.store.models import Stored, load_model, save_model


def main(
    model: Annotated[Path, "the current model"], *paths: Annotated[Path, "accumulators, then the model to write"]
) -> None:
    *accumulators, updated = paths
    stored: Stored[Gmm | Subspace | Ppca | Diagonal] = load_model(model, Gmm, Subspace, Ppca, Diagonal)
    sums = add_sums(stored.model.accumulate([]), accumulators, stored.identity)
    if not any(array.any() for array in reversed(sums.values())):
        raise EigenvoxError("the accumulators are empty: there was nothing to train on")
    improved, objective = stored.model.update(sums)
    log.objective(objective)
    save_model(updated, improved, stored.origin)


if __name__ == "__main__":
    run(main)
