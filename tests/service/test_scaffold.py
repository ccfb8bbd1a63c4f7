"""`eigenvox init`, installed as users install it."""

import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from eigenvox.errors import EigenvoxError
from eigenvox.service.scaffold import PARTS, init
from support import ROOT, needs, run

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture
def source(tmp_path):
    """The working tree's files, away from the checkout."""
    directory = tmp_path / "source"
    directory.mkdir()
    for name in [*PARTS, "pyproject.toml", "README.md", "LICENSE"]:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, directory / name, symlinks=True)
        else:
            shutil.copy(ROOT / name, directory / name)
    return directory


def wheel_from_sdist(source):
    run(sys.executable, "-m", "hatchling", "build", "--target", "sdist", cwd=source)
    run(*PIP, "wheel", "--no-index", "--no-deps", "--no-build-isolation", *source.glob("dist/*"), cwd=source)
    return next(source.glob("*.whl"))


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel_from_sdist, pytest.param(git_url, marks=needs("git"))])
def test_an_installed_package_lays_out_a_working_recipe(source, tmp_path, package):
    installed, recipe = tmp_path / "installed", tmp_path / "my recipe's $HOME"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    venv.create(installed, symlinks=True)
    [packages] = installed.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # spares installing NumPy again
    install = ["install", "--no-index", "--no-build-isolation", package(source)]
    run(installed / "bin/python3", *PIP[1:], *install, cwd=tmp_path, env=env)

    run(installed / "bin/eigenvox", "init", recipe, cwd=tmp_path, env=env)
    script = recipe / "local/mine.py"
    script.write_text("import bootstrap, numpy, eigenvox; print(eigenvox.__file__)")
    assert Path(run(sys._base_executable, script, cwd=tmp_path, env=env).stdout.strip()).is_relative_to(packages)
    where = "steps/setup_env.sh all && . ./path.sh && python3 -c 'import eigenvox; print(eigenvox.__file__)'"
    assert Path(run("bash", "-c", where, cwd=recipe, env=env).stdout.strip()).is_relative_to(packages)
    run(recipe / "run.sh", "--config", "conf/tiny.conf", cwd=recipe, env=env)
    assert list(recipe.glob("exp/**/scores/final"))
    assert not (recipe / ".venv/lib").exists()


def test_init_keeps_executable_bits_and_overwrites_nothing(tmp_path):
    init(tmp_path)
    for script in [*tmp_path.glob("*.sh"), *tmp_path.glob("steps/**/*.*"), *tmp_path.glob("local/*.*")]:
        assert os.access(script, os.X_OK) == os.access(ROOT / script.relative_to(tmp_path), os.X_OK), script
    assert os.access(tmp_path / "steps/jobs/run.py", os.X_OK)
    assert not (tmp_path / "steps/eigenvox").exists()

    (tmp_path / "cmd.sh").write_text("mine")
    with pytest.raises(EigenvoxError, match=r"cmd\.sh"):
        init(tmp_path)
    assert (tmp_path / "cmd.sh").read_text() == "mine"
