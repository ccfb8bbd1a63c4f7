"""The files that a value of wav.scp names."""

import os
import re
import shlex
from collections.abc import Container, Iterable

ARCHIVE_OFFSET = re.compile(r":\d+(\[.*\])?$")
REDIRECTED_OUTPUT = re.compile(r"\s\d?>>?\s*[\w./-]+")  # such as a log, which changes whenever the command runs
SHELL_WORD = re.compile(r"[^\s|&;<>()]+")


def split_offset(source: str) -> tuple[str, int | None]:
    """The file and offset of `wav.ark:123`, as Kaldi's wav-copy writes it. A plain path has no offset."""
    archive = archive_of(source)
    offset = source[len(archive) + 1 :]
    return (archive, int(offset)) if archive and offset.isdecimal() and len(offset) < 19 else (source, None)


def named_files(source: str) -> list[str]:
    """The file that a value names. For a piped command, each argument that is an existing file."""
    if not source.endswith("|"):
        return [archive_of(source) or source]
    words = _words(REDIRECTED_OUTPUT.sub(" ", source))
    return [word for word in words if os.path.isfile(word)]  # noqa: PTH113 (long words are no error)


def _words(command: str) -> list[str]:
    if not re.search(r"""['"\\]""", command):
        return SHELL_WORD.findall(command)  # shlex would take minutes over a million commands
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        return list(words)
    except ValueError:  # quoting that only bash understands
        return []


def file_states(sources: Iterable[str]) -> list[tuple[int, int] | None]:
    """The size and modification time of the files that the values of an scp name: paths, commands or archive:offset."""
    return list(map(_stat, sorted({file for source in set(sources) for file in named_files(source)})))


def archive_of(source: str, known: Container[str] = ()) -> str:
    """The archive that `archive:offset[range]` names. Empty for any other value, such as a file `call-10:30:00`."""
    offset = ARCHIVE_OFFSET.search(source, max(0, source.rfind("/")))
    archive = source[: offset.start()] if offset else ""
    return archive if not archive or archive in known or not _stat(source) else ""


def _stat(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116 - a million times
    except OSError, ValueError:
        return None
    return status.st_size, status.st_mtime_ns


def is_slow_to_decode(source: str) -> bool:
    """Opus takes ten times as long to decode as its MFCCs take, and a command may take longer."""
    return split_offset(source)[1] is None and not source.lower().endswith((".wav", ".sph", ".aif", ".aiff"))
