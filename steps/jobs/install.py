"""The slow half of steps/setup_env.sh: install, ahead of any job, the parts that its arguments name.

.venv/locks/PART.txt lists what is known to be installed whole, so a killed set-up goes on where it stopped.
"""

import fcntl
import importlib.metadata
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VENV = Path(".venv").absolute()
PYTHON = VENV / "bin" / "python3"
DONE = VENV / "locks"
SCRATCH = VENV / "cache" / "tmp"
WHEELS = ".venv/cache/tmp/wheels"
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check", "--retries=2"]
GET_VENV = "On Debian or Ubuntu: apt install python3-venv"
OFFLINE = "If this machine has no network, see 'Without a network' in docs/grid.md."
RUN_COMMAND = "import sys; sys.argv[0] = 'eigenvox'; from eigenvox.command import main; sys.exit(main())"


def say(message: str) -> None:
    print(f"setup_env.sh: {message}", file=sys.stderr, flush=True)


def succeeds(*command: str | Path) -> bool:
    """The child inherits our lock, so that no second set-up starts beside one that outlived us."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    variables |= {"TMPDIR": str(SCRATCH), "PIP_CACHE_DIR": str(VENV / "cache" / "pip"), "PIP_USER": "0"}
    return subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, close_fds=False).returncode == 0


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(exist_ok=True)
    partial = SCRATCH / path.name
    partial.write_bytes(os.fsencode(text))
    partial.chmod(mode)
    partial.replace(path)


def read(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.exists() else ""


def write_script(name: str, line: str) -> None:
    write(VENV / "bin" / name, f'#!/bin/sh\n{line} "$@"\n', 0o755)


def create_venv() -> None:
    if not (importlib.util.find_spec("venv") and importlib.util.find_spec("ensurepip")):
        sys.exit(f"setup_env.sh: {sys.executable} lacks the venv module. {GET_VENV}")
    import venv

    for leftover in [DONE, *VENV.glob("lib/*/site-packages/pip"), *VENV.glob("lib/*/site-packages/pip-*")]:
        shutil.rmtree(leftover, ignore_errors=True)
    for leftover in VENV.glob("bin/python*"):
        leftover.unlink()
    venv.create(VENV, symlinks=True)
    if not succeeds(PYTHON, "-m", "ensurepip", "--default-pip"):
        sys.exit(f"setup_env.sh: could not put pip in .venv. {GET_VENV}")
    write_script("eigenvox", f'exec "${{0%/*}}/python3" -P -c {shlex.quote(RUN_COMMAND)}')
    DONE.mkdir()


def fetch_wheels(pins: list[str]) -> bool:
    """Through a link with a plain name, since setuptools cannot build under a path that holds $ or braces."""
    with tempfile.TemporaryDirectory() as directory:
        link = Path(directory, "venv")
        link.symlink_to(VENV)
        return succeeds(link / "bin" / "python3", *PIP, "wheel", "--no-deps", f"--wheel-dir={WHEELS}", *pins)


def install_locked(part: str) -> None:
    lock, done = read(Path("locks", f"{part}.txt").resolve(strict=True)), DONE / f"{part}.txt"
    if lock == read(done):
        return
    known = (read(done) + "\n" + read(DONE / "recipe.txt")).splitlines()
    pins = [line for line in lock.splitlines() if line.strip() and not line.startswith("#")]
    if missing := [pin for pin in pins if pin not in known]:
        say(f"installing locks/{part}.txt into .venv")
        if not fetch_wheels(missing):
            sys.exit(f"setup_env.sh: pip could not get the packages; its reason is above. {OFFLINE}")
        write(done, "\n".join(["# unfinished", *(pin for pin in pins if pin in known)]))
        for record in VENV.glob("lib/*/site-packages/*.dist-info"):
            if not (record / "RECORD").exists():  # pip was killed in this package, and cannot remove it
                shutil.rmtree(record)
        options = ["--no-deps", "--force-reinstall", "--no-index", f"--find-links={WHEELS}"]
        if not succeeds(PYTHON, *PIP, "install", *options, *missing):
            sys.exit("setup_env.sh: pip could not install the packages; its reason is above.")
    write(done, lock)


def install_beside_library(part: str) -> None:
    """In a recipe made by `eigenvox init`, .venv only points to the environment that holds the library."""
    if part == "recipe":
        write_script("python3", f"exec {shlex.quote(sys.executable)}")
        write_script("eigenvox", f"exec {shlex.quote(sys.executable)} -P -c {shlex.quote(RUN_COMMAND)}")
    elif part == "phones" and not importlib.util.find_spec("pocketsphinx"):
        requirements = [line.partition(";") for line in importlib.metadata.requires("eigenvox") or []]
        command = [sys.executable, *PIP, "install", *(name for name, _, marker in requirements if part in marker)]
        say(f"installing the phone loop into {sys.prefix}")
        if not succeeds(*command):
            sys.exit(f"setup_env.sh: the phone loop needs the package pocketsphinx. Install it in {sys.prefix}.")
    write(DONE / f"{part}.txt", "")


def main(parts: list[str]) -> None:
    VENV.mkdir(exist_ok=True)
    with open(VENV / "setup.lock", "w") as lock:
        os.set_inheritable(lock.fileno(), True)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another set-up to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError:
            say("this file system has no locks: run only one set-up at a time")
        shutil.rmtree(SCRATCH, ignore_errors=True)  # a killed set-up may have left half a wheel
        SCRATCH.mkdir(parents=True, exist_ok=True)
        is_installed = Path(".installed-python").exists()
        if not is_installed and not (DONE.is_dir() and PYTHON.exists()):
            create_venv()
        for part in parts:
            (install_beside_library if is_installed else install_locked)(part)
        shutil.rmtree(SCRATCH, ignore_errors=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.exit(f"setup_env.sh: {error}")
    except KeyboardInterrupt:
        sys.exit("setup_env.sh: interrupted; run it again to go on")
