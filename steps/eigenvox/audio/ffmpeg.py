"""Decode with PyAV, whose wheel bundles FFmpeg: MP3, m4a, WebM, AMR and whatever else libsndfile does not read.

FFmpeg decodes as much as it can of a damaged file, so most of this module looks for the signs of damage.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby, zip_longest
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np

from eigenvox.arrays import Array
from eigenvox.audio.containers import LONGEST_CODEC_DELAY, TRUNCATED, check_single
from eigenvox.audio.decoders import BLOCK_SAMPLES, Decoder, check_duration, to_16_bit_scale
from eigenvox.audio.spool import Opener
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
# The containers that state a duration, and how many seconds short of it a whole file may end.
# For the others FFmpeg only estimates one.
ALLOWED_SHORTFALL = {"mov": 0.25, "matroska": 0.25, "ogg": 0.25, "aiff": 1e-5, "flac": 1e-5}
# Matroska that was written to a pipe has no Duration, which would closely follow the identifier of Info.
MATROSKA_DURATION = re.compile(rb"(?s)\x15\x49\xa9\x66.{0,1000}?\x44\x89[\x84\x88]")
OGG_POSITION = re.compile(rb"(?s)OggS\0[\0-\7](.{8})")
END_BYTES = 2**16
# Where FFmpeg stops at the end of the first of several joined files, the bytes that show a second one.
OPENINGS = {"aiff": b"COMM\0\0\0", "asf": b"\x30\x26\xb2\x75\x8e\x66", "w64": b"riff\x2e\x91"}
OPENINGS |= {"caf": b"caff\0\1", "nistsphere": b"NIST_1A"}
TIMESTAMPED = ("asf", "flac", "matroska", "mov", "ogg")  # In the others FFmpeg only counts frames.
SHORTEST_GAP = 0.1  # seconds; a recorder's timestamps jitter by less
LATEST_START = 60  # seconds; a file whose clock starts later was cut from a broadcast
AMR_FIRST_SILENT_TYPE = {"amrnb": 8, "amrwb": 9}
AMR_FRAMES_A_SECOND = 50
MP3_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS", b"\0")
MP3_FRAME_COUNT = re.compile(rb"(?s)(?:Xing|Info)\0\0\0[\x01\x03\x05\x07\x09\x0b\x0d\x0f](.{4})")
LONGEST_MP3_FRAME = 1441
MP3_DECODER_DELAY = 529


class Piece(NamedTuple):
    """A frame of a codec, which lasts some 20 ms."""

    samples: Array
    rate: int
    time: float | None


def ffmpeg_decoder(opener: Opener, stack: ExitStack) -> Decoder:
    """The channels of all audio tracks, side by side. Each track is read through a container of its own."""

    def opened() -> tuple[Any, BinaryIO]:
        stream = stack.enter_context(opener())
        with _failing_as(UNREADABLE):
            container = av.open(stream, "r", options=ONLY_THIS_FILE)
        return stack.enter_context(container), stream

    first = opened()
    indices = [track.index for track in first[0].streams.audio if track.codec_context is not None]
    if not indices:
        raise EigenvoxError("it is truncated, or has no audio track that can be decoded")
    gaps: list[tuple[float, float]] = []
    tracks = [_track(*(first if index == indices[0] else opened()), index, gaps) for index in indices]
    rate, channels = tracks[0].rate, sum(track.channels for track in tracks)
    if any(track.rate != rate for track in tracks):
        raise EigenvoxError("its audio tracks differ in rate: take one with `ffmpeg -i FILE -map 0:a:0 first.wav`")
    columns = [_blocks(track.blocks, BLOCK_SAMPLES // channels) for track in tracks]
    blocks = columns[0] if len(tracks) == 1 else _side_by_side(columns, [track.channels for track in tracks])
    return Decoder(rate, channels, None, blocks, gaps)


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError, ValueError, IndexError:
        raise EigenvoxError(message) from None


def _track(container: Any, stream: BinaryIO, index: int, gaps: list[tuple[float, float]]) -> Decoder:
    """Its blocks are single pieces, on the codec's scale."""
    track, kind = container.streams[index], container.format.name.partition(",")[0]
    pieces = _pieces(container, track, kind, stream)
    if (first := next(pieces, None)) is None or not len(first.samples):
        raise EigenvoxError(TRUNCATED)
    # FFmpeg drops the decoder's delay only from an MP3 that states it. libsndfile, which read MP3 for the
    # models of format 1, drops it from every one.
    if kind == "mp3" and not track.start_time:
        first = first._replace(samples=first.samples[MP3_DECODER_DELAY:])
    start = (first.time or 0) if kind == "ogg" else (container.start_time or 0) / av.time_base
    origin = start if start > LATEST_START else 0
    if first.time is not None and first.time < origin + LONGEST_CODEC_DELAY:
        origin = first.time
    timeline = _on_timeline(first, pieces, origin if kind in TIMESTAMPED else None, gaps)
    return Decoder(first.rate, first.samples.shape[1], None, timeline)


