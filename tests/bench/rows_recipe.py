"""Whole runs of the recipe."""

import json
import re
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import inputs
from measure import ROOT, Bench, SkippedError, Usage
from results import JOB_MIB, Result

KALDI_SETTINGS = {
    "trimmed": ["TRIM=true"],
    "stock": [],
    "tuned": ["TRIM=true", "DELTAS=1", "CMN_WINDOW=6000", "LDA_SHRINK=0.1"],
}
TARGETS = {"FA": 10, "PPCA": 12, "default conf": 2.5}  # trimmed Kaldi's CPU time divided by ours
FANNED_OUT = (1, 2, 3, 4, 5)


def _disk(exp: Path) -> int:
    return sum(path.stat().st_size for path in exp.rglob("*") if path.is_file())


def _run(bench: Bench, data: Path, *options: object, by: str = "cpu") -> tuple[Usage, dict[str, Any]]:
    """The best of the repeats, each from nothing, with its results.json."""
    exp, runs = bench.scratch / "exp", []
    for _ in range(bench.repeats):
        usage = bench.once(["./run.sh", "--data", data, "--exp", exp, *options])
        results = exp / "results.json"
        runs.append((usage, (json.loads(results.read_text()) if results.exists() else {}) | {"disk": _disk(exp)}))
        shutil.rmtree(exp)
    return min(runs, key=lambda run: getattr(run[0], by))


def _ivector_conf(bench: Bench) -> list[object]:
    gaussians, rank, lda = bench.scale.recipe_sizes
    return ["--config", "conf/ivector.conf", "--num-gauss", gaussians, "--ivector-dim", rank, "--lda-dim", lda]


def _eer(results: dict[str, Any]) -> float:
    return results["systems"][results["main"]]["eer"]


def wav_data(bench: Bench) -> Path:
    if not bench.data:
        raise SkippedError("needs --data")
    return inputs.generated(bench, "decoded", data=bench.data, stride=bench.scale.data_stride)


@cache
def _kaldi(bench: Bench, name: str) -> tuple[Usage, float]:
    data, out = wav_data(bench), bench.scratch / "kaldi"
    usage = bench.once(["env", *KALDI_SETTINGS[name], bench.kaldi_script, data, out, *bench.scale.recipe_sizes])
    bench.once(["steps/evaluate_scores.py", data / "trials", out / "scores.plda", out])
    eer = _eer(json.loads((out / "results.json").read_text()))
    shutil.rmtree(out)
    return usage, eer


def _audio_to_scores(bench: Bench, name: str, options: list[object]) -> Iterator[Result]:
    ours, results = _run(bench, wav_data(bench), *options)
    parts, eer, disk = results["run"]["data"].values(), _eer(results), results["disk"] / 2**30
    amount = f"{sum(part['hours'] for part in parts):.2f} h of WAV, {results['trials']:,} trials"
    as_wav = sum(part["hours"] for part in parts) * 3600 * 32_000 / 2**30
    title, note = f"audio to scores, {name}", f"EER {eer:.2f}%; {disk:.2f} GiB kept"
    checks: dict[str, bool | None] = (
        {"disk within 1.25 times the audio": disk <= 1.25 * as_wav} if name == "default conf" else {}
    )
    if bench.ours_only:
        stages = ", ".join(f"{stage['cpu_seconds']:.1f}" for stage in results["run"]["stages"])
        yield Result(title, amount, ours, note=f"{note}; CPU s by stage: {stages}", checks=checks, facts={"eer": eer})
        return
    if not (bench.kaldi_script and bench.with_kaldi):
        raise SkippedError("needs --kaldi-script and Kaldi on the PATH, or --ours-only")
    for settings in bench.kaldi_settings:
        (peer, peer_eer), target = _kaldi(bench, settings), TARGETS[name] if settings == "trimmed" else None
        yield Result(
            title, amount, ours, peer, f"{settings} Kaldi", target,
            checks={"EER no worse": eer <= peer_eer, **checks} if target else {},
            note=f"{note}; Kaldi's EER {peer_eer:.2f}%", facts={"eer": eer, "peer_eer": peer_eer},
        )  # fmt: skip


def with_dictionary(bench: Bench, kind: str) -> Iterator[Result]:
    return _audio_to_scores(
        bench, kind.upper(), [*_ivector_conf(bench), *(["--dictionary", kind] if kind == "ppca" else [])]
    )


def default_conf(bench: Bench) -> Iterator[Result]:
    return _audio_to_scores(bench, "default conf", [])


def small_runs(bench: Bench) -> Iterator[Result]:
    """Runs that are mostly overhead, beside release 0.2.0. The ratios are of wall times."""
    small = inputs.generated(bench, "resized", data=wav_data(bench), train_hours=0.6, eval_share=0.07)
    runs = [
        ("the demo", "demo", [], None),
        ("the demo again", "demo", [], None),
        ("default conf", "small", ["--data", small], 1.5),
    ]
    recipes = {"ours": ROOT, **({"released": bench.released} if bench.released else {})}
    for recipe in recipes.values():  # Generating the demo's voices is not timed.
        bench.once([recipe / "run.sh", "--exp", bench.scratch / f"warm-{len(str(recipe))}", "--stop-stage", 0])
    for name, exp, options, target in runs:
        used = {
            side: bench.once([recipe / "run.sh", "--exp", bench.scratch / side / exp, *options])
            for side, recipe in recipes.items()
        }
        ours, peer = used["ours"], used.get("released")
        parts = json.loads((bench.scratch / "ours" / exp / "results.json").read_text())["run"]["data"].values()
        yield Result(
            name, f"{60 * sum(part['hours'] for part in parts):.0f} minutes of audio", ours, peer, "0.2.0", target,
            ratio=peer and peer.wall / ours.wall,
            note=f"{_disk(bench.scratch / 'ours' / exp) / 1e6:.0f} MB kept"
            + (f"; a ratio of wall times: 0.2.0 takes {peer.wall:.2f} s" if peer else ""),
        )  # fmt: skip


def many_hours(bench: Bench) -> Iterator[Result]:
    data = inputs.generated(bench, "resized", data=wav_data(bench), train_hours=bench.scale.many_hours, eval_share=1)
    ours, results = _run(bench, data, "--config", "conf/ivector.conf", "--compress", "true")
    hours = sum(part["hours"] for part in results["run"]["data"].values())
    size, unit = re.findall(r"needs up to about ([\d.]+) (\w+)", bench.log.read_text())[-1]
    estimate, disk = float(size) * {"GiB": 1, "MiB": 1 / 1024}[unit], results["disk"] / 2**30
    stages = ", ".join(f"{stage['cpu_seconds']:.0f}" for stage in results["run"]["stages"])
    note = f"{ours.cpu / hours:.2f} CPU s an hour; {disk:.1f} GiB kept, {estimate:.1f} estimated"
    yield Result(
        "audio to report, ivector.conf", f"{hours:.0f} h of WAV", ours, most_mib=JOB_MIB,
        checks={"disk estimate within a quarter": abs(estimate / disk - 1) <= 0.25},
        note=f"{note}; CPU s by stage: {stages}",
    )  # fmt: skip


def two_jobs(bench: Bench) -> Iterator[Result]:
    count = bench.scale.two_job_segments
    sizes = ["--num-gauss", bench.scale.gaussians, "--ivector-dim", bench.scale.rank, "--ivector-iters", 2]
    data, options = inputs.segmented(bench, count, 15), [*_ivector_conf(bench), *sizes, "--sample-rate", 8000]
    options += ["--dictionary", "fa", "--num-ceps", 22, "--delta-order", 1]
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
