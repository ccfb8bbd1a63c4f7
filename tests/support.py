"""Shared by all tests: the repository's paths, marks that skip, and running a script as a user would."""

import importlib.util
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public test files are not in ../shared")
needs_phone_loop = pytest.mark.skipif(
    not importlib.util.find_spec("pocketsphinx") and not os.environ.get("CI"),
    reason="needs PocketSphinx: run steps/setup_env.sh phones",
)


def needs(*programs):
    """Skip where a program is absent. CI installs them all, so there the test runs and fails."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)}")


def default_signals():
    """A `preexec_fn` for a process that a test will signal. Under nohup or `&`, it would inherit ignored signals."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


def run(script, *arguments, check=True, cwd=ROOT, **options):
    """Run a recipe script, given by its path from the repository's root, or a program on the PATH."""
    program = ROOT / script if (ROOT / script).is_file() else script
    done = subprocess.run([program, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def refusal(script, *arguments, **options):
    """Run a script that must fail, and return its error message."""
    done = run(script, *arguments, check=False, **options)
    assert done.returncode != 0, done.stdout + done.stderr
    return done.stderr