def _on_timeline(
    first: Piece, rest: Iterator[Piece], origin: float | None, gaps: list[tuple[float, float]]
) -> Iterator[Array]:
    """Put silence where the timestamps skip, as over a pause in recording, or damage that FFmpeg passed over."""
    frames, previous, has_restarted = 0, -np.inf, False
    for samples, rate, time in chain([first], rest):
        if (rate, samples.shape[1]) != (first.rate, first.samples.shape[1]):
            raise EigenvoxError("its rate or channels change midway: convert it with `ffmpeg -i FILE converted.wav`")
        if origin is not None and time is not None:
            if time < previous - SHORTEST_GAP:  # The clock starts again in each of several joined files.
                origin, has_restarted = time - frames / rate, True
            previous = time
            if (missing := round((time - origin) * rate) - frames) > SHORTEST_GAP * rate:
                if has_restarted:  # Damage also turns the clock back, and then no later time can be trusted.
                    raise EigenvoxError(TRUNCATED)
                check_duration(time - origin)
                gaps.append((frames / rate, time - origin))
                frames += missing
                silence = np.array(128 if samples.dtype == np.uint8 else 0, samples.dtype)
                yield np.broadcast_to(silence, (missing, samples.shape[1]))
        frames += len(samples)
        yield samples


def _blocks(pieces: Iterator[Array], frames: int) -> Iterator[Array]:
    """Each but the last has exactly this many frames, so that the blocks of several tracks line up."""
    pending, room = list[Array](), frames
    for samples in pieces:
        while len(samples) >= room:
            yield to_16_bit_scale(np.concatenate([*pending, samples[:room]]))
            samples, pending, room = samples[room:], [], frames
        pending.append(samples)
        room -= len(samples)
    if room < frames:
        yield to_16_bit_scale(np.concatenate(pending))


def _side_by_side(tracks: list[Iterator[Array]], channels: list[int]) -> Iterator[Array]:
    """A track that ends early is silent from then on."""
    edges = np.cumsum([0, *channels])
    for blocks in zip_longest(*tracks, fillvalue=np.empty((0, 1))):
        joined = np.zeros((max(map(len, blocks)), edges[-1]), np.float32)
        for block, left, right in zip(blocks, edges, edges[1:], strict=False):
            joined[: len(block), left:right] = block
        yield joined


def _pieces(container: Any, track: Any, kind: str, stream: BinaryIO) -> Iterator[Piece]:
    header, tail = _ends(stream)
    duration = _stated_duration(container, kind, header, tail)
    check_duration(duration - (container.start_time or 0) / av.time_base)
    # These end in a short packet if their length is a placeholder. A WAV file's length has been checked.
    is_open_ended = kind == "wav" or (kind == "caf" and b"data" + b"\xff" * 8 in header)
    codec, first, last = track.codec_context, None, None
    is_vorbis = kind == "ogg" and codec.name == "vorbis" and len(container.streams) == 1
    packets = frames = 0
    end = 0.0  # A video's other tracks count too, because its sound may stop early.
    with _failing_as(TRUNCATED):
        for packet in _with_first_page_dated(container.demux()) if is_vorbis else container.demux():
            if packet.pts is not None and kind != "ogg":  # Ogg's last packet is stretched over any lost pages.
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            if packet.stream is not track:
                continue
            if packet.is_corrupt and not is_open_ended:
                raise EigenvoxError(TRUNCATED)
            if packet.size:
                first, last, packets = first or packet, packet, packets + 1
            for piece in _decode(packet, codec.name, codec.sample_rate):
                frames += len(piece.samples)
                end = max(end, (piece.time or 0) + len(piece.samples) / piece.rate)
                yield piece
        is_cut = end + ALLOWED_SHORTFALL.get(kind, 0) < duration
        if kind == "nistsphere":
            is_cut = frames < (track.duration or 0)
        if is_cut or (kind == "mp3" and first and _is_cut_mp3(stream, first, last, packets)):
            raise EigenvoxError(TRUNCATED)
    if kind in OPENINGS and last:
        check_single(stream, OPENINGS[kind], last.pos or 1)


def _with_first_page_dated(packets: Iterator[Any]) -> Iterator[Any]:
    """FFmpeg starts Ogg Vorbis at zero, even where its clock starts later. The second page has the true time."""
    pages = (list(page) for _, page in groupby(packets, lambda packet: packet.pos))
    first, second = next(pages, []), next(pages, [])
    if second and second[0].pts is not None:
        delay = second[0].pts - first[-1].pts - first[-1].duration
        for packet in first:
            packet.pts += max(delay, 0)
    return chain(first, second, chain.from_iterable(pages))


def _ends(stream: BinaryIO) -> tuple[bytes, bytes]:
    """The first and last bytes of a stream. Its position is kept, because FFmpeg is reading it."""
    position = stream.tell()
    stream.seek(0)
    header = stream.read(END_BYTES)
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - END_BYTES))
    tail = stream.read()
    stream.seek(position)
    return header, tail


def _stated_duration(container: Any, kind: str, header: bytes, tail: bytes) -> float:
    """In seconds. It is 0 where FFmpeg could only guess it from the bit rate."""
    if kind == "ogg":  # FFmpeg's figure leaves out damaged last pages.
        positions = OGG_POSITION.findall(tail) if len(container.streams) == 1 else []
        return int.from_bytes(b"".join(positions[-1:]), "little", signed=True) * float(container.streams[0].time_base)
    is_stated = MATROSKA_DURATION.search(header) if kind == "matroska" else kind in ALLOWED_SHORTFALL
    return float(container.duration or 0) / av.time_base if is_stated else 0


def _decode(packet: Any, codec: str, rate: int) -> list[Piece]:
    if codec in AMR_FIRST_SILENT_TYPE and packet.size and bytes(packet)[0] >> 3 & 15 >= AMR_FIRST_SILENT_TYPE[codec]:
        # FFmpeg cannot make AMR's comfort noise. Silence keeps the speech around it at the right times.
        return [Piece(np.zeros((rate // AMR_FRAMES_A_SECOND, 1), np.float32), rate, None)]
    try:
        return [Piece(_samples(frame), frame.sample_rate, frame.time) for frame in packet.decode()]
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
