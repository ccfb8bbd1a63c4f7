"""Write a report's three files, but never over a file of the same name that something else made."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.document import MARKDOWN_END, Document, markdown
from eigenvox.evaluation.page import BRAND, html
from eigenvox.store.files import write_json, write_text


def _is_results(content: bytes) -> bool:
    try:
        results = json.loads(content)
    except ValueError:
        return False
    return isinstance(results, dict) and results.keys() >= {"systems", "trials", "targets", "nontargets", "speakers"}


IS_OURS: dict[str, Callable[[bytes], bool]] = {
    "RESULTS.md": lambda content: content.endswith(MARKDOWN_END.encode()),
    "report.html": lambda content: BRAND.encode() in content,
    "results.json": _is_results,
}


def require_own_outputs(directory: Path) -> None:
    for name, is_ours in IS_OURS.items():
        path = directory / name
        if path.exists() and not (path.is_file() and is_ours(path.read_bytes())):
            raise EigenvoxError(f"{path} is not as eigenvox wrote it, so it is kept: move it, or write elsewhere")


def write_report(directory: Path, document: Document, results: dict[str, Any]) -> None:
    require_own_outputs(directory)
    write_text(directory / "RESULTS.md", markdown(document))
    write_text(directory / "report.html", html(document))
    write_json(directory / "results.json", results)
