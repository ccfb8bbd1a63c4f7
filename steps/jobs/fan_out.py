"""Run a batch through GNU parallel or xargs, and stop it when we are stopped.

Every job reads from one pipe, the lifeline, and only the launcher holds its other end. When the launcher ends, even by
`kill -9`, the pipe closes and the jobs stop. Jobs report their exit status on a second pipe.
"""

import os
import signal

from contract import RECIPE, Batch, LaunchError, stop_signals

LIFELINE = 9
SECONDS_TO_STOP = 10
# Naming the shell spares GNU parallel a search of the process table.
PARALLEL_VARIABLES = {"PARALLEL_HOME": ".", "PARALLEL_SHELL": "bash", "PERL_BADLANG": "0"}


def gnu_parallel() -> str | None:
    """Find GNU parallel. It is a script, which tells it from the compiled `parallel` of moreutils."""
    for directory in os.get_exec_path():
        path = os.path.join(directory, "parallel")
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with open(path, "rb") as program:
                return os.path.abspath(path) if program.read(2) == b"#!" else None
    return None


def job_line(start: str) -> str:
    """The shell command for job {}. Its echo fails once the launcher is gone, so that no more jobs start."""
    restore = 'cd "$EIGENVOX_JOB_DIR" && export TMPDIR="$EIGENVOX_JOB_TMPDIR"'
    return f"echo && {restore} && exec {start} <&{LIFELINE} {LIFELINE}<&-"


def single_command(batch: Batch, line: str) -> list[str]:
    return ["bash", "-c", line.replace("{}", str(batch.indices[0])).replace("{%}", "1")]


def parallel_command(program: str, slots: int, line: str, *options: str) -> list[str]:
    return [program, "--plain", "--will-cite", "--ungroup", "--tmpdir=.", f"--jobs={slots}", *options, line]


def _scratch_directory(batch: Batch) -> str:
    """GNU parallel's working directory. It caches its slow probe of the system's limits there."""
    cache = os.path.join(RECIPE, ".venv", "cache", "parallel")
    if os.access(os.path.join(RECIPE, ".venv"), os.W_OK):
        os.makedirs(cache, exist_ok=True)
    return cache if os.access(cache, os.W_OK) else batch.log_directory()


def _start(command: list[str], directory: str, variables: dict[str, str], descriptors: dict[int, int]) -> int:
    """Start `command` in its own session, so that Ctrl-C reaches the jobs only through the launcher."""
    if child := os.fork():
        return child
    try:
        os.setsid()
        os.chdir(directory)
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


def _kill_scheduler(scheduler: int) -> None:
    """End GNU parallel or xargs, and its helpers, but leave the wrappers time to close their logs."""
    os.kill(scheduler, signal.SIGKILL)
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.killpg(scheduler, signal.SIGTERM)
    except OSError:
        pass


def run_batch(batch: Batch, command: list[str], variables: dict[str, str], why_lost: str) -> dict[int, int]:
    """Feed the indices to `command`, a line each, and return the status of each job that reported one."""
    batch.clear_logs()
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
    (indices, feed), (reports, report), (lifeline, held) = os.pipe(), os.pipe(), os.pipe()
    os.write(feed, "".join(f"{index}\n" for index in batch.indices).encode())
    os.close(feed)
    variables = variables | batch.variables() | PARALLEL_VARIABLES
    variables["EIGENVOX_JOB_TMPDIR"] = os.environ.get("TMPDIR", "/tmp")
    child = _start(command, _scratch_directory(batch), variables, {0: indices, 1: report, LIFELINE: lifeline})
    for descriptor in (indices, report, lifeline):
        os.close(descriptor)
    stopped = False

    def give_up(*_: object) -> None:
        raise LaunchError("interrupted; some jobs did not confirm that they have stopped")

    def stop(*_: object) -> None:
        nonlocal stopped
        if not stopped:
            stopped = True
            os.close(held)
            if len(batch.indices) > 1:
                _kill_scheduler(child)
            signal.signal(signal.SIGALRM, give_up)
            signal.alarm(SECONDS_TO_STOP)

    for number in stop_signals():
        signal.signal(number, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stop_signals())
    with open(reports, "rb") as lines:
        codes = {int(words[1]): int(words[2]) for words in map(bytes.split, lines) if words[:1] == [b"ended"]}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
    os.waitpid(child, 0)
    if stopped:
        raise LaunchError("interrupted; all jobs have been stopped")
    for index in batch.indices:
        if index not in codes:
            batch.explain(index, why_lost)
    return codes
