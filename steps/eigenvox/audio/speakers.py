"""The speakers of a folder tree or of a Kaldi data directory, each with their recordings."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from eigenvox import log
from eigenvox.arrays import Samples
from eigenvox.audio.folders import find_files, is_audio
from eigenvox.audio.reading import open_audio, read_segment
from eigenvox.errors import EigenvoxError, listing
from eigenvox.tables.datadir import read_data_dir
from eigenvox.tables.names import case_variants, composed
from eigenvox.tables.segments import Segment, parse_segment
from eigenvox.tables.text import invert

SamplesAt = Callable[[int], Samples]  # gives the audio at a sample rate


class Speaker(NamedTuple):
    name: str
    gender: str  # empty if it is not known
    files: list[str]
    segments: list[tuple[str, Segment]]  # each with its recording's value in wav.scp

    def recordings(self, channel: int) -> Iterator[tuple[str, SamplesAt]]:
        """Each recording's name and audio, which can be read until the next is asked for."""
        for file in self.files:
            with open_audio(file, channel) as sound:
                yield file, sound.stored
        for source, segment in self.segments:
            yield segment.utterance, cache(partial(read_segment, source, segment, channel))


def speakers_in(source: Path) -> list[Speaker]:
    speakers = _listed(source) if (source / "wav.scp").exists() else _in_folders(source)
    if not speakers:
        raise EigenvoxError(f"{source} must hold a folder of recordings for each speaker, or wav.scp and utt2spk")
    if variants := case_variants(speaker.name for speaker in speakers):
        raise EigenvoxError(f"these speakers differ only in case, so merge or rename them:{listing(variants)}")
    return speakers


def _in_folders(root: Path) -> list[Speaker]:
    files: dict[str, list[str]] = {}
    passed_over = []
    for names, path in find_files(root):
        if len(names) > 1 and is_audio(names[-1]):
            files.setdefault(composed(names[0]), []).append(path)
        else:
            passed_over.append(path)
    if passed_over:
        log.info(
            f"passed over {len(passed_over)} files that are not audio in a speaker's folder:{listing(passed_over, 5)}"
        )
    return [Speaker(name, "", sorted(own), []) for name, own in sorted(files.items())]


def _listed(directory: Path) -> list[Speaker]:
    tables = read_data_dir(directory).tables

    def located(key: str) -> tuple[str, Segment]:
        segment = parse_segment(f"{key} {tables.get('segments', {}).get(key, f'{key} 0 -1')}")
        if segment.recording not in tables["wav.scp"]:
            raise EigenvoxError(f"{directory / 'wav.scp'} names no audio for {key}")
        return tables["wav.scp"][segment.recording], segment

    groups = invert({key: composed(name) for key, name in tables.get("utt2spk", {}).items()})
    genders = {composed(name): gender for name, gender in tables.get("spk2gender", {}).items()}
    return [Speaker(name, genders.get(name, ""), [], list(map(located, keys))) for name, keys in sorted(groups.items())]
