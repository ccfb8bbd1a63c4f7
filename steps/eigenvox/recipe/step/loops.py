"""The shapes of a step's work: one job, mapping a table, and training by EM."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from eigenvox.recipe.step.workspace import Split, Workspace
from eigenvox.sizes import Cost
from eigenvox.store.files import copy_file
from eigenvox.store.manifest import MODEL
from eigenvox.tables.text import write_table

INPUTS_ARE_GONE = (
    "# This job's inputs were deleted when training finished. To train again, delete final.npz and run the "
    "`command` in stamp.json, or run.sh.\n"
)

Command = Sequence[Any]


def one_job(command: Command, cost: Cost) -> Callable[[Workspace], None]:
    """The work of a step that runs one command, whose last argument is the file that it writes last."""
    return lambda work: work.run(command, command[-1], cost)


def fill_table(work: Workspace, split: Split, name: str, command: Command) -> None:
    """Run a program whose last argument is a wspecifier, and gather its pieces in <name>.scp."""
    work.run([*command, split.archive(name)], split.path(f"{name}.scp"), split)
    write_table(work / f"{name}.scp", split.merged(f"{name}.scp"))


def train(
    work: Workspace,
    split: Split,
    start: Command | Path,
    accumulate: Callable[[Path], Command],
    iterations: int,
    start_cost: Cost | None = None,
) -> None:
    """Accumulate, sum and update, from a model or a program that makes one. Goes on from the last model there is."""
    final, alone, share = work / MODEL, split.cost, 1 / (iterations + 1)
    models = [*(work.scratch / f"{iteration}.npz" for iteration in range(iterations)), final]
    reached = max((iteration for iteration, model in enumerate(models) if model.exists()), default=0)
    if not isinstance(start, Path):
        work.run([*start, models[0]], models[reached], start_cost or alone, "init", (reached + 1) * share, final)
    elif not reached:
        copy_file(start, models[0])
    for iteration in range(reached + 1, iterations + 1):
        old, new, name = models[iteration - 1], models[iteration], f"acc{iteration}"
        work.run([*accumulate(old), split.path(name)], split.path(name), split, name, share, final)
        work.run(["update_model.py", old, *split.paths(name), new], new, alone, f"update{iteration}", 0, final)
        for used in (old, *split.paths(name)):
            used.unlink(missing_ok=True)
    for left in (*models[:-1], *split.directory.glob("acc*")):  # by a run that was killed just then
        left.unlink(missing_ok=True)
    for path in (work / "log").glob("*.log"):
        with path.open("a") as stream:
            stream.write(INPUTS_ARE_GONE)


def train_subspace(
    work: Workspace, stats: Mapping[str, str], start: Command | Path, iterations: int, cost: Cost
) -> None:
    split = work.split(dict.fromkeys(stats, 1), cost)
    table = f"scp:{split.table('stats.scp', stats)}"
    train(work, split, start, lambda model: ["acc_subspace.py", model, table], iterations)
