#!/usr/bin/env python3
"""Write a --data directory from parts of LibriSpeech, such as LibriSpeech/dev-clean.

A chapter is a session, and no trial pairs a chapter with itself. Genders come from SPEAKERS.TXT.
"""

import bootstrap

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from corpus import Utterance, apart_from, audio_entry, find_sessions, write_data
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.store.directories import new_directory
from eigenvox.tables.datadir import gender_of
from eigenvox.tables.text import read_lines
from protocol import TrialOptions, make_protocol


def main(
    out: Annotated[Path, "the directory to write"],
    *,
    train: Annotated[tuple[Path, ...], "a part to train on; repeat it for more"],
    eval: Annotated[tuple[Path, ...], "a part to evaluate on; repeat it for more"],
    options: TrialOptions,
) -> None:
    genders = read_genders([*train, *eval])
    held = list(utterances(eval, genders))
    training = apart_from(list(utterances(train, genders)), {u.speaker for u in held})
    protocol = make_protocol(held, options)
    with new_directory(out, [*train, *eval]) as folder:
        write_data(folder, training, protocol)


def utterances(parts: Sequence[Path], genders: dict[str, str]) -> Iterator[Utterance]:
    for part in parts:
        for speaker, chapter, stem, path in find_sessions(part):
            if not stem.startswith(f"{speaker}-{chapter}-"):
                raise EigenvoxError(f"{path} is not named as in LibriSpeech: use prepare_folder.py")
            yield Utterance(stem, speaker, audio_entry(path), f"{speaker}-{chapter}", genders.get(speaker, ""))


def read_genders(parts: Sequence[Path]) -> dict[str, str]:
    genders = {}
    for path in sorted({part.resolve().parent / "SPEAKERS.TXT" for part in parts}):
        for number, line in read_lines(path) if path.exists() else ():
            if not line.startswith(";"):
                speaker, gender, *_ = (field.strip() for field in f"{line}|".split("|"))
                if not gender_of(gender):
                    raise EigenvoxError(f"{path}:{number}: expected `ID | F or M | ...`")
                genders[speaker] = gender_of(gender)
    return genders


if __name__ == "__main__":
    run(main)
