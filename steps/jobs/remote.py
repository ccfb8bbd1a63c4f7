"""What the launchers for other hosts share: the command to send, and patience with NFS."""

import os
import time
from collections.abc import Callable, Iterable

from contract import WRAPPER, Batch, positive, quote

NFS_SECONDS = 60
ENDED = b"# Ended (code "


def remote_command(batch: Batch) -> str:
    """The shell command that runs a job, given job.sh's arguments after it."""
    assignments = [quote(f"{name}={value}") for name, value in batch.variables().items()]
    return " ".join(["exec env", *assignments, "bash", quote(WRAPPER)])


def take_patience(batch: Batch) -> int:
    return positive([str(NFS_SECONDS), *batch.take("--nfs-wait")][-1], "--nfs-wait")


def logged_code(log: str) -> int | None:
    """The status in a log's last line, if that line has reached this host."""
    try:
        with open(log, "rb") as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - 200))
            last = stream.read().rstrip().rpartition(b"\n")[2]
        return int(last.removeprefix(ENDED).partition(b")")[0]) if last.startswith(ENDED) else None
    except (OSError, ValueError):
        return None


def await_logs(
    batch: Batch, indices: Iterable[int], patience: int, pause: Callable[[float], None] = time.sleep
) -> dict[int, int | None]:
    """The status that each log closes with. A log that stays open is closed with an explanation."""
    deadline = time.monotonic() + patience
    codes: dict[int, int | None] = {}
    for index in indices:
        log = batch.log_of(index)
        while (code := logged_code(log)) is None and time.monotonic() < deadline:
            os.listdir(os.path.dirname(log) or ".")  # makes NFS look again
            pause(0.2)
        if code is None:
            batch.explain(
                index,
                f"the job is over, but the end of its log did not appear within {patience} s. Either it was "
                "killed, its host does not share this directory, or NFS needs a longer --nfs-wait.",
            )
        codes[index] = code
    return codes
