"""Open each recording or matrix once. This is the slow part of the checks, so it runs as parallel jobs."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from eigenvox.audio.containers import archived_size
from eigenvox.audio.recordings import open_entry
from eigenvox.errors import EigenvoxError
from eigenvox.sizes import FRAMES_A_SECOND
from eigenvox.store.files import read_json, write_text
from eigenvox.tables.scripts import Fetcher
from eigenvox.tables.sources import named_files, split_offset

SAMPLED_BYTES = 4096


class Probe(NamedTuple):
    """What one recording or matrix holds, or why it cannot be read."""

    error: str = ""
    seconds: float = 0
    fingerprint: str = ""  # a hash of a little of the content, to find copies quickly
    stamp: str = ""  # a hash that changes whenever the content may have changed
    rate: int = 0
    channels: int = 1
    distinct_channels: bool = False
    dim: int = 0  # of a matrix; 0 for audio and for a vector
    default_channel: int = 1  # the channel that holds the only sound; 0 if the user has to choose
    missing_seconds: float = 0  # read as silence, where the timestamps skip


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def probe_source(source: str, is_audio: bool) -> Probe:
    """What a value of wav.scp, feats.scp or vad.scp holds, or why it cannot be read."""
    try:
        return _probe_audio(source) if is_audio else _probe_array(source)
    except (EigenvoxError, OSError) as error:
        return Probe(str(error))


def _probe_audio(source: str) -> Probe:
    with open_entry(source) as recording:
        (default, distinct), seconds = recording.comparison, recording.seconds
    files, offset = list(map(Path, named_files(source))), split_offset(source)[1]
    stamp = short_hash(repr([(s.st_size, s.st_mtime_ns) for s in map(Path.stat, files)]).encode())
    fingerprint = short_hash(b"".join(_sample(file, offset) for file in files) or " ".join(source.split()).encode())
    probe = Probe("", seconds, fingerprint, stamp, recording.rate, recording.channels, distinct)
    return probe._replace(default_channel=default, missing_seconds=recording.missing_seconds)


def _probe_array(source: str) -> Probe:
    array = Fetcher().fetch(source)
    if not array.size:
        return Probe(f"{source} holds no frames")
    content = short_hash(array.tobytes())
    dim = array.shape[1] if array.ndim == 2 else 0
    return Probe("", len(array) / FRAMES_A_SECOND, content, content, dim=dim)


def _sample(file: Path, offset: int | None) -> bytes:
    """A file's size and some bytes from its middle. A WAV in an archive gives the same as its own file would."""
    with file.open("rb") as stream:
        size = file.stat().st_size
        if offset is not None:
            size = archived_size(stream, offset)
        stream.seek((offset or 0) + size // 2)
        return str(size).encode() + stream.read(min(SAMPLED_BYTES, size - size // 2))


def write_probes(path: Path, probes: dict[str, Probe]) -> None:
    write_text(path, json.dumps(probes))


def read_probes(paths: Iterable[Path]) -> dict[str, Probe]:
    try:
        return {source: Probe(*fields) for path in paths for source, fields in read_json(path).items()}
    except AttributeError, TypeError:
        raise EigenvoxError("the probe files must be those that check_audio.py wrote") from None
