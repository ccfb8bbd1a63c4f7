"""Kaldi's names for inputs and outputs: `ark,t:file`, `-`, `command |` and `| command`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from eigenvox.errors import EigenvoxError
from eigenvox.store.files import atomic

HINTS = {"b", "t", "f", "nf", "o", "no", "p", "np", "s", "ns", "cs", "ncs", "bg"}
BASH = ["bash", "-o", "pipefail", "-c"]
DIED_OF_SIGPIPE = 128 + 13
LAST_SUCCEEDED = "[the last command succeeded]"
REPORT_LAST_STATUS = f'\nset -- $? "${{PIPESTATUS[@]}}"; [ "${{!#}}" = 0 ] && echo "{LAST_SUCCEEDED}" >&2; exit "$1"'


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


@contextmanager
def open_command(command: str) -> Iterator[BinaryIO]:
    """The output of a wav.scp command, to be read to its end. The command's messages are shown only if it fails."""
    import subprocess
    import tempfile

    with tempfile.TemporaryFile() as log:

        def messages() -> str:
            log.seek(max(0, log.seek(0, 2) - 4000))
            return log.read().decode(errors="replace")

        def was_cut_off() -> bool:
            """ffmpeg ignores SIGPIPE, and fails with a message when the next command has read all that it needs."""
            return "Broken pipe" in messages() and LAST_SUCCEEDED in messages()

        script = command + REPORT_LAST_STATUS * ("|" in command)
        try:
            with _pipe(command, True, script, was_cut_off, stdin=subprocess.DEVNULL, stderr=log) as stream:
                yield stream
        except EigenvoxError as error:
            last_lines = messages().replace(LAST_SUCCEEDED, "").strip()[-400:].splitlines()[-2:]
            raise EigenvoxError(": ".join([str(error), *last_lines])) from None


@contextmanager
def _pipe(
    command: str, reading: bool, script: str = "", is_excused: Callable[[], bool] = bool, **streams: Any
) -> Iterator[BinaryIO]:
    """Run `command`, or a `script` that wraps it. A failure is an error unless `is_excused` says otherwise."""
    from subprocess import PIPE, Popen, TimeoutExpired

    if "\0" in command:
        raise EigenvoxError(f"{command!r} is not a command")
    streams["stdout" if reading else "stdin"] = PIPE
    process = Popen([*BASH, script or command], **streams)
    stream = cast(BinaryIO, process.stdout or process.stdin)

    def check(seconds: float | None = None) -> None:
        status = process.wait(seconds)
        # In `cat a | head`, cat dies of SIGPIPE once head has read all that it needs.
        if status and not (reading and status == DIED_OF_SIGPIPE) and not is_excused():
            raise EigenvoxError(f"the command `{command.strip()}` failed with status {status}") from None

    try:
        yield stream
        stream.close()
        check()
    except EigenvoxError, BrokenPipeError:
        with suppress(TimeoutExpired):  # A command that died explains a stream that broke off.
            check(0.2)
        raise
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            stream.close()
        process.wait()
