"""Run commands and measure them.

A child starts with its parent's peak memory, so this process must not load NumPy or hold data.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from scales import Scale

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
RSS_UNITS_A_MIB = 2**20 if sys.platform == "darwin" else 2**10

Command = Sequence[object]


class SkippedError(Exception):
    """A row lacks something that it needs."""


class FailedError(Exception):
    """A command failed."""


@dataclass(frozen=True)
class Usage:
    cpu: float = 0
    wall: float = 0
    peak_mib: float = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(self.cpu + other.cpu, self.wall + other.wall, max(self.peak_mib, other.peak_mib))

    def times(self, factor: float) -> Usage:
        return Usage(self.cpu * factor, self.wall * factor, self.peak_mib)


def measure(command: Command, log: Path) -> Usage:
    """The CPU time of the whole process tree, and the peak of its largest process."""
    words = [str(word) for word in command]
    with log.open("a") as stream:
        print("#", shlex.join(words), file=stream, flush=True)
        start = time.perf_counter()
        child = subprocess.Popen(words, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream)
        _, status, used = os.wait4(child.pid, 0)
        usage = Usage(used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss / RSS_UNITS_A_MIB)
        child.returncode = os.waitstatus_to_exitcode(status)
        print("#", usage, file=stream)
    if child.returncode:
        raise FailedError(f"{words[0]} ended with status {child.returncode}: see {log}")
    return usage


@dataclass(eq=False)
class Bench:
    scale: Scale
    work: Path
    repeats: int
    ours_only: bool
    data: Path | None
    kaldi_script: Path | None
    kaldi_settings: Sequence[str]
    released: Path | None
    row: str = "machine"

    @property
    def log(self) -> Path:
        return self.work / "log" / f"{self.row}.log"

    @property
    def scratch(self) -> Path:
        """Emptied after each row."""
        return self.work / "scratch" / "row"

    @property
    def kept(self) -> Path:
        """Emptied after the run."""
        return self.work / "scratch"

    @property
    def with_kaldi(self) -> bool:
        return not self.ours_only and bool(shutil.which("ivector-extract"))

    def begin(self, row: str) -> None:
        self.row = row
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir(parents=True)
        self.log.parent.mkdir(exist_ok=True)
        self.log.write_text("")

    def once(self, *commands: Command) -> Usage:
        return sum((measure(command, self.log) for command in commands), Usage())

    def ours(self, *commands: Command) -> Usage:
        """The repeat with the least CPU time."""
        return min((self.once(*commands) for _ in range(self.repeats)), key=lambda usage: usage.cpu)

    def kaldi(self, *commands: Command) -> Usage | None:
        return self.once(*commands) if self.with_kaldi else None

    def cached(self, name: str, commands: Callable[[Path], Sequence[Command]]) -> Path:
        """A directory that these commands fill, unless they already have in an earlier run."""
        return self._filled(self.work / "inputs", name, commands)

    def for_this_run(self, name: str, commands: Callable[[Path], Sequence[Command]]) -> Path:
        """The same for our models, which must be those of today's code."""
        return self._filled(self.kept, name, commands)

    def _filled(self, parent: Path, name: str, commands: Callable[[Path], Sequence[Command]]) -> Path:
        digest = hashlib.sha256(str(commands(Path())).encode()).hexdigest()[:8]
        directory = parent / f"{name}-{digest}"
        if not (directory / ".done").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            self.once(*commands(directory))
            (directory / ".done").touch()
        return directory
