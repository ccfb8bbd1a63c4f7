"""An open recording, whatever its source and format. It can be read many times, even if its source is a pipe."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.containers import LONGEST_CODEC_DELAY, Ogg, Pcm16, archived_size, choose_decoder
from eigenvox.audio.decoders import Decoder, array_decoder, check_duration, libsndfile_decoder, pcm16_decoder
from eigenvox.audio.spool import Opener, range_opener, spool
from eigenvox.audio.stereo import CHOOSE_CHANNEL, Channels, compare_channels
from eigenvox.errors import EigenvoxError, EigenvoxWarning
from eigenvox.tables.sources import split_offset
from eigenvox.tables.specifiers import open_command

HIGHEST_RATE = 768_000
LOWEST_UPSAMPLED_RATE = 8000
MOST_CHANNELS = 255
GAP_CAUSES = "through a pause in recording or damage"

Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | tuple[Array, int]
Start = Callable[[], Decoder]  # Each call decodes from the beginning.


class Recording:
    """Channels count from 1, and 0 means that none is chosen. Every error starts with the recording's name."""

    def __init__(self, name: str, start: Start) -> None:
        self.name, self._start = name, start
        with _naming(name):
            self._unread = [start()]
            self.rate, self.channels, self._frames, *_ = self._unread[0]
            _check_limits(self.rate, self.channels, self._frames)
        self._only_block: Array | None = None
        self.missing_seconds = 0.0  # of silence in the gaps of its timestamps, known once it has been decoded

    def blocks(self) -> Iterator[Array]:
        """All channels, as (frames, channels). A recording that fits in one block is decoded only once."""
        if self._only_block is not None:
            yield self._only_block
            return
        frames = 0
        with _naming(self.name):
            decoder = self._unread.pop() if self._unread else self._start()
            for block in decoder.blocks:
                frames += len(block)
                _check_limits(self.rate, self.channels, frames)
                yield block
            _check_limits(self.rate, self.channels, frames)
        if decoder.gaps and not self._frames:
            self.missing_seconds = sum(end - start for start, end in decoder.gaps)
            problem = f"{self.missing_seconds:.1f} s are missing, first at {min(decoder.gaps)[0]:.1f} s, {GAP_CAUSES}"
            warnings.warn(f"{self.name}: {problem}. They are read as silence", EigenvoxWarning, stacklevel=2)
        self._frames = frames
        if frames == len(block):
            self._only_block = block

    @property
    def seconds(self) -> float:
        return (self._frames or sum(map(len, self.blocks()))) / self.rate

    @cached_property
    def comparison(self) -> Channels:
        return compare_channels(self.blocks(), self.rate) if self.channels > 1 else Channels(1, False)

    def choose(self, channel: int) -> int:
        """The channel to read: the one asked for, or else the one that holds the only sound."""
        if not isinstance(channel, int | np.integer) or not 0 <= channel <= self.channels:
            raise EigenvoxError(f"{self.name}: it has no channel {channel!r}: its channels are 1 to {self.channels}")
        if not (chosen := channel or self.comparison.default):
            more = f", up to {self.channels}, counting through each audio track in turn" * (self.channels > 2)
            raise EigenvoxError(f"{self.name}: {CHOOSE_CHANNEL}{more}")
        return chosen

    def mono(self, rate: int, channel: int) -> Iterator[Array]:
        """One channel as float32 at `rate`. The samples do not depend on where the blocks are cut."""
        if self.rate < min(rate, LOWEST_UPSAMPLED_RATE):
            raise EigenvoxError(
                f"{self.name}: it is sampled at {self.rate} Hz, and speech needs at least {LOWEST_UPSAMPLED_RATE} Hz"
            )
        column = self.choose(channel) - 1
        blocks = (block[:, column].astype(np.float32) for block in self.blocks())
        return blocks if rate == self.rate else _resampled(blocks, self.rate, rate)


def _resampled(blocks: Iterator[Array], native_rate: int, rate: int) -> Iterator[Array]:
    import soxr

    resampler = soxr.ResampleStream(native_rate, rate, 1)
    previous = next(blocks)
    for block in blocks:
        yield resampler.resample_chunk(previous)
        previous = block
    yield resampler.resample_chunk(previous, last=True)


