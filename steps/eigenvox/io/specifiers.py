"""Kaldi's names for inputs and outputs: `ark,t:file`, `-`, `command |` and `| command`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from eigenvox.errors import EigenvoxError
from eigenvox.io.files import atomic

HINTS = {"b", "t", "f", "nf", "o", "no", "p", "np", "s", "ns", "cs", "ncs", "bg"}
BASH = ["bash", "-o", "pipefail", "-c"]


class Destination(NamedTuple):
    ark: str
    scp: str | None
    text: bool


def parse_rspecifier(rspecifier: str) -> tuple[str, str]:
    """The kind of table, ark or scp, and the name of its file or pipe."""
    kinds, _, name = _parts(rspecifier)
    if kinds not in (["ark"], ["scp"]) or not name:
        raise EigenvoxError(f"{rspecifier!r} is not a table to read: expected ark:FILE or scp:FILE")
    return kinds[0], name


def parse_wspecifier(wspecifier: str) -> Destination:
    kinds, text, name = _parts(wspecifier)
    if kinds == ["ark"] and name:
        return Destination(name, None, text)
    ark, separator, scp = name.partition(".ark," if ".ark," in name else ",")
    ark += separator[:-1]
    if kinds != ["ark", "scp"] or not is_file(ark) or not ark or not scp or ark == scp:
        raise EigenvoxError(
            f"{wspecifier!r} is not a table to write: expected ark:FILE, ark,t:FILE or ark,scp:A.ark,A.scp"
        )
    return Destination(ark, scp, text)


def _parts(specifier: str) -> tuple[list[str], bool, str]:
    prefix, _, name = specifier.partition(":")
    words = [word.strip() for word in prefix.split(",")]
    return [word for word in words if word not in HINTS], "t" in words, name.strip()


def is_file(name: str) -> bool:
    return name != "-" and not name.startswith("|") and not name.endswith("|")


def open_file(name: str | Path) -> BufferedReader:
    try:
        return Path(name).open("rb")
    except OSError as error:
        raise EigenvoxError(f"cannot open {name}: {error.strerror}") from None
    except ValueError:
        raise EigenvoxError(f"{name!r} is not a file name") from None


@contextmanager
def open_input(name: str) -> Iterator[BufferedReader]:
    if name == "-":
        yield cast(BufferedReader, sys.stdin.buffer)
        return
    with _pipe(name[:-1], reading=True) if name.endswith("|") else open_file(name) as stream:
        yield cast(BufferedReader, stream)


@contextmanager
def open_output(name: str) -> Iterator[BinaryIO]:
    if name == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if name.endswith("|"):
        raise EigenvoxError(f"cannot write to {name!r}: a pipe to write to starts with |")
    with _pipe(name[1:], reading=False) if name.startswith("|") else atomic(Path(name)) as stream:
        yield stream


def output_of(command: str, most: int) -> bytes:
    """All that a command prints. Its messages are shown only if it fails."""
    import subprocess
    import tempfile

    with tempfile.TemporaryFile() as messages:
        try:
            with _pipe(command, reading=True, stdin=subprocess.DEVNULL, stderr=messages.fileno()) as stream:
                content = _read_at_most(stream, most)
        except EigenvoxError as error:
            messages.seek(max(0, messages.seek(0, 2) - 400))
            last_lines = messages.read().decode(errors="replace").strip().splitlines()[-2:]
            raise EigenvoxError(": ".join([str(error), *last_lines])) from None
    return content


def _read_at_most(stream: BinaryIO, most: int) -> bytes:
    content = BytesIO()
    while piece := stream.read(2**20):
        if content.tell() + content.write(piece) > most:
            raise EigenvoxError(f"the command prints more than {most / 2**30:g} GiB")
    return content.getvalue()


@contextmanager
def _pipe(command: str, reading: bool, stdin: int | None = None, stderr: int | None = None) -> Iterator[BinaryIO]:
    from subprocess import PIPE, Popen, TimeoutExpired

    if "\0" in command:
        raise EigenvoxError(f"{command!r} is not a command")
    process = Popen([*BASH, command], stdin=stdin if reading else PIPE, stdout=PIPE if reading else None, stderr=stderr)
    stream = cast(BinaryIO, process.stdout or process.stdin)

    def check(seconds: float | None = None) -> None:
        if status := process.wait(seconds):
            raise EigenvoxError(f"the command `{command.strip()}` failed with status {status}") from None

    try:
        yield stream
        stream.close()
        check()
    except (EigenvoxError, BrokenPipeError):
        with suppress(TimeoutExpired):  # A command that died explains a stream that broke off.
            check(0.2)
        raise
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            stream.close()
        process.wait()
