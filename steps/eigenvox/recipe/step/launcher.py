"""Starts jobs through Kaldi's $cmd contract, and assumes nothing of the launcher beyond it."""

import bootstrap

import math
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

from eigenvox import cli, log
from eigenvox.cores import usable_cores
from eigenvox.errors import EigenvoxError
from eigenvox.settings import JobSettings
from eigenvox.sizes import GIB, MIB, Cost, amount

JOB = "\0"  # stands for the job's number in a word: no path can hold it
# The library may be installed apart from the recipe, but bootstrap.py always lies in its steps/ or local/.
STEPS = Path(os.path.relpath(Path(bootstrap.__file__).absolute().parent.parent / "steps"))
LOCAL_LAUNCHERS = ("run.py", "run.pl")
MEMORY_OPTION = re.compile(r"^--mem|(mem\w*|ram_free)=")  # Kaldi's and Slurm's, or a GridEngine resource
THREADS_OPTION = re.compile(r" --num-threads[= ]([1-9]\d*)")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SHORTEST_LOCAL_JOB, SHORTEST_GRID_JOB = 2.5, 30  # seconds: a shorter one does not pay for its start
GRID_JOBS = 32
FILE_BYTES_A_SECOND = 200 * MIB
FREE_TRAFFIC = 256 * MIB
AS_JOB = "--as-job"  # as the first word of a step, it runs the function `job` of its script

Job = Callable[..., None]


class Launcher:
    def __init__(self, settings: JobSettings) -> None:
        self.settings = settings
        self.words = shlex.split(settings.cmd or os.environ.get("cmd") or str(STEPS / "jobs/run.py"))  # noqa: SIM112
        self.local = Path(self.words[0]).name in LOCAL_LAUNCHERS
        self.threads = int([1, *THREADS_OPTION.findall(" ".join(self.words))][-1])
        self.cores = max(1, usable_cores() // self.threads)  # in units of one job's threads
        self.memory = settings.memory * GIB or (_free_memory() if self.local else math.inf)
        # A lone job of the plain local launcher gains nothing from a process of its own.
        self.runs_lone_jobs_here = len(self.words) == 1 and Path(self.words[0]).name == "run.py"

    def job_count(self, cost: Cost) -> int:
        most, shortest = (self.cores, SHORTEST_LOCAL_JOB) if self.local else (GRID_JOBS, SHORTEST_GRID_JOB)
        count = self.settings.nj or min(most, int(cost.seconds / shortest))
        if cost.accumulator:
            # An iteration takes seconds / count + count * accumulator / bandwidth, which is least at this root.
            balance = math.sqrt(cost.seconds * FILE_BYTES_A_SECOND / cost.accumulator)
            count = min(count, round(max(balance, FREE_TRAFFIC / cost.accumulator)))
        return max(count, 1)

    def launch(
        self, command: Sequence[str], output: str, arrays: Sequence[tuple[range, str]], memory: float
    ) -> tuple[bool, str]:
        """Run each range of jobs under its own log name. Says whether all went well, and what the launcher printed."""
        name = "JOB"
        while name in " ".join([*command, output, *(log_path for _, log_path in arrays)]):
            name += "N"
        words = [word.replace(JOB, name) for word in self._job_words(command, output)]
        asked = any(map(MEMORY_OPTION.search, self.words[1:]))
        options = [] if asked else ["--mem", f"{math.ceil(memory / MIB)}M"]
        if self.local:
            options += ["--max-jobs-run", str(max(1, int(self.memory // memory)))]
        lines = []
        for jobs, log_path in arrays:
            span = [f"{name}={jobs[0]}:{jobs[-1]}"] if JOB in log_path else []
            lines.append([*self.words, *options, *span, log_path.replace(JOB, name), *words])
        waves = [[line] for line in lines] if self.local else [lines]
        results = [result for wave in waves for result in _wait_for(wave)]
        return all(status == 0 for status, _ in results), "".join(said for _, said in results)

    def run_here(self, command: Sequence[str], output: str, log_path: Path, job: Job | None) -> bool:
        """Run one job in this process. Its log opens, as any job's does, with the command that runs it alone."""
        program, *words = [command[1], *command[3:]] if job else command
        name, before = Path(program).name, log.cpu_seconds()
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with (
            log_path.open("w", 1, "utf-8", "backslashreplace") as stream,
            redirect_stdout(stream),
            redirect_stderr(stream),
        ):
            place, path_sh = bash_word(str(Path.cwd())), bash_word(str(STEPS.parent.absolute() / "path.sh"))
            print(f"# cd {place} && . {path_sh} && ( {' '.join(self._job_words(command, output))} )")
            try:
                cli.call(job or import_module(Path(program).stem).main, words, name)
            except (EigenvoxError, OSError, MemoryError) as error:
                print(f"{name}: error: {str(error) or 'out of memory'}\n# Ended (code 1)")
                return False
            log.resources(since=before)
            print("# Ended (code 0)")
        return True

    def set_up(self, extra: str) -> None:
        """Install the step's optional packages before launching it, because compute nodes may have no network."""
        if subprocess.run(["bash", STEPS / "setup_env.sh", extra], check=False).returncode:
            raise EigenvoxError(f"the `{extra}` extra could not be set up")

    def require_memory(self, cost: Cost, what: object) -> None:
        if cost.memory > self.memory:
            raise EigenvoxError(
                f"{what} needs about {amount(cost.memory)} in one job, and {amount(self.memory)} are available. "
                "Lower --num-gauss, --ivector-dim or --jfa-rank, cut long recordings, or state more with --memory."
            )

    def _job_words(self, command: Sequence[str], output: str) -> list[str]:
        """Kaldi's launchers reserve cores for --num-threads, but do not tell BLAS."""
        threads = [f"{name}={self.threads}" for name in THREAD_VARIABLES]
        return ["env", *threads, *map(bash_word, [f"{cli.SKIP_IF}={output}", *command])]


def bash_word(word: str) -> str:
    """Quote a word for bash without using a space, since run.pl puts any word with one in double quotes.

    The job's number stays outside the quotes, because queue.pl and slurm.pl put a shell variable in its place.
    """

    def quoted(piece: str) -> str:
        if re.fullmatch(r"[\w@%+=:,./-]*", piece, re.ASCII):
            return piece
        escaped = re.sub(rb"[^\w=:,./-]", lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(piece))
        return f"$'{escaped.decode()}'"

    return JOB.join(map(quoted, word.split(JOB))) or "''"


def _wait_for(lines: list[list[str]]) -> list[tuple[int, str]]:
    environment = os.environ | {log.IN_JOB: "1"}
    processes: list[subprocess.Popen[bytes]] = []
    try:
        for line in lines:
            processes.append(
                subprocess.Popen(
                    line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment
                )
            )
        outputs = [process.communicate()[0].decode(errors="replace") for process in processes]
    finally:
        for process in processes:  # A launcher that is told to stop cancels its jobs first.
            process.terminate()
            process.wait()
    return [(process.returncode, output) for process, output in zip(processes, outputs, strict=True)]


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
