"""The speakers of a folder tree or of a Kaldi data directory, and the audio of their utterances."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from eigenvox import log
from eigenvox.arrays import Samples
from eigenvox.audio.folders import find_files, is_audio
from eigenvox.audio.reading import open_audio, read_segment
from eigenvox.errors import EigenvoxError, listing
from eigenvox.tables.datadir import Tables, read_data_dir
from eigenvox.tables.names import case_variants, composed
from eigenvox.tables.segments import parse_segment
from eigenvox.tables.text import invert

SamplesAt = Callable[[int], Samples]  # gives the audio at a sample rate


def utterance_audio(wav_scp: Mapping[str, str], segments: Mapping[str, str], key: str, channel: int) -> SamplesAt:
    """An utterance of a data directory, decoded when first wanted and once for each rate. Commands are run."""
    segment = parse_segment(f"{key} {segments.get(key, f'{key} 0 -1')}")
    if segment.recording not in wav_scp:
        raise EigenvoxError(f"wav.scp names no audio for {key}")
    return cache(partial(read_segment, wav_scp[segment.recording], segment, channel))


class Speaker(NamedTuple):
    name: str
    gender: str  # empty if it is not known
    files: list[str]
    utterances: list[str]
    tables: Tables  # of the data directory that holds the utterances

    def recordings(self, channel: int) -> Iterator[tuple[str, SamplesAt]]:
        """Each recording's name and audio, which can be read until the next is asked for."""
        for file in self.files:
            with open_audio(file, channel) as sound:
                yield file, sound.stored
        for key in self.utterances:
            yield key, utterance_audio(self.tables["wav.scp"], self.tables.get("segments", {}), key, channel)


def speakers_in(source: Path) -> list[Speaker]:
    """A wav.scp that holds a command is refused, so the directory may come from anyone."""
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
    return [Speaker(name, "", sorted(paths), [], {}) for name, paths in sorted(files.items())]


def _listed(directory: Path) -> list[Speaker]:
    tables = read_data_dir(directory).tables
    if piped := [key for key, source in tables["wav.scp"].items() if source.endswith("|")]:
        raise EigenvoxError(
            f"{directory / 'wav.scp'}: {piped[0]} is a command, and `eigenvox` never runs one. "
            "If you trust the commands, run them yourself, save their audio as files, and list those in wav.scp"
        )
    groups = invert({key: composed(name) for key, name in tables.get("utt2spk", {}).items()})
    genders = {composed(name): gender for name, gender in tables.get("spk2gender", {}).items()}
    return [Speaker(name, genders.get(name, ""), [], keys, tables) for name, keys in sorted(groups.items())]
