"""What every directory-level step does around its own work: skip, resume, protect hand edits, and stamp.

Such a step's `main` only describes its work, as a `Task`. The same task runs from the command line and from run.sh.
"""

import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from pathlib import Path
from typing import Any

import eigenvox
from eigenvox import cli, log
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.step import logs, stamps
from eigenvox.recipe.step.launcher import AS_JOB, STEPS, Job, Launcher
from eigenvox.recipe.step.ownership import is_shared, remove_outputs, replace_by_link, set_aside
from eigenvox.recipe.step.stamps import STAMP, Stamp, state
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.store.files import digest, file_digest, write_json

_follow_move_once = cache(stamps.follow_move)


@dataclass
class Task:
    directory: Path
    reads: Sequence[Path | None]
    makes: Sequence[str]  # names or patterns, from the directory; the first is the main output
    settings: Mapping[str, Any]
    build: Callable[[Workspace], None]
    jobs: JobSettings = field(default_factory=JobSettings)
    may_read: Sequence[Path] = ()  # inputs that need not exist
    reuses_pieces: bool = False  # When only inputs have changed, `build` picks from its earlier jobs' outputs.
    is_intact: Callable[[], bool] = lambda: True  # for an output that is never accepted once it has been changed

    # Whoever runs the task fills these in.
    step: str = ""
    folder: Path = STEPS  # of its script
    command: str = ""
    planned: dict[str, Any] | None = None  # what the experiment's plan says of the directory; None by hand
    redo_other_code: bool = True
    redo_cleaned: bool = True

    @cached_property
    def inputs(self) -> dict[str, str | None]:
        paths = [path for path in self.reads if path]
        folders = {path.parent for path in paths}
        for directory in {self.directory, *folders}:
            _follow_move_once(directory)
        if missing := [path for path in paths if not path.exists()]:
            raise EigenvoxError(f"{self.directory} is made from {missing[0]}, which does not exist")
        if (self.directory / STAMP).exists() and any(map(self.directory.samefile, folders)):
            raise EigenvoxError(f"{self.directory} is an input, and is never written to: name another output")
        return {stamps.name_of(path, self.directory): state(path) for path in [*paths, *self.may_read]}

    @cached_property
    def request(self) -> str:
        """Equal for two tasks that would make the same output, wherever their files lie."""
        return digest([self.step, self.settings, self.makes, list(self.inputs.values())])

    def is_done(self) -> bool:
        """Whether the directory holds what this task would make, or what a person has put in its place."""
        stamp = Stamp(self.directory)
        if self._matches(stamp):
            return self._is_there(stamp) and self.is_intact()
        # What was made by hand stands until its own inputs change, or the conf's settings for it do.
        if self.planned and stamp.get("by_hand"):
            return not stamp.why_stale(self.planned["options"]) and self.is_intact()
        return False

    def settle(self, share: Path | None = None) -> bool:
        """Make do without working, if that is possible, and say whether it was. `share` is another experiment."""
        stamp = Stamp(self.directory)
        if self.planned and not stamp and self._is_inside and (self.directory / self.makes[0]).exists():
            # The user has put an output here, from wherever.
            self._stamp(self._opening() | {"by_hand": True, "command": "", "request": ""})
            stamp = Stamp(self.directory)
        if not self.is_done():
            return bool(share and self._link_into(share))
        now = {"planned": self.planned or stamp["planned"]}
        now |= {"inputs": self.inputs} if stamp["request"] == self.request else {}
        if stamp | now != stamp and not is_shared(self.directory):
            stamp.save(now)
        return True

    def perform(self, work: Workspace) -> None:
        """Goes on from the last finished job, if an earlier attempt at the same request stopped part of the way."""
        stamp, opening, started = Stamp(self.directory), self._opening(), time.time()
        if "first_states" in stamp and self._matches(stamp):  # What was made from it still holds.
            opening["first_states"] = stamp["first_states"]
            if stamp["code"] != opening["code"]:
                work.notices.append("It was cleaned, and made again by code that has changed since it was first made.")
        if "outputs" in stamp or (stamp.get("request"), stamp.get("code")) != (self.request, code(self.folder)):
            opening["notices"] = self._make_room()
            write_json(self.directory / STAMP, opening)
        else:
            opening["notices"] = stamp["notices"]
        self.build(work)
        work.tidy()
        job_logs = sorted((self.directory / "log").glob("*.log"))
        said = [
            *opening["notices"],
            *work.notices,
            *(line for path in job_logs for line in logs.marked(path, log.NOTICE)),
        ]
        history = {"usage": logs.usage(job_logs), "training": logs.training(self.directory / "log")}
        self._stamp(opening | history | {"notices": said, "period": [started, time.time()]})

    def workspace(self) -> Workspace:
        return Workspace(self.directory, Launcher(self.jobs), self.request)

    @property
    def _is_inside(self) -> bool:
        """Some steps publish their outputs elsewhere in the experiment, and keep only their record in the directory."""
        return not any(name.startswith("..") for name in self.makes)

    def _matches(self, stamp: Stamp) -> bool:
        if stamp.get("request") != self.request:
            return False
        return stamp["code"] == code(self.folder) or not self.redo_other_code or bool(stamp.edited_outputs())

    def _is_there(self, stamp: Stamp) -> bool:
        return stamp.is_readable() if self.redo_cleaned else stamp.is_whole()

    def _link_into(self, share: Path) -> bool:
        if not self._is_inside or (self.directory.is_symlink() and not is_shared(self.directory)):
            return False
        for other in sorted((share / self.directory.parent.name).glob("*")):
            stamp = Stamp(other)
            if self._matches(stamp) and self._is_there(stamp) and stamp.is_untouched():
                replace_by_link(self.directory, os.path.relpath(other.resolve(), self.directory.parent.resolve()))
                return True
        return False

    def _opening(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "command": self.command,
            "settings": json.loads(json.dumps(self.settings, default=str)),
            "code": code(self.folder),
            "inputs": self.inputs,
            "request": self.request,
            "makes": self.makes,
            "by_hand": not self.planned,
            "planned": self.planned or Stamp(self.directory).get("planned"),
            "place": str(self.directory.resolve()),
        }

    def _stamp(self, stamp: dict[str, Any]) -> None:
        paths = stamps.matching(self.directory, self.makes)
        outputs = {stamps.name_of(path, self.directory): state(path, self.directory) for path in paths}
        write_json(self.directory / STAMP, stamp | {"outputs": outputs, "times": stamps.archive_times(self.directory)})

    def _make_room(self) -> list[str]:
        """Delete what a step made here, and move aside what a person did. Gives a notice of each move."""
        directory, stamp = self.directory, Stamp(self.directory)
        if is_shared(directory):
            directory.unlink()
            return []
        if not stamp and directory.exists() and (not directory.is_dir() or any(directory.glob("[!.]*"))):
            raise EigenvoxError(f"{directory} holds files that no step made: move them away, or name a new directory")
        if not self.planned and stamp.get("step", self.step) not in (self.step, ""):
            raise EigenvoxError(f"{directory} is the output of {stamp['step']}: name a new directory, last")
        by_hand = self.planned and stamp.get("by_hand") and "outputs" in stamp
        if self._is_inside and (by_hand or stamp.edited_outputs()):
            notice = set_aside(directory.resolve())
            directory.resolve().mkdir()
            return [notice]
        same_method = (stamp.get("settings"), stamp.get("code")) == (self._opening()["settings"], code(self.folder))
        remove_outputs(directory, keep_pieces=self.reuses_pieces and same_method and stamp["request"] != self.request)
        foreign = stamps.matching(directory, [name for name in self.makes if "*" not in name])
        return [set_aside(path) for path in foreign if path.is_file()]


