"""Scripts run without `. ./path.sh`, and print no traceback on Ctrl-C."""

import ast
import os
import shutil
import signal
import subprocess
import sys
import venv

import pytest

from eigenvox.service.scaffold import init
from grid import wait_until
from support import ROOT, default_signals, run

SCRIPT = """\
#!/usr/bin/env python3
import bootstrap

import os
import sys

import numpy

import eigenvox.errors

print(sys.argv[1:], sys.stdin.read(), os.getcwd(), "EIGENVOX_RESTARTED" in os.environ)
sys.exit(3)
"""


@pytest.fixture
def env(tmp_path):
    """A user's shell, whose python3 has no packages."""
    venv.create(tmp_path / "bare", symlinks=True)
    return {"PATH": f"{tmp_path}/bare/bin:{os.defpath}"}


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "my recipe's $HOME"
    for part in ("steps", "local", "locks"):
        shutil.copytree(ROOT / part, directory / part, symlinks=True)
    shutil.copy(ROOT / "path.sh", directory)
    (directory / ".venv").symlink_to(ROOT / ".venv")
    return directory


def write_script(path, text=SCRIPT):
    path.write_text(text)
    path.chmod(0o755)
    return path


def assert_runs(script, cwd, env):
    done = run(script, "two words", "", "-c", "$x", input="piped", cwd=cwd, env=env, check=False)
    assert (done.returncode, done.stdout) == (3, f"['two words', '', '-c', '$x'] piped {cwd} False\n"), done.stderr


@pytest.mark.parametrize("part", ["steps", "local"])
def test_a_script_of_a_checkout_runs_from_anywhere(checkout, env, tmp_path, part):
    script = write_script(checkout / part / "mine.py")
    with (checkout / "path.sh").open("a") as path_sh:
        path_sh.write("echo loading modules; read -r _ || true\n")
    assert_runs(script, tmp_path, env)
    assert_runs(f"./{part}/mine.py", checkout, env)
    (tmp_path / "link").symlink_to(script)
    assert_runs(tmp_path / "link", tmp_path, env)
    assert_runs(script, tmp_path, env | {"PYTHONPATH": str(checkout / "steps")})  # Another Python came first later.


@pytest.mark.parametrize("part", ["steps", "local"])
def test_a_script_of_a_new_recipe_directory_sets_up_its_environment(env, tmp_path, part):
    init(tmp_path / "recipe")
    script = write_script(tmp_path / "recipe" / part / "mine.py")
    assert_runs(script, tmp_path, env | {"PYTHONPATH": str(ROOT / "steps")})  # This stands for the installed library.
    assert (tmp_path / "recipe/.venv/bin/python3").exists()


def test_a_failed_set_up_is_shown(checkout, env, tmp_path):
    (checkout / ".venv").unlink()
    done = run(write_script(checkout / "steps/mine.py"), cwd=tmp_path, env=env | {"PYTHON": "false"}, check=False)
    assert done.returncode == 1 and "found no Python 3.14" in done.stderr


def test_a_script_restarts_at_most_once_and_not_at_all_under_path_sh(checkout, env, tmp_path):
    script = write_script(checkout / "local/mine.py", "#!/usr/bin/env python3\nprint(1, flush=True)\nimport bootstrap")
    assert run("bash", "-c", '. ./path.sh && "$0"', script, cwd=checkout, env=env).stdout == "1\n"
    (checkout / "path.sh").write_text("")
    assert run(script, cwd=tmp_path, env=env, timeout=60).stdout == "1\n1\n"


def test_a_program_that_imports_our_modules_is_left_alone(checkout, env, tmp_path):
    program = write_script(
        tmp_path / "program.py",
        f"import os, signal, sys\nsys.path.append({str(checkout / 'steps')!r})\n"
        "state = lambda: (signal.getsignal(signal.SIGINT), sys.excepthook, dict(os.environ))\n"
        "before = state()\nprint('started', flush=True)\nimport bootstrap, eigenvox\nprint(state() == before)",
    )
    assert run(sys.executable, program, cwd=tmp_path, env=env).stdout == "started\nTrue\n"


@pytest.mark.parametrize("handler", ["raise", "raise ImportError('as NumPy reports it') from None"])
def test_ctrl_c_during_imports_prints_nothing(checkout, env, handler):
    slow = f"import time\ntry:\n  open('importing', 'w')\n  time.sleep(60)\nexcept KeyboardInterrupt:\n  {handler}"
    (checkout / "steps/slow.py").write_text(slow)
    script = write_script(checkout / "steps/mine.py", "#!/usr/bin/env python3\nimport bootstrap\nimport slow")
    process = subprocess.Popen([script], cwd=checkout, env=env, stderr=subprocess.PIPE, preexec_fn=default_signals)
    wait_until((checkout / "importing").exists)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_the_bootstrap_suits_an_old_python():
    assert ast.parse((ROOT / "steps/bootstrap.py").read_text(), feature_version=(3, 6)).body
