"""Lay out a recipe directory that uses the installed library."""

import os
import sys
from pathlib import Path

from eigenvox.errors import EigenvoxError, listing

PARTS = ["run.sh", "cmd.sh", "path.sh", "conf", "docs", "local", "steps"]
INSTALLED_PYTHON = ".installed-python"  # steps/setup_env.sh reads it
LIBRARY = Path(__file__).resolve().parents[1]


def _template_files() -> dict[Path, bytes]:
    """Read the recipe's files from the wheel's copy, or from the checkout that holds this file."""
    template = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent.parent
    paths = [path for part in PARTS for path in [template / part, *(template / part).rglob("*")]]
    names = [path.relative_to(template) for path in paths if path.is_file()]
    return {
        name: (template / name).read_bytes()
        for name in names
        if "__pycache__" not in name.parts and not name.is_relative_to("steps/eigenvox")
    }


def init(directory: Path) -> None:
    """Write the recipe's scripts and confs into `directory`, which may exist but must hold none of them."""
    if taken := [part for part in [*PARTS, INSTALLED_PYTHON, ".venv"] if os.path.lexists(directory / part)]:
        raise EigenvoxError(
            f"{directory} already contains these parts of a recipe. Name a new directory.{listing(taken)}"
        )
    files = _template_files() | {Path(INSTALLED_PYTHON): os.fsencode(sys.executable) + b"\n"}
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o777 if content.startswith(b"#!") else 0o666)
        path.write_bytes(content)
