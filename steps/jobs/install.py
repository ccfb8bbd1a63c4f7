"""The slow half of steps/setup_env.sh: install the parts that the arguments name.

.venv/locks/PART.txt lists the packages that are completely installed, so a killed set-up resumes where it stopped.
"""

import fcntl
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

VENV = Path(".venv").absolute()
PYTHON = VENV / "bin" / "python3"
DONE = VENV / "locks"
SCRATCH = VENV / "cache" / "tmp"
WHEELS = ".venv/cache/tmp/wheels"
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check", "--retries=2"]
GET_VENV = "On Debian or Ubuntu: apt install python3-venv"
SOURCE_ONLY = ("python-speech-features", "pocketsphinx")  # Only the second needs a compiler.
EXTRAS = {  # the requirement for each module, as in pyproject.toml
    "network": {"huggingface_hub": "huggingface-hub>=2.9", "onnxruntime": "onnxruntime>=1.32"},
    "phones": {"pocketsphinx": "pocketsphinx>=5.1"},
}
SYSTEM = " ".join([f"Python {platform.python_version()} on", platform.machine(), *platform.libc_ver()]).strip()
RUN_COMMAND = "import sys; sys.argv[0] = 'eigenvox'; from eigenvox.service.command import main; sys.exit(main())"


def say(message: str) -> None:
    print(f"setup_env.sh: {message}", file=sys.stderr, flush=True)


def execute(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Run a command and pass on its messages. It inherits our lock, so the lock holds even if we are killed."""
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
    variables |= {"TMPDIR": str(SCRATCH), "PIP_CACHE_DIR": str(VENV / "cache" / "pip"), "PIP_USER": "0"}
    done = subprocess.run(command, env=variables, capture_output=True, errors="replace", close_fds=False)
    sys.stderr.write(done.stderr)
    return done


def is_offline(messages: str) -> bool:
    return bool(re.search(r"connect|proxy", messages, re.IGNORECASE))


def missing_wheel(messages: str) -> str:
    """The requirement that has no wheel, if any. pip reports a missing network in the same words."""
    found = re.search(r"No matching distribution found for ([^\s;]+)", messages)
    return found[1] if found and not is_offline(messages) else ""


def diagnose(messages: str, requirements: Iterable[str]) -> str:
    """The cause of a failure, from pip's messages."""
    if requirement := missing_wheel(messages):
        return f"pip found no wheel of {requirement} for {SYSTEM}. See 'Supported systems' in docs/grid.md."
    if is_offline(messages):
        return "pip could not reach the package index. With no network, see 'Without a network' in docs/grid.md."
    if any(requirement.startswith("pocketsphinx") for requirement in requirements):
        return "pip could not build PocketSphinx, which needs a C compiler. Or give train/phones.ctm, and do without."
    return "pip could not get the packages; its reason is above."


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


def has_usable_venv() -> bool:
    """An earlier release may have made one with a Python that is now too old."""
    is_too_old = "import sys; sys.exit(sys.version_info < (3, 14))"
    return DONE.is_dir() and PYTHON.exists() and not execute(PYTHON, "-c", is_too_old).returncode


def create_venv() -> None:
    if not (importlib.util.find_spec("venv") and importlib.util.find_spec("ensurepip")):
        sys.exit(f"setup_env.sh: {sys.executable} lacks the venv module. {GET_VENV}")
    import venv

    for leftover in [DONE, *VENV.glob("lib/*/site-packages/pip"), *VENV.glob("lib/*/site-packages/pip-*")]:
        shutil.rmtree(leftover, ignore_errors=True)
    for leftover in VENV.glob("bin/python*"):
        leftover.unlink()
    venv.create(VENV, symlinks=True)
    if execute(PYTHON, "-m", "ensurepip", "--default-pip").returncode:
        sys.exit(f"setup_env.sh: could not put pip in .venv. {GET_VENV}")
    DONE.mkdir()


def fetch_wheels(pins: list[str]) -> None:
    """Collect the wheels. pip runs through a link, since setuptools cannot build under a path with $ or braces."""
    # The others are named one by one, so that a wheel of SOURCE_ONLY that the user has built is accepted too.
    names = [pin.partition("==")[0] for pin in pins]
    options = ["--no-deps", *(f"--only-binary={name}" for name in names if name not in SOURCE_ONLY)]
    with tempfile.TemporaryDirectory() as directory:
        link = Path(directory, "venv")
        link.symlink_to(VENV)
        done = execute(link / "bin/python3", *PIP, "wheel", *options, f"--wheel-dir={WHEELS}", *pins)
    if done.returncode:
        sys.exit(f"setup_env.sh: {diagnose(done.stderr, pins)}")


def install_locked(part: str) -> None:
    lock, done = read(Path("locks", f"{part}.txt").resolve(strict=True)), DONE / f"{part}.txt"
    if lock == read(done):
        return
    write_script("eigenvox", f'exec "${{0%/*}}/python3" -P -c {shlex.quote(RUN_COMMAND)}')
    known = (read(done) + "\n" + read(DONE / "recipe.txt")).splitlines()
    pins = [line for line in lock.splitlines() if line.strip() and not line.startswith("#")]
    if missing := [pin for pin in pins if pin not in known]:
        say(f"installing locks/{part}.txt into .venv")
        fetch_wheels(missing)
        write(done, "\n".join(["# unfinished", *(pin for pin in pins if pin in known)]))
        for record in VENV.glob("lib/*/site-packages/*.dist-info"):
            if not (record / "RECORD").exists():  # pip was killed in this package, and cannot remove it
                shutil.rmtree(record)
        options = ["--no-deps", "--force-reinstall", "--no-index", f"--find-links={WHEELS}"]
        if execute(PYTHON, *PIP, "install", *options, *missing).returncode:
            sys.exit("setup_env.sh: pip could not install the packages; its reason is above.")
    write(done, lock)


def install_beside_library(part: str) -> None:
    """In a recipe made by `eigenvox init`, .venv only points to the environment that holds the library."""
    if part == "recipe":
        write_script("python3", f"exec {shlex.quote(sys.executable)}")
        write_script("eigenvox", f"exec {shlex.quote(sys.executable)} -P -c {shlex.quote(RUN_COMMAND)}")
    elif part in EXTRAS and not has_modules(*EXTRAS[part]):
        say(f"installing {' and '.join(EXTRAS[part].values())} into {sys.prefix}")
        done = execute(sys.executable, *PIP, "install", "--prefer-binary", *EXTRAS[part].values())
        if done.returncode:
            sys.exit(f"setup_env.sh: {diagnose(done.stderr, EXTRAS[part])}")
    write(DONE / f"{part}.txt", "")


def has_modules(*names: str) -> bool:
    look = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
    return execute(PYTHON, "-c", look, *names).returncode == 0


def main(arguments: list[str]) -> None:
    parts = ["recipe", "test", "network", "phones"] if "all" in arguments else ["recipe", *arguments]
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
        if not is_installed and not has_usable_venv():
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
        sys.exit("setup_env.sh: interrupted; run it again to continue")
