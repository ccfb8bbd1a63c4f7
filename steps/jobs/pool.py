"""Run a batch through GNU parallel or xargs, and stop it when we are stopped.

Every job watches one pipe, the lifeline, whose other end only the launcher holds. However the launcher ends,
`kill -9` included, the pipe closes and the jobs stop. Jobs report back on a second pipe.
"""

import os
import signal

from contract import RECIPE, Batch, LaunchError, stop_signals

LIFELINE = 9
SECONDS_TO_STOP = 10


def gnu_parallel() -> str | None:
    """GNU parallel is a script; the program of the same name from moreutils is not."""
    for directory in os.get_exec_path():
        path = os.path.join(directory, "parallel")
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with open(path, "rb") as program:
                return path if program.read(2) == b"#!" else None
    return None


def parallel_command(program: str, slots: int, line: str, *options: str) -> list[str]:
    return [program, "--plain", "--will-cite", "--ungroup", f"--jobs={slots}", *options, line]


def job_line(start: str) -> str:
    """The echo fails once the launcher is gone, so that no more jobs start."""
    return f"echo && exec {start} <&{LIFELINE} {LIFELINE}<&-"


def _parallel_variables(batch: Batch) -> dict[str, str]:
    """Spare GNU parallel the search for its shell, and keep what it learns of the system out of ~/.parallel."""
    home = os.path.join(RECIPE, ".venv", "cache", "parallel")
    try:
        os.makedirs(home, exist_ok=True)
    except OSError:
        home = os.path.abspath(os.path.dirname(batch.log_of(batch.indices[0])))
    return {"PARALLEL_HOME": home, "PARALLEL_SHELL": "bash"}


def _start(command: list[str], variables: dict[str, str], descriptors: dict[int, int]) -> int:
    """In a session of its own, so that signals reach the jobs in one way only."""
    if child := os.fork():
        return child
    try:
        os.setsid()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        for number in stop_signals():
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        for target, source in descriptors.items():
            os.set_inheritable(os.dup2(source, target), True)
        os.execvpe(command[0], command, {**os.environ, **variables})
    except OSError as error:
        os.write(2, f"cannot run {command[0]}: {error}\n".encode())
    finally:
        os._exit(1)


def run_pool(batch: Batch, command: list[str], variables: dict[str, str], why_lost: str) -> list[int]:
    """Feed the indices to `command`, a line each, and return those of the jobs that failed."""
    batch.clear_logs()
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
    (indices, feed), (reports, report), (lifeline, held) = os.pipe(), os.pipe(), os.pipe()
    variables = {**variables, **_parallel_variables(batch)}
    child = _start(command, variables, {0: indices, 1: report, LIFELINE: lifeline})
    for descriptor in (indices, report, lifeline):
        os.close(descriptor)
    stopped = False

    def give_up(*_: object) -> None:
        raise LaunchError("stopped, but some jobs did not confirm it")

    def stop(*_: object) -> None:
        nonlocal stopped
        if not stopped:
            stopped = True
            os.close(held)
            os.kill(child, signal.SIGKILL)
            signal.signal(signal.SIGALRM, give_up)
            signal.alarm(SECONDS_TO_STOP)

    for number in stop_signals():
        signal.signal(number, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stop_signals())
    with open(feed, "w") as stream:
        stream.writelines(f"{index}\n" for index in batch.indices)
    with open(reports, "rb") as lines:
        codes = {int(words[1]): int(words[2]) for words in map(bytes.split, lines) if words[:1] == [b"ended"]}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
    os.waitpid(child, 0)
    if stopped:
        raise LaunchError("stopped, and so were the jobs")
    for index in batch.indices:
        if index not in codes:
            batch.explain(index, why_lost)
    return [index for index in batch.indices if codes.get(index) != 0]
