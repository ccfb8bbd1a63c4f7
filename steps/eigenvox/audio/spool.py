"""Keep what can be read only once, such as a pipe, so that a decoder can seek in it and read it again."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from io import BufferedReader, RawIOBase
from typing import IO, Any, BinaryIO

from eigenvox.errors import EigenvoxError

MOST_BYTES_IN_MEMORY = 2**25
MOST_BYTES = 2**32

Opener = Callable[[], BinaryIO]  # Each call gives a new reader of the same bytes.


class FileRange(RawIOBase):
    """A range of an open file, with a position of its own."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self.file, self.start, self.size, self.position = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """It stops at the end, because libsndfile skips 2**63 bytes in W64 that states no length."""
        self.position = min(max(0, offset + (0, self.position, self.size)[whence]), self.size)
        return self.position

    def readinto(self, buffer: Any) -> int:
        self.file.seek(self.start + self.position)
        content = self.file.read(min(len(buffer), self.size - self.position))
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)


def range_opener(file: IO[bytes], start: int, size: int) -> Opener:
    return lambda: BufferedReader(FileRange(file, start, size))


def spool(stream: BinaryIO, stack: ExitStack) -> Opener:
    """Read a stream to its end. A long one goes to a temporary file, which lasts as long as `stack`."""
    import tempfile

    kept = stack.enter_context(tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY))  # noqa: SIM115 (the stack closes it)
    while piece := stream.read(2**20):
        if kept.tell() + kept.write(piece) > MOST_BYTES:
            raise EigenvoxError(f"it is longer than {MOST_BYTES >> 30} GiB, the limit for a stream: save it as a file")
    return range_opener(kept, 0, kept.tell())
