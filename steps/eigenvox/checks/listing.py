"""Read the tables that list the utterances of train/, enroll/ and test/. No audio or matrix is opened yet."""

import gc
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from eigenvox.checks.faults import Findings, Table
from eigenvox.checks.probes import short_hash
from eigenvox.errors import EigenvoxError
from eigenvox.tables.embeddings import read_embeddings
from eigenvox.tables.segments import Segment, parse_segment

PARTS = ("train", "enroll", "test")
ALL_PARTS = ",".join(PARTS)
GUESSED_SECONDS = 10  # of an utterance that has no audio and no utt2dur


class Listing(NamedTuple):
    directory: Path
    is_audio: bool
    sources: Table  # wav.scp or feats.scp
    utterances: Table  # segments, or else the same as `sources`
    segments: dict[str, Segment] | None
    vad: Table | None
    seconds: dict[str, float] | None = None  # only where the utterances are embeddings, with nothing to open

    def wanted(self) -> Iterable[str]:
        """The sources that some utterance needs."""
        values = self.sources.values if self.seconds is None else {}
        if self.segments is not None:
            return (values[segment.recording] for segment in self.segments.values())
        marks = self.vad.values if self.vad else {}
        return [*values.values(), *(marks[key] for key in values if key in marks)]


def directories(data: Path) -> list[Path]:
    return [data, *(data / name for name in (*PARTS, "conditions"))]


def read_listings(
    data: Path, parts: str, use_feats: bool, findings: Findings, embeddings: str = ""
) -> dict[str, Listing]:
    names = parts.split(",")
    if not set(names) <= set(PARTS):
        raise EigenvoxError(f"--parts takes some of {ALL_PARTS}, not {parts!r}")
    if not data.is_dir():
        raise EigenvoxError(f"{data} is not a directory: it should hold {', '.join(names)} and trials")
    gc.disable()  # The collector would keep walking millions of small records, which hold no cycles.
    if embeddings:
        return {name: _list_embeddings(data / name, embeddings, findings) for name in PARTS if name in names}
    return {name: _read_listing(data / name, use_feats, findings) for name in PARTS if name in names}


def _list_embeddings(directory: Path, name: str, findings: Findings) -> Listing:
    table, durations = Table(directory / name, {}, {}), findings.table(directory / "utt2dur", one_word=True)
    with findings.reading(table.path):
        for number, (key, vector) in enumerate(read_embeddings(table.path), 1):
            table.values[key], table.lines[key] = short_hash(vector.tobytes()), number
        if not table.lines:
            findings.fault(table.path, 0, "it holds no embeddings", curable=False)
    seconds = dict.fromkeys(table.values, float(GUESSED_SECONDS))
    for key, text in durations.values.items():
        if re.fullmatch(r"\d+\.?\d*", text):
            seconds[key] = float(text)
        else:
            findings.at(durations, key, f"the duration of {key} must be seconds, such as 1.25, not {text!r:.90}")
    return Listing(directory, False, table, table, None, None, seconds)


def _read_listing(directory: Path, use_feats: bool, findings: Findings) -> Listing:
    wav, feats, vad = (directory / name for name in ("wav.scp", "feats.scp", "vad.scp"))
    is_audio = not use_feats and (wav.exists() or not feats.exists())
    sources = findings.table(wav if is_audio else feats, required=True)
    if not is_audio:
        return Listing(directory, False, sources, sources, None, findings.table(vad) if vad.exists() else None)
    if not (directory / "segments").exists():
        return Listing(directory, True, sources, sources, None, None)

    table = findings.table(directory / "segments", required=True)
    segments = {}
    for key, value in table.values.items():
        try:
            segment = parse_segment(f"{key} {value}")
        except EigenvoxError as error:
            findings.at(table, key, str(error))
            continue
        if segment.recording in sources.values:
            segments[key] = segment
        elif sources.lines and segment.recording not in sources.lines:
            findings.at(table, key, f"the recording {segment.recording} of {key} is not in wav.scp")
    return Listing(directory, True, sources, table, segments, None)


def sources_of(listings: Iterable[Listing]) -> dict[str, bool]:
    """Each source once, with whether it is audio, in an order that every job agrees on."""
    return {source: listing.is_audio for listing in listings for source in listing.wanted()}
