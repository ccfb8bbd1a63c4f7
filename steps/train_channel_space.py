#!/usr/bin/env python3
"""Learn in which directions channels move one system's vectors, and in which voices differ."""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.backend.channel_space import train_channel_space
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.options import labelled
from eigenvox.settings import ChannelSpaceSettings, SystemSettings, VectorSettings
from eigenvox.store.models import save_model
from eigenvox.systems import system_for
from eigenvox.tables.archives import open_table, provenance, read_vectors
from eigenvox.tables.text import read_table


def main(
    pairs: Annotated[Path, "lines of `copy original`, where the copy came through a channel"],
    observations: Annotated[str, "rspecifier of their i-vectors or statistics; or with --part ubm=DIR, of features"],
    cohort: Annotated[str, "rspecifier of the cohort's model vectors"],
    model: Annotated[Path, "model to write"],
    *,
    part: Annotated[tuple[str, ...], "ROLE=DIRECTORY of a trained part; may repeat"] = (),
    settings: VectorSettings,
    space: ChannelSpaceSettings,
) -> None:
    system, table = system_for(SystemSettings(**vars(settings)), labelled(part)), open_table(observations)
    system.expect(provenance(observations), observations)
    original_of = {copy: key for copy, key in read_table(pairs).items() if copy in table and key in table}
    if len(original_of) < 2:
        raise EigenvoxError(f"fewer than two pairs of {pairs} have speech: raise --channel-draws, or make it 0")
    keys = dict.fromkeys([*original_of, *original_of.values()])
    vectors = dict(system.tests((key, system.from_table(key, table[key])) for key in keys))
    originals, copies = (
        system.unit_vectors(np.stack([vectors[key] for key in side]), are_models=False)
        for side in (original_of.values(), original_of)
    )
    speakers = system.unit_vectors(read_vectors(cohort)[1], are_models=True)
    save_model(model, train_channel_space(speakers, originals, copies, space.voice_rank), {})


if __name__ == "__main__":
    run(main)
