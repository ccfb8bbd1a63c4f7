"""The process behind `stage` and `each` in run.sh.

It lives for the whole run, so that Python, NumPy and the plan are loaded once rather than for each of hundreds of
step calls. steps/stages.sh sends it each line through a pipe, and waits for the answer.
"""

import gc
import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path

from eigenvox.cli import messages
from eigenvox.errors import EigenvoxError
from eigenvox.options import flags, suggestion
from eigenvox.recipe.driver import lines, scheduler
from eigenvox.recipe.driver.bundles import bundled
from eigenvox.recipe.driver.claim import REPORTS
from eigenvox.recipe.driver.cleaning import clean
from eigenvox.recipe.driver.experiment import Experiment
from eigenvox.recipe.planning.outputs import OUTPUT_KINDS, PLAN, STAGE_TITLES, Output
from eigenvox.recipe.step import logs
from eigenvox.recipe.step.ownership import remove_outputs, retire_model
from eigenvox.recipe.step.stamps import Stamp
from eigenvox.recipe.step.task import Task
from eigenvox.settings import JobSettings, values_of

REQUESTS, REPLIES = 8, 9  # descriptors
SLOW_IMPORTS = (
    "scipy.linalg",
    "scipy.sparse",
    "scipy.fft",
    "numpy.random",
    "numpy.fft",
    "scipy.special",
    "python_speech_features",
    "soundfile",
    "eigenvox.audio.reading",
)


class Driver:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.run, self.exp = experiment, experiment.run, experiment.exp
        self.common = {"exp": self.exp, "scratch": self.exp / ".scratch"}
        defaults = vars(JobSettings())
        self.job_options = flags(
            {name: value for name, value in values_of(self.run, JobSettings).items() if value != defaults[name]}
        )
        self.made: set[Path] = set()
        self.previewed: set[Output] = set()
        self.said: set[str] = set()
        self.current: int | None = None  # the stage that is running
        self.started, self.has_worked, self.has_estimated = 0.0, False, False

    def stage(self, word: str) -> bool:
        """Whether to run this stage."""
        if not word.isdecimal():
            raise EigenvoxError(f"expected `stage N` with a whole number, found `stage {word}`")
        number = int(word)
        if not (self.run.stage or 0) <= number <= self.run.stop_stage:
            return False
        if self.current is None:
            self.experiment.require_stages_before(min(number, len(STAGE_TITLES)))
        self.end_stage()
        self.current, self.started, self.has_worked = number, time.monotonic(), False
        self.say(f"Stage {number}: {STAGE_TITLES[number]}" if number < len(STAGE_TITLES) else f"Stage {number}")
        if number and not self.has_estimated:
            self.has_estimated = True
            self.tell([self.experiment.estimate(), *self.experiment.notices(self.experiment.plan)])
            self.tell([] if self.run.dry_run else self.experiment.remember())
        return True

    def each(self, kind: str = "", *words: str) -> None:
        if kind not in OUTPUT_KINDS:
            kinds = ", ".join(OUTPUT_KINDS) + suggestion(kind, OUTPUT_KINDS)
            raise EigenvoxError(f"expected `each KIND COMMAND...`, where KIND is one of {kinds}")
        if not words or words[0] == lines.OPTIONS:
            raise EigenvoxError(f"`each {kind}` needs a program to run, before any of its arguments")
        waiting = self.experiment.outputs(kind)
        while waiting:  # A few outputs are made from others of their kind.
            ready = [output for output in waiting if not any(needed in waiting for needed in output.needs)]
            waiting = [output for output in waiting if output not in ready]
            if self.run.dry_run and kind != "checked":  # The plan depends on what the checks find.
                self.preview(ready, words)
            else:
                self.make(ready, words)

    def task_for(self, output: Output, words: Sequence[str], command: list[str]) -> Task | None:
        task = lines.step_task(command) or lines.program_task(words, command, output, self.common, self.made)
        if task:
            task.command, task.planned = shlex.join(command), output.planned | {"line": list(words)}
            task.redo_other_code = self.run.stage is not None
            task.redo_cleaned = task.redo_other_code and not self.is_temporary(output)
        return task

    def preview(self, outputs: list[Output], words: Sequence[str]) -> None:
        """Print the commands that would run, supposing that each of them changes its output."""
        for output in outputs:
            command = lines.expand(words, output, self.common, self.job_options)
            if self.previewed.isdisjoint([output, *output.needs]) and not output.unwritten_lists:
                task = self.task_for(output, words, command)
                if task and task.is_done():
                    continue
            self.restore(output.needs)
            self.previewed.add(output)
            self.say(f"  {shlex.join(command)}")

    def make(self, outputs: list[Output], words: Sequence[str]) -> None:
        tasks = {}
        for output in outputs:
            self.require_lines_for(output.needs)
            command = lines.expand(words, output, self.common, self.job_options)
            if task := self.task_for(output, words, command):
                tasks[task.directory] = task, output
            else:
                self.restore([output, *output.needs])
                self.record(shlex.join(command))
                lines.run_program(command)
        self.made |= tasks.keys()
        self.perform([(task, output) for task, output in tasks.values() if not task.settle(self.run.share)])
        for directory, (_, output) in tasks.items():
            if not output.for_calibration:
                self.tell(Stamp(directory).notices(), f"{os.path.relpath(directory, self.exp)}: ")

    def is_temporary(self, output: Output) -> bool:
        return output.for_calibration and not self.run.keep_temporary

    def restore(self, outputs: Iterable[Output]) -> None:
        """Make again those that were cleaned, each by the line that made it, which may lie in a stage left out."""
        by_line: dict[tuple[str, ...], list[Output]] = {}
        for output in dict.fromkeys(outputs):
            if (stamp := Stamp(output.directory)).is_cleaned and output not in self.previewed:
                by_line.setdefault(tuple(stamp.plan["line"]), []).append(output)
        for words, cleaned in by_line.items():
            self.restore(needed for output in cleaned for needed in output.needs)
            due = []
            for output in (output for output in cleaned if Stamp(output.directory).is_cleaned):
                command = lines.expand(words, output, self.common, self.job_options)
                if self.run.dry_run:
                    self.tell([shlex.join(command)])
                elif task := self.task_for(output, words, command):
                    task.redo_other_code = False
                    due.append((task, output))
            self.perform(due)

    def require_lines_for(self, outputs: list[Output]) -> None:
        """What an earlier run left must not stand in for a line that is gone, or whose output is mistyped."""
        for output in outputs:
            is_passed_over = output.stage >= (self.run.stage or 0) and output.directory not in self.made
            if is_passed_over and Stamp(output.directory).is_untouched():
                raise EigenvoxError(
                    f"no line has made @{output.kind}, and {output.directory} is left from an earlier run. "
                    f"End an `each {output.kind}` line in @{output.kind}, or delete that directory."
                )

    def perform(self, tasks: list[tuple[Task, Output]]) -> None:
        if not tasks:
            return
        self.restore(needed for _, output in tasks for needed in output.needs)
        self.has_worked = True
        _import_before_forking()
        for task, _ in tasks:
            self.record(task.command)
        launcher, due = self.experiment.launcher, [(task, output.cost) for task, output in tasks]
        step = Path(shlex.split(tasks[0][0].command)[0]).name
        if not launcher.local and not self.run.nj:
            due = bundled(due, self.exp / PLAN / "bundles", self.run)
        try:
            scheduler.perform(due, launcher, REQUESTS, lambda done: self.say(f"  {step}: {done}"), self.experiment.lock)
        finally:
            shutil.rmtree(self.common["scratch"], ignore_errors=True)
            if _has_other_scores(self.exp, "report"):
                remove_outputs(self.exp / "analysis/report")

    def end_stage(self) -> None:
        if self.current is not None and not self.run.dry_run:
            self.say(
                f"  done in {scheduler.clock(time.monotonic() - self.started)}" if self.has_worked else "  up to date"
            )

    def end(self) -> None:
        if self.run.dry_run:
            return
        self.end_stage()
        if (self.current or 0) >= OUTPUT_KINDS["calibration"][0]:
            temporary = filter(self.is_temporary, self.experiment.plan.outputs.values())
            clean(self.exp, [output.directory for output in temporary])
        model = self.exp / "model"  # It stays in service while the run lasts, since stage 7 may find it unchanged.
        is_in_use = self.run.model and self.run.model.resolve() == model.resolve()
        if _has_other_scores(self.exp, "model") and not is_in_use:
            self.tell(retire_model(model))
        if (report := self.exp / "analysis/report") in self.made:
            made = ", ".join(str(self.exp / name) for name in (*REPORTS, "model") if (self.exp / name).exists())
            self.say(
                "\n".join(
                    ["", logs.output(report / "log/evaluate_scores.log"), "", *self.experiment.notes, f"See {made}"]
                )
            )

    def tell(self, notices: Sequence[str] | Iterator[str], prefix: str = "") -> None:
        """Each notice once, though several systems may give it."""
        for notice in filter(None, notices):
            if notice not in self.said:
                self.said.add(notice)
                self.say(f"  {prefix}{notice}")

    def say(self, message: str) -> None:
        print(message, flush=True)
        if not self.run.dry_run:
            self.record(message)

    def record(self, message: str) -> None:
        with (self.exp / "run.log").open("a", encoding="utf-8", errors="backslashreplace") as log:
            print(time.strftime("%F %T"), message, file=log)


