"""Kaldi's $cmd contract: `[options] [JOB=1:N] [options] log command...`, and the exit status 0 or 1.

A launcher starts many times in a run, so run.py and its modules avoid the slow imports re, pathlib and subprocess.
"""

import os
import signal
import sys
from collections.abc import Callable

JOBS = os.path.dirname(os.path.abspath(__file__))
RECIPE = os.path.dirname(os.path.dirname(JOBS))
WRAPPER = os.path.join(JOBS, "job.sh")
PROGRAM = os.path.basename(sys.argv[0])
WHITE_SPACE = frozenset(" \t\n\r\f\v")
MOST_JOBS = 10_000  # their indices fit in a pipe's buffer
VALUE_COUNTS = {"-V": 0, "-pe": 2}  # GridEngine's options; every other option takes one value


class LaunchError(Exception):
    """An error that is shown as a message, without a traceback."""


class Batch:
    """The jobs that one command line asks for."""

    def __init__(self, arguments: list[str]) -> None:
        self.options: list[tuple[str, str]] = []
        self.name, self.indices = "", range(1, 2)
        words = list(arguments)
        self._read_options(words)
        self._read_range(words)
        self._read_options(words)
        if len(words) < 2:
            raise LaunchError("expected [options] [JOB=1:N] LOG COMMAND...; see --help")
        self.log, self.command = words[0], " ".join(map(kaldi_quote, words[1:]))
        if len(self.indices) > 1 and self.name not in self.log:
            raise LaunchError(f"the jobs would share the log {self.log}: put {self.name} in its name")
        self.threads = [1, *self._take_counts("--num-threads")][-1]
        self.most_at_once = min([len(self.indices), *self._take_counts("--max-jobs-run", "-tc")])

    def _read_options(self, words: list[str]) -> None:
        while words and words[0].startswith("-"):
            word = words.pop(0)
            if word.startswith("--") and "=" in word:
                option, _, value = word.partition("=")
            elif word.startswith("--") and words and is_option_or_range(words[0]):
                option, value = word, ""
            else:
                count = VALUE_COUNTS.get(word, 1)
                option, value = word, " ".join(words[:count])
                del words[:count]
            self.options.append((option, value))

    def _read_range(self, words: list[str]) -> None:
        if words and (found := split_range(words[0])):
            self.name, first, last = found
            if not 1 <= first <= last < first + MOST_JOBS:
                raise LaunchError(
                    f"invalid range {words[0]}: expected 1 <= first <= last, and at most {MOST_JOBS} jobs"
                )
            self.indices = range(first, last + 1)
            del words[0]

    def take(self, *names: str) -> list[str]:
        """Remove an option, and return the values that it was given."""
        values = [value for option, value in self.options if option in names]
        self.options = [(option, value) for option, value in self.options if option not in names]
        return values

    def _take_counts(self, *names: str) -> list[int]:
        return [positive(value, names[0]) for value in self.take(*names)]

    def log_of(self, index: int) -> str:
        return self.log.replace(self.name, str(index)) if self.name else self.log

    def command_of(self, index: int) -> str:
        return self.command.replace(self.name, str(index)) if self.name else self.command

    def log_directory(self) -> str:
        return os.path.join(working_directory(), os.path.dirname(self.log_of(self.indices[0])))

    def variables(self) -> dict[str, str]:
        """The environment that describes the batch to job.sh. No shell parses the values, so they need no quoting."""
        return {
            "EIGENVOX_JOB_WRAPPER": WRAPPER,
            "EIGENVOX_JOB_DIR": working_directory(),
            "EIGENVOX_JOB_PATH_SH": "./path.sh" if os.path.isfile("path.sh") else f"{RECIPE}/path.sh",
            "EIGENVOX_JOB_NAME": self.name,
            "EIGENVOX_JOB_LOG": self.log,
            "EIGENVOX_JOB_COMMAND": self.command,
            "EIGENVOX_JOB_THREADS": str(self.threads),
        }

    def clear_logs(self) -> None:
        """Delete old logs, so that a job left over from an earlier run cannot write into the new ones."""
        for log in map(self.log_of, self.indices):
            os.makedirs(os.path.dirname(log) or ".", exist_ok=True)
            if os.path.isfile(log) and not os.path.islink(log):
                os.unlink(log)

    def explain(self, index: int, reason: str) -> None:
        """Write the last line of a job's log, with the reason for its failure, when the job itself could not."""
        with open(self.log_of(index), "ab") as log:
            opening = "" if log.tell() else f"# {self.command_of(index)}\n"
            log.write(os.fsencode(f"{opening}# Ended (code 1): {reason}\n"))


def split_range(word: str) -> tuple[str, int, int] | None:
    """The name, first and last index of JOB=1:4 or JOB=3."""
    name, _, span = word.partition("=")
    ends = span.split(":")
    is_range = name.isidentifier() and len(ends) <= 2 and all(end.isdecimal() for end in ends)
    return (name, int(ends[0]), int(ends[-1])) if is_range else None


def is_option_or_range(word: str) -> bool:
    """Whether this word is an option or a job range, so that the option before it has no value, like --exclusive."""
    return word.startswith("--") or (":" in word and split_range(word) is not None)


def positive(text: str, what: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise LaunchError(f"{what} must be a whole number above 0, not '{text}'")
    return int(text)


def quote(word: str) -> str:
    return "'" + word.replace("'", "'\\''") + "'"


def kaldi_quote(word: str) -> str:
    """Quote as run.pl does: only a word with white space is quoted, so `|` and `>` keep their meaning."""
    if word and WHITE_SPACE.isdisjoint(word):
        return word
    return quote(word) if '"' in word else f'"{word}"'


def working_directory() -> str:
    """The working directory as $PWD names it, since an automounter's real path may not exist on other hosts."""
    named = os.environ.get("PWD", "")
    is_current = os.path.isabs(named) and os.path.isdir(named) and os.path.samefile(named, ".")
    return named if is_current else os.getcwd()


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def launch(run: Callable[[Batch], list[int]], usage: str | None) -> None:
    """A launcher's main function. `run` runs the batch and returns the indices of the jobs that failed."""
    if sys.argv[1:] in (["-h"], ["--help"]):
        print(usage)
        return
    try:
        batch = Batch(sys.argv[1:])
        failed = run(batch)
    except (LaunchError, OSError) as error:
        sys.exit(f"{PROGRAM}: {error}")
    except KeyboardInterrupt:
        sys.exit(f"{PROGRAM}: interrupted before any job started")
    if failed:
        sys.exit(f"{PROGRAM}: {len(failed)} / {len(batch.indices)} failed, log is in {batch.log_of(failed[0])}")
