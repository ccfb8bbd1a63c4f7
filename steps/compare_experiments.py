#!/usr/bin/env python3
"""Compare experiments on one trial list, and write RESULTS.md, results.json and report.html.

EXP stands for EXP/scores/final, and EXP:SYSTEM for EXP/scores/SYSTEM. Each is compared with the first, with a
paired 95% interval on the difference in EER. Every EXP/trials must hold the same trials.
"""

import filecmp
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.comparison import comparison, comparison_table, differences
from eigenvox.evaluation.document import plain
from eigenvox.evaluation.page import write_report
from eigenvox.evaluation.results import ALL, Evaluation
from eigenvox.io.trials import Trials, read_scores, read_trials, rows_of
from eigenvox.options import suggestion


def main(*words: Annotated[str, "two or more of EXP[:SYSTEM], then the output directory"]) -> None:
    *names, out_dir = words
    if len(set(names)) < 2 or (_locate(out_dir)[0] / "scores").is_dir():
        raise EigenvoxError("give two or more different experiments, then an output directory that is not one")
    score_files = {name: _score_file(*_locate(name)) for name in names}
    first, *others = (_locate(name)[0] / "trials" for name in names)
    trials = read_trials(first)
    for other in others:
        if not filecmp.cmp(first, other, shallow=False) and not _same(trials, read_trials(other)):
            raise EigenvoxError(f"{first} and {other} are different trial lists: score both on the same one")
    evaluation = Evaluation(trials, {})
    counts = evaluation.counts(ALL)
    if evaluation.bootstrap is None or not (counts["targets"] and counts["nontargets"]):
        raise EigenvoxError(f"{first} needs trials labelled target and nontarget to compare error rates")

    systems = {name: evaluation.measure(read_scores(path, trials)) for name, path in score_files.items()}
    speakers = evaluation.bootstrap.speakers
    results = {"baseline": names[0], **counts, "speakers": speakers, "systems": differences(systems)}
    write_report(Path(out_dir), comparison(systems, speakers), results)
    print(plain(comparison_table(systems)))


def _locate(word: str) -> tuple[Path, str]:
    """The directory and the system. A directory's own name may hold a colon."""
    directory, colon, system = word.rpartition(":")
    return (Path(directory), system) if colon and not Path(word).is_dir() else (Path(word), "final")


def _score_file(directory: Path, system: str) -> Path:
    path = directory / "scores" / system
    if not path.is_file():
        known = [other.name for other in path.parent.glob("*")]
        raise EigenvoxError(f"there is no {path}{suggestion(system, known) or ': run the experiment first'}")
    return path


def _same(one: Trials, other: Trials) -> bool:
    """The same trials with the same labels, in any order."""
    rows = rows_of(one, other)
    if len(one) != len(other) or (rows < 0).any():
        return False
    return other.is_target is not None and np.array_equal(other.is_target[rows], np.asarray(one.is_target))


if __name__ == "__main__":
    run(main)
