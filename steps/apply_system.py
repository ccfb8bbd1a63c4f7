#!/usr/bin/env python3
"""Turn any system's observations into test vectors or, with --spk2utt, into model vectors."""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.cli import run
from eigenvox.options import labelled
from eigenvox.settings import SystemSettings, VectorSettings
from eigenvox.systems import system_for
from eigenvox.tables.archives import open_table, provenance, write_arrays
from eigenvox.tables.text import read_groups


def main(
    observations: Annotated[str, "rspecifier of i-vectors or statistics; or with --part ubm=DIR, of features"],
    vectors: Annotated[str, "wspecifier"],
    *,
    part: Annotated[tuple[str, ...], "ROLE=DIRECTORY of a trained part; may repeat"] = (),
    spk2utt: Annotated[Path | None, "each model's utterances; those missing from the table are skipped"] = None,
    settings: VectorSettings,
) -> None:
    system, table = system_for(SystemSettings(**vars(settings)), labelled(part)), open_table(observations)
    system.expect(provenance(observations), observations)
    if spk2utt:
        present = {name: [key for key in keys if key in table] for name, keys in read_groups(spk2utt).items()}
        speakers = (
            (name, (system.from_table(key, table[key]) for key in keys)) for name, keys in present.items() if keys
        )
        made = system.models(speakers)
    else:
        made = system.tests((key, system.from_table(key, table[key])) for key in table)
    with write_arrays(vectors, provenance(observations)) as write:
        for key, vector in log.progress(made):
            write(key, vector.astype(np.float32, copy=False))


if __name__ == "__main__":
    run(main)
