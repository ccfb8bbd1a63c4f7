"""Labelled stretches of time, from CTM and HTK files, and maps from their labels to classes."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from eigenvox.errors import EigenvoxError
from eigenvox.frontend.timing import Span
from eigenvox.store.files import atomic
from eigenvox.tables.text import read_lines

HTK_UNITS_A_SECOND = 1e7
HTK_SUFFIXES = (".rec", ".lab")
MLF_HEADER = "#!MLF!#"
ONLY_CHANNEL = "1"
LONGEST_SECONDS = 1e7

Report = Callable[[Path, int, str], None]  # takes a fault's file, line and message


class Track(NamedTuple):
    """The spans of one channel of a recording or utterance, and the lines that they came from."""

    path: Path
    lines: list[int]
    spans: list[Span]


Tracks = dict[str, dict[str, Track]]  # by key, then by channel


def refuse(path: Path, line: int, message: str) -> None:
    raise EigenvoxError(f"{path}:{line}: {message}")


def read_alignments(path: Path) -> dict[str, list[Span]]:
    """Each key's spans in order of time, from a CTM, an .mlf, a .rec file or a folder of .rec files."""
    alignments = {}
    for key, channels in read_tracks(path).items():
        track, *others = channels.values()
        if others:
            message = f"{key} has marks on a second channel; check_data.py rewrites them by utterance"
            refuse(others[0].path, others[0].lines[0], message)
        alignments[key] = sorted(track.spans)
    return alignments


def read_tracks(path: Path, report: Report = refuse) -> Tracks:
    """As `read_alignments`, but keeping each channel separate. Bad lines go to `report` and are left out."""
    tracks: Tracks = {}
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.suffix.lower() in (*HTK_SUFFIXES, ".mlf"):
            if file is path or not file.name.startswith("."):
                _read_htk(file, tracks, report)
        elif not path.is_dir():
            _read_ctm(file, tracks, report)
    return tracks


def _read_ctm(path: Path, tracks: Tracks, report: Report) -> None:
    last_key = last_channel = None
    for number, line in read_lines(path):
        if line.startswith(";;"):
            continue
        try:
            key, channel, first, duration, label = line.split()[:5]
            start = float(first)
            end = start + float(duration)
        except ValueError:
            start = end = math.nan
        if not 0 <= start <= end < LONGEST_SECONDS:
            report(path, number, f"expected 'id channel start duration label' in seconds, found {line!r:.90}")
            continue
        if key != last_key or channel != last_channel:
            last_key, last_channel = key, channel
            _, lines, spans = tracks.setdefault(key, {}).setdefault(channel, Track(path, [], []))
        lines.append(number)
        spans.append(Span(start, end, label))


def _read_htk(path: Path, tracks: Tracks, report: Report) -> None:
    def begin(key: str, number: int) -> Track:
        if key in tracks:
            report(path, number, f"{key} is listed twice")
        return tracks.setdefault(key, {}).setdefault(ONLY_CHANNEL, Track(path, [], []))

    many = path.suffix.lower() == ".mlf"
    track = None if many else begin(path.stem, 1)
    for number, line in read_lines(path):
        if many and line in (".", MLF_HEADER):
            track = None
        elif many and (name := re.fullmatch(r'"(?:.*[/\\])?(.+?)(?:\.\w+)?"', line)):
            track = begin(name[1], number)
        elif track is None:
            report(path, number, f'expected a name such as "*/utterance.rec", found {line!r:.90}')
        elif span := _htk_span(line):
            track.lines.append(number)
            track.spans.append(span)
        else:
            report(path, number, f"expected 'start end label' in units of 100 ns, found {line!r:.90}")
    if many and track and track.lines:
        report(path, track.lines[-1], "the file is cut short: its last entry has no closing '.'")


def _htk_span(line: str) -> Span | None:
    try:
        start, end, label = line.split()[:3]
        span = Span(int(start) / HTK_UNITS_A_SECOND, int(end) / HTK_UNITS_A_SECOND, label)
    except ValueError, OverflowError:
        return None
    return span if 0 <= span.start <= span.end < LONGEST_SECONDS else None


def write_ctm(path: Path, alignments: Mapping[str, Iterable[Span]]) -> None:
    with atomic(path) as stream:
        for key in sorted(alignments):
            stream.write("".join(ctm_lines(key, alignments[key])).encode())


def ctm_lines(key: str, spans: Iterable[Span]) -> list[str]:
    """CTM lines in order of time, rounded to the millisecond. Spans that touch still touch when read back."""
    head = f"{key} {ONLY_CHANNEL}"
    return [
        f"{head} {_seconds(first := round(start * 1000))} {_seconds(round(end * 1000) - first)} {label}\n"
        for start, end, label in sorted(spans)
    ]


@lru_cache(maxsize=2**16)
def _seconds(milliseconds: int) -> str:
    return f"{milliseconds / 1000:.3f}"


def read_class_map(path: Path) -> dict[str, str]:
    """Each label's class, from lines of `class label label ...`. A # that starts a word opens a comment."""
    class_map: dict[str, str] = {}
    for number, line in read_lines(path):
        words = re.split(r"(?:^|\s)#", line)[0].split()
        if len(words) == 1:
            refuse(path, number, f"expected 'class label label ...', found {line!r:.90}")
        for label in words[1:]:
            if class_map.setdefault(label, words[0]) != words[0]:
                refuse(path, number, f"{label} is in both {class_map[label]} and {words[0]}")
    if not class_map:
        raise EigenvoxError(f"{path} defines no classes")
    return class_map


def class_of(label: str, class_map: Mapping[str, str]) -> str:
    """The class of a phone. The label is tried as written, then without its word position, then without its stress."""
    bare = re.sub(r"_[BIES]$", "", label)
    for form in (label, bare, re.sub(r"[012]$", "", bare)):
        if form in class_map:
            return class_map[form]
    raise EigenvoxError(f"the phone label {label} is in no class: add it to the class map")
