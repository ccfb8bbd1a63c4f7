"""How many cores this process may use. steps/jobs/cores.py links here, because launchers run without the library."""

import os
import sys


def usable_cores() -> int:
    """The number of cores, within any limit that taskset or a scheduler has set."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
