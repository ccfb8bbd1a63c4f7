"""Audio as mono float32 samples on Kaldi's 16-bit scale, whole or a block at a time.

Channels count from 1, and 0 means that none is chosen. Calls share nothing, so threads may make them at once.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from eigenvox.arrays import Array, Samples
from eigenvox.audio.decoders import BLOCK_SAMPLES
from eigenvox.audio.recordings import Audio, Recording, open_entry, open_recording
from eigenvox.audio.spool import temporary_file
from eigenvox.errors import EigenvoxError
from eigenvox.store.files import atomic, digest
from eigenvox.tables.segments import OVERSHOOT_SECONDS, Segment, parse_segment
from eigenvox.tables.sources import file_states, is_slow_to_decode
from eigenvox.tables.text import read_lines, read_table

__all__ = ["Audio", "Sound", "Utterance", "load_audio", "open_audio", "read_utterances", "stream_utterances"]

MOST_SAMPLES_IN_MEMORY = 2**23


class Sound:
    """One channel of a recording, which can be read many times and at any rate."""

    def __init__(self, recording: Recording, channel: int, stack: ExitStack) -> None:
        self._stack, self._kept = stack, dict[int, Samples]()
        self.name, self.native_rate = recording.name, recording.rate
        self._recording, self.channel = recording, recording.choose(_unless_mono(channel, recording))

    @property
    def seconds(self) -> float:
        return self._recording.seconds

    def blocks(self, rate: int) -> Iterator[Array]:
        """A short recording is one block. Damage in a long one may raise EigenvoxError after some blocks."""
        return self._recording.mono(rate, self.channel)

    def samples(self, rate: int) -> Array:
        return _joined(self.blocks(rate))

    def stored(self, rate: int) -> Samples:
        """Decoded once for each rate, and kept in a temporary file if it is long."""
        if rate not in self._kept:
            self._kept[rate] = _stored(self.blocks(rate), self._stack)
        return self._kept[rate]

    def part(self, start: float, end: float) -> Callable[[int], Array]:
        """A function that gives these seconds of the audio at a sample rate."""
        return lambda rate: self.stored(rate)[round(start * rate) : round(end * rate)]


@contextmanager
def open_audio(audio: Audio, channel: int = 0) -> Iterator[Sound]:
    """Open a path, bytes, a binary file object or (samples, rate). A string is never run as a command."""
    with open_recording(audio) as recording, ExitStack() as stack:
        yield Sound(recording, channel, stack)


def load_audio(audio: Audio, rate: int, channel: int = 0) -> Array:
    """All the samples, at `rate`, of anything that `open_audio` takes."""
    with open_audio(audio, channel) as sound:
        return sound.samples(rate)


class SamplesOnDisk:
    """Raw float32 samples, to be sliced like an array. A memory map would count as the job's memory."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.length = file, file.seek(0, 2) // 4

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self.length)
        self.file.seek(4 * start)
        return np.fromfile(self.file, np.float32, max(stop - start, 0))


@dataclass(frozen=True)
class Utterance:
    """A range of a decoded channel. It can be read until the next utterance is asked for."""

    channel: Array | SamplesOnDisk
    start: int
    length: int
    is_shared: bool  # with other segments, which may overlap it

    def blocks(self) -> Iterator[Array]:
        """A short utterance is one block."""
        stop = self.start + self.length
        for start in range(self.start, stop, BLOCK_SAMPLES) or [self.start]:
            yield self._read(start, min(start + BLOCK_SAMPLES, stop))

    def samples(self) -> Array:
        return self[:]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self.length)
        return self._read(self.start + start, self.start + stop)

    def _read(self, start: int, stop: int) -> Array:
        return self.channel[start:stop].copy() if self.is_shared else self.channel[start:stop]


def read_utterances(
    wav_scp: Path, segments: Path | None, rate: int, channel: int, faults: list[str], cache: Path | None = None
) -> Iterator[tuple[str, Array]]:
    """As `stream_utterances`, with each utterance's samples in one array."""
    for key, utterance in stream_utterances(wav_scp, segments, rate, channel, faults, cache):
        yield key, utterance.samples()


