"""A line of run.sh, `each KIND COMMAND...`, turned into a task for each output of that kind."""

import ast
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from runpy import run_path

from eigenvox import cli
from eigenvox.errors import EigenvoxError
from eigenvox.options import flags, suggestion
from eigenvox.recipe.planning.outputs import Output
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.launcher import STEPS
from eigenvox.recipe.step.stamps import Stamp
from eigenvox.recipe.step.task import Task
from eigenvox.recipe.step.workspace import JobFailed, Workspace

PLACEHOLDER = re.compile(r"(?<![^=:,])@(\w+)([^,:]*)")  # a name, and whatever continues its path
OPTIONS = "@options"


def expand(words: Sequence[str], output: Output, common: Mapping[str, Path], job_options: list[str]) -> list[str]:
    """A word is repeated where its @name stands for several paths, and left out where it stands for none."""
    expanded: list[str] = []
    for word in words:
        if word == OPTIONS:
            expanded += [
                *flags({name: value for name, value in output.options.items() if name[0] != "#"}),
                *job_options,
            ]
            continue
        versions, pieces = [""], PLACEHOLDER.split(word)
        for text, name, rest in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
            paths = _paths(name, output, common)
            versions = [f"{start}{text}{label}{_as_word(path)}{rest}" for start in versions for label, path in paths]
        expanded += [version + pieces[-1] for version in versions]
        if not expanded:
            raise EigenvoxError(f"`each {output.kind}` needs a program to run, and {word} stands for nothing")
    return expanded


def step_task(command: list[str]) -> Task | None:
    """The task of a directory-level step, or None for any other program."""
    main = _step_main(command[0])
    if not main:
        return None
    task = cli.call(main, command[1:], Path(command[0]).name)
    task.step, task.folder = Path(command[0]).name, Path(command[0]).parent
    return task


def program_task(
    words: Sequence[str], command: list[str], output: Output, common: Mapping[str, Path], made: Collection[Path]
) -> Task | None:
    """Treat any other program as a step if its last word names a directory of its own: @KIND, or @KIND-something.

    It reads the files and directories that its line names, and its code is that of local/.
    """
    *earlier, last = (
        [Path(f"{path}{rest}") for name, rest in PLACEHOLDER.findall(word) for _, path in _paths(name, output, common)]
        for word in words
        if word != OPTIONS
    )
    enclosing = [last[0], *last[0].parents] if last else []
    directory = next((path for path in enclosing if path.parent == output.directory.parent), None)
    named = [path for paths in earlier for path in paths]
    if not directory or directory in made or any(path.is_relative_to(directory) for path in named):
        return None
    spelt = [Path(text) for word in words if os.path.exists(text := word.partition("=")[2] or word)]  # noqa: PTH110
    # A word such as `.` or `/` is no input.
    spelt = [path for path in spelt if not directory.resolve().is_relative_to(path.resolve())]
    reads, settings = [*(file for path in named for file in _files(path)), *spelt], {"line": words, **output.options}
    return Task(directory, reads, ["*"], settings, partial(_run_logged, command), folder=STEPS.parent / "local")


def run_program(command: list[str], log: int | None = None) -> None:
    try:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False).returncode
    except OSError as error:
        raise JobFailed(f"cannot run {command[0]}: {error.strerror}") from None
    if status:
        raise JobFailed(f"this command ended with status {status}: {shlex.join(command)}")


def _run_logged(command: list[str], work: Workspace) -> None:
    run_program(command)
    work.notices.append(f"It was made by a line of your own in run.sh: {shlex.join(command)}")


@cache
def _step_main(program: str) -> Callable[..., Task] | None:
    """A step is marked by `def main(...) -> Task`. Loading any other script to find that out could run it."""
    path = Path(program)
    try:
        body = ast.parse(path.read_bytes()).body if path.suffix == ".py" else []
    except OSError, SyntaxError, ValueError:  # Running it shows the fault.
        return None
    marks = [node.returns for node in body if isinstance(node, ast.FunctionDef) and node.name == "main"]
    is_step = any(mark and ast.unparse(mark) == Task.__name__ for mark in marks)
    return run_path(program, run_name=path.stem)["main"] if is_step else None


def _paths(name: str, output: Output, common: Mapping[str, Path]) -> list[tuple[str, Path]]:
    if name in common:
        return [("", common[name])]
    known = [output.kind, *output.inputs]
    if name not in known:
        names = ", ".join(f"@{other}" for other in [*known, *common])
        raise EigenvoxError(f"`each {output.kind}` has no @{name}{suggestion(name, known) or '.'} It has {names}.")
    return output.paths(name)


def _as_word(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = Stamp(path).get("outputs")
    return [stamps.locate(path, name) for name in names] if names else sorted(path.iterdir())
