"""The files behind a value of wav.scp."""

import os
import re
import shlex

SHELL_WORD = re.compile(r"[^\s|&;<>()]+")


def named_files(source: str) -> list[str]:
    """The path itself, or those words of a command that are files."""
    if not source.endswith("|"):
        return [source]
    return [word for word in _words(source) if os.path.isfile(word)]  # noqa: PTH113 (long words are no error)


def _words(command: str) -> list[str]:
    if not re.search(r"""['"\\]""", command):
        return SHELL_WORD.findall(command)  # shlex would take minutes over a million commands
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        return list(words)
    except ValueError:  # quoting that only bash understands
        return []
