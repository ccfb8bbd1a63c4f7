#!/usr/bin/env python3
"""Run jobs as a Slurm job array, and wait for them.

Usage: steps/jobs/slurm.py [options] [JOB=1:N] LOG COMMAND...

  --mem SIZE          memory of each job, such as 1500M or 4G; of several, the largest counts
  --num-threads N     BLAS threads, and CPUs, of each job (default: 1)
  --max-jobs-run N    most jobs at once
  --nfs-wait SECONDS  how long to wait for a finished job's log (default: 60)

Other options go to sbatch, such as --partition cpu or --time=2:00:00.
"""

import contextlib
import math
import os
import signal
import subprocess
import sys
import time

from contract import Batch, LaunchError, launch, stop_signals
from remote import await_logs, remote_command, take_patience

MEGABYTES = {"K": 2**-10, "M": 1, "G": 2**10, "T": 2**20}
KALDI_ONLY = ["--config", "--pick", "-V", "-l", "-pe", "-sync"]
KILLED = {
    "BOOT_FAIL": "had a node that did not start",
    "CANCELLED": "was cancelled",
    "DEADLINE": "missed its deadline",
    "NODE_FAIL": "lost its node",
    "OUT_OF_MEMORY": "passed its memory limit; add a larger --mem to $cmd",
    "PREEMPTED": "was preempted",
    "TIMEOUT": "passed its time limit; add a longer --time to $cmd",
}
OVER = {"COMPLETED", "FAILED", *KILLED}
SECONDS_TO_STOP = 40  # Slurm gives a cancelled job 30 by default
SECONDS_OF_OUTAGE = 600
SECONDS_TO_EXPLAIN_WAITING = 60

signals_received: list[int] = []


def pause(seconds: float) -> None:
    """Sleep, unless we have been told to stop. Only here, so that no submitted job is ever lost track of."""
    deadline = time.monotonic() + seconds
    while not signals_received and time.monotonic() < deadline:
        time.sleep(0.05)
    if signals_received:
        raise LaunchError("stopped, and so were the jobs")


def ask(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    """Run one of Slurm's programs, out of reach of Ctrl-C and of the user's default filters."""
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
    """Ours come first, so that the site's can overrule them."""
    name = os.path.basename(batch.log).partition(".")[0] or "eigenvox"
    options = [f"--job-name={name}", f"--cpus-per-task={batch.threads}"]
    sizes = [megabytes(size) for size in batch.take("--mem")]
    if sizes and "--mem-per-cpu" not in dict(batch.options):
        options.append(f"--mem={max(sizes)}M")
    options += [f"--gres=gpu:{count}" for count in batch.take("--gpu") if count != "0"]
    batch.take(*KALDI_ONLY)
    for option, value in batch.options:
        options.append(f"{option}={value}" if value and option.startswith("--") else option + value)
    return options


def submit(batch: Batch) -> str:
    """Return the array's id. Tasks count from 0, to stay under the site's highest index."""
    # Slurm reads % and \ in a file name as patterns, and has no way to escape both.
    directory = batch.log_directory()
    output = "/dev/null" if "\\" in directory else os.path.join(directory.replace("%", "%%"), ".slurm.%A.%a")
    script = f"#!/bin/sh\n{remote_command(batch)} $((SLURM_ARRAY_TASK_ID + {batch.indices[0]})) >/dev/null\n"
    array = f"--array=0-{len(batch.indices) - 1}%{batch.most_at_once}"
    options = [*sbatch_options(batch), "--parsable", array, f"--output={output}", "--open-mode=append"]
    batch.clear_logs()
    answer = ask("sbatch", *options, script=script)
    if answer.returncode or not answer.stdout.split():
        raise LaunchError(f"Slurm refused the jobs:\n{answer.stderr.strip()}")
    return answer.stdout.split()[-1].partition(";")[0]


def queue(array: str) -> dict[int, tuple[str, str]] | None:
    """The state and reason of each task that Slurm still remembers; None if it does not answer."""
    answer = ask("squeue", "--noheader", "--all", "--array", "--states=all", f"--jobs={array}", "--format=%K|%T|%r")
    if answer.returncode:
        return {} if "Invalid job id" in answer.stderr else None
    rows = [line.strip().split("|", 2) for line in answer.stdout.splitlines() if line.count("|") >= 2]
    return {int(task): (state, reason) for task, state, reason in rows if task.isdecimal()}


def is_over(tasks: dict[int, tuple[str, str]] | None) -> bool:
    return tasks is not None and all(state in OVER for state, _ in tasks.values())


def wait(array: str) -> dict[int, str]:
    """How each task ended. One that is requeued has not. Polls slow down as the jobs run on."""
    endings: dict[int, str] = {}
    started = answered = time.monotonic()
    explained = False
    while True:
        tasks = queue(array)
        if tasks is not None:
            answered = time.monotonic()
            endings |= {task: state if state in OVER else "" for task, (state, _) in tasks.items()}
        if is_over(tasks):
            return endings
        if time.monotonic() - answered > SECONDS_OF_OUTAGE:
            raise LaunchError(f"squeue has not answered for {SECONDS_OF_OUTAGE} s; gave up on array {array}")
        elapsed = time.monotonic() - started
        is_waiting = tasks and all(state == "PENDING" for state, _ in tasks.values())
        if tasks and is_waiting and not explained and elapsed > SECONDS_TO_EXPLAIN_WAITING:
            print(f"slurm.py: array {array} is waiting in the queue: {min(tasks.values())[1]}", file=sys.stderr)
            explained = True
        pause(min(10, max(0.1, elapsed / 20)))


def cancel(array: str) -> None:
    ask("scancel", array)
    deadline = time.monotonic() + SECONDS_TO_STOP
    while not is_over(queue(array)):
        if time.monotonic() > deadline:
            raise LaunchError(f"Slurm has not stopped the jobs yet. Check with: squeue --jobs {array}")
        time.sleep(0.1)


def read_message(path: str) -> str:
    """What Slurm's daemon wrote about a task, such as the limit that it passed."""
    with contextlib.suppress(OSError), open(path, errors="replace") as stream:
        return " ".join(stream.read().split())
    return ""


def run(batch: Batch) -> list[int]:
    patience = take_patience(batch)
    for number in stop_signals():
        signal.signal(number, lambda received, _: signals_received.append(received))
    array = submit(batch)
    outputs = [os.path.join(batch.log_directory(), f".slurm.{array}.{task}") for task in range(len(batch.indices))]
    try:
        endings, killed = wait(array), []
        for task, index in enumerate(batch.indices):
            state = endings.get(task, "")
            message = read_message(outputs[task]) if state != "COMPLETED" else ""
            if state in KILLED or (state == "FAILED" and message):
                reason = f"Slurm job {array}_{task} {KILLED.get(state, 'failed')}. {message}"
                batch.explain(index, reason.strip())
                killed.append(index)
        codes = await_logs(batch, [index for index in batch.indices if index not in killed], patience, pause)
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
