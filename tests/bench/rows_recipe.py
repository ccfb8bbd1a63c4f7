"""Whole runs of the recipe."""

import json
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import inputs
from measure import Bench, SkippedError, Usage
from results import Result

KALDI_SETTINGS = {
    "trimmed": ["TRIM=true"],
    "stock": [],
    "tuned": ["TRIM=true", "DELTAS=1", "CMN_WINDOW=6000", "LDA_SHRINK=0.1"],
}
TARGETS = {"fa": {"trimmed": 5, "stock": 8}, "ppca": {"trimmed": 7, "stock": 11}}
FANNED_OUT = (1, 2, 3, 4, 5)


def _run(bench: Bench, data: Path, *options: object, by: str = "cpu") -> tuple[Usage, dict[str, Any]]:
    """The best of the repeats, each from nothing, with its results.json."""
    exp, runs = bench.scratch / "exp", []
    for _ in range(bench.repeats):
        usage = bench.once(["./run.sh", "--data", data, "--exp", exp, *options])
        results = exp / "results.json"
        runs.append((usage, json.loads(results.read_text()) if results.exists() else {}))
        shutil.rmtree(exp)
    return min(runs, key=lambda run: getattr(run[0], by))


def _ivector_conf(bench: Bench) -> list[object]:
    gaussians, rank, lda = bench.scale.recipe_sizes
    return ["--config", "conf/ivector.conf", "--num-gauss", gaussians, "--ivector-dim", rank, "--lda-dim", lda]


def _eer(results: dict[str, Any]) -> float:
    return results["systems"][results["main"]]["eer"]


def _wav_data(bench: Bench) -> Path:
    if not bench.data:
        raise SkippedError("needs --data")
    if not bench.ours_only and not (bench.kaldi_script and bench.with_kaldi):
        raise SkippedError("needs --kaldi-script and Kaldi on the PATH, or --ours-only")
    return inputs.generated(bench, "decoded", data=bench.data, stride=bench.scale.data_stride)


@cache
def _kaldi(bench: Bench, name: str) -> tuple[Usage, float]:
    data, out = _wav_data(bench), bench.scratch / "kaldi"
    usage = bench.once(["env", *KALDI_SETTINGS[name], bench.kaldi_script, data, out, *bench.scale.recipe_sizes])
    bench.once(["steps/evaluate_scores.py", data / "trials", out / "scores.plda", out])
    eer = _eer(json.loads((out / "results.json").read_text()))
    shutil.rmtree(out)
    return usage, eer


def _audio_to_scores(bench: Bench, name: str, options: list[object], targets: dict[str, int]) -> Iterator[Result]:
    ours, results = _run(bench, _wav_data(bench), "--nj", 1, *options)
    parts, eer = results["run"]["data"].values(), _eer(results)
    amount = f"{sum(part['hours'] for part in parts):.2f} h of WAV, {results['trials']:,} trials"
    name = f"audio to scores, {name}"
    if bench.ours_only:
        stages = ", ".join(f"{stage['cpu_seconds']:.1f}" for stage in results["run"]["stages"])
        yield Result(name, amount, ours, note=f"EER {eer:.2f}%; CPU s by stage: {stages}", facts={"eer": eer})
        return
    for settings in KALDI_SETTINGS:
        (peer, peer_eer), target = _kaldi(bench, settings), targets.get(settings)
        yield Result(
            name, amount, ours, peer, f"{settings} Kaldi", target,
            checks={"EER no worse": eer <= peer_eer} if target else {},
            note=f"EER {eer:.2f}% against {peer_eer:.2f}%", facts={"eer": eer, "peer_eer": peer_eer},
        )  # fmt: skip


def with_dictionary(bench: Bench, kind: str) -> Iterator[Result]:
    return _audio_to_scores(bench, kind.upper(), [*_ivector_conf(bench), "--dictionary", kind], TARGETS[kind])


def default_conf(bench: Bench) -> Iterator[Result]:
    return _audio_to_scores(bench, "default conf", [], {})


def two_jobs(bench: Bench) -> Iterator[Result]:
    count = bench.scale.two_job_segments
    sizes = ["--num-gauss", bench.scale.gaussians, "--ivector-dim", bench.scale.rank, "--ivector-iters", 2]
    data, options = inputs.segmented(bench, count, 15), [*_ivector_conf(bench), *sizes, "--sample-rate", 8000]
    options += ["--num-ceps", 22, "--delta-order", 1]
    runs = [_run(bench, data, *options, "--nj", jobs, by="wall")[1]["run"]["stages"] for jobs in (1, 2)]
    for stages in zip(*runs, strict=True):
        if stages[0]["stage"] in FANNED_OUT:
            one, two = (Usage(s["cpu_seconds"], s["wall_seconds"], s["peak_mib"]) for s in stages)
            yield Result(
                f"two jobs, stage {stages[0]['stage']}: {stages[0]['name']}",
                f"{count:,} segments of 15 s, resampled to 8 kHz",
                two, one, "one job", 1.7, ratio=one.wall / two.wall,
                note=f"a ratio of wall times, serial steps included: one job takes {one.wall:.2f} s",
            )  # fmt: skip


def stage0(bench: Bench) -> Iterator[Result]:
    count = bench.scale.stage0_lines
    options = [*_ivector_conf(bench), "--sample-rate", 8000, "--stop-stage", 0]
    ours, _ = _run(bench, inputs.segmented(bench, count, 4), *options)
    yield Result("stage 0", f"{count:,} segments of 20 recordings", ours)
