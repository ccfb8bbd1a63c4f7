import shutil
import subprocess
from contextlib import ExitStack

import pytest

import grid
from support import ROOT, default_signals

AWKWARD = 'it\'s a "$HOME" {} {%} `x` %j é'


class Launcher:
    """A launcher, called from a copy of the recipe whose path is awkward."""

    def __init__(self, recipe, cmd, env):
        self.recipe, self.words, self.env = recipe, cmd.split(), env

    def start(self, *arguments, **variables):
        return subprocess.Popen(
            [*self.words, *map(str, arguments)],
            cwd=self.recipe,
            env=self.env | variables,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=default_signals,
        )

    def finish(self, process):
        message = process.communicate(timeout=120)[1]
        assert "Traceback" not in message, message
        return process.returncode, message

    def __call__(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables))

    def read(self, name):
        path = self.recipe / name
        return path.read_text() if path.exists() else ""

    def output(self, log):
        return [line for line in self.read(log).splitlines() if not line.startswith("#")]


@pytest.fixture
def recipe(tmp_path):
    """The launchers and the set-up scripts, without a .venv."""
    directory = tmp_path / AWKWARD
    shutil.copytree(ROOT / "steps/jobs", directory / "steps/jobs")
    for name in ("path.sh", "cmd.sh", "steps/setup_env.sh"):
        shutil.copy(ROOT / name, directory / name)
    return directory


@pytest.fixture(scope="session")
def grids():
    """Start each kind of grid when it is first asked for."""
    started = {}
    with ExitStack() as stack:
        yield (lambda kind: started.get(kind) or started.setdefault(kind, stack.enter_context(getattr(grid, kind)())))


@pytest.fixture
def launcher_of(recipe, grids):
    for name in (".venv", "locks"):
        (recipe / name).symlink_to(ROOT / name)
    return lambda kind: Launcher(recipe, *grids(kind))


@pytest.fixture(
    params=[
        pytest.param("local", marks=grid.needs("parallel")),
        "xargs",
        pytest.param("ssh", marks=grid.needs_ssh),
        pytest.param("slurm", marks=grid.needs_slurm),
    ]
)
def launcher(request, launcher_of):
    return launcher_of(request.param)
