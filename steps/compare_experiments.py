#!/usr/bin/env python3
"""Compare experiments on one trial list, and write RESULTS.md, results.json and report.html.

EXP stands for EXP/scores/final, and EXP:SYSTEM for EXP/scores/SYSTEM. A file of `model test score` lines from
any other tool can be given too. Each is compared with the first, with a paired 95% interval on the difference
in EER. Every EXP/trials must hold the same trials.
"""

import bootstrap

import filecmp
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.evaluation.comparison import comparison, comparison_table, differences
from eigenvox.evaluation.document import plain
from eigenvox.evaluation.outputs import require_own_outputs, write_report
from eigenvox.evaluation.results import Evaluation
from eigenvox.options import suggestion
from eigenvox.tables.text import read_table
from eigenvox.tables.trials import Trials, read_scores, read_trials, rows_of


def main(
    *words: Annotated[str, "two or more of EXP, EXP:SYSTEM or a score file, then the output directory"],
    trials: Annotated[Path | None, "the trial list to compare on, in place of EXP/trials"] = None,
    utt2spk: Annotated[Path | None, "lines of `test speaker` or `model speaker`, which say who is who"] = None,
) -> None:
    *names, out_dir = words
    if len(set(names)) < 2 or Path(out_dir).is_file() or (_locate(out_dir)[0] / "scores").is_dir():
        raise EigenvoxError("give two or more different experiments, then an output directory that is not one")
    require_own_outputs(Path(out_dir))
    experiments = {name: _locate(name) for name in names if not Path(name).is_file()}
    score_files = {name: _score_file(*experiments[name]) if name in experiments else Path(name) for name in names}
    lists = [trials] if trials else [directory / "trials" for directory, _ in experiments.values()]
    if not lists:
        raise EigenvoxError("score files alone do not say which trials are targets: give --trials FILE")
    first, *others = lists
    trial_list = read_trials(first)
    for other in others:
        if not filecmp.cmp(first, other, shallow=False) and not _same(trial_list, read_trials(other)):
            raise EigenvoxError(f"{first} and {other} are different trial lists: score both on the same one")
    evaluation = Evaluation(trial_list, {}, read_table(utt2spk) if utt2spk else None)
    totals = evaluation.totals()
    if not (evaluation.speakers and totals["targets"] and totals["nontargets"]):
        raise EigenvoxError(f"{first} needs trials labelled target and nontarget to compare error rates")
    if evaluation.speakers.table_contradicts_trials:
        raise EigenvoxError(f"{utt2spk} gives one speaker to both sides of a non-target trial: mend it or leave it out")

    systems = {name: evaluation.measure(read_scores(path, trial_list)) for name, path in score_files.items()}
    results = {"baseline": names[0], **totals, "systems": differences(systems)}
    write_report(Path(out_dir), comparison(systems, totals["speakers"]), results)
    print(plain(comparison_table(systems)))


def _locate(word: str) -> tuple[Path, str]:
    """The directory and the system. A directory's own name may hold a colon."""
    directory, colon, system = word.rpartition(":")
    return (Path(directory), system) if colon and not Path(word).is_dir() else (Path(word), "final")


def _score_file(directory: Path, system: str) -> Path:
    path = directory / "scores" / system
    if not directory.is_dir():
        raise EigenvoxError(f"{directory} is neither an experiment nor a score file")
    if not path.is_file():
        known = [other.name for other in path.parent.glob("*")]
        raise EigenvoxError(f"there is no {path}{suggestion(system, known) or ': run the experiment first'}")
    return path


def _same(one: Trials, other: Trials) -> bool:
    """Whether two lists hold the same trials with the same labels, in any order."""
    rows = rows_of(one, other)
    if len(one) != len(other) or (rows < 0).any():
        return False
    return other.is_target is not None and np.array_equal(other.is_target[rows], np.asarray(one.is_target))


if __name__ == "__main__":
    run(main)
