"""Perform the tasks of one line of run.sh side by side, as many at once as fit in the cores and the memory.

Each task runs in a forked process, which already has the libraries loaded. It reports its progress and any error
through a socket. When that socket closes, even through `kill -9` of the driver, the task stops its jobs and ends.
"""

import os
import select
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.step.launcher import Launcher
from eigenvox.recipe.step.task import Task
from eigenvox.recipe.step.workspace import JobFailed, Workspace
from eigenvox.sizes import Cost

GRID_TASKS = 16  # at once
PROGRESS_SECONDS = 10
BAD_DATA = 3  # The exit status of a task whose fault need not stop the others.


@dataclass(eq=False)
class Worker:
    task: Task
    cores: int
    memory: float
    seconds: float
    process: int = 0
    received: bytes = b""  # one byte for each report of progress, in percent; then 255 and the error

    @property
    def progress(self) -> float:
        return max(self.received.partition(b"\xff")[0], default=0) / 100


def perform(
    tasks: Sequence[tuple[Task, Cost]], launcher: Launcher, lifeline: int, say: Callable[[str], None], lock: IO[str]
) -> None:
    """`lifeline` is a descriptor that becomes readable when the run is to stop. The `lock` is then given up at once."""
    cores = min(launcher.settings.nj or launcher.cores, launcher.cores) if launcher.local else GRID_TASKS
    waiting = sorted((_worker(task, cost, launcher) for task, cost in tasks), key=lambda worker: -worker.seconds)
    running: dict[socket.socket, Worker] = {}
    faults: list[str] = []
    total, done, started = sum(worker.seconds for worker in waiting), 0.0, time.monotonic()
    due = started + PROGRESS_SECONDS
    try:
        while waiting or running:
            for worker in list(waiting):
                together = [worker, *running.values()]
                fits_cores = sum(other.cores for other in together) <= cores
                fits = fits_cores and sum(other.memory for other in together) <= launcher.memory
                if fits or not running:
                    waiting.remove(worker)
                    running[_start(worker, list(running))] = worker
            watched: list[socket.socket | int] = [lifeline, *running]
            for line in select.select(watched, [], [])[0]:
                if isinstance(line, int):
                    lock.close()
                    raise KeyboardInterrupt
                if received := line.recv(2**16):
                    running[line].received += received
                    continue
                line.close()
                done += running[line].seconds
                faults += _finish(running.pop(line))
            if (now := time.monotonic()) > due:
                share = (done + sum(worker.seconds * worker.progress for worker in running.values())) / total
                say(_progress(share, now - started))
                due = now + max(PROGRESS_SECONDS, (now - started) / 20)
    finally:
        for line in running:
            line.close()
        for worker in running.values():
            os.waitpid(worker.process, 0)
    if faults:
        raise EigenvoxError("\n".join(dict.fromkeys(faults)))


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _worker(task: Task, cost: Cost, launcher: Launcher) -> Worker:
    jobs, seconds = min(launcher.job_count(cost), launcher.cores), cost.rounds * (cost.seconds + 0.05)
    if not launcher.local:
        return Worker(task, 1, 0, seconds)
    # A task counts for half of its jobs, since it leaves its cores idle during its serial parts.
    return Worker(task, -(-jobs // 2), jobs * cost.memory, seconds)


def _start(worker: Worker, others: list[socket.socket]) -> socket.socket:
    ours, theirs = socket.socketpair()
    sys.stdout.flush()
    if process := os.fork():
        worker.process = process
        theirs.close()
        return ours
    status = 1
    try:
        os.setpgid(0, 0)  # so that it can stop every process that it starts
        signal.signal(signal.SIGTERM, _stop)
        for line in (ours, *others):
            line.close()
        work = worker.task.workspace()
        threading.Thread(target=_report, args=(theirs, work), daemon=True).start()
        worker.task.perform(work)
        status = 0
    except (EigenvoxError, OSError, MemoryError) as error:
        status = 1 if isinstance(error, JobFailed) else BAD_DATA
        theirs.sendall(b"\xff" + (str(error) or "out of memory").encode(errors="replace"))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _report(line: socket.socket, work: Workspace) -> None:
    with suppress(OSError):
        while not select.select([line], [], [], 2)[0]:
            line.send(bytes([int(100 * work.progress())]))
    os.killpg(0, signal.SIGTERM)


def _finish(worker: Worker) -> list[str]:
    """A fault in the data waits for the line's other tasks, so that one run names them all."""
    status = os.waitstatus_to_exitcode(os.waitpid(worker.process, 0)[1])
    if status:  # A worker that was killed could not stop its jobs.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(worker.process, signal.SIGTERM)
    said = worker.received.partition(b"\xff")[2].decode(errors="replace")
    if status == -signal.SIGKILL:
        raise EigenvoxError(f"{worker.task.directory}: its step was killed, probably for want of memory")
    if status not in (0, BAD_DATA):
        raise EigenvoxError(f"{worker.task.directory}: {said or 'its step failed'}")
    return [said] if status else []


def _progress(share: float, elapsed: float) -> str:
    left = f", about {clock(elapsed * (1 - share) / share)} left" if share > 0.01 else ""
    return f"{share:.0%} after {clock(elapsed)}{left}"
