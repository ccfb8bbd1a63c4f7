"""Training loops outside an experiment, with the same stamps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from eigenvox import log
from eigenvox.errors import EigenvoxError
from eigenvox.io.archives import read_arrays
from eigenvox.io.files import digest
from eigenvox.io.sources import file_states
from eigenvox.io.text import read_table
from eigenvox.recipe import builder
from eigenvox.recipe.launcher import Launcher
from eigenvox.recipe.products import Product, Store, read_stamp
from eigenvox.recipe.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.sizes import Cost


class Table:
    """An scp that the user named."""

    def __init__(self, scp: Path) -> None:
        self.scp, self.entries = scp, read_table(scp)
        if not self.entries:
            raise EigenvoxError(f"{scp} is empty")
        self.digest = digest([self.entries, file_states(self.entries.values())])
        self.first = next(read_arrays(f"scp:{scp}"))[1]

    @property
    def frames(self) -> dict[str, int]:
        path = self.scp.with_name("utt2num_frames")
        counts = read_table(path) if path.exists() else {}
        known = all(counts.get(key, "").isdecimal() for key in self.entries)
        return {key: int(counts[key]) for key in self.entries} if known else {}


def make_alone(
    directory: Path, settings: dict[str, Any], build: Callable[[Workspace], None], cost: Cost, jobs: JobSettings
) -> None:
    product, launcher = (Product("ubm", directory.name, settings, [], build, cost, directory=directory), Launcher(jobs))
    if any(directory.glob("[!.]*")) and digest(read_stamp(directory).get("settings")) != digest(settings):
        raise EigenvoxError(
            f"{directory} holds other files, or a model of other settings or data: name a new directory"
        )
    launcher.require_memory(cost, "training")
    builder.build([product], Store(directory), launcher, log.info)