def _check_limits(rate: int, channels: int, frames: int | None) -> None:
    if frames == 0:
        raise EigenvoxError("it holds no samples")
    if not 0 < rate <= HIGHEST_RATE:
        raise EigenvoxError(f"it gives a rate of {rate} Hz; the limits are 1 and {HIGHEST_RATE}")
    if not 0 < channels <= MOST_CHANNELS:
        raise EigenvoxError(f"it has {channels} channels; the limits are 1 and {MOST_CHANNELS}")
    check_duration((frames or 0) / rate)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except EigenvoxError as error:
        raise EigenvoxError(f"{name}: {error}") from None
    except OSError as error:
        raise EigenvoxError(f"{name}: {error.strerror or error}") from None


@contextmanager
def open_entry(source: str) -> Iterator[Recording]:
    """Open a value of wav.scp: a path, `archive:offset`, or a command that ends in |."""
    with ExitStack() as stack:
        if piped := source.endswith("|"):
            with open_command(source[:-1]) as output, _naming(source):
                opener = spool(output, stack)
        else:
            with _naming(source):
                file, offset = split_offset(source)
                opener = _file_opener(file)
                if offset is not None:
                    archive = stack.enter_context(opener())
                    opener = range_opener(archive, offset, archived_size(archive, offset))
        yield Recording(source, partial(_decode, opener, piped, stack))


@contextmanager
def open_recording(audio: Audio) -> Iterator[Recording]:
    """Open what a user of the library gives. A string is always a path, and never a command."""
    with ExitStack() as stack:
        name = name_of(audio)
        with _naming(name):
            start = _starter(audio, stack)
        yield Recording(name, start)


def name_of(audio: Audio) -> str:
    """What to call the audio in a message."""
    path = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    return os.fsdecode(path) if isinstance(path, str | os.PathLike) else "input"


def _starter(audio: Any, stack: ExitStack) -> Start:
    if isinstance(audio, tuple | list) and len(audio) == 2:
        return partial(array_decoder, *audio)
    if isinstance(audio, bytes | bytearray | memoryview):
        content = bytes(audio)
        return partial(_decode, range_opener(BytesIO(content), 0, len(content)), False, stack)
    if isinstance(audio, str | os.PathLike):
        path = Path(os.fsdecode(audio))
        if not path.is_fifo():
            return partial(_decode, _file_opener(os.fsdecode(audio)), False, stack)
        audio = stack.enter_context(path.open("rb"))
    if not hasattr(audio, "read"):
        raise EigenvoxError(f"expected a path, bytes, a binary file or (samples, rate), not {type(audio).__name__}")
    try:
        piped = not (hasattr(audio, "seekable") and audio.seekable())
        return partial(_decode, spool(audio, stack), piped, stack)
    except ValueError, TypeError:
        raise EigenvoxError("expected a file that is open with mode 'rb'") from None


def _file_opener(name: str) -> Opener:
    if not os.path.isfile(name):  # noqa: PTH113 (pathlib is slow beside the reading of a short WAV)
        raise EigenvoxError("this is not an ordinary file" if Path(name).exists() else "there is no such file")
    return cast(Opener, partial(open, name, "rb"))


def _decode(opener: Opener, piped: bool, stack: ExitStack) -> Decoder:
    stream = stack.enter_context(opener())
    choice = choose_decoder(stream, piped)
    if isinstance(choice, Pcm16):
        return pcm16_decoder(stream, choice)
    if choice != "ffmpeg":
        decoder = libsndfile_decoder(stream, stack)
        # libsndfile passes over a late start, and over lost first pages. FFmpeg keeps the file's own time.
        if not isinstance(choice, Ogg) or choice.seconds < (decoder.frames or 0) / decoder.rate + LONGEST_CODEC_DELAY:
            return decoder
    from eigenvox.audio.ffmpeg import ffmpeg_decoder

    return ffmpeg_decoder(opener, stack)
