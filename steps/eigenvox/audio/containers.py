"""Choose a decoder from a file's header, and catch the cut or joined files of which it would quietly read a part."""

import os
import re
import struct
from typing import BinaryIO, Literal, NamedTuple

from eigenvox.errors import EigenvoxError

TRUNCATED = "the audio is truncated or damaged: copy or convert it again"
JOINED = (
    "it holds more than its header says, as when files are joined with `cat` or a recorder is cut off: "
    "join the parts with sox or ffmpeg, or recover a WAV file with `ffmpeg -ignore_length 1 -i FILE recovered.wav`"
)
MOST_STRAY_BYTES = 8192  # Programs leave tags after the audio, and round the lengths that they state.
UNKNOWN_LENGTH = 0xFFFFFFFF
# A program that writes WAV to a pipe cannot go back to fill in the length, so it gives a huge one.
PLACEHOLDER_LENGTHS = (range(0x7FFF0000, 0x80000001), range(0xFFFF0000, UNKNOWN_LENGTH + 1))
# sox scales a placeholder that it reads by the change in rate, channels and sample size.
SMALLEST_PIPED_PLACEHOLDER = 2**26
PCM, EXTENSIBLE = 1, 0xFFFE
# PCM, Microsoft ADPCM, float, A-law, u-law, IMA ADPCM, GSM, NMS ADPCM and G.721
LIBSNDFILE_CODINGS = (PCM, 2, 3, 6, 7, 0x11, 0x31, 0x38, 0x40)
LONGEST_OGG_PAGE = 65307
END_OF_OGG_STREAM = 4
OPUS_CLOCK_RATE = 48000
LONGEST_CODEC_DELAY = 0.25  # seconds
MOST_CHUNKS = 1000
# AIFF as ffmpeg and sox write it to a pipe, and W64 likewise. Only libsndfile reads them to the end.
OPEN_ENDED = re.compile(rb"(?s)FORM(\0\0\0\0|\x7f\0..)AIF|riff.{12}\xff{8}")

Library = Literal["libsndfile", "ffmpeg"]


class Pcm16(NamedTuple):
    """Where a file holds plain little-endian 16-bit samples, which need no decoder."""

    rate: int
    channels: int
    frames: int
    offset: int


class Ogg(NamedTuple):
    """One whole stream of Opus or Vorbis, which libsndfile reads."""

    seconds: float  # the time on its last page


def choose_decoder(stream: BinaryIO, piped: bool) -> Pcm16 | Ogg | Library:
    """libsndfile is preferred: it is quicker to import, and knows a file's length without decoding it."""
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    start = stream.read(64)
    if not start:
        raise EigenvoxError("it is empty")
    if start[:4] in (b"RIFF", b"RF64") and start[8:12] == b"WAVE":
        return _inspect_wav(stream, size, piped)
    if start.startswith(b"NIST_1A"):
        return _inspect_sphere(stream, size)
    if start.startswith(b"OggS"):
        return _inspect_ogg(stream, size, start)
    if OPEN_ENDED.match(start):
        return "libsndfile"
    if start[4:8] == b"ftyp":
        _inspect_mp4(stream, size)
    flac_frames = int.from_bytes(start[21:26]) % 2**36  # This is 0 in FLAC that was written to a pipe.
    return "libsndfile" if start.startswith(b"fLaC") and flac_frames else "ffmpeg"


def archived_size(archive: BinaryIO, offset: int) -> int:
    """The size of the WAV file at this offset of an archive."""
    archive.seek(offset)
    if not (header := archive.read(8)).startswith(b"RIFF"):
        raise EigenvoxError("no WAV file starts at this offset")
    size = 8 + int.from_bytes(header[4:], "little")
    if offset + size > archive.seek(0, os.SEEK_END):
        raise EigenvoxError(TRUNCATED)
    return size


def check_rest(stream: BinaryIO, end: int) -> None:
    """What follows the end of the audio may be WAV's chunks, a tag or padding, but not more audio."""
    size = stream.seek(0, os.SEEK_END)
    while end < size:
        stream.seek(end)
        header = stream.read(8)
        length = 8 + int.from_bytes(header[4:], "little")
        if header.startswith((b"RIFF", b"RF64")):
            raise EigenvoxError(JOINED)
        if size - end <= MOST_STRAY_BYTES or header.startswith((b"ID3", b"APETAGEX")):
            return
        if re.match(rb"[ -~]{4}", header) and end + length <= size:
            end += length + length % 2
        elif (header + stream.read(MOST_STRAY_BYTES)).strip(b"\0"):
            raise EigenvoxError(JOINED)
        else:
            end += MOST_STRAY_BYTES


def check_single(stream: BinaryIO, opening: bytes, start: int = 1, problem: str = JOINED) -> None:
    """The bytes that open a file of this format must not come again."""
    stream.seek(0, os.SEEK_END)  # This drops the buffer, which is stale if libsndfile has moved the descriptor.
    stream.seek(start)
    piece = b""
    while more := stream.read(2**20):
        if opening in (piece := piece[-len(opening) :] + more):
            raise EigenvoxError(problem)


