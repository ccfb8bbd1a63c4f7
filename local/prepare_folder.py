#!/usr/bin/env python3
"""Write a --data directory from a folder of speaker/file or speaker/session/file recordings.

Some speakers are held out for evaluation. Files that are not named as audio are counted and passed over.
"""

import bootstrap

from collections import Counter
from pathlib import Path
from typing import Annotated

from corpus import Utterance, audio_entry, key_of
from eigenvox import log
from eigenvox.audio.folders import find_files, is_audio
from eigenvox.cli import run
from eigenvox.errors import listing
from protocol import SplitOptions, write_split


def main(
    folder: Annotated[Path, "holds a folder for each speaker"],
    out: Annotated[Path, "the directory to write"],
    *,
    options: SplitOptions,
) -> None:
    utterances, loose, others = [], [], []
    for names, path in find_files(folder):
        if not is_audio(names[-1]):
            others.append(names)
        elif len(names) == 1:
            loose.append(path)
        else:
            session = key_of(*names[:2]) if len(names) > 2 else ""
            utterances.append(Utterance(key_of(*names), key_of(names[0]), audio_entry(path), session))
    if loose:
        log.info(f"ignored, because they are in no speaker's folder:{listing(loose)}")
    report_passed_over(others, {u.speaker for u in utterances})
    write_split(folder, out, utterances, options)


def report_passed_over(files: list[list[str]], speakers: set[str]) -> None:
    if kinds := Counter(Path(names[-1]).suffix.lower() or "with no suffix" for names in files):
        counts = [f"{count} {suffix}" for suffix, count in kinds.most_common()]
        log.info(f"passed over the files that are not named as audio: {len(files)}{listing(counts)}")
    if lost := sorted({names[0] for names in files if len(names) > 1 and key_of(names[0]) not in speakers}):
        log.info(f"left out these speakers, whose folders hold only such files:{listing(lost)}")


if __name__ == "__main__":
    run(main)
