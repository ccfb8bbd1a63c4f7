"""Audio as mono float32 samples on Kaldi's 16-bit scale, in memory or, if it is long, on disk.

Channels count from 1, and 0 means that none is chosen. Calls share nothing, so threads may make them at once.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.audio.recordings import Audio, Recording, open_entry, open_recording
from eigenvox.errors import EigenvoxError
from eigenvox.store.files import atomic, digest
from eigenvox.tables.segments import OVERSHOOT_SECONDS, Segment, parse_segment
from eigenvox.tables.sources import file_states, is_slow_to_decode
from eigenvox.tables.text import read_lines, read_table

__all__ = ["Audio", "Sound", "open_audio", "read_utterances", "stream_utterances"]

MOST_SAMPLES_IN_MEMORY = 2**23
SAMPLE_BYTES = 4


class Sound:
    """One channel of a recording, which can be read many times and at any rate."""

    def __init__(self, recording: Recording, channel: int, stack: ExitStack) -> None:
        self._stack, self._kept = stack, dict[int, Samples]()
        self._recording, self.channel = recording, recording.choose(_unless_mono(channel, recording))

    @property
    def seconds(self) -> float:
        return self._recording.seconds

    def stored(self, rate: int) -> Samples:
        """Decoded once for each rate, and kept in a temporary file if it is long."""
        if rate not in self._kept:
            self._kept[rate] = _stored(self._recording.mono(rate, self.channel), self._stack)
        return self._kept[rate]

    def part(self, start: float, end: float) -> Callable[[int], Array]:
        """A function that gives these seconds of the audio at a sample rate."""
        return lambda rate: self.stored(rate)[round(start * rate) : round(end * rate)]


@contextmanager
def open_audio(audio: Audio, channel: int = 0) -> Iterator[Sound]:
    """Open a path, bytes, a binary file object or (samples, rate). A string is never run as a command."""
    with open_recording(audio) as recording, ExitStack() as stack:
        yield Sound(recording, channel, stack)


@dataclass(frozen=True)
class SamplesOnDisk:
    """A range of raw float32 samples, to be sliced like an array. A memory map would count as the job's memory."""

    file: BinaryIO
    start: int
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self.length)
        self.file.seek(SAMPLE_BYTES * (self.start + start))
        return np.fromfile(self.file, np.float32, max(stop - start, 0))


def read_utterances(
    wav_scp: Path, segments: Path | None, rate: int, channel: int, faults: list[str], cache: Path | None = None
) -> Iterator[tuple[str, Array]]:
    """As `stream_utterances`, with each utterance's samples in one array."""
    for key, samples in stream_utterances(wav_scp, segments, rate, channel, faults, cache):
        yield key, samples[:]


def stream_utterances(
    wav_scp: Path, segments: Path | None, rate: int, channel: int, faults: list[str], cache: Path | None = None
) -> Iterator[tuple[str, Samples]]:
    """The utterances, grouped by recording. Those that cannot be read are left out, and described in `faults`.

    A recording is decoded before its utterances are given out, so reading them cannot fail. A long one waits in a
    temporary file, so an utterance lasts only until the next is asked for. A recording that is slow to decode is kept
    in the directory `cache`, for the next reader.
    """
    sources = read_table(wav_scp)
    for recording, parts in _by_recording(segments, sources, faults).items():
        if source := sources.get(recording):
            yield from _cut(source, parts, rate, channel, faults, cache)
        else:
            faults += [f"{part.utterance}: {wav_scp} names no audio for {recording}" for part in parts]


def read_segment(source: str, segment: Segment, channel: int, rate: int) -> Array:
    """One utterance of a value of wav.scp."""
    faults: list[str] = []
    found = [samples[:] for _, samples in _cut(source, [segment], rate, channel, faults, None)]
    if faults:
        raise EigenvoxError(faults[0])
    return found[0]


def _cut(
    source: str, parts: list[Segment], rate: int, channel: int, faults: list[str], cache: Path | None
) -> Iterator[tuple[str, Samples]]:
    """The utterances of one value of wav.scp. `channel` is for the segments that name none."""
    with ExitStack() as stack:
        sides = _decode_sides(source, {part.channel for part in parts}, rate, channel, cache, stack)
        for part in parts:
            samples = sides[part.channel]
            if isinstance(samples, EigenvoxError):
                faults.append(f"{part.utterance}: {samples}")
            elif part.start >= (seconds := len(samples) / rate) or part.end > seconds + OVERSHOOT_SECONDS:
                problem = f"the segment from {part.start:g} to {part.end:g} s runs past the end at {seconds:.2f} s"
                faults.append(f"{part.utterance}: {source}: {problem}")
            else:
                start = int(part.start * rate + 0.5)
                stop = len(samples) if part.end < 0 else min(int(part.end * rate + 0.5), len(samples))
                if isinstance(samples, SamplesOnDisk):
                    yield part.utterance, SamplesOnDisk(samples.file, start, stop - start)
                else:  # Segments may overlap, so each of several gets a copy.
                    yield part.utterance, samples[start:stop].copy() if len(parts) > 1 else samples[start:stop]


def _decode_sides(
    source: str, sides: set[int], rate: int, channel: int, cache: Path | None, stack: ExitStack
) -> dict[int, Samples | EigenvoxError]:
    """The samples of each channel that segments ask for, or why there are none."""
    recording = kept = None
    decoded: dict[int, Samples | EigenvoxError] = {}
    for side in sides:
        if cache and is_slow_to_decode(source):
            kept = cache / f"{digest([source, file_states([source]), rate, channel, side])}.f32"
        try:
            if not kept or not kept.exists():
                recording = recording or stack.enter_context(open_entry(source))
                blocks = recording.mono(rate, side or _unless_mono(channel, recording))
                if not kept:
                    decoded[side] = _stored(blocks, stack)
                    continue
                with atomic(kept) as stream:
                    stream.writelines(block.data for block in blocks)
            decoded[side] = _on_disk(stack.enter_context(kept.open("rb")))
        except EigenvoxError as error:
            decoded[side] = error
    return decoded


def _stored(blocks: Iterator[Array], stack: ExitStack) -> Samples:
    first = []
    for block in blocks:
        first.append(block)
        if sum(map(len, first)) > MOST_SAMPLES_IN_MEMORY:
            import tempfile

            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)
            file.writelines(piece.data for piece in chain(first, blocks))
            return _on_disk(file)
    return first[0] if len(first) == 1 else np.concatenate(first)


def _on_disk(file: BinaryIO) -> SamplesOnDisk:
    return SamplesOnDisk(file, 0, file.seek(0, os.SEEK_END) // SAMPLE_BYTES)


def _unless_mono(channel: int, recording: Recording) -> int:
    """--channel is ignored for mono files, so that one setting serves a mixed set."""
    return channel if recording.channels > 1 else 1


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
