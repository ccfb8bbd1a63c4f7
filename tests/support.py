"""What tests share: where things are, and how to run a script as a user would."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public test files are not in ../shared")


def needs(*programs):
    """Skip where a program is absent. CI installs them all, so there the test runs and fails."""
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing) and not os.environ.get("CI"), reason=f"needs {', '.join(missing)}")


def run(script, *arguments, check=True, cwd=ROOT, **options):
    """Run a script of the recipe, named from its root, or a program on the PATH."""
    program = ROOT / script if (ROOT / script).is_file() else script
    done = subprocess.run([program, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def refusal(script, *arguments, **options):
    """The message of a script that must fail."""
    done = run(script, *arguments, check=False, **options)
    assert done.returncode != 0, done.stdout + done.stderr
    return done.stderr
