"""Starts jobs through Kaldi's $cmd contract, and assumes nothing of the launcher beyond it."""

import math
import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from eigenvox import log
from eigenvox.errors import EigenvoxError
from eigenvox.settings import JobSettings
from eigenvox.sizes import GIB, MIB, Cost

JOB = "\0"  # stands for the job's number in a word: no path can hold it
STEPS = Path(os.path.relpath(Path(sys.argv[0]).parent))
LOCAL_LAUNCHERS = ("run.py", "run.pl")
ONE_THREAD = [f"{name}=1" for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")]
SHORTEST_LOCAL_JOB, SHORTEST_GRID_JOB = 1.5, 30  # seconds: a shorter one does not pay for its start
GRID_JOBS = 32
FILE_BYTES_A_SECOND = 200 * MIB
FREE_TRAFFIC = 256 * MIB


class Cancelled(Exception):
    """The run stopped for a reason that is reported elsewhere."""


class Launcher:
    def __init__(self, settings: JobSettings) -> None:
        self.settings = settings
        self.words = shlex.split(settings.cmd or os.environ.get("cmd") or str(STEPS / "jobs/run.py"))  # noqa: SIM112
        self.local = Path(self.words[0]).name in LOCAL_LAUNCHERS
        self.cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.memory = settings.memory * GIB or (_free_memory() if self.local else math.inf)
        self._slots = min(settings.nj or self.cores, self.cores)
        self._free_slots, self._free_memory = self._slots, self.memory
        self._change = threading.Condition()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._cancelled = False

    def job_count(self, cost: Cost) -> int:
        most, shortest = (self.cores, SHORTEST_LOCAL_JOB) if self.local else (GRID_JOBS, SHORTEST_GRID_JOB)
        count = self.settings.nj or min(most, int(cost.seconds / shortest))
        if cost.accumulator:
            # An iteration takes seconds / count + count * accumulator / bandwidth, which is least at this root.
            balance = math.sqrt(cost.seconds * FILE_BYTES_A_SECOND / cost.accumulator)
            count = min(count, round(max(balance, FREE_TRAFFIC / cost.accumulator)))
        return max(count, 1)

    def launch(self, command: Sequence[str], log_path: str, runs: Sequence[range], memory: float) -> tuple[bool, str]:
        """Run these ranges of job numbers. Says whether all went well, and what the launcher printed."""
        name = "JOB"
        while name in " ".join([*command, log_path]):
            name += "N"
        words = [word.replace(JOB, name) for word in ("env", *ONE_THREAD, *map(bash_word, command))]
        with self._room(sum(map(len, runs)), memory) as at_once:
            options = ["--mem", f"{math.ceil(memory / MIB)}M", *(["--max-jobs-run", str(at_once)] if at_once else [])]
            ranges = [[f"{name}={run[0]}:{run[-1]}"] if JOB in log_path else [] for run in runs]
            lines = [[*self.words, *options, *span, log_path.replace(JOB, name), *words] for span in ranges]
            waves = [[line] for line in lines] if at_once and at_once < sum(map(len, runs)) else [lines]
            results = [result for wave in waves for result in self._wait_for(wave)]
        return all(status == 0 for status, _ in results), "".join(output for _, output in results)

    def cancel(self) -> None:
        with self._change:
            self._cancelled = True
            for process in self._running:
                process.terminate()
            self._change.notify_all()

    def _wait_for(self, lines: list[list[str]]) -> list[tuple[int, str]]:
        environment = os.environ | {log.IN_JOB: "1"}
        with self._change:
            if self._cancelled:
                raise Cancelled
            processes = [
                subprocess.Popen(
                    line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
                )
                for line in lines
            ]
            self._running.update(processes)
        outputs = [process.communicate()[0].decode(errors="replace") for process in processes]
        with self._change:
            self._running.difference_update(processes)
            if self._cancelled:
                raise Cancelled
        return [(process.returncode, output) for process, output in zip(processes, outputs, strict=True)]

    @contextmanager
    def _room(self, jobs: int, memory: float) -> Iterator[int]:
        """Share this machine's cores and memory among fan-outs. A grid does that itself, which gives 0."""
        if not self.local:
            yield 0
            return
        slots = max(1, min(jobs, self._slots, int(self.memory // memory)))
        claim = min(slots * memory, self.memory)
        with self._change:
            self._change.wait_for(
                lambda: (
                    self._cancelled
                    or self._free_slots == self._slots
                    or (self._free_slots >= slots and self._free_memory >= claim)
                )
            )
            self._free_slots -= slots
            self._free_memory -= claim
        try:
            yield slots
        finally:
            with self._change:
                self._free_slots += slots
                self._free_memory += claim
                self._change.notify_all()

    def set_up(self, extra: str) -> None:
        """Here, since jobs never install anything."""
        if subprocess.run(["bash", STEPS / "setup_env.sh", extra], check=False).returncode:
            raise EigenvoxError(f"the `{extra}` extra could not be set up")

    def require_memory(self, cost: Cost, what: str) -> None:
        if cost.memory > self.memory:
            raise EigenvoxError(
                f"{what} needs about {cost.memory / GIB:.1f} GiB in one job, and there are {self.memory / GIB:.1f}. "
                "Lower --num-gauss, --ivector-dim or --jfa-rank, cut long recordings, or state more with --memory."
            )


def bash_word(word: str) -> str:
    """Launchers join words for bash, and run.pl puts any with a space in double quotes. So leave no space."""
    if re.fullmatch(rf"[\w@%+=:,./{JOB}-]+", word, re.ASCII):
        return word
    escaped = re.sub(rb"[^\w=:,./\0-]", lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(word))
    return f"$'{escaped.decode()}'"


def _free_memory() -> float:
    """What Linux says is available, within a container's limit; elsewhere all that is fitted."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for name, pattern, unit in (
        ("/proc/meminfo", r"MemAvailable:\s*(\d+)", 1024),
        ("/sys/fs/cgroup/memory.max", r"(\d+)", 1),
    ):
        if Path(name).exists() and (found := re.search(pattern, Path(name).read_text())):
            limits.append(int(found[1]) * unit)
    return min(limits)
