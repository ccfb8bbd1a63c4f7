"""The directory of one product, and the jobs that fill it. A job is done when its output exists."""

import os
import shutil
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from eigenvox import log
from eigenvox.errors import EigenvoxError, listing
from eigenvox.io.files import write_text
from eigenvox.io.text import read_lines, read_table, write_table
from eigenvox.options import spell
from eigenvox.recipe.launcher import JOB, STEPS, Launcher
from eigenvox.recipe.logs import marked, tail
from eigenvox.sizes import Cost


class JobFailed(EigenvoxError):
    """Stops every other job too."""


@dataclass(frozen=True)
class Split:
    """Keys dealt out to jobs. Its directory is named after the deal, so the files of another deal are never read."""

    directory: Path
    shares: list[list[str]]

    def path(self, name: str) -> str:
        stem, dot, suffix = name.partition(".")
        return str(self.directory / f"{stem}.{JOB}{dot}{suffix}")

    def paths(self, name: str) -> list[Path]:
        return [Path(self.path(name).replace(JOB, str(job))) for job in range(1, len(self.shares) + 1)]

    def archive(self, name: str) -> str:
        return f"ark,scp:{self.path(name + '.ark')},{self.path(name + '.scp')}"

    def table(self, name: str, table: Mapping[str, str], via: Mapping[str, Sequence[str]] | None = None) -> str:
        """Give each job the entries of its keys, or of the keys that `via` lists for them."""
        for path, keys in zip(self.paths(name), self.shares, strict=True):
            wanted = keys if via is None else [member for key in keys for member in via[key]]
            write_table(path, {key: table[key] for key in wanted if key in table})
        return self.path(name)

    def groups(
        self, name: str, groups: Mapping[str, Sequence[str]], via: Mapping[str, Sequence[str]] | None = None
    ) -> str:
        return self.table(name, {key: " ".join(members) for key, members in groups.items()}, via)

    def ctm(self, name: str, ctm: Path) -> str:
        lines: dict[str, list[str]] = {}
        for _, line in read_lines(ctm):
            lines.setdefault(line.partition(" ")[0], []).append(line + "\n")
        for path, keys in zip(self.paths(name), self.shares, strict=True):
            write_text(path, "".join(line for key in keys for line in lines.get(key, ())))
        return self.path(name)

    def merged(self, name: str) -> dict[str, str]:
        return {key: value for path in self.paths(name) for key, value in read_table(path).items()}


class Workspace:
    def __init__(self, directory: Path, launcher: Launcher, cost: Cost) -> None:
        self.directory, self.launcher, self.cost = directory, launcher, cost
        self.notices: list[str] = []
        self._done = 0.0
        self._watched: tuple[list[Path], int, float] = ([], 1, 0)
        self._splits: set[Path] = set()

    def __truediv__(self, name: str) -> Path:
        return self.directory / name

    def split(self, weights: Mapping[str, float], cost: Cost | None = None, single: bool = False) -> Split:
        """Runs of neighbouring keys of about equal weight, and never an empty job."""
        count = 1 if single else max(1, min(self.launcher.job_count(cost or self.cost), len(weights)))
        total, passed = sum(weights.values()) or 1, 0.0
        shares: list[list[str]] = [[] for _ in range(count)]
        for key, weight in weights.items():
            shares[min(int(count * (passed + weight / 2) / total), count - 1)].append(key)
            passed += weight
        directory = self / f"split{count}-{zlib.crc32(repr(shares).encode()):08x}"
        self._splits.add(directory)
        return Split(directory, [share for share in shares if share] or [[]])

    def run(
        self,
        name: str,
        command: Sequence[Any],
        output: Any,
        split: Split | None = None,
        share: float = 1,
        memory: float = 0,
    ) -> None:
        """Run a step, once or for each job of `split`, unless the `output` that it writes last exists.

        `share` is this call's part of the product's work.
        """
        jobs = range(1, len(split.shares) + 1) if split else range(1, 2)
        log_path = str(self / "log" / (f"{name}.{JOB}.log" if split else f"{name}.log"))
        logs, outputs = ({job: Path(str(path).replace(JOB, str(job))) for job in jobs} for path in (log_path, output))
        if pending := _absent(outputs):
            for stale in (self / "log").glob(f"{name}.*log"):
                if stale not in logs.values() or any(stale == logs[job] for job in pending):
                    stale.unlink(missing_ok=True)
            self._watched = (list(logs.values()), sum(map(len, split.shares)) if split else 0, share)
            words = [str(STEPS / command[0]), *map(str, command[1:])]
            succeeded, said = self.launcher.launch(words, log_path, _runs(pending), memory or self.cost.memory)
            deadline = time.monotonic() + (self.launcher.settings.output_wait if succeeded else 0)
            while (pending := _absent(outputs)) and time.monotonic() < deadline:
                time.sleep(0.2)  # on NFS a finished job's output can appear late
            if pending or not succeeded:
                raise JobFailed(_failure(name, [logs[job] for job in pending or jobs], len(jobs), succeeded, said))
        self._watched, self._done = ([], 1, 0), self._done + share

    def progress(self) -> float:
        logs, items, share = self._watched
        counts = [marked(path, log.PROGRESS) for path in logs] if items else []
        done = sum(int(lines[-1].split()[0]) for lines in counts if lines)
        return min(1, self._done + share * min(1, done / max(items, 1)))

    def tidy(self) -> None:
        """Remove what killed jobs, and runs with another job count, left behind."""
        for directory in set(self.directory.glob("split*")) - self._splits:
            shutil.rmtree(directory, ignore_errors=True)
        for partial in self.directory.rglob(".*.partial"):
            partial.unlink(missing_ok=True)


def flags(values: Mapping[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={spell(value)}" for name, value in values.items()]


def _absent(outputs: Mapping[int, Path]) -> list[int]:
    """Listing a directory makes NFS look again, where asking for one file may be answered from its cache."""
    directory = next(iter(outputs.values())).parent
    present = set(os.listdir(directory)) if directory.is_dir() else set()  # noqa: PTH208
    return [job for job, path in outputs.items() if path.name not in present]


def _runs(jobs: Iterable[int]) -> list[range]:
    groups = [[job for _, job in run] for _, run in groupby(enumerate(jobs), lambda pair: pair[1] - pair[0])]
    return [range(group[0], group[-1] + 1) for group in groups]


def _failure(name: str, logs: list[Path], jobs: int, succeeded: bool, said: str) -> str:
    what = "ended well, but no output appeared within --output-wait" if succeeded else "failed"
    ending = listing(tail(logs[0]), most=100) if logs[0].exists() else f" (absent)\n{said}"
    return f"{len(logs)} of {jobs} jobs of `{name}` {what}. The end of {logs[0]}:{ending}"
