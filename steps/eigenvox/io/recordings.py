"""An open recording, from a file or a command. Samples are (frames, channels) on the 16-bit scale."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError
from eigenvox.io.containers import TRUNCATED, USE_FFMPEG, Pcm16, inspect
from eigenvox.io.specifiers import output_of

LONGEST_HOURS = 24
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
            if layout := inspect(stream, piped):
                yield _within_limits(Plain(stream, layout))
            else:
                with _decoder(stream) as recording:
                    yield recording
    except EigenvoxError as error:
        raise EigenvoxError(f"{source}: {error}") from None
    except OSError as error:
        raise EigenvoxError(f"{source}: {error.strerror or error}") from None


def _open(path: Path) -> BinaryIO:
    if not path.is_file():
        raise EigenvoxError("this is not an ordinary file" if path.exists() else "there is no such file")
    return path.open("rb")


@contextmanager
def _decoder(stream: BinaryIO) -> Iterator[Coded]:
    import soundfile

    def reopen() -> Any:
        stream.seek(0)
        return soundfile.SoundFile(stream if isinstance(stream, BytesIO) else stream.name)

    try:
        with reopen() as sound:
            _within_limits(Coded(sound))
            if sound.format in ("FLAC", "MP3"):  # Only their last frame shows that they are whole.
                sound.seek(sound.frames - 1)
                Coded(sound).read(1)
        with reopen() as sound:
            yield Coded(sound)
    except soundfile.LibsndfileError as error:
        raise EigenvoxError(
            f"the audio is truncated or damaged ({error.error_string}): {USE_FFMPEG}"
        ) from None


def _within_limits(recording: Plain) -> Plain:
    if not recording.frames:
        raise EigenvoxError("it holds no samples")
    if recording.frames > LONGEST_HOURS * 3600 * recording.rate:
        raise EigenvoxError(f"it lasts over {LONGEST_HOURS} hours, the limit for one recording: split it")
    return recording
