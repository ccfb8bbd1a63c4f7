"""Counts an MP3's frames. libsndfile guesses a length that is not stated, and stops at its guess."""

import re
import struct

from eigenvox.errors import EigenvoxError
from eigenvox.io.containers import TRUNCATED, USE_FFMPEG

MPEG1_KILOBITS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
MPEG2_KILOBITS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
RATES = {3: (44100, 48000, 32000, 0), 2: (22050, 24000, 16000, 0), 0: (11025, 12000, 8000, 0)}
MPEG1 = 3
OPENINGS = (b"ID3", b"\xff")
PADDING = re.compile(rb"\0+")


def with_length(content: bytes) -> bytes:
    """The same audio, opening with a Xing frame that gives the true number of frames."""
    first, frames, end = _walk(content)
    header = content[first : first + 4]
    mono = header[3] >> 6 == 3
    side_bytes = (17 if mono else 32) if header[1] >> 3 & 3 == MPEG1 else (9 if mono else 17)
    name, flags, stated = struct.unpack_from(">4sII", content[first : first + 64].ljust(64), 4 + side_bytes)
    if name in (b"Xing", b"Info") and flags & 1:
        if stated > frames:  # Encoders differ on whether the Xing frame counts.
            raise EigenvoxError(TRUNCATED)
        if stated >= frames - 1 and end <= len(content):
            return content[first:end]
        first, frames = first + _frame_bytes(header), frames - 1
    if end != len(content) and not content.startswith((b"APETAGEX", b"LYRICS"), end):
        raise EigenvoxError(TRUNCATED)
    header = bytes([0xFF, header[1] | 1, 0xE0 | header[2] & 0x0C, header[3]])  # The largest frame, no CRC.
    xing = header + bytes(side_bytes) + struct.pack(">4sII", b"Xing", 1, frames)
    return xing.ljust(_frame_bytes(header), b"\0") + content[first:end]


def tag_bytes(head: bytes) -> int:
    """The size of the ID3v2 tag that opens with these ten bytes."""
    return 10 + sum(byte << shift for byte, shift in zip(head[6:], (21, 14, 7, 0), strict=False))


def _walk(content: bytes) -> tuple[int, int, int]:
    """Where the frames begin, how many there are, and where frames and tags end."""
    first = frames = place = 0
    while place < len(content):
        head = content[place : place + 10]
        if size := _frame_bytes(head):
            first = first if frames else place
            frames += 1
        elif head.startswith(b"ID3"):
            size = tag_bytes(head)
        elif head.startswith(b"TAG"):
            size = 128
        elif zeros := PADDING.match(content, place):
            size = zeros.end() - place
        else:
            break
        place += size
    if not frames:
        raise EigenvoxError(f"it holds no MP3 frames: {USE_FFMPEG}")
    return first, frames, place


def _frame_bytes(header: bytes) -> int:
    """The size of the Layer III frame with this header, or 0 if it is not one."""
    if len(header) < 4 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:
        return 0
    version = header[1] >> 3 & 3
    rate = RATES[version][header[2] >> 2 & 3] if version in RATES else 0
    samples, kilobits = (1152, MPEG1_KILOBITS) if version == MPEG1 else (576, MPEG2_KILOBITS)
    bytes_a_second = 125 * kilobits[header[2] >> 4]
    return samples * bytes_a_second // rate + (header[2] >> 1 & 1) if rate and bytes_a_second else 0
