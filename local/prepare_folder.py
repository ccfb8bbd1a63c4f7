#!/usr/bin/env python3
"""Write a --data directory from a folder of speaker/file or speaker/session/file recordings.

Some speakers are held out for evaluation. Hidden files and files that are not audio are ignored.
"""

from pathlib import Path
from typing import Annotated

from corpus import Utterance, audio_entry, find_audio, key_of
from eigenvox import log
from eigenvox.cli import run
from eigenvox.errors import listing
from protocol import SplitOptions, write_split


def main(
    folder: Annotated[Path, "holds a folder for each speaker"],
    out: Annotated[Path, "the directory to write"],
    *,
    options: SplitOptions,
) -> None:
    utterances, loose = [], []
    for names, path in find_audio(folder):
        if len(names) == 1:
            loose.append(path)
        else:
            session = key_of(*names[:2]) if len(names) > 2 else ""
            utterances.append(Utterance(key_of(*names), key_of(names[0]), audio_entry(path), session))
    if loose:
        log.info(f"ignored, because they are in no speaker's folder:{listing(loose)}")
    write_split(out, utterances, options)


if __name__ == "__main__":
    run(main)
