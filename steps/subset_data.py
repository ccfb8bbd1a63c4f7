#!/usr/bin/env python3
"""Copy part of a Kaldi data directory, with every table and CTM. Each option narrows the choice further."""

import bootstrap

import random
from collections.abc import Set
from pathlib import Path
from typing import Annotated, Literal

from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, listing
from eigenvox.options import Range
from eigenvox.store.directories import new_directory
from eigenvox.tables.datadir import read_data_dir, refuse_overwrite, write_data_dir
from eigenvox.tables.text import read_lines


def main(
    directory: Annotated[Path, "a data directory, such as data/train"],
    out: Annotated[Path, "a new directory for the subset"],
    *,
    utterances: Annotated[Path | None, "keep the utterances in the first column of this file"] = None,
    speakers: Annotated[Path | None, "keep the speakers in the first column of this file"] = None,
    gender: Annotated[Literal["m", "f"] | None, "keep the speakers of this gender"] = None,
    count: Annotated[int | None, "keep this many utterances, drawn at random", Range(1)] = None,
    seed: Annotated[int, "the random seed for --count"] = 0,
) -> None:
    refuse_overwrite([directory], [out])
    data = read_data_dir(directory)
    utt2spk = data.tables.get("utt2spk", {})
    kept = set(listed(utterances, data.utterances) if utterances else data.utterances)
    if speakers:
        chosen = listed(speakers, set(utt2spk.values()))
        kept = {key for key in kept if utt2spk.get(key) in chosen}
    if gender:
        if "spk2gender" not in data.tables:
            raise EigenvoxError(f"--gender needs {directory / 'spk2gender'}")
        kept = {key for key in kept if data.tables["spk2gender"].get(utt2spk.get(key, "")) == gender}
    if len(kept) < (count or 1):
        raise EigenvoxError(f"only {len(kept)} utterances of {directory} pass, and {count or 1} are needed")
    if count:
        kept = set(random.Random(seed).sample(sorted(kept), count))
    with new_directory(out, [directory]) as folder:
        write_data_dir(folder, data.subset(kept))
    log.info(f"wrote {len(kept)} of {len(data.utterances)} utterances to {out}")


def listed(path: Path, known: Set[str]) -> set[str]:
    lines = {line.split()[0]: number for number, line in read_lines(path)}
    if unknown := [f"{path}:{number}: {key}" for key, number in lines.items() if key not in known]:
        raise EigenvoxError(f"these are not in the data directory:{listing(unknown)}")
    return set(lines)


if __name__ == "__main__":
    run(main)
