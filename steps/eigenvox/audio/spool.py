"""Keep what can be read only once, such as a pipe, so that a decoder can seek in it and read it again."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from io import BufferedReader, BytesIO, RawIOBase
from typing import Any, BinaryIO

from eigenvox.errors import EigenvoxError

MOST_BYTES_IN_MEMORY = 2**25
MOST_BYTES = 2**32

Opener = Callable[[], BinaryIO]  # Each call gives a new reader of the same bytes.


class FileRange(RawIOBase):
    """A range of an open file, with a position of its own."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self.file, self.start, self.size, self.position = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        wanted = min(len(buffer), self.size - self.position)
        content = os.pread(self.file.fileno(), wanted, self.start + self.position) if wanted > 0 else b""
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)


def range_opener(file: BinaryIO, start: int, size: int) -> Opener:
    return lambda: BufferedReader(FileRange(file, start, size))


def spool(stream: BinaryIO, stack: ExitStack) -> Opener:
    """Read a stream to its end. A long one goes to a temporary file, which lasts as long as `stack`."""
    kept: BinaryIO = BytesIO()
    while piece := stream.read(2**20):
        if not isinstance(piece, bytes):
            raise EigenvoxError("it is open as text: open it with mode 'rb'")
        if (size := kept.tell() + kept.write(piece)) > MOST_BYTES:
            raise EigenvoxError(f"it is longer than {MOST_BYTES >> 30} GiB, the limit for a stream: save it as a file")
        if size > MOST_BYTES_IN_MEMORY and isinstance(kept, BytesIO):
            content, kept = kept.getvalue(), temporary_file(stack)
            kept.write(content)
    if isinstance(kept, BytesIO):
        content = kept.getvalue()
        return lambda: BytesIO(content)
    kept.flush()
    return range_opener(kept, 0, kept.tell())


def temporary_file(stack: ExitStack) -> BinaryIO:
    import tempfile

    return stack.enter_context(tempfile.TemporaryFile())
