"""One Kaldi matrix or vector in a stream: binary, compressed or text."""

import math
import os
import struct
from functools import cache
from io import BufferedReader, StringIO
from types import ModuleType
from typing import BinaryIO

import numpy as np

from eigenvox.arrays import Array
from eigenvox.errors import EigenvoxError

BINARY = b"\0B"
PLAIN = {b"FM ": ("<f4", 2), b"DM ": ("<f8", 2), b"FV ": ("<f4", 1), b"DV ": ("<f8", 1)}
COMPRESSED = {b"CM ": "u1", b"CM2 ": "<u2", b"CM3 ": "u1"}
KNOT_CODES = [0, 64, 192, 255]
CODED_AT_ONCE = 2**20
TRUSTED_BYTES = 2**24  # The most that is allocated on a header's word alone.
LONGEST_LINE = 2**28
TRUNCATED = "the data ends too early: the file is truncated or damaged"
NOT_AN_ARRAY = "expected a Kaldi matrix or vector of floats"


def read_array(stream: BufferedReader) -> Array:
    return read_binary(stream) if starts_binary(stream) else read_text(stream)


def skip_array(stream: BufferedReader) -> None:
    if not starts_binary(stream):
        read_text(stream)
        return
    kind, shape, _ = _header(stream)
    size = math.prod(shape) * np.dtype(PLAIN[kind][0] if kind in PLAIN else COMPRESSED[kind]).itemsize
    size += 8 * shape[1] if kind == b"CM " else 0
    _check_room(stream, size)
    stream.seek(size, os.SEEK_CUR)


def starts_binary(stream: BufferedReader) -> bool:
    """Take the mark of binary data, if that comes next."""
    if stream.peek(1)[:1] != BINARY[:1]:
        return False
    if _take(stream, 2) != BINARY:
        raise EigenvoxError(NOT_AN_ARRAY)
    return True


def read_binary(stream: BufferedReader) -> Array:
    kind, shape, (low, span) = _header(stream)
    if kind in PLAIN:
        return finite(_values(stream, PLAIN[kind][0], shape))
    with np.errstate(all="ignore"):
        if kind == b"CM ":
            return finite(_by_quartiles(stream, shape, low, span))
        codes = _values(stream, COMPRESSED[kind], shape)
        return finite(codes * np.float32(span / np.iinfo(codes.dtype).max) + np.float32(low))


def read_text(stream: BufferedReader) -> Array:
    """`[ 1 2 ]` is a vector. A matrix has a line for each row."""
    line = _line(stream).lstrip()
    if not line.startswith(b"["):
        raise EigenvoxError(NOT_AN_ARRAY)
    line, rows = line[1:], []
    is_vector = b"]" in line
    while True:
        numbers, closed, rest = line.partition(b"]")
        if words := numbers.split():
            rows.append(_numbers(words))
        if closed:
            break
        line = _line(stream)
    if rest.strip():
        raise EigenvoxError("expected the end of the line after ]")
    if len({len(row) for row in rows}) > 1:
        raise EigenvoxError("the rows of the matrix differ in length")
    if not rows:
        return np.empty(0 if is_vector else (0, 0), np.float32)
    return finite(rows[0] if is_vector else np.stack(rows))


def finite(array: Array) -> Array:
    if not (np.isfinite(np.vdot(array, array)) or np.isfinite(array).all()):  # The first test is the quicker.
        raise EigenvoxError("it holds values that are not finite (NaN or infinity)")
    return array


def storable(array: Array) -> Array:
    """Doubles stay doubles, and other types become floats."""
    if array.ndim not in (1, 2):
        raise EigenvoxError(f"only matrices and vectors fit in a table, not an array of shape {array.shape}")
    if not array.size:
        array = array.reshape((0,) * array.ndim)  # Kaldi aborts on a matrix with columns and no rows.
    return finite(array if array.dtype == np.float64 else array.astype(np.float32, copy=False))


def write_compressed(stream: BinaryIO, matrix: Array, bits: int) -> None:
    """With 16 bits as Kaldi's CM2, and with 8 as its CM, in which each column has its own range."""
    # The step is a power of two and the grid holds zero, so that an occupancy of zero never comes back negative.
    step = 2.0 ** math.ceil(math.log2(max(float(np.ptp(matrix)), np.abs(matrix[0, 0]) / 256, 1e-20) / 65533))
    low = math.floor(float(matrix.min()) / step) * step
    header, blocks = struct.pack("<ffii", low, 65535 * step, *matrix.shape), 1 + matrix.size // CODED_AT_ONCE
    if bits == 16:
        stream.write(BINARY + b"CM2 " + header)
        for rows in np.array_split(matrix, blocks):
            stream.write(((rows - low) * (1 / step) + 0.5).astype("<u2").tobytes())
        return
    knots, codes = [], []
    for columns in np.array_split(matrix.T, min(blocks, matrix.shape[1])):
        steps = np.subtract(columns, low, order="C") * (1 / step)
        least = np.floor(steps.min(axis=1, keepdims=True))
        span = np.floor(steps.max(axis=1, keepdims=True)) + 1 - least
        knots.append(np.rint(least + span * np.array(KNOT_CODES) / 255).astype("<u2").tobytes())
        codes.append(((steps - least) * (255 / span) + 0.5).astype("u1").tobytes())
    stream.writelines([BINARY + b"CM " + header, *knots, *codes])


