#!/usr/bin/env python3
"""Write the model that EM starts from: T, V, U or P (fa), a PPCA dictionary (ppca) or JFA's D (diagonal)."""

import bootstrap

from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from eigenvox.cli import run
from eigenvox.models.diagonal import Diagonal
from eigenvox.models.dictionary import START_DEVIATION, random_loadings
from eigenvox.models.gmm import Gmm
from eigenvox.models.ppca import Ppca
from eigenvox.models.subspace import Subspace
from eigenvox.options import Range
from eigenvox.settings import DictionarySettings, PpcaSettings, Seeded
from eigenvox.store.models import Stored, load_model, save_model


def main(
    source: Annotated[Path, "a UBM, for a random start; or a dictionary to continue from"],
    model: Annotated[Path, "model to write"],
    *,
    kind: Annotated[Literal["fa", "ppca", "diagonal"], "what to train"] = "fa",
    rank: Annotated[int, "the rank, for a random start", Range(1, 20000)] = DictionarySettings.ivector_dim,
    ppca: PpcaSettings,
    random: Seeded,
) -> None:
    stored: Stored[Gmm | Subspace | Ppca] = load_model(source, Gmm, Subspace, Ppca)
    if isinstance(stored.model, Gmm):
        origin = {**stored.origin, "ubm": stored.identity}
        count, dim = stored.model.means.shape
        loadings = random_loadings(count, dim, 1 if kind == "diagonal" else min(rank, count * dim), random.seed)
    else:
        origin, loadings = stored.origin, stored.model.loadings
    starts = {
        "fa": Subspace(loadings),
        "ppca": Ppca(loadings, 1.0, ppca.ppca_relevance),
        "diagonal": Diagonal(np.full(loadings.shape[:2], START_DEVIATION**2)),
    }
    save_model(model, starts[kind], origin)


if __name__ == "__main__":
    run(main)