def _inspect_mp4(stream: BinaryIO, size: int) -> None:
    """Walk the outermost boxes. The duration cannot show a cut, because one packet of timecode spans all of it."""
    end = 0
    while stream.seek(end) + 8 <= size:
        length, name, long_length = struct.unpack(">I4sQ", stream.read(16).ljust(16))
        length = long_length if length == 1 else length
        if name == b"ftyp" and end:
            raise EigenvoxError(JOINED)
        if name in (b"mdat", b"moov", b"moof") and end + length > size:
            raise EigenvoxError(TRUNCATED)
        if length < 8 and name != b"mdat":  # If a fragment's header follows, this box has been zeroed.
            check_single(stream, b"\0\0\0\x10mfhd", end, TRUNCATED)
        end += length if length >= 8 else size  # A length of 0 means the rest of the file.


def _inspect_wav(stream: BinaryIO, size: int, piped: bool) -> Pcm16 | Library:
    stream.seek(12)
    chunks, stated = _chunks_before_data(stream)
    offset = stream.tell()
    if len(layout := chunks.get(b"fmt ", b"")) < 16:
        raise EigenvoxError(TRUNCATED)
    coding, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", layout)
    if stated == UNKNOWN_LENGTH and b"ds64" in chunks:
        stated = int.from_bytes(chunks[b"ds64"][8:16], "little")
    length = _data_length(stated, size - offset, piped)
    if offset + length < size:
        check_rest(stream, offset + length + length % 2)
    if coding == EXTENSIBLE:
        coding = int.from_bytes(layout[24:26], "little")
    if (coding, bits) != (PCM, 16):
        return "libsndfile" if stated and coding in LIBSNDFILE_CODINGS else "ffmpeg"
    if not channels or frame_bytes != 2 * channels:
        raise EigenvoxError(TRUNCATED)
    return Pcm16(rate, channels, length // frame_bytes, offset)


def _data_length(stated: int, present: int, piped: bool) -> int:
    """How many bytes of samples a WAV file holds, given how many its header states and how many follow it."""
    if not stated and present and not piped:
        raise EigenvoxError(
            "its header gives a length of 0, as when a recorder is cut off: "
            "recover it with `ffmpeg -i FILE recovered.wav`"
        )
    if 0 < stated <= present and stated != UNKNOWN_LENGTH:
        return stated
    is_placeholder = any(stated in lengths for lengths in PLACEHOLDER_LENGTHS)
    if not stated or is_placeholder or (piped and stated >= SMALLEST_PIPED_PLACEHOLDER):
        return present
    raise EigenvoxError(TRUNCATED)


def _chunks_before_data(stream: BinaryIO) -> tuple[dict[bytes, bytes], int]:
    """The first bytes of each chunk by name, and the length that the header gives for the samples."""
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


def _inspect_sphere(stream: BinaryIO, size: int) -> Library:
    stream.seek(0)
    header = stream.read(8192).partition(b"end_head")[0]
    if needs_sph2pipe(header):
        raise EigenvoxError(
            "u-law SPHERE compressed with shorten needs sph2pipe: convert it with `sph2pipe -f wav FILE converted.wav`"
        )
    if b"embedded-shorten" in header:
        return "ffmpeg"
    fields = {name: int(value) for name, value in re.findall(rb"(?m)^(\w+) -\w+ (\d{1,18})\s*$", header)}
    frame_bytes = fields.get(b"channel_count", 1) * fields.get(b"sample_n_bytes", 1)
    offset = int(header[8:16]) if header[8:16].strip().isdigit() else size
    if (end := offset + fields.get(b"sample_count", 0) * frame_bytes) > size:
        raise EigenvoxError(TRUNCATED)
    check_single(stream, b"NIST_1A", end if b"sample_count" in fields else size)
    return "libsndfile"


def needs_sph2pipe(sphere_header: bytes) -> bool:
    """FFmpeg decodes shorten only where the samples are linear."""
    return b"embedded-shorten" in sphere_header and b"pcm,embedded-shorten" not in sphere_header


def _inspect_ogg(stream: BinaryIO, size: int, start: bytes) -> Ogg | Library:
    """libsndfile needs the last page to close the stream that the first page opens.

    A last page that is cut short is an error. One that only lacks the end-of-stream flag, as on Android, is not.
    """
    serial, vorbis_rate = start[14:18], int.from_bytes(start[40:44], "little")
    clock_rate = OPUS_CLOCK_RATE if b"OpusHead" in start else vorbis_rate if b"\x01vorbis" in start else 0
    stream.seek(max(0, size - LONGEST_OGG_PAGE))
    tail = stream.read()
    is_single = True
    for page in re.finditer(rb"(?s)OggS\x00([\x00-\x07])(.{8})(.{4}).{8}(.)", tail):
        flags, position, page_serial, segments = page.groups()
        body = page.end() + segments[0]
        end = body + sum(tail[page.end() : body])
        is_flagged = flags[0] & END_OF_OGG_STREAM
        is_followed = tail.startswith(b"OggS", end)
        is_single &= page_serial == serial and not (is_flagged and is_followed)
        if end == len(tail) or (is_flagged and end < len(tail) and not is_followed):
            is_regular = is_single and is_flagged and clock_rate
            return Ogg(int.from_bytes(position, "little", signed=True) / clock_rate) if is_regular else "ffmpeg"
    raise EigenvoxError(TRUNCATED)