def serve(script: str, options: Sequence[str]) -> None:
    gc.set_threshold(100_000)  # The plan is many small objects that all stay alive, so collecting is wasted time.
    driver = Driver(Experiment(script, options))
    os.write(REPLIES, os.fsencode(driver.exp) + b"\0")
    for request, *words in _requests():
        answer = b"yes\0"
        if request == "stage":
            answer = answer if driver.stage(" ".join(words)) else b"no\0"
        elif request == "each":
            driver.each(*words)
        elif request == "environment":
            os.environ.update(word.partition("=")[::2] for word in words)
        else:
            driver.end()
        os.write(REPLIES, answer)


def _has_other_scores(exp: Path, name: str) -> bool:
    """Whether the report or the model was made for other scores than those beside it."""
    changed = Stamp(exp / "analysis" / name).changed_inputs()
    return any(path.parent == (exp / "scores").resolve() for path in changed)


def _requests() -> Iterator[list[str]]:
    """Each is its number of words and then the words, all ended by NUL."""
    waiting = b""
    while received := os.read(REQUESTS, 2**16):
        waiting += received
        *words, _ = waiting.split(b"\0")
        if words and len(words) > int(words[0]):
            waiting = b""
            yield list(map(os.fsdecode, words[1:]))


@cache
def _import_before_forking() -> None:
    for name in SLOW_IMPORTS:
        import_module(name)


if __name__ == "__main__":
    with messages("run.sh"):
        serve(sys.argv[1], sys.argv[2:])