def stream_utterances(
    wav_scp: Path, segments: Path | None, rate: int, channel: int, faults: list[str], cache: Path | None = None
) -> Iterator[tuple[str, Utterance]]:
    """The utterances, grouped by recording. Those that cannot be read are left out, and described in `faults`.

    A recording is decoded before its utterances are given out, so reading them cannot fail. A long one waits in a
    temporary file. One that is slow to decode is kept in the directory `cache`, for the next reader.
    """
    sources = read_table(wav_scp)
    for recording, parts in _by_recording(segments, sources, faults).items():
        if source := sources.get(recording):
            with ExitStack() as stack:
                yield from _cut_all(_Entry(source, rate, channel, cache, stack), parts, faults)
        else:
            faults += [f"{part.utterance}: {wav_scp} names no audio for {recording}" for part in parts]


def read_segment(source: str, segment: Segment, channel: int, rate: int) -> Array:
    """One utterance of a value of wav.scp."""
    faults: list[str] = []
    with ExitStack() as stack:
        for _, utterance in _cut_all(_Entry(source, rate, channel, None, stack), [segment], faults):
            return utterance.samples()
    raise EigenvoxError(faults[0])


class _Entry(NamedTuple):
    """A value of wav.scp, and how to read it."""

    source: str
    rate: int
    channel: int  # for the segments that name none
    cache: Path | None
    stack: ExitStack

    def cache_file(self, side: int) -> Path | None:
        if not self.cache or not is_slow_to_decode(self.source):
            return None
        return self.cache / f"{digest([self.source, file_states([self.source]), self.rate, self.channel, side])}.f32"


def _cut_all(entry: _Entry, parts: list[Segment], faults: list[str]) -> Iterator[tuple[str, Utterance]]:
    sides = _decode_sides(entry, {part.channel for part in parts})
    for part in parts:
        samples = sides[part.channel]
        if isinstance(samples, EigenvoxError):
            faults.append(f"{part.utterance}: {samples}")
        elif part.start >= (seconds := len(samples) / entry.rate) or part.end > seconds + OVERSHOOT_SECONDS:
            problem = f"the segment from {part.start:g} to {part.end:g} s runs past the end at {seconds:.2f} s"
            faults.append(f"{part.utterance}: {entry.source}: {problem}")
        else:
            start = int(part.start * entry.rate + 0.5)
            stop = len(samples) if part.end < 0 else min(int(part.end * entry.rate + 0.5), len(samples))
            yield part.utterance, Utterance(samples, start, stop - start, len(parts) > 1)


def _decode_sides(entry: _Entry, sides: set[int]) -> dict[int, Array | SamplesOnDisk | EigenvoxError]:
    """The samples of each channel that segments ask for, or why there are none."""
    recording = None
    decoded: dict[int, Array | SamplesOnDisk | EigenvoxError] = {}
    for side in sides:
        kept = entry.cache_file(side)
        try:
            if not kept or not kept.exists():
                recording = recording or entry.stack.enter_context(open_entry(entry.source))
                blocks = recording.mono(entry.rate, side or _unless_mono(entry.channel, recording))
                if not kept:
                    decoded[side] = _stored(blocks, entry.stack)
                    continue
                with atomic(kept) as stream:
                    stream.writelines(block.data for block in blocks)
            decoded[side] = SamplesOnDisk(entry.stack.enter_context(kept.open("rb")))
        except EigenvoxError as error:
            decoded[side] = error
    return decoded


def _stored(blocks: Iterator[Array], stack: ExitStack) -> Array | SamplesOnDisk:
    first = []
    for block in blocks:
        first.append(block)
        if sum(map(len, first)) > MOST_SAMPLES_IN_MEMORY:
            file = temporary_file(stack)
            file.writelines(piece.data for piece in chain(first, blocks))
            return SamplesOnDisk(file)
    return _joined(first)


def _joined(blocks: Iterable[Array]) -> Array:
    first, *rest = blocks
    return np.concatenate([first, *rest]) if rest else first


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
