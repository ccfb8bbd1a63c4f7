"""Find the recordings in a folder tree."""

import os
from collections.abc import Iterator
from pathlib import Path

AUDIO_SUFFIXES = {".wav", ".w64", ".flac", ".sph", ".aif", ".aiff", ".aifc", ".caf"}
AUDIO_SUFFIXES |= {".opus", ".ogg", ".oga", ".spx", ".mp3", ".aac", ".m4a", ".m4b", ".amr", ".awb", ".wma"}  # lossy
AUDIO_SUFFIXES |= {".mp4", ".mov", ".3gp", ".3gpp", ".webm", ".weba", ".mka", ".mkv"}  # containers of video


def is_audio(name: str) -> bool:
    return not name.startswith(".") and name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def find_files(root: Path) -> Iterator[tuple[list[str], str]]:
    """Each file under a folder that is not hidden, in order: the names that lead to it, and its absolute path."""

    def walk(folder: str, names: list[str], above: set[tuple[int, int]]) -> Iterator[tuple[list[str], str]]:
        status = Path(folder).stat()
        if (identity := (status.st_dev, status.st_ino)) in above:
            return  # a link to a folder above
        with os.scandir(folder) as entries:
            visible = sorted((e for e in entries if not e.name.startswith(".")), key=lambda e: e.name)
        for entry in visible:
            if entry.is_dir():
                yield from walk(entry.path, [*names, entry.name], above | {identity})
            else:
                yield [*names, entry.name], entry.path

    return walk(str(root.resolve()), [], set())
