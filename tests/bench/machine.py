"""Write the hardware, the versions and this core's float32 GEMM peak as JSON. Usage: machine.py OUT"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import scipy

SIDE, TRIES = 2048, 8


def gemm_gflops() -> float:
    left, right, product = np.random.default_rng(0).random((3, SIDE, SIDE), np.float32)
    seconds = []
    for _ in range(TRIES):
        start = time.process_time()
        np.matmul(left, right, out=product)
        seconds.append(time.process_time() - start)
    return 2 * SIDE**3 / min(seconds) / 1e9


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.machine()


def versions() -> dict[str, str]:
    blas = np.show_config("dicts")["Build Dependencies"]["blas"]
    found = {"Python": platform.python_version(), "NumPy": np.__version__, "SciPy": scipy.__version__}
    found[blas["name"]] = blas["version"]
    if shutil.which("git"):
        described = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True)
        found["eigenvox"] = described.stdout.strip() or "outside git"
    if shutil.which("copy-feats"):
        said = subprocess.run(["copy-feats", "ark:/dev/null", "ark:/dev/null"], capture_output=True, text=True)
        found["Kaldi"] = next(iter(re.findall(r"copy-feats\[(.*?)\]", said.stderr)), "of unknown version")
    return found


if __name__ == "__main__":
    machine = {
        "processor": processor(),
        "cores": os.cpu_count(),
        "memory_gib": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30,
        "system": platform.platform(),
        "load": os.getloadavg()[0],
        "gemm_gflops": gemm_gflops(),
        "versions": versions(),
    }
    Path(sys.argv[1]).write_text(json.dumps(machine))
