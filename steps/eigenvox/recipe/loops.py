"""The two fan-outs that every stage is made of: mapping a table, and training by EM."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from eigenvox import sizes
from eigenvox.io.files import copy_file
from eigenvox.io.manifest import MODEL
from eigenvox.io.text import write_table
from eigenvox.recipe.workspace import Split, Workspace, flags
from eigenvox.settings import UbmSettings, UbmTrainingSettings, values_of
from eigenvox.sizes import Cost

UBM_READ_FRAMES = 20  # the first UBM's sample is drawn from at most about this many times its size

Command = Sequence[Any]


def fill_table(work: Workspace, split: Split, name: str, command: Command, **how: float) -> None:
    """Run a step whose last argument is a wspecifier, and gather its pieces in <name>.scp."""
    work.run(Path(command[0]).stem, [*command, split.archive(name)], split.path(f"{name}.scp"), split, **how)
    write_table(work / f"{name}.scp", split.merged(f"{name}.scp"))


def map_table(
    work: Workspace, source: Mapping[str, str], weights: Mapping[str, float], name: str, command: Command
) -> None:
    """The same for a step that ends in an rspecifier and a wspecifier. `weights` chooses the keys."""
    split = work.split({key: weight for key, weight in weights.items() if key in source})
    fill_table(work, split, name, [*command, f"scp:{split.table('input.scp', source)}"])


def train(
    work: Workspace, split: Split, start: Command | Path, accumulate: Callable[[Path], Command], iterations: int
) -> None:
    """Accumulate, sum and update, from a model or a step that makes one. Goes on from the last model that exists."""
    models = [*(work / f"{iteration}.npz" for iteration in range(iterations)), work / MODEL]
    reached = max((iteration for iteration, model in enumerate(models) if model.exists()), default=0)
    if not isinstance(start, Path):
        work.run("init", [*start, models[0]], models[reached], share=(reached + 1) / (iterations + 1))
    elif not reached:
        copy_file(start, models[0])
    for iteration in range(reached + 1, iterations + 1):
        old, new, name = models[iteration - 1], models[iteration], f"acc{iteration}"
        work.run(name, [*accumulate(old), split.path(name)], split.path(name), split, 1 / (iterations + 1))
        work.run(f"update{iteration}", ["update_model.py", old, *split.paths(name), new], new, share=0)
        for used in (old, *split.paths(name)):
            used.unlink(missing_ok=True)
    for left in (*models[:-1], *split.directory.glob("acc*")):  # by a run that was killed just then
        left.unlink(missing_ok=True)


def train_subspace(work: Workspace, stats: Mapping[str, str], start: Command | Path, iterations: int) -> None:
    split = work.split(dict.fromkeys(stats, 1))
    table = f"scp:{split.table('stats.scp', stats)}"
    train(work, split, start, lambda model: ["acc_subspace.py", model, table], iterations)


def train_ubm(
    work: Workspace, feats: Mapping[str, str], frames: Mapping[str, float], settings: UbmTrainingSettings, dim: int
) -> None:
    """`frames` chooses the utterances."""
    total = sum(frames.values())
    keys = list(frames)[:: max(1, int(total / (settings.num_gauss * settings.ubm_init_frames * UBM_READ_FRAMES)))]
    write_table(work / "sample.scp", {key: feats[key] for key in keys})
    start = ["init_ubm.py", *flags(values_of(settings, UbmSettings)), f"scp:{work / 'sample.scp'}"]

    # Frames a tenth of a second apart say little about each other; past that, whole utterances are left out.
    stride = max(1, round(total / (settings.num_gauss * settings.ubm_frames)))
    subsample = min(stride, 10)
    used = {key: frames[key] for key in list(frames)[:: stride // subsample]}
    split = work.split(used, ubm_iteration(settings, dim, total))
    table = f"scp:{split.table('feats.scp', feats)}"
    train(work, split, start, lambda ubm: ["acc_ubm.py", f"--subsample={subsample}", ubm, table], settings.ubm_iters)


def ubm_iteration(settings: UbmTrainingSettings, dim: int, frames: float) -> Cost:
    used = min(frames, settings.num_gauss * settings.ubm_frames)
    return sizes.posteriors(sizes.Shape(settings.num_gauss, dim), used / sizes.FRAMES_A_SECOND)
