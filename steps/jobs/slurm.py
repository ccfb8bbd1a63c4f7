#!/usr/bin/env python3
"""Run jobs as a Slurm job array, and wait for them.

Usage: steps/jobs/slurm.py [options] [JOB=1:N] LOG COMMAND...

  --mem SIZE          memory of each job, such as 1500M or 4G; 0 asks for all of a node's memory
  --num-threads N     CPUs and BLAS threads for each job (default: 1)
  --max-jobs-run N    run at most N jobs at once
  --nfs-wait SECONDS  how long to wait for a finished job's log (default: 60)

If --mem or --num-threads is repeated, the last one counts.
Other options go to sbatch, such as --partition cpu, --clusters=NAME or --time=2:00:00.
"""

import contextlib
import math
import os
import signal
import subprocess
import sys
import time
from typing import NamedTuple

from contract import Batch, LaunchError, launch, stop_signals
from remote import LogWatcher, await_logs, remote_command, take_nfs_wait

MEGABYTES = {"K": 2**-10, "M": 1, "G": 2**10, "T": 2**20}
KALDI_ONLY = ["--config", "--pick", "-V", "-l", "-pe", "-sync"]
KILLED = {
    "BOOT_FAIL": "had a node that did not start",
    "CANCELLED": "was cancelled",
    "DEADLINE": "missed its deadline",
    "NODE_FAIL": "lost its node",
    "OUT_OF_MEMORY": "passed its memory limit; give $cmd a larger --mem",
    "PREEMPTED": "was preempted",
    "TIMEOUT": "passed its time limit; give $cmd a longer --time",
}
OVER = {"COMPLETED", "FAILED", *KILLED}
SECONDS_TO_STOP = 40  # Slurm gives a cancelled job 30 by default
SECONDS_OF_OUTAGE = 600
SECONDS_TO_EXPLAIN_WAITING = 60
# Seconds between calls of squeue. The longest is well within the 300 for which Slurm remembers a finished job.
SHORTEST_POLL, FIRST_POLL, LONGEST_POLL = 0.25, 4.0, 60.0

signals_received: list[int] = []


class Array(NamedTuple):
    """A submitted job array. Its id means something only on the cluster that took it."""

    id: str
    cluster: str

    def cluster_option(self) -> list[str]:
        return [f"--clusters={self.cluster}"] if self.cluster else []


def pause(seconds: float) -> None:
    """Sleep, or raise if a signal has arrived. Signals act only here, so we always know which array to cancel."""
    deadline = time.monotonic() + seconds
    while not signals_received and time.monotonic() < deadline:
        time.sleep(0.05)
    if signals_received:
        raise LaunchError("interrupted; all jobs have been stopped")


