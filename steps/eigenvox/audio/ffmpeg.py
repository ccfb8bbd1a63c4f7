"""Decode with PyAV, whose wheel bundles FFmpeg: MP3, m4a, WebM, AMR and whatever else libsndfile does not read.

FFmpeg decodes as much as it can of a damaged file, so most of this module looks for the signs of damage.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, BinaryIO

import av
import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.containers import TRUNCATED
from eigenvox.audio.decoders import BLOCK_SAMPLES, Decoder, to_16_bit_scale
from eigenvox.errors import EigenvoxError

# Playlists and FFmpeg's other formats that name further files or URLs are not listed, and no protocol is allowed.
ONLY_THIS_FILE = {
    "format_whitelist": "aac,aiff,amr,asf,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav",
    "protocol_whitelist": "none",
}
UNREADABLE = (
    "it is truncated, or is not audio in a known format "
    "(WAV, FLAC, SPHERE, Ogg, MP3, AAC, m4a, MP4, WebM, AMR, WMA, CAF, AIFF)"
)
# The containers whose header states a duration, and how many seconds short of it a whole file may end.
# For the others FFmpeg only estimates one.
ALLOWED_SHORTFALL = {"mov": 0.25, "matroska": 0.25, "aiff": 1e-5, "flac": 1e-5}
AMR_FIRST_SILENT_TYPE = {"amrnb": 8, "amrwb": 9}
AMR_FRAMES_A_SECOND = 50
MP3_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS", b"\0")
MP3_FRAME_COUNT = re.compile(rb"(?s)(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f](.{4})")
LONGEST_MP3_FRAME = 1441
MP3_DECODER_DELAY = 529


def ffmpeg_decoder(stream: BinaryIO, stack: ExitStack) -> Decoder:
    stream.seek(0)
    with _failing_as(UNREADABLE):
        container = stack.enter_context(av.open(stream, "r", options=ONLY_THIS_FILE, metadata_errors="ignore"))
    track: Any = container.streams.best("audio")
    if track is None or track.codec_context is None:
        raise EigenvoxError("it is truncated, or has no audio track that can be decoded")
    pieces = _pieces(container, track, stream)
    first, rate = next(pieces, (np.empty((0, 1)), 0))
    if not len(first):
        raise EigenvoxError(TRUNCATED)
    # FFmpeg drops the decoder's delay only from an MP3 that states it. libsndfile, which read MP3 for the
    # models of format 1, drops it from every one.
    delay = MP3_DECODER_DELAY if container.format.name == "mp3" and not track.start_time else 0
    blocks = _blocks(chain([(first[delay:], rate)], pieces), rate, first.shape[1])
    return Decoder(rate, first.shape[1], None, blocks)


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, ValueError, IndexError):
        raise EigenvoxError(message) from None


def _blocks(pieces: Iterator[tuple[Array, int]], rate: int, channels: int) -> Iterator[Array]:
    """Join a codec's frames, which last some 20 ms each, into long blocks."""
    pending, size = [], 0
    for samples, own_rate in pieces:
        if (own_rate, samples.shape[1]) != (rate, channels):
            raise EigenvoxError("its rate or channels change midway: convert it with `ffmpeg -i FILE converted.wav`")
        pending.append(samples)
        size += samples.size
        if size >= BLOCK_SAMPLES:
            yield to_16_bit_scale(np.concatenate(pending))
            pending, size = [], 0
    if size:
        yield to_16_bit_scale(np.concatenate(pending))


def _pieces(container: Any, track: Any, stream: BinaryIO) -> Iterator[tuple[Array, int]]:
    """The samples and rate of each frame of the codec."""
    codec, kind = track.codec_context.name, container.format.name.partition(",")[0]
    first = last = None
    packets = frames = 0
    end = 0.0  # A video's other tracks count too, because its sound may stop early.
    with _failing_as(TRUNCATED):
        for packet in container.demux():
            if packet.pts is not None:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream is not track:
                continue
            if packet.is_corrupt and kind != "wav":  # A WAV file's length has been checked, and may be a placeholder.
                raise EigenvoxError(TRUNCATED)
            if packet.size:
                first, last, packets = first or packet, packet, packets + 1
            for samples, rate in _decode(packet, codec, track.rate):
                frames += len(samples)
                yield samples, rate
        is_cut = kind in ALLOWED_SHORTFALL and end + ALLOWED_SHORTFALL[kind] < (container.duration or 0) / av.time_base
        if kind == "nistsphere":
            is_cut = frames < (track.duration or 0)
        if is_cut or (kind == "mp3" and first and _is_cut_mp3(stream, first, last, packets)):
            raise EigenvoxError(TRUNCATED)


def _decode(packet: Any, codec: str, rate: int) -> list[tuple[Array, int]]:
    if codec in AMR_FIRST_SILENT_TYPE and packet.size and bytes(packet)[0] >> 3 & 15 >= AMR_FIRST_SILENT_TYPE[codec]:
        # FFmpeg cannot make AMR's comfort noise. Silence keeps the speech around it at the right times.
        return [(np.zeros((rate // AMR_FRAMES_A_SECOND, 1), np.float32), rate)]
    try:
        return [(_samples(frame), frame.sample_rate) for frame in packet.decode()]
    except av.InvalidDataError:
        if codec.startswith("mp3") and bytes(packet).startswith(MP3_TAGS):
            return []
        raise


def _samples(frame: Any) -> Array:
    samples = frame.to_ndarray()
    return samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)


def _is_cut_mp3(stream: BinaryIO, first: Any, last: Any, packets: int) -> bool:
    """Whether it has fewer frames than its Xing header counts, or ends in the middle of one."""
    start = stream.seek(max(0, first.pos - LONGEST_MP3_FRAME))
    stated = MP3_FRAME_COUNT.search(stream.read(first.pos - start))
    if stated and int.from_bytes(stated[1]) > packets + 1:  # Some encoders count the header as a frame.
        return True
    return not bytes(last).startswith(MP3_TAGS) and not av.CodecContext.create("mp3", "r").parse(bytes(last))
