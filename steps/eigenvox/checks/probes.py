"""The slow part of the checks, which fans out: look at each recording or matrix once."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.errors import EigenvoxError
from eigenvox.io.audio import probe
from eigenvox.io.files import read_json, write_text
from eigenvox.io.scripts import Fetcher, Location
from eigenvox.io.sources import named_files
from eigenvox.sizes import FRAMES_A_SECOND

SAMPLED_BYTES = 4096


class Probe(NamedTuple):
    error: str = ""
    seconds: float = 0
    fingerprint: str = ""  # equal for copies, and seldom otherwise
    stamp: str = ""  # changes when the content may have
    rate: int = 0
    channels: int = 1
    distinct_channels: bool = False
    dim: int = 0  # of a matrix; 0 for audio and for a vector


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def probe_source(source: str, is_audio: bool) -> Probe:
    """What a value of wav.scp, feats.scp or vad.scp holds, or why it cannot be read."""
    try:
        return _probe_audio(source) if is_audio else _probe_array(source)
    except (EigenvoxError, OSError) as error:
        return Probe(str(error))


def _probe_audio(source: str) -> Probe:
    info = probe(source)
    files = list(map(Path, named_files(source)))
    stamp = short_hash(repr([(s.st_size, s.st_mtime_ns) for s in map(Path.stat, files)]).encode())
    fingerprint = short_hash(b"".join(map(_sample, files)) or " ".join(source.split()).encode())
    return Probe("", info.seconds, fingerprint, stamp, info.rate, info.channels, bool(info.distinct_channels))


def _probe_array(source: str) -> Probe:
    array = Fetcher().fetch(Location.parse(source))
    if not array.size:
        return Probe(f"{source} holds no frames")
    if not np.isfinite(array).all():
        return Probe(f"{source} holds values that are not finite")
    content = short_hash(array.tobytes())
    dim = array.shape[1] if array.ndim == 2 else 0
    return Probe("", len(array) / FRAMES_A_SECOND, content, content, dim=dim)


def _sample(file: Path) -> bytes:
    size = file.stat().st_size
    with file.open("rb") as stream:
        stream.seek(size // 2)
        return str(size).encode() + stream.read(SAMPLED_BYTES)


def write_probes(path: Path, probes: dict[str, Probe]) -> None:
    write_text(path, json.dumps(probes))


def read_probes(paths: Iterable[Path]) -> dict[str, Probe]:
    try:
        return {source: Probe(*fields) for path in paths for source, fields in read_json(path).items()}
    except (AttributeError, TypeError):
        raise EigenvoxError("the probe files must be those that check_audio.py wrote") from None