class _Uncopied(np.ndarray):
    """kaldi-io writes what `tobytes` gives, which would otherwise be a second copy of a long recording's features."""

    def tobytes(self) -> memoryview:  # type: ignore[override]
        return np.ascontiguousarray(self).data


def write_array(stream: BinaryIO, array: Array, text: bool) -> None:
    """The array is one that `storable` gave."""
    if not text:
        (_kaldi_io().write_mat if array.ndim == 2 else _kaldi_io().write_vec_flt)(stream, array.view(_Uncopied))
        return
    start = "\n  " if array.ndim == 2 else " "
    stream.write(b" [")
    for row in np.atleast_2d(array):
        stream.write((start + " ".join(map(str, row))).encode())
    stream.write(b" ]\n" if array.size or array.ndim == 1 else b"\n ]\n")


@cache
def _kaldi_io() -> ModuleType:
    """Left alone, the import prints a banner, starts a shell and changes the environment."""
    saved, popen = {name: os.environ.get(name) for name in ("KALDI_ROOT", "PATH")}, os.popen
    os.environ.update(KALDI_ROOT=os.sep, PATH="")
    os.popen = lambda command: StringIO()  # type: ignore[assignment, misc]
    try:
        import kaldi_io
    finally:
        os.popen = popen
        for name, value in saved.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})
    return kaldi_io


def _header(stream: BufferedReader) -> tuple[bytes, tuple[int, ...], tuple[float, float]]:
    """The type, the shape, and the lowest value and span of a compressed matrix."""
    kind = _take(stream, 3)
    kind += _take(stream, 1) if kind in (b"CM2", b"CM3") else b""
    low = span = 0.0
    if kind in PLAIN:
        ndim = PLAIN[kind][1]
        fields = struct.unpack("<" + "bi" * ndim, _take(stream, 5 * ndim))
        shape = fields[1::2] if set(fields[::2]) == {4} else (-1,)
    elif kind in COMPRESSED:
        low, span, rows, columns = struct.unpack("<ffii", _take(stream, 16))
        shape = (rows, columns)
    else:
        raise EigenvoxError(NOT_AN_ARRAY)
    if min(shape) < 0 or (shape[0] and not shape[-1]):
        raise EigenvoxError("its header is damaged")
    return kind, shape, (low, span)


def _by_quartiles(stream: BufferedReader, shape: tuple[int, ...], low: float, span: float) -> Array:
    """Each column is stored as bytes, in which 0, 64, 192 and 255 stand for its extremes and quartiles."""
    rows, columns = shape
    knots = _values(stream, "<u2", (columns, 4)) * np.float32(span / 65535) + np.float32(low)
    codes = _values(stream, "u1", (columns, rows))
    if rows < 64:
        return np.einsum("crk,ck->rc", _knot_weights()[codes], knots, order="C")
    levels = knots @ _knot_weights().T
    return levels.take(codes.T + 256 * np.arange(columns))


@cache
def _knot_weights() -> Array:
    weights = [np.interp(np.arange(256), KNOT_CODES, knot) for knot in np.eye(4)]
    return np.stack(weights, axis=1).astype(np.float32)


def _values(stream: BufferedReader, dtype: str, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > TRUSTED_BYTES:
        if not stream.seekable():
            content = bytearray()
            while len(content) < size:
                content += _take(stream, min(TRUSTED_BYTES, size - len(content)))
            return np.frombuffer(content, dtype).reshape(shape)
        _check_room(stream, size)
    array = np.empty(shape, dtype)
    if size and stream.readinto(array.data) != size:
        raise EigenvoxError(TRUNCATED)
    return array


def _check_room(stream: BufferedReader, size: int) -> None:
    if stream.tell() + size > os.fstat(stream.fileno()).st_size:
        raise EigenvoxError(TRUNCATED)


def _take(stream: BufferedReader, size: int) -> bytes:
    if len(content := stream.read(size)) < size:
        raise EigenvoxError(TRUNCATED)
    return content


def _line(stream: BufferedReader) -> bytes:
    """The next line that holds something."""
    while line := stream.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            raise EigenvoxError("a line of text is too long: use a binary archive")
        if not line.isspace():
            return line
    raise EigenvoxError(TRUNCATED)


def _numbers(words: list[bytes]) -> Array:
    try:
        with np.errstate(over="ignore"):
            return np.fromiter(map(float, words), np.float32, len(words))
    except ValueError as error:
        word = str(error).partition(": b")[2][:40]
        raise EigenvoxError(f"expected a number, found {word}") from None
