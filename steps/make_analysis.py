#!/usr/bin/env python3
"""One of the papers' analyses: of kinds of i-vector (analyse_ivectors.py), or of the angles between V, U and P.

It writes analysis.json, which the report shows.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.angles import angle_table
from eigenvox.models.subspace import Subspace
from eigenvox.options import labelled
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.loops import Command
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.store.files import write_json
from eigenvox.store.manifest import MODEL
from eigenvox.store.models import load_model

ANALYSIS = "analysis.json"


def main(
    out: OutputDirectory,
    *,
    ivectors: Annotated[tuple[str, ...], "NAME=DIRECTORY of one kind of i-vector; may repeat"] = (),
    utt2spk: Annotated[Path | None, "the speakers of those i-vectors"] = None,
    subspace: Annotated[tuple[Path, ...], "the directory of V, then of U, then of P"] = (),
    jobs: JobSettings,
) -> Task:
    tables = {name: table_in(path, "ivector.scp") for name, path in labelled(ivectors).items()}
    models = [table_in(path, MODEL) for path in subspace]
    if bool(tables and utt2spk) == bool(models):
        raise EigenvoxError("give either --ivectors with --utt2spk, or --subspace three times")
    named = [f"{name}=scp:{path}" for name, path in tables.items()]
    command: Command = [job, *models] if models else ["analyse_ivectors.py", utt2spk, *named]

    def build(work: Workspace) -> None:
        held = sum(map(stamps.table_bytes, [*tables.values(), *models]))
        work.run([*command, out / ANALYSIS], out / ANALYSIS, sizes.Cost(1, 2 * sizes.INTERPRETER + 6 * held))

    return Task(out, [utt2spk, *tables.values(), *models], [ANALYSIS], {"kinds": list(tables)}, build, jobs)


def job(speaker: Path, channel: Path, phone: Path, angles: Path) -> None:
    """The principal angles between V, U and P, beside those of random subspaces."""
    subspaces = {
        name: load_model(path, Subspace).model for name, path in zip("VUP", (speaker, channel, phone), strict=True)
    }
    write_json(angles, angle_table({name: model.loadings.reshape(-1, model.rank) for name, model in subspaces.items()}))


if __name__ == "__main__":
    run_step(main, job)
