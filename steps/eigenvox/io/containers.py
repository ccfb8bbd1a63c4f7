"""Checks that an audio file is whole, since libsndfile reads most truncated files without a word."""

import os
import re
import struct
from typing import BinaryIO, NamedTuple

from eigenvox.errors import EigenvoxError

TRUNCATED = "the audio is truncated or damaged: copy or convert it again"
USE_FFMPEG = "convert it with ffmpeg, or name it in wav.scp as `ffmpeg -v error -i FILE -f wav - |`"
UNKNOWN_LENGTH = 0xFFFFFFFF
SOX_UNKNOWN_LENGTHS = range(0x7FFF0000, 0x80000001)
PCM, EXTENSIBLE = 1, 0xFFFE
LONGEST_OGG_PAGE = 65307
MOST_CHUNKS = 1000


class Pcm16(NamedTuple):
    """Where a file holds plain little-endian 16-bit samples, which need no decoder."""

    rate: int
    channels: int
    frames: int
    offset: int


def inspect(stream: BinaryIO, piped: bool) -> Pcm16 | None:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    start = stream.read(12)
    if not start:
        raise EigenvoxError("it is empty")
    if start[:4] in (b"RIFF", b"RF64") and start[8:] == b"WAVE":
        return _inspect_wav(stream, size, piped)
    if start.startswith(b"NIST_1A"):
        _check_sphere(stream, size)
    elif start.startswith(b"OggS"):
        _check_ogg(stream, size)
    elif start[4:8] == b"ftyp":
        raise EigenvoxError(f"m4a and mp4 are not read directly: {USE_FFMPEG}")
    elif not start.startswith((b"fLaC", b"ID3")):
        raise EigenvoxError(f"it is not WAV, FLAC, SPHERE, Ogg or MP3 audio: {USE_FFMPEG}")
    return None


def _inspect_wav(stream: BinaryIO, size: int, piped: bool) -> Pcm16 | None:
    chunks, length = _chunks_before_data(stream)
    offset = stream.tell()
    if len(layout := chunks.get(b"fmt ", b"")) < 16:
        raise EigenvoxError(TRUNCATED)
    coding, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", layout)
    if length == UNKNOWN_LENGTH and b"ds64" in chunks:
        length = int.from_bytes(chunks[b"ds64"][8:16], "little")
    if length == 0 and piped:
        length = UNKNOWN_LENGTH
        stream.seek(offset - 4)
        stream.write(struct.pack("<I", length))  # For libsndfile, which would believe the zero.
    if length == 0 and size > offset:
        raise EigenvoxError(f"its header gives a length of 0, as when a recorder is cut off: {USE_FFMPEG}")
    if length == UNKNOWN_LENGTH or (length in SOX_UNKNOWN_LENGTHS and (piped or offset + length > size)):
        length = size - offset
    if offset + length > size or not channels or not rate:
        raise EigenvoxError(TRUNCATED)
    if coding == EXTENSIBLE:
        coding = int.from_bytes(layout[24:26], "little")
    if (coding, bits) != (PCM, 16):
        return None
    if frame_bytes != 2 * channels:
        raise EigenvoxError(TRUNCATED)
    return Pcm16(rate, channels, length // frame_bytes, offset)


def _chunks_before_data(stream: BinaryIO) -> tuple[dict[bytes, bytes], int]:
    """The start of each chunk, and the length that is given for the samples."""
    chunks: dict[bytes, bytes] = {}
    for _ in range(MOST_CHUNKS):
        if len(header := stream.read(8)) < 8:
            break
        name, length = struct.unpack("<4sI", header)
        if name == b"data":
            return chunks, length
        chunks[name] = stream.read(min(length, 40))
        stream.seek(length + length % 2 - len(chunks[name]), os.SEEK_CUR)
    raise EigenvoxError(TRUNCATED)


def _check_sphere(stream: BinaryIO, size: int) -> None:
    stream.seek(0)
    header = stream.read(8192).partition(b"end_head")[0]
    if b"shorten" in header:
        raise EigenvoxError("shorten-compressed SPHERE needs sph2pipe: in wav.scp, `sph2pipe -f wav FILE |`")
    fields = {name: int(value) for name, value in re.findall(rb"(?m)^(\w+) -\w+ (\d{1,18})\s*$", header)}
    frame_bytes = fields.get(b"channel_count", 1) * fields.get(b"sample_n_bytes", 1)
    offset = int(header[8:16]) if header[8:16].strip().isdigit() else size
    if offset + fields.get(b"sample_count", 0) * frame_bytes > size:
        raise EigenvoxError(TRUNCATED)


def _check_ogg(stream: BinaryIO, size: int) -> None:
    """The last page must be whole, and close the stream that the first page opens."""
    stream.seek(14)
    serial = stream.read(4)
    stream.seek(max(0, size - LONGEST_OGG_PAGE))
    tail = stream.read()
    for page in re.finditer(rb"(?s)OggS\x00[\x04-\x07].{8}(.{4}).{8}(.)", tail):
        body = page.end() + page[2][0]
        end = body + sum(tail[page.end() : body])
        if page[1] != serial or tail.startswith(b"OggS", end):
            raise EigenvoxError(f"it holds several Ogg streams: {USE_FFMPEG}")
        if end <= len(tail):
            return
    raise EigenvoxError(TRUNCATED)