def table_in(path: Path, name: str) -> Path:
    """An input may be named by its directory, or by the file itself."""
    return path if path.is_file() or path.suffix == Path(name).suffix != "" else path / name


@cache
def code(folder: Path) -> str:
    """A digest of the library, of steps/ and of the scripts in `folder`."""
    scripts = [*Path(eigenvox.__file__).parent.rglob("*.py"), *STEPS.glob("*.py"), *folder.glob("*.py")]
    return digest(sorted(set(map(file_digest, {script.resolve() for script in scripts if script.is_file()}))))


def run_step(main: Callable[..., Task], job: Job | None = None) -> None:
    """Run a step from the command line. `job` is the function that it launches, if that is no program of its own."""
    if job and sys.argv[1:2] == [AS_JOB]:
        return cli.run(job, sys.argv[2:])

    @wraps(main)
    def by_hand(*arguments: Any, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its jobs are stopped too
        task = main(*arguments, **options)
        task.step, task.folder, task.command = Path(sys.argv[0]).name, Path(sys.argv[0]).parent, shlex.join(sys.argv)
        if task.settle():
            log.info(f"{task.directory} is up to date. Delete it to have it made again.")
        elif cleaned := [
            path for path in task.reads if path and path.suffix == ".scp" and Stamp(path.parent).is_cleaned
        ]:
            raise EigenvoxError(
                f"the archives of {cleaned[0]} were cleaned away. "
                "To get them back: ./run.sh --exp EXP --stage 1 --keep-temporary true"
            )
        else:
            task.perform(task.workspace())
        for notice in Stamp(task.directory).notices(of_origin=False):
            log.info(notice)

    cli.run(by_hand)
