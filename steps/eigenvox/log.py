"""What a step writes to its log. The recipe reads the marked lines back, whichever launcher ran the job."""

import resource
import sys
import time
from collections.abc import Iterable, Iterator

IN_JOB = "EIGENVOX_JOB"
NOTICE = "NOTICE: "
OBJECTIVE = "OBJECTIVE: "
PROGRESS = "PROGRESS: "
RESOURCES = "RESOURCES: "
PROGRESS_SECONDS = 5


def info(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def notice(message: str) -> None:
    """Something that also belongs in the results, such as a size that the data could not support."""
    info(NOTICE + message)


def objective(value: float) -> None:
    """The objective of the model that went into an EM iteration."""
    info(f"{OBJECTIVE}{value:.8g}")


def progress[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Pass items on, and now and then log how many are done."""
    due = time.monotonic() + PROGRESS_SECONDS
    for done, item in enumerate(items):
        if time.monotonic() > due:
            info(f"{PROGRESS}{done} done")
            due = time.monotonic() + PROGRESS_SECONDS
        yield item


def cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def resources(since: float = 0) -> None:
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    info(f"{RESOURCES}{cpu_seconds() - since:.3f} CPU seconds, {peak_bytes / 2**20:.0f} MiB peak")
