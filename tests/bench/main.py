"""Time each step as a user would run it, beside its peer on the same input, with one thread each.

Kaldi's programs are taken from the PATH. Writes results.md and results.json in the work directory, with dated
copies under history/ and each row's commands under log/. Remove inputs/ there to have the inputs made again.
"""

import argparse
import json
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import rows_audio
import rows_jfa
import rows_models
import rows_recipe
import rows_scores
import rows_service
from measure import HERE, ROOT, Bench, FailedError, SkippedError
from results import COLUMNS, Result, markdown
from scales import SCALES

ROWS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "audio-fa": partial(rows_recipe.with_dictionary, kind="fa"),
    "audio-ppca": partial(rows_recipe.with_dictionary, kind="ppca"),
    "audio-default": rows_recipe.default_conf,
    "small-runs": rows_recipe.small_runs,
    "many-hours": rows_recipe.many_hours,
    "service": rows_service.service,
    "network": rows_service.network,
    "mfcc": rows_audio.mfcc,
    "ubm": rows_models.ubm,
    "stats": rows_models.stats,
    "fa": rows_models.fa,
    "ppca": rows_models.ppca,
    "ivectors": rows_models.ivectors,
    "plda": rows_scores.plda,
    "jfa-train": rows_jfa.training,
    "jfa-score": rows_jfa.scoring,
    "front-end": rows_audio.front_end,
    "phone-stats": rows_audio.phone_stats,
    "score-norm": rows_scores.score_norm,
    "kcca": rows_scores.kcca,
    "report": rows_scores.report,
    "lengths": rows_audio.lengths,
    "two-jobs": rows_recipe.two_jobs,
    "growth": rows_models.growth,
    "stage0": rows_recipe.stage0,
    "many-trials": rows_scores.many_trials,
    "sparse": rows_scores.sparse,
}


def absolute(word: str) -> Path:
    return Path(word).resolve()


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tests/bench/run.sh", description=__doc__)
    add = parser.add_argument
    add("--only", metavar="ROW,...", default=",".join(ROWS), help=f"some of: {', '.join(ROWS)}")
    add("--scale", choices=SCALES, default="full", help="small only tries the harness (default: full)")
    add("--data", metavar="DIR", type=absolute, help="train/, enroll/, test/ and trials, at 16 kHz")
    add("--kaldi-script", metavar="PATH", type=absolute, help="run as PATH DATA OUT GAUSSIANS RANK LDA_DIM")
    add("--kaldi", metavar="NAME,...", default=",".join(rows_recipe.KALDI_SETTINGS), help="Kaldi's settings to run")
    add("--released", metavar="DIR", type=absolute, help="a checkout of release 0.2.0, to compare small runs with")
    add("--blas-kernel", metavar="NAME", help="OPENBLAS_CORETYPE for both sides; Haswell is that of AVX2 processors")
    add("--work", metavar="DIR", type=absolute, default=ROOT / "exp/bench", help="default: exp/bench")
    add("--repeats", metavar="N", type=int, default=1, help="our side is the best of this many (default: 1)")
    add("--ours-only", action="store_true", help="leave out the peers")
    given = parser.parse_args()
    given.only = list(dict.fromkeys(given.only.split(",")))
    if unknown := [row for row in given.only if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}. Choose from: {', '.join(ROWS)}")
    if given.repeats < 1:
        parser.error("--repeats must be 1 or more")
    for path in (given.data, given.kaldi_script):
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    return given


def page(record: dict[str, Any], results: list[Result]) -> str:
    machine, scale = record["machine"], record["scale"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    absent = [f"- {row}: {kind}, {why}\n" for kind in ("skipped", "failed") for row, why in record[kind].items()]
    return (
        f"`{record['command']}`, {record['date']}\n\n"
        f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gib']:.0f} GiB, "
        f"{machine['system']}; load {machine['load']:.1f} at the start. "
        f"Float32 GEMM: {machine['gemm_gflops']:.0f} GFLOP/s on one core.\n{versions}.\n\n"
        f"Single steps are at {scale['gaussians']:,} Gaussians, {scale['dim']} dimensions and rank "
        f"{scale['rank']}, on generated input. Where only some utterances are distinct, several keys point "
        "at one matrix or file, on both sides. A ratio is the peer's CPU time over ours. "
        "The peak is that of the largest process.\n\n"
        + markdown(COLUMNS, (result.cells(machine["gemm_gflops"]) for result in results))
        + "".join(["\n", *absent] if absent else [])
    )


def main() -> int:
    given = arguments()
    bench = Bench(
        SCALES[given.scale],
        given.work,
        given.repeats,
        given.ours_only,
        given.data,
        given.kaldi_script,
        given.kaldi.split(","),
        given.released,
    )
    os.environ.update({"OPENBLAS_CORETYPE": given.blas_kernel} if given.blas_kernel else {})
    shutil.rmtree(bench.kept, ignore_errors=True)  # left by a run that was stopped
    bench.begin("machine")
    bench.once(["python3", HERE / "machine.py", bench.scratch / "machine.json"])
    record: dict[str, Any] = {
        "command": shlex.join(["tests/bench/run.sh", *sys.argv[1:]]),
        "date": time.strftime("%Y-%m-%dT%H%M%S"),
        "machine": json.loads((bench.scratch / "machine.json").read_text()),
        "scale": bench.scale._asdict(),
        "results": [],
        "skipped": {},
        "failed": {},
    }
    if not bench.ours_only and not bench.with_kaldi:
        record["skipped"]["Kaldi's side"] = "its programs are not on the PATH"
    results: list[Result] = []
    (bench.work / "history").mkdir(exist_ok=True)
    for row in given.only:
        start = time.monotonic()
        bench.begin(row)
        try:
            for result in ROWS[row](bench):
                results.append(result)
                record["results"].append({"row": row, **asdict(result)})
        except (SkippedError, FailedError) as error:
            record["failed" if isinstance(error, FailedError) else "skipped"][row] = str(error)
        print(f"{row}: {time.monotonic() - start:.0f} s", file=sys.stderr)
        for stem in ("results", f"history/{record['date']}"):  # after each row, in case the run is stopped
            (bench.work / f"{stem}.json").write_text(json.dumps(record, indent=1))
            (bench.work / f"{stem}.md").write_text(page(record, results))
    shutil.rmtree(bench.kept)
    print(page(record, results), end="")
    return 1 if record["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
