"""Whose an output is: a step's, a person's or another experiment's. Only a step's is ever deleted."""

import shutil
import time
from itertools import count
from pathlib import Path

from eigenvox import log
from eigenvox.recipe.step import stamps
from eigenvox.recipe.step.stamps import RUN_FILE, STAMP, Stamp
from eigenvox.store.manifest import EARLIER_MODELS, MANIFEST


def is_alias(path: Path) -> bool:
    """Whether this is a second name for the directory beside it, as when enroll/ and test/ hold the same audio."""
    return path.is_symlink() and len(path.readlink().parts) == 1


def is_shared(path: Path) -> bool:
    """Whether this links into another experiment, as --share does. A link to a roomier disk is written through."""
    if not path.is_symlink() or is_alias(path):
        return False
    return (path.resolve().parent.parent / RUN_FILE).exists() or not path.exists()


def remove_outputs(directory: Path, keep_pieces: bool = False) -> None:
    """Delete what a step made. Its stamp stays, and so does any file that was edited or added since."""
    if not (stamp := Stamp(directory)):
        return
    edited = stamp.edited_outputs()
    names = stamp["outputs"] if "outputs" in stamp else [name for name in stamp["makes"] if not name.startswith("..")]
    for path in stamps.matching(directory, names):
        if path.is_file() and path not in edited:
            path.unlink()
    for folder in [directory / "log", *([] if keep_pieces else directory.glob("split*-*"))]:
        shutil.rmtree(folder, ignore_errors=True)


def set_aside(path: Path) -> str:
    names = (path.with_name(f"{path.name}.kept{number}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    stamps.follow_move(kept)
    return f"{path.name} had to be made again. The version that was edited or made by hand is now {kept}."


def retire_model(model: Path) -> list[str]:
    """Enrolments may depend on a model, so it is kept under the time at which it was published. Gives a notice."""
    if model.is_dir() and not model.is_symlink() and not any(model.iterdir()):
        model.rmdir()
    if not model.exists():
        return []
    published = (model / MANIFEST if (model / MANIFEST).exists() else model).stat().st_mtime
    kept = model.parent / EARLIER_MODELS / time.strftime("%Y-%m-%d_%H.%M.%S", time.localtime(published))
    kept.parent.mkdir(exist_ok=True)
    while kept.exists():
        kept = kept.with_name(f"{kept.name}+")
    return [f"The model that was in {model} is now {model.rename(kept)}. Its enrolments work there."]


def replace_by_link(path: Path, target: str) -> None:
    if path.is_symlink():
        path.unlink()
    elif path.exists():
        if Stamp(path).is_untouched():
            remove_outputs(path)
        if all(left.name == STAMP for left in path.glob("*")):
            shutil.rmtree(path)
        else:
            log.info(set_aside(path))
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(target)
