"""An open recording, from a file or a command. Samples are (frames, channels) on the 16-bit scale."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.io import mp3
from eigenvox.io.containers import TRUNCATED, USE_FFMPEG, Pcm16, inspect
from eigenvox.io.specifiers import output_of

LONGEST_HOURS = 24
HIGHEST_RATE = 768_000
UNKNOWN_FRAMES = 2**63 - 1
MOST_PIPED_BYTES = 2**32
FULL_SCALE = 32768
LOUDEST = 2.0**40  # Louder samples overflow a single-precision power spectrum.
BLOCK_FRAMES = 2**15


class Plain:
    """16-bit WAV, read with no decoder."""

    def __init__(self, stream: BinaryIO, layout: Pcm16) -> None:
        self.stream = stream
        self.rate, self.channels, self.frames, offset = layout
        stream.seek(offset)

    def read(self, frames: int | None = None) -> Array:
        size = 2 * self.channels * (frames or self.frames)
        if len(content := self.stream.read(size)) < size:
            raise EigenvoxError(TRUNCATED)
        return np.frombuffer(content, "<i2").reshape(-1, self.channels)

    def blocks(self) -> Iterator[Array]:
        for start in range(0, self.frames, BLOCK_FRAMES):
            yield self.read(min(BLOCK_FRAMES, self.frames - start))


class Coded(Plain):
    """Whatever libsndfile decodes."""

    def __init__(self, sound: Any) -> None:
        self.sound = sound
        self.rate, self.channels, self.frames = sound.samplerate, sound.channels, sound.frames

    def read(self, frames: int | None = None) -> Array:
        samples = self.sound.read(frames or self.frames, dtype="float32", always_2d=True)
        if len(samples) < (frames or self.frames):
            raise EigenvoxError(TRUNCATED)
        if not max(samples.max(), -samples.min()) < LOUDEST / FULL_SCALE:
            raise EigenvoxError("it holds samples that are not finite, or far beyond full scale")
        samples *= FULL_SCALE
        return samples


def differ(samples: Array) -> bool:
    return any(not np.array_equal(samples[:, 0], other) for other in samples.T[1:])


@contextmanager
def open_recording(source: str | Path) -> Iterator[Plain]:
    """Text that ends in | is a command. A Path never is."""
    piped = isinstance(source, str) and source.endswith("|")
    content = output_of(str(source)[:-1], MOST_PIPED_BYTES) if piped else None
    try:
        with _open(Path(source)) if content is None else BytesIO(content) as stream:
            if _is_mp3(stream):
                with _decoder(BytesIO(mp3.with_length(stream.read()))) as recording:
                    yield recording
            elif layout := inspect(stream, piped):
                yield _within_limits(Plain(stream, layout))
            else:
                with _decoder(stream) as recording:
                    yield recording
    except EigenvoxError as error:
        raise EigenvoxError(f"{source}: {error}") from None
    except OSError as error:
        raise EigenvoxError(f"{source}: {error.strerror or error}") from None


def _is_mp3(stream: BinaryIO) -> bool:
    """FLAC can open with an ID3 tag too."""
    start = stream.read(10)
    if start.startswith(b"ID3"):
        stream.seek(mp3.tag_bytes(start))
        if stream.read(4) == b"fLaC":
            start = b""
    stream.seek(0)
    return start.startswith(mp3.OPENINGS)


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        raise EigenvoxError("this is not an ordinary file" if path.exists() else "there is no such file")
    return path.open("rb")


@contextmanager
def _decoder(stream: BinaryIO) -> Iterator[Plain]:
    import soundfile

    source: BytesIO | int
    if isinstance(stream, BytesIO):
        source = stream
        source.seek(0)
    else:  # Given a name, soundfile would read meaning into `-` and `.raw`.
        source = os.dup(stream.fileno())
        os.lseek(source, 0, os.SEEK_SET)
    try:
        with soundfile.SoundFile(source) as sound:
            recording = _within_limits(Coded(sound))
            if sound.format == "FLAC":  # Only its last frame shows that it is whole.
                sound.seek(sound.frames - 1)
                recording.read(1)
                sound.seek(0)
            yield recording
    except soundfile.LibsndfileError as error:
        raise EigenvoxError(f"the audio is truncated or damaged ({error.error_string}): {USE_FFMPEG}") from None


def _within_limits(recording: Plain) -> Plain:
    if not recording.frames:
        raise EigenvoxError("it holds no samples")
    if recording.frames == UNKNOWN_FRAMES:
        raise EigenvoxError(f"its header gives no length: {USE_FFMPEG}")
    if recording.rate > HIGHEST_RATE:
        raise EigenvoxError(f"its header gives a rate of {recording.rate} Hz; the limit is {HIGHEST_RATE}")
    if recording.frames > LONGEST_HOURS * 3600 * recording.rate:
        raise EigenvoxError(f"it lasts over {LONGEST_HOURS} hours, the limit for one recording: split it")
    return recording
