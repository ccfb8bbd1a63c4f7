#!/usr/bin/env python3
"""Write a --data directory for the short2-short3 task of NIST SRE 2008, with its conditions C1 to C8.

The lists and the audio are found by name, anywhere under the two corpora.
"""

import bootstrap

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from corpus import Protocol, Utterance, audio_entry, find_audio, write_data, write_trials
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, listing
from eigenvox.store.directories import new_directory
from eigenvox.tables.datadir import read_data_dir, write_data_dir
from eigenvox.tables.text import read_lines
from eigenvox.tables.trial_forms import nist_name
from protocol import official_trials

CONDITIONS = 8


def main(
    models: Annotated[Path, "LDC2011S05, with male/short2.trn and female/short2.trn"],
    tests: Annotated[Path, "LDC2011S08, with short2-short3.ndx and the key"],
    out: Annotated[Path, "the directory to write"],
    *,
    train: Annotated[Path, "a Kaldi data directory of other speakers, as prepare_sphere_list.py writes"],
) -> None:
    key, index = find(tests, "*short2-short3.trial.key"), find(tests, "short2-short3.ndx")
    trials = official_trials(key)
    flags = read_flags(key, len(trials))
    if odd := {t[:2] for t in trials} ^ {t[:2] for t in official_trials(index, labelled=False)}:
        raise EigenvoxError(f"{key} and {index} differ in these trials:{listing(sorted(map(' '.join, odd)))}")
    genders, sides = {}, {}
    for gender in "female", "male":
        for model, names in read_models(find(models, f"{gender}/short2.trn")):
            genders[model], sides[model] = gender[0], names
    tried = sorted({trial.model for trial in trials})
    if unknown := [model for model in tried if model not in sides]:
        raise EigenvoxError(f"{key} names models that are in no short2.trn:{listing(unknown)}")
    enroll = [Utterance(f"{m}-{side}", m, side, gender=genders[m]) for m in tried for side in sides[m]]
    test = {t.test: Utterance(t.test, t.test, t.test, gender=genders[t.model]) for t in trials}
    protocol = Protocol(with_audio(models, enroll), with_audio(tests, list(test.values())), trials)
    training = read_data_dir(train)
    with new_directory(out, [models, tests, train]) as folder:
        write_data_dir(folder / "train", training)
        write_data(folder, [], protocol)
        for place in range(CONDITIONS):
            if chosen := [t for t, row in zip(trials, flags, strict=True) if row[place] == "Y"]:
                write_trials(folder / "conditions" / f"C{place + 1}", chosen)


def find(root: Path, pattern: str) -> Path:
    if not (found := sorted(path for path in root.rglob(pattern) if not path.name.startswith("."))):
        raise EigenvoxError(f"there is no {pattern} under {root}: LDC2011S05 comes first, then LDC2011S08")
    return found[0]


def read_models(path: Path) -> Iterator[tuple[str, list[str]]]:
    for number, line in read_lines(path):
        try:
            model, segments = line.split()
            yield model, [nist_name(segment) for segment in segments.split(",")]
        except (KeyError, ValueError):
            raise EigenvoxError(f"{path}:{number}: expected `model segment.sph:A|B`") from None


def read_flags(key: Path, trials: int) -> list[list[str]]:
    rows = []
    for number, line in list(read_lines(key))[-trials:]:  # without the header
        rows.append([field.strip().upper() for field in line.split(",")[4 : 4 + CONDITIONS]])
        if len(rows[-1]) < CONDITIONS or set(rows[-1]) - {"Y", "N"}:
            raise EigenvoxError(f"{key}:{number}: expected {CONDITIONS} Y or N flags after the label")
    return rows


def with_audio(root: Path, utterances: list[Utterance]) -> list[Utterance]:
    """Replace the name of a side in `audio`, such as thagc_B, with its file and channel."""
    paths = {names[-1][:-4]: path for names, path in find_audio(root) if path.lower().endswith(".sph")}
    if missing := sorted({u.audio[:-2] for u in utterances} - paths.keys()):
        raise EigenvoxError(f"these .sph files are not under {root}:{listing(missing)}")
    return [u._replace(audio=audio_entry(paths[u.audio[:-2]]), channel="AB".index(u.audio[-1])) for u in utterances]


if __name__ == "__main__":
    run(main)
