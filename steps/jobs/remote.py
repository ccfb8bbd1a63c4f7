"""Shared by the SSH and Slurm launchers: the command to send to a host, and waiting for logs over NFS."""

import os
import time
from collections.abc import Callable, Iterable

from contract import WRAPPER, Batch, positive, quote

NFS_SECONDS = 60
LONGEST_LOG_CHECK_SECONDS = 2
ENDED = b"# Ended (code "


def remote_command(batch: Batch) -> str:
    """The shell command that runs a job on another host. The caller appends job.sh's arguments."""
    assignments = [quote(f"{name}={value}") for name, value in batch.variables().items()]
    return " ".join(["exec env", *assignments, "bash", quote(WRAPPER)])


def take_nfs_wait(batch: Batch) -> int:
    return positive([str(NFS_SECONDS), *batch.take("--nfs-wait")][-1], "--nfs-wait")


def logged_code(log: str) -> int | None:
    """The exit status in a log's last line, or None if this host does not see that line yet."""
    try:
        with open(log, "rb") as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - 200))
            last = stream.read().rstrip().rpartition(b"\n")[2]
        return int(last.removeprefix(ENDED).partition(b")")[0]) if last.startswith(ENDED) else None
    except (OSError, ValueError):
        return None


def refresh_directory(log: str) -> None:
    """List the log's directory, which makes an NFS client notice new files in it."""
    os.listdir(os.path.dirname(log) or ".")


class LogWatcher:
    """Follows a batch through its logs, which costs the scheduler nothing."""

    def __init__(self, batch: Batch) -> None:
        self._logs = [batch.log_of(index) for index in batch.indices]
        self._succeeded: set[str] = set()
        self._milestones: set[str] = set()
        self._started = time.monotonic()

    def await_news(self, seconds: float, pause: Callable[[float], None]) -> bool:
        """Wait at most `seconds` for a first failure or for the last log to close. Return whether either came."""
        deadline = time.monotonic() + seconds
        while (now := time.monotonic()) < deadline:
            pause(min(max(0.05, (now - self._started) / 50), LONGEST_LOG_CHECK_SECONDS, deadline - now))
            before, self._milestones = self._milestones, self._read_milestones()
            if self._milestones - before:
                return True
        return False

    def _read_milestones(self) -> set[str]:
        """Read up to the first open log. Failed logs are read again each time, since their jobs may be requeued."""
        reached: set[str] = set()
        for log in self._logs:
            code = 0 if log in self._succeeded else logged_code(log)
            if code is None:
                refresh_directory(log)
                return reached
            if code:
                reached.add("a job failed")
            else:
                self._succeeded.add(log)
        return reached | {"all logs closed"}


def await_logs(
    batch: Batch, indices: Iterable[int], nfs_wait: int, pause: Callable[[float], None] = time.sleep
) -> dict[int, int | None]:
    """Return the exit status in each finished job's log. A log that stays open is closed with an explanation."""
    deadline = time.monotonic() + nfs_wait
    codes: dict[int, int | None] = {}
    for index in indices:
        log = batch.log_of(index)
        while (code := logged_code(log)) is None and time.monotonic() < deadline:
            refresh_directory(log)
            pause(0.2)
        if code is None:
            batch.explain(
                index,
                f"the job is over, but the end of its log did not appear within {nfs_wait} s. Either it was "
                "killed, its host does not share this directory, or NFS needs a longer --nfs-wait.",
            )
        codes[index] = code
    return codes
