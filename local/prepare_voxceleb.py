#!/usr/bin/env python3
"""Write a --data directory from VoxCeleb 1 and 2, with an official trial list.

A video is a session. Speakers of the trial list are left out of training.
"""

import bootstrap

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from corpus import Protocol, Utterance, apart_from, audio_entry, find_sessions, write_data
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.directories import new_directory
from eigenvox.tables.datadir import gender_of
from protocol import official_trials
from sheet import read_sheet


def main(
    out: Annotated[Path, "the directory to write"],
    *,
    train: Annotated[tuple[Path, ...], "a tree of speaker/video/clip files to train on; repeat it for more"],
    eval: Annotated[tuple[Path, ...], "a tree that holds the clips of the trials; repeat it for more"],
    trials: Annotated[Path, "a list of `1|0 path path` lines, such as veri_test2.txt"],
    meta: Annotated[tuple[Path, ...], "vox1_meta.csv or vox2_meta.csv, for genders; may repeat"] = (),
) -> None:
    genders = {speaker: gender for path in meta for speaker, gender in read_genders(path)}
    listed = [t._replace(model=key_in(t.model), test=key_in(t.test)) for t in official_trials(trials)]
    models, tests = {t.model for t in listed}, {t.test for t in listed}
    held = [u._replace(session="") for u in utterances(eval, genders) if u.key in models or u.key in tests]
    if missing := sorted((models | tests) - {u.key for u in held}):
        raise EigenvoxError(f"{trials} names clips that are in no --eval tree:{listing(missing)}")
    enroll = [u._replace(speaker=u.key) for u in held if u.key in models]
    training = apart_from(list(utterances(train, genders)), {u.speaker for u in held})
    if meta and (unknown := sorted({u.speaker for part in (training, held) for u in part if not u.gender})):
        raise EigenvoxError(f"no --meta file gives a gender for these speakers: add theirs{listing(unknown)}")
    with new_directory(out, [*train, *eval, trials]) as folder:
        write_data(folder, training, Protocol(enroll, [u for u in held if u.key in tests], listed))


def utterances(trees: Sequence[Path], genders: dict[str, str]) -> Iterator[Utterance]:
    for tree in trees:
        for speaker, video, clip, path in find_sessions(tree):
            session = f"{speaker}-{video}"
            yield Utterance(f"{session}-{clip}", speaker, audio_entry(path), session, genders.get(speaker, ""))


def key_in(path: str) -> str:
    """From id10270/x6uYqmx31kE/00001.wav to id10270-x6uYqmx31kE-00001, as Kaldi's recipe names it."""
    return "-".join(path.rsplit(".", 1)[0].split("/")[-3:])


def read_genders(path: Path) -> Iterator[tuple[str, str]]:
    for _, row in read_sheet(path, ["gender"]):
        yield next(iter(row.values())), gender_of(row["gender"])  # the first column is the speaker


if __name__ == "__main__":
    run(main)
