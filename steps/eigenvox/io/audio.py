"""Audio as mono float32 samples on Kaldi's 16-bit scale. Channels count from 1, and 0 is no choice."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.io.files import atomic, digest
from eigenvox.io.recordings import differ, open_recording
from eigenvox.io.segments import OVERSHOOT_SECONDS, Segment, format_segment, parse_segment
from eigenvox.io.sources import file_states, is_slow_to_decode
from eigenvox.io.text import read_lines, read_table

__all__ = [
    "CHOOSE_CHANNEL",
    "AudioInfo",
    "Segment",
    "format_segment",
    "load_file",
    "parse_segment",
    "probe",
    "read_utterances",
]

CHOOSE_CHANNEL = (
    "its channels differ, and may hold different speakers: choose one with --channel 1 or --channel 2, "
    "or with A or B as the fifth field of `segments`"
)


class AudioInfo(NamedTuple):
    rate: int
    channels: int
    seconds: float
    distinct_channels: bool


def load_file(path: Path, rate: int, channel: int = 0) -> Array:
    """The name is never run as a command."""
    samples, native_rate = _decode(Path(path))
    try:
        return _mono(samples, native_rate, rate, channel if samples.shape[1] > 1 else 1)
    except EigenvoxError as error:
        raise EigenvoxError(f"{path}: {error}") from None


def probe(source: str, channel: int = 0) -> AudioInfo:
    """Check a wav.scp value as cheaply as can be. Channels are compared only if none is chosen."""
    with open_recording(source) as recording:
        several = recording.channels > 1
        if several:
            _check_channel(channel, recording.channels)
        distinct = several and not channel and any(map(differ, recording.blocks()))
        return AudioInfo(recording.rate, recording.channels, recording.frames / recording.rate, distinct)


def read_utterances(
    wav_scp: Path, segments: Path | None, rate: int, channel: int, faults: list[str], cache: Path | None = None
) -> Iterator[tuple[str, Array]]:
    """Utterances, a recording at a time. Those that cannot be read are described in `faults`.

    What is slow to decode is kept in the directory `cache`, for the next reader.
    """
    sources = read_table(wav_scp)
    for recording, parts in _by_recording(segments, sources, faults).items():
        source, wanted = sources.get(recording, ""), {part.channel for part in parts}
        kept = {}
        if cache and is_slow_to_decode(source):
            state = [source, file_states([source]), rate, channel]
            kept = {side: cache / f"{digest([state, side])}.npy" for side in wanted}
        sides = {side: np.load(path) for side, path in kept.items() if path.exists()}
        try:
            if not source:
                raise EigenvoxError(f"{wav_scp} names no audio for {recording}")
            samples, native_rate = _decode(source) if wanted - sides.keys() else (np.empty((0, 1)), rate)
        except EigenvoxError as error:
            faults += [f"{part.utterance}: {error}" for part in parts]
            continue
        for part in parts:
            try:
                if part.channel not in sides:
                    chosen = part.channel or (channel if samples.shape[1] > 1 else 1)
                    sides[part.channel] = _mono(samples, native_rate, rate, chosen)
                    if kept:
                        with atomic(kept[part.channel]) as stream:
                            np.save(stream, sides[part.channel])
                piece = _cut(sides[part.channel], rate, part)
            except EigenvoxError as error:
                faults.append(f"{part.utterance}: {source}: {error}")
            else:
                yield part.utterance, piece.copy() if len(parts) > 1 else piece  # Segments may overlap.
        del samples, sides


def _by_recording(segments: Path | None, sources: dict[str, str], faults: list[str]) -> dict[str, list[Segment]]:
    if segments is None:
        return {key: [Segment(key, key, 0, -1)] for key in sources}
    groups: dict[str, list[Segment]] = {}
    seen = set()
    for number, line in read_lines(segments):
        utterance = line.split(maxsplit=1)[0]
        try:
            if utterance in seen:
                raise EigenvoxError("it is listed twice")
            seen.add(utterance)
            segment = parse_segment(line)
        except EigenvoxError as error:
            faults.append(f"{utterance}: {segments}:{number}: {str(error).removeprefix(utterance + ': ')}")
        else:
            groups.setdefault(segment.recording, []).append(segment)
    return groups


def _decode(source: str | Path) -> tuple[Array, int]:
    with open_recording(source) as recording:
        return recording.read(), recording.rate


def _check_channel(channel: int, channels: int) -> None:
    if not 0 <= channel <= channels:
        raise EigenvoxError(
            f"it has no channel {channel}, only {channels} (--channel counts from 1, `segments` from 0)"
        )


def _mono(samples: Array, native_rate: int, rate: int, channel: int) -> Array:
    if native_rate < rate:
        raise EigenvoxError(
            f"it is sampled at {native_rate} Hz, below the {rate} Hz that is wanted: "
            f"use --sample-rate {native_rate}, or a model trained at that rate"
        )
    _check_channel(channel, samples.shape[1])
    if not channel and differ(samples):
        raise EigenvoxError(CHOOSE_CHANNEL)
    mono = np.ascontiguousarray(samples[:, max(channel - 1, 0)], np.float32)
    if native_rate == rate:
        return mono
    import soxr

    return soxr.resample(mono, native_rate, rate)


def _cut(samples: Array, rate: int, segment: Segment) -> Array:
    seconds = len(samples) / rate
    if segment.start >= seconds or segment.end > seconds + OVERSHOOT_SECONDS:
        raise EigenvoxError(
            f"the segment from {segment.start:g} to {segment.end:g} s runs past the end at {seconds:.2f} s"
        )
    return samples[int(segment.start * rate + 0.5) : None if segment.end < 0 else int(segment.end * rate + 0.5)]
