#!/usr/bin/env python3
"""Check a pretrained ONNX network, from a file or the Hugging Face hub, and store it as final.npz.

It launches no job, because compute nodes may have no connection.
"""

import bootstrap

from pathlib import Path

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, NetworkSettings
from eigenvox.store.hub import HUB, local_file
from eigenvox.store.manifest import MODEL
from eigenvox.store.models import save_model
from eigenvox.systems.network import Network


def main(out: OutputDirectory, *, settings: NetworkSettings, jobs: JobSettings) -> Task:
    source = settings.network
    if not source:
        raise EigenvoxError("name the network with --network")

    def build(_: Workspace) -> None:
        save_model(out / MODEL, Network.from_file(local_file(source)), {})

    return Task(out, [] if source.startswith(HUB) else [Path(source)], [MODEL], vars(settings), build, jobs)


if __name__ == "__main__":
    run_step(main)
