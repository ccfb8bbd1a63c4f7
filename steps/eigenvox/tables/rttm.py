"""NIST's RTTM, which says who spoke when, and UEM, which says what parts of each recording are scored.

Names are plain in memory. In a file they are escaped as in a URL, so that each is one word.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from eigenvox.errors import EigenvoxError
from eigenvox.store.files import write_text
from eigenvox.tables.text import read_lines

# The format's other kinds of line say nothing of who speaks when.
OTHER_KINDS = {"SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"}
OTHER_KINDS |= {"FILLER", "EDIT", "IP", "SU", "CB", "A/P"}
RTTM_LINE = "SPEAKER recording channel start duration <NA> <NA> speaker <NA> <NA>"

Span = tuple[float, float]  # a start and an end, in seconds


class Stretch(NamedTuple):
    """One speaker's speech, in seconds from the start of the recording."""

    start: float
    end: float
    speaker: str
    channel: int = 1


def read_rttm(path: Path) -> dict[str, list[Stretch]]:
    """Each recording's stretches, in the order of the file."""
    recordings: dict[str, list[Stretch]] = {}
    for place, fields in _rows(path):
        if fields[0].upper() in OTHER_KINDS:
            continue
        if fields[0].upper() != "SPEAKER" or len(fields) not in (9, 10):
            raise EigenvoxError(f"{place}: expected `{RTTM_LINE}`, found {' '.join(fields)[:100]!r}")
        start, duration = _seconds(place, fields[3]), _seconds(place, fields[4])
        channel = int(fields[2]) if fields[2].isdecimal() and len(fields[2]) < 5 else 1 + (fields[2].upper() == "B")
        # Rounding makes a stretch end exactly where the next one starts.
        stretch = Stretch(start, round(start + duration, 9), unescaped(fields[7]), channel)
        recordings.setdefault(unescaped(fields[1]), []).append(stretch)
    return recordings


def rttm_lines(recording: str, stretches: Iterable[Stretch]) -> list[str]:
    """Times are rounded to milliseconds before they are subtracted, so that neighbours never overlap."""
    return [
        f"SPEAKER {escaped(recording)} {channel} {start:.3f} {round(end, 3) - round(start, 3):.3f} "
        f"<NA> <NA> {escaped(speaker)} <NA> <NA>"
        for start, end, speaker, channel in stretches
    ]


def write_rttm(path: Path, recordings: Mapping[str, Iterable[Stretch]]) -> None:
    write_text(path, "".join(f"{line}\n" for name in recordings for line in rttm_lines(name, recordings[name])))


def read_uem(path: Path) -> dict[str, list[Span]]:
    recordings: dict[str, list[Span]] = {}
    for place, fields in _rows(path):
        if len(fields) != 4:
            raise EigenvoxError(f"{place}: expected `recording channel start end`, found {' '.join(fields)[:100]!r}")
        start, end = _seconds(place, fields[2]), _seconds(place, fields[3])
        if end < start:
            raise EigenvoxError(f"{place}: it ends at {fields[3]} s, before its start at {fields[2]} s")
        recordings.setdefault(unescaped(fields[0]), []).append((start, end))
    return recordings


def escaped(name: str, also: str = "") -> str:
    """White space and control characters as in a URL, so that the name is one word."""
    return "".join(
        quote(letter, "", errors="surrogateescape") if not letter.isprintable() or letter in f" %{also}" else letter
        for letter in name
    )


def unescaped(word: str) -> str:
    return unquote(word, errors="surrogateescape")


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """The fields of each line that is not a comment, after its file and number."""
    return ((f"{path}:{number}", line.split()) for number, line in read_lines(path) if not line.startswith((";", "#")))


def _seconds(place: str, field: str) -> float:
    try:
        if 0 <= (seconds := float(field)) < math.inf:
            return seconds
    except ValueError:
        pass
    raise EigenvoxError(f"{place}: times are seconds from 0 up, such as 1.25, not {field}")
