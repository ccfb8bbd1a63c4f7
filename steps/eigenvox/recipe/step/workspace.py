"""The output directory of one step, and the jobs that fill it. A job is done when its output exists."""

import os
import shutil
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from eigenvox import log
from eigenvox.errors import EigenvoxError, listing
from eigenvox.options import flags
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step.launcher import AS_JOB, JOB, STEPS, Launcher
from eigenvox.recipe.step.logs import marked, tail
from eigenvox.sizes import Cost
from eigenvox.store.files import write_text
from eigenvox.tables.text import read_lines, read_table, write_table


class JobFailed(EigenvoxError):
    """Stops every other job too."""


@dataclass(frozen=True)
class Split:
    """Keys dealt out to jobs. Its directory is named after the deal, so the files of another deal are never read."""

    directory: Path
    shares: list[list[str]]
    cost: Cost

    def path(self, name: str) -> str:
        stem, dot, suffix = name.partition(".")
        return str(self.directory / f"{stem}.{JOB}{dot}{suffix}")

    def paths(self, name: str) -> list[Path]:
        return [Path(_of_job(self.path(name), job)) for job in range(1, len(self.shares) + 1)]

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

    def audio(self, part: Part) -> list[str]:
        """The arguments that give each job its utterances' recordings."""
        if not part.segments:
            return [self.table("wav.scp", part.sources)]
        recordings = {key: line.split()[:1] for key, line in part.segments.items()}
        wav_scp = self.table("wav.scp", part.sources, recordings)
        return [f"--segments={self.table('segments', part.segments)}", wav_scp]

    def speech_marks(self, part: Part) -> dict[str, str]:
        """The option that gives each job its share of speech.ctm, if there is one."""
        return {"speech_marks": self.ctm("speech.ctm", part.directory / "speech.ctm")} if part.has("speech.ctm") else {}

    def merged(self, name: str) -> dict[str, str]:
        return {key: value for path in self.paths(name) for key, value in read_table(path).items()}


class Workspace:
    def __init__(self, directory: Path, launcher: Launcher, request: str = "") -> None:
        self.directory, self.launcher, self.request = directory, launcher, request
        self.scratch = directory / f"split0-{request[:8]}"  # for the files of jobs that run alone
        self.notices: list[str] = []
        self.kept = {self.scratch}  # Other split directories are deleted at the end.
        self._done = 0.0
        self._watched: tuple[list[Path], int, float] = ([], 1, 0)

    def __truediv__(self, name: str) -> Path:
        return self.directory / name

    def split(self, weights: Mapping[str, float], cost: Cost) -> Split:
        """Runs of neighbouring keys of about equal weight, and never an empty job."""
        self.launcher.require_memory(cost, self.directory)
        count = max(1, min(self.launcher.job_count(cost), len(weights)))
        total, passed = sum(weights.values()) or 1, 0.0
        shares: list[list[str]] = [[] for _ in range(count)]
        for key, weight in weights.items():
            shares[min(int(count * (passed + weight / 2) / total), count - 1)].append(key)
            passed += weight
        directory = self / f"split{count}-{zlib.crc32(repr([self.request, shares]).encode()):08x}"
        self.kept.add(directory)
        return Split(directory, [share for share in shares if share] or [[]], cost)

    def run(
        self,
        command: Sequence[Any],
        output: Any,
        on: Split | Cost,
        name: str = "",
        share: float = 1,
        final: Path | None = None,
    ) -> None:
        """Run a command, once or for each job of a split, unless the `output` that it writes last exists.

        It starts with the name of a program of steps/, or with the step's `job`. A dictionary in it stands for options.
        `name` names the logs, and `share` is this call's part of the step's work. Where the output is temporary,
        `final` is the file whose presence says that the job is no longer needed.
        """
        function = command[0] if callable(command[0]) else None
        script = function.__code__.co_filename if function else str(STEPS / command[0])
        name, cost = name or Path(script).stem, on.cost if isinstance(on, Split) else on
        jobs = range(1, len(on.shares) + 1 if isinstance(on, Split) else 2)
        log_path = str(self / "log" / (f"{name}.{JOB}.log" if isinstance(on, Split) else f"{name}.log"))
        logs, outputs = ({job: Path(_of_job(path, job)) for job in jobs} for path in (log_path, output))
        if pending := _absent(outputs):
            finished = {logs[job] for job in jobs if job not in pending}
            for stale in set((self / "log").glob(f"{name}.*log")) - finished:
                stale.unlink(missing_ok=True)
            self._watched = (list(logs.values()), sum(map(len, on.shares)) if isinstance(on, Split) else 0, share)
            words = ["python3", script, AS_JOB] if function else [script]
            for item in command[1:]:
                words += flags(item) if isinstance(item, dict) else [str(item)]
            if len(jobs) == 1 and self.launcher.runs_lone_jobs_here:
                words, guard = [_of_job(word, 1) for word in words], _of_job(final or output, 1)
                succeeded, said = self.launcher.run_here(words, guard, logs[1], function), ""
            else:
                succeeded, said = self._launch(words, str(final or output), log_path, pending, cost)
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
        for directory in set(self.directory.glob("split*-*")) - self.kept:
            shutil.rmtree(directory, ignore_errors=True)
        for partial in self.directory.rglob(".*.partial"):
            partial.unlink(missing_ok=True)

    def _launch(self, words: list[str], guard: str, log_path: str, jobs: list[int], cost: Cost) -> tuple[bool, str]:
        """Kaldi's grid launchers refuse two arrays under one log name, so later ranges borrow another for a while."""
        first, *later = _runs(jobs)
        arrays = [(first, log_path), *((run, log_path.replace(JOB, f"from{run[0]}.{JOB}")) for run in later)]
        try:
            return self.launcher.launch(words, guard, arrays, cost.memory)
        finally:
            for run, borrowed in arrays[1:]:
                for job in run:
                    with suppress(FileNotFoundError):
                        Path(_of_job(borrowed, job)).replace(_of_job(log_path, job))


def _of_job(word: object, job: int) -> str:
    return str(word).replace(JOB, str(job))


def listed(directory: Path) -> set[str]:
    """Listing a directory makes NFS look again, where asking for one file may be answered from its cache."""
    return set(os.listdir(directory)) if directory.is_dir() else set()  # noqa: PTH208


def _absent(outputs: Mapping[int, Path]) -> list[int]:
    present = listed(next(iter(outputs.values())).parent)
    return [job for job, path in outputs.items() if path.name not in present]


def _runs(jobs: Iterable[int]) -> list[range]:
    groups = [[job for _, job in run] for _, run in groupby(enumerate(jobs), lambda pair: pair[1] - pair[0])]
    return [range(group[0], group[-1] + 1) for group in groups]


def _failure(name: str, logs: list[Path], jobs: int, succeeded: bool, said: str) -> str:
    what = "ended well, but no output appeared within --output-wait" if succeeded else "failed"
    ending = listing(tail(logs[0]), most=100) if logs[0].exists() else " (absent)"
    launcher = f"\nThe launcher said:{listing(said.splitlines())}" if said.strip() else ""
    return f"{len(logs)} of {jobs} jobs of `{name}` {what}. The end of {logs[0]}:{ending}{launcher}"
