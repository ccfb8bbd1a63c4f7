"""Decode audio a block at a time. A block is (frames, channels), on Kaldi's 16-bit scale."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.containers import TRUNCATED, Pcm16, check_rest, check_single
from eigenvox.errors import EigenvoxError

BLOCK_SAMPLES = 2**21  # This counts all channels. It is two minutes of mono at 16 kHz.
LONGEST_HOURS = 24
FULL_SCALE = 32768
LOUDEST = 2.0**40  # Louder samples overflow a single-precision power spectrum.
LOUDEST_ARRAY = 32  # A float array with larger values is on some integer's scale.


class Decoder(NamedTuple):
    rate: int
    channels: int
    frames: int | None  # None where only decoding it all can tell
    blocks: Iterator[Array]
    gaps: Sequence[tuple[float, float]] = ()  # the start and end of each silence that `blocks` has put in so far


def check_duration(seconds: float) -> None:
    if seconds > LONGEST_HOURS * 3600:
        raise EigenvoxError(f"it lasts over {LONGEST_HOURS} hours, the limit for one recording: split it")


def pcm16_decoder(stream: BinaryIO, layout: Pcm16) -> Decoder:
    rate, channels, frames, offset = layout

    def blocks() -> Iterator[Array]:
        stream.seek(offset)
        for start, stop in _block_ranges(frames, channels):
            size = 2 * channels * (stop - start)
            if len(content := stream.read(size)) < size:
                raise EigenvoxError(TRUNCATED)
            yield np.frombuffer(content, "<i2").reshape(-1, channels)

    return Decoder(rate, channels, frames, blocks())


def libsndfile_decoder(stream: BinaryIO, stack: ExitStack) -> Decoder:
    import soundfile

    @contextmanager
    def reporting_damage() -> Iterator[None]:
        try:
            yield
        except soundfile.LibsndfileError as error:
            raise EigenvoxError(f"{TRUNCATED} ({error.error_string})") from None

    def read(frames: int) -> Array:
        with reporting_damage():
            samples = sound.read(frames, dtype="float32", always_2d=True)
        if len(samples) < frames:
            raise EigenvoxError(TRUNCATED)
        return to_16_bit_scale(samples)

    def blocks() -> Iterator[Array]:
        for start, stop in _block_ranges(sound.frames, sound.channels):
            yield read(stop - start)
        # libsndfile stops at the end of the first of several joined files.
        if sound.format == "FLAC":
            check_rest(stream, os.lseek(source, 0, os.SEEK_CUR) if isinstance(source, int) else stream.tell())
        elif sound.format == "OGG":
            check_single(stream, b"OggS\0\2")

    with reporting_damage():
        sound = stack.enter_context(soundfile.SoundFile(source := _descriptor_if_any(stream)))
        if sound.format == "FLAC":  # Only its last frame shows that it is whole.
            sound.seek(sound.frames - 1)
            read(1)
            sound.seek(0)
    return Decoder(sound.samplerate, sound.channels, sound.frames, blocks())


def _descriptor_if_any(stream: BinaryIO) -> BinaryIO | int:
    """Given a file with a name, soundfile would read meaning into `-` and `.raw`."""
    if not hasattr(stream, "name"):
        stream.seek(0)
        return stream
    descriptor = os.dup(stream.fileno())
    os.lseek(descriptor, 0, os.SEEK_SET)
    return descriptor


def array_decoder(samples: object, rate: object) -> Decoder:
    """Samples and their rate, as soundfile.read returns them."""
    is_number = isinstance(rate, int | float | np.integer | np.floating)
    if not isinstance(samples, np.ndarray) or not is_number or not float(rate).is_integer():  # type: ignore[arg-type]
        raise EigenvoxError("expected a NumPy array and then its sample rate in Hz, as soundfile.read returns them")
    if samples.dtype.kind != "f" and samples.dtype.name not in ("uint8", "int8", "int16", "int32"):
        raise EigenvoxError(f"the full scale of {samples.dtype} is not known: give floats from -1 to 1, or int16")
    table = samples[:, None] if samples.ndim == 1 else samples
    if table.ndim != 2 or table.shape[1] > max(len(table), 8):
        raise EigenvoxError(f"expected the shape (frames,) or (frames, channels), not {samples.shape}")
    if table.size and table.dtype.kind == "f" and LOUDEST_ARRAY < table.max() < np.inf:
        raise EigenvoxError(f"floats run from -1 to 1, but these reach {table.max():g}: divide them by full scale")
    frames, channels = table.shape
    blocks = (to_16_bit_scale(table[start:stop]) for start, stop in _block_ranges(frames, channels))
    return Decoder(int(rate), channels, frames, blocks)  # type: ignore[call-overload]


def to_16_bit_scale(samples: Array) -> Array:
    """From floats whose full scale is 1, or from integers whose full scale is their type's."""
    if samples.dtype.kind == "f":
        if not max(float(samples.max()), -float(samples.min())) < LOUDEST / FULL_SCALE:
            raise EigenvoxError("it holds samples that are not finite, or far beyond full scale")
        return np.multiply(samples, FULL_SCALE, dtype=np.float32)
    scaled = np.multiply(samples, 2.0 ** (16 - 8 * samples.itemsize), dtype=np.float32)
    return scaled - FULL_SCALE if samples.dtype.kind == "u" else scaled


def _block_ranges(frames: int, channels: int) -> Iterator[tuple[int, int]]:
    step = BLOCK_SAMPLES // channels
    for start in range(0, frames, step):
        yield start, min(start + step, frames)
