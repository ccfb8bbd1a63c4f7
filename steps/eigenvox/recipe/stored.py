"""Model directories: writing one from a trained experiment, and chains that read one."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from eigenvox.errors import EigenvoxError
from eigenvox.io.files import digest, file_digest
from eigenvox.io.manifest import CALIBRATION, PART_FILES, Manifest, new_model_directory
from eigenvox.options import spell
from eigenvox.recipe.chain import Chain
from eigenvox.recipe.config import SYSTEM_OPTIONS
from eigenvox.recipe.products import Product


class StoredChain(Chain):
    def trained(self, role: str) -> Product:
        assert self.run.model
        manifest = Manifest.read(self.run.model)
        partitions = manifest.parts[self.name]
        if self.partition.gender not in partitions:
            raise EigenvoxError(
                f"{self.run.model} is for the genders {', '.join(partitions)}, so enroll/spk2gender must give one "
                "of them to every model"
            )
        return given(self.run.model / partitions[self.partition.gender][role], manifest.identity)


def given(directory: Path, identity: str) -> Product:
    """A product that is there already, outside the store."""
    settings = {"#model": identity, "#part": directory.name}
    return Product("ubm", directory.name, settings, [], lambda _: None, directory=directory, stamp={"build": identity})


def write_model(directory: Path, systems: Mapping[str, Sequence[Chain]], calibration: Product | None) -> None:
    products = {product for chains in systems.values() for chain in chains for product in chain.parts.values()}
    files = sorted(product / name for product in products for name in PART_FILES if (product / name).exists())
    settings = {
        name: {
            key: spell(value) for key, value in vars(chains[0].settings).items() if SYSTEM_OPTIONS[key].kind is not Path
        }
        | {"test_seconds": "0"}
        for name, chains in systems.items()
    }
    parts = {
        name: {
            chain.partition.gender: {role: part.directory.name for role, part in chain.parts.items()}
            for chain in chains
        }
        for name, chains in systems.items()
    }
    source = "audio" if next(iter(systems.values()))[0].partition.test.part.has("wav.scp") else "feats.scp"
    identity = digest([settings, sorted(map(file_digest, files))])
    with new_model_directory(directory) as fresh:
        for file in files:
            (fresh / file.parent.name).mkdir(exist_ok=True)
            shutil.copyfile(file, fresh / file.parent.name / file.name)
        if calibration:
            shutil.copyfile(calibration / CALIBRATION, fresh / CALIBRATION)
        Manifest(identity, source, bool(calibration), settings, parts).write(fresh)