def ask(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    """Run a Slurm program, shielded from Ctrl-C and from filters that the user sets in SQUEUE_* or SCANCEL_*."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(
            command, input=script, capture_output=True, errors="surrogateescape", env=variables, start_new_session=True
        )
    except FileNotFoundError:
        raise LaunchError(f"{command[0]} was not found. Run this on a host that submits to Slurm.") from None


def megabytes(size: str) -> int:
    text = size.upper().removesuffix("B")
    number, unit = (text[:-1], text[-1]) if text[-1:] in MEGABYTES else (text, "M")
    if not number.replace(".", "", 1).isdecimal():
        raise LaunchError(f"--mem must be a size such as 1500M or 4G, not '{size}'")
    return math.ceil(float(number) * MEGABYTES[unit])


def sbatch_options(batch: Batch) -> list[str]:
    """Translate the launcher's options. sbatch takes the last of a repeated option, so the user's come last."""
    if batch.take("--array", "-a"):
        raise LaunchError("--array cannot be given, because JOB=1:N sets it. --max-jobs-run limits the jobs at once.")
    name = os.path.basename(batch.log).partition(".")[0] or "eigenvox"
    options = [f"--job-name={name}", f"--cpus-per-task={batch.threads}"]
    sizes = batch.take("--mem")
    if sizes and not dict(batch.options).keys() & {"--mem-per-cpu", "--mem-per-gpu"}:  # sbatch refuses a mixture
        options.append(f"--mem={megabytes(sizes[-1])}M")
    options += [f"--gres=gpu:{count}" for count in batch.take("--gpu")[-1:] if count != "0"]
    batch.take(*KALDI_ONLY)
    for option, value in batch.options:
        options.append(f"{option}={value}" if value and option.startswith("--") else option + value)
    return options


def submit(batch: Batch) -> Array:
    """Submit the jobs. The array's tasks count from 0, so that any range stays under the site's highest index."""
    # Slurm reads % and \ in a file name as patterns, and has no way to escape both.
    directory = batch.log_directory()
    output = "/dev/null" if "\\" in directory else os.path.join(directory.replace("%", "%%"), ".slurm.%A.%a")
    script = f"#!/bin/sh\n{remote_command(batch)} $((SLURM_ARRAY_TASK_ID + {batch.indices[0]})) >/dev/null\n"
    array = f"--array=0-{len(batch.indices) - 1}%{batch.most_at_once}"
    options = ["--parsable", array, f"--output={output}", "--open-mode=append", *sbatch_options(batch)]
    batch.clear_logs()
    answer = ask("sbatch", *options, script=script)
    if answer.returncode or not answer.stdout.split():
        raise LaunchError(f"Slurm refused the jobs:\n{answer.stderr.strip()}")
    number, _, cluster = answer.stdout.split()[-1].partition(";")
    return Array(number, cluster)


def queue(array: Array) -> dict[int, tuple[str, str]] | None:
    """The state and reason of each task that Slurm still remembers, or None if Slurm does not answer."""
    selection = [*array.cluster_option(), f"--jobs={array.id}", "--all", "--states=all"]
    answer = ask("squeue", *selection, "--array", "--noheader", "--format=%K|%T|%r")
    if answer.returncode:
        return {} if "Invalid job id" in answer.stderr else None
    rows = [line.strip().split("|", 2) for line in answer.stdout.splitlines() if line.count("|") >= 2]
    return {int(task): (state, reason) for task, state, reason in rows if task.isdecimal()}


def is_over(tasks: dict[int, tuple[str, str]] | None) -> bool:
    return tasks is not None and all(state in OVER for state, _ in tasks.values())


def wait(batch: Batch, array: Array) -> dict[int, str]:
    """Wait for the array, and return the final state of each task.

    Every squeue call loads the cluster's controller, so we watch the logs and call it rarely: to confirm what the
    logs show, and to find jobs that died without closing theirs. A requeued job has not ended.
    """
    endings: dict[int, str] = {}
    logs, interval, explained = LogWatcher(batch), FIRST_POLL, False
    started = answered = time.monotonic()
    while True:
        if logs.await_news(interval, pause):
            interval = SHORTEST_POLL
            pause(interval)  # Slurm learns of a job's end a moment after its log closes.
        interval = min(4 * interval, LONGEST_POLL)
        tasks = queue(array)
        if tasks is not None:
            answered = time.monotonic()
            endings |= {task: state if state in OVER else "" for task, (state, _) in tasks.items()}
        if is_over(tasks):
            return endings
        if time.monotonic() - answered > SECONDS_OF_OUTAGE:
            raise LaunchError(f"squeue has not answered for {SECONDS_OF_OUTAGE} s; gave up on array {array.id}")
        is_waiting = tasks and all(state == "PENDING" for state, _ in tasks.values())
        if tasks and is_waiting and not explained and time.monotonic() - started > SECONDS_TO_EXPLAIN_WAITING:
            print(f"slurm.py: array {array.id} is waiting in the queue: {min(tasks.values())[1]}", file=sys.stderr)
            explained = True


def cancel(array: Array) -> None:
    """Cancel the array, and wait until its jobs are gone."""
    ask("scancel", *array.cluster_option(), array.id)
    deadline, interval = time.monotonic() + SECONDS_TO_STOP, SHORTEST_POLL
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(interval, left))
        if is_over(queue(array)):
            return
        interval *= 2
    check = " ".join(["squeue", *array.cluster_option(), f"--jobs={array.id}"])
    raise LaunchError(f"Slurm has not stopped the jobs yet. Check with: {check}")


def read_message(path: str) -> str:
    """What Slurm's daemon wrote about a task, such as the limit that it passed."""
    with contextlib.suppress(OSError), open(path, errors="replace") as stream:
        return " ".join(stream.read().split())
    return ""


def run(batch: Batch) -> list[int]:
    nfs_wait = take_nfs_wait(batch)
    for number in stop_signals():
        signal.signal(number, lambda received, _: signals_received.append(received))
    array = submit(batch)
    outputs = [os.path.join(batch.log_directory(), f".slurm.{array.id}.{task}") for task in range(len(batch.indices))]
    try:
        endings, killed = wait(batch, array), []
        for task, index in enumerate(batch.indices):
            state = endings.get(task, "")
            message = read_message(outputs[task]) if state != "COMPLETED" else ""
            if state in KILLED or (state == "FAILED" and message):
                reason = f"Slurm job {array.id}_{task} {KILLED.get(state, 'failed')}. {message}"
                batch.explain(index, reason.strip())
                killed.append(index)
        codes = await_logs(batch, [index for index in batch.indices if index not in killed], nfs_wait, pause)
    except BaseException:
        cancel(array)
        raise
    finally:
        for output in outputs:
            with contextlib.suppress(OSError):
                os.unlink(output)
    return [index for index in batch.indices if codes.get(index) != 0]


if __name__ == "__main__":
    launch(run, __doc__)
