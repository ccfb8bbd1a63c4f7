"""Scoring, evaluation and analysis."""

from collections.abc import Iterator
from pathlib import Path

import inputs
from measure import Bench, Command, Usage
from results import JOB_MIB, Result


def _score(bench: Bench, vectors: Path, *options: str) -> Usage:
    """The vectors are taken as they are for models and tests, which needs no back end."""
    tables = [f"--models=ark:{vectors}/models.ark", f"--tests=ark:{vectors}/tests.ark"]
    return bench.ours(["steps/score_trials.py", *tables, *options, vectors / "trials", bench.scratch / "scores"])


def _evaluate(bench: Bench, vectors: Path) -> Usage:
    out = bench.scratch
    return bench.ours(["steps/evaluate_scores.py", vectors / "trials", out / "scores", out / "report"])


def _amount(bench: Bench, models: int, tests: int) -> str:
    return f"{models:,} models x {tests:,} tests, {bench.scale.vector_dim} dimensions"


def plda(bench: Bench) -> Iterator[Result]:
    vectors, out = inputs.vectors(bench, *bench.scale.plda_trials), bench.scratch
    train, models, tests = (f"ark:{vectors}/{name}.ark" for name in ("train", "models", "tests"))
    with (vectors / "trials").open() as trials, (out / "pairs").open("w") as pairs:
        pairs.writelines(line.rpartition(" ")[0] + "\n" for line in trials)
    bench.once(["steps/train_backend.py", "--lda-dim=0", "--scorer=plda", train, vectors / "utt2spk", out / "b.npz"])
    bench.kaldi(["ivector-compute-plda", f"ark:{vectors}/spk2utt", train, out / "plda"])
    apply: Command = ["steps/apply_backend.py", out / "b.npz"]
    ours = bench.ours(
        [*apply, models, f"ark:{out}/m", f"--spk2utt={vectors}/model2utt"],
        [*apply, tests, f"ark:{out}/t"],
        ["steps/score_trials.py", f"--models=ark:{out}/m", f"--tests=ark:{out}/t", out / "pairs", out / "scores"],
    )
    peer = bench.kaldi(["ivector-plda-scoring", out / "plda", models, tests, out / "pairs", out / "kaldi"])
    yield Result("PLDA scoring, text to text", _amount(bench, *bench.scale.plda_trials), ours, peer, target=5)


def score_norm(bench: Bench) -> Iterator[Result]:
    vectors, amount = (inputs.vectors(bench, *bench.scale.plda_trials), _amount(bench, *bench.scale.plda_trials))
    cohort = [f"--cohort-{side}=ark:{vectors}/cohort.ark" for side in ("models", "tests")]
    note = f"a cohort of 200; plain scoring takes {_score(bench, vectors).cpu:.2f} s"
    for norm in ("zt", "as"):
        ours = _score(bench, vectors, f"--score-norm={norm}", *cohort)
        yield Result(f"scoring with {norm.upper()}-norm", amount, ours, note=note)


def report(bench: Bench) -> Iterator[Result]:
    vectors = inputs.vectors(bench, *bench.scale.plda_trials)
    _score(bench, vectors)
    yield Result("report with its bootstrap", _amount(bench, *bench.scale.plda_trials), _evaluate(bench, vectors))


def kcca(bench: Bench) -> Iterator[Result]:
    vectors = inputs.vectors(bench, *bench.scale.plda_trials)
    tables = {"fa": "train", "ppca": "train2", "hybrid": "train3"}
    kinds = [f"{kind}=ark:{vectors}/{table}.ark" for kind, table in tables.items()]
    ours = bench.ours(["steps/analyse_ivectors.py", vectors / "utt2spk", *kinds, bench.scratch / "analysis.json"])
    yield Result("CCA and KCCA analysis", f"three kinds of vector, {bench.scale.vector_dim} dimensions", ours)


def many_trials(bench: Bench) -> Iterator[Result]:
    vectors, amount = (inputs.vectors(bench, *bench.scale.many_trials), _amount(bench, *bench.scale.many_trials))
    yield Result("scoring many trials", amount, _score(bench, vectors), most_mib=2 * JOB_MIB)
    yield Result("evaluating many trials", amount, _evaluate(bench, vectors), most_mib=2 * JOB_MIB)


def sparse(bench: Bench) -> Iterator[Result]:
    count = bench.scale.sparse_models
    vectors, amount = (inputs.vectors(bench, count, count, sparse=True), f"{count:,} models and tests, ten trials each")
    note = f"the whole score matrix would take {4 * count**2 / 2**20:,.0f} MiB"
    yield Result("scoring a sparse list", amount, _score(bench, vectors), most_mib=JOB_MIB, note=note)
    yield Result("evaluating a sparse list", amount, _evaluate(bench, vectors), most_mib=2 * JOB_MIB)
