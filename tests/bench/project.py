#!/usr/bin/env python3
"""Project the benchmark's measured rates to large corpora and many cores, as Markdown.

The results must hold the rows front-end, ubm, stats, fa, ppca and ivectors. Source path.sh first.
"""

import json
from pathlib import Path
from typing import Annotated, Any

from results import markdown

from eigenvox import sizes
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.step.launcher import FILE_BYTES_A_SECOND, Launcher
from eigenvox.settings import JobSettings, SystemSettings

CORPORA = {"the paper's 1,480 h": (1480, 44_400), "VoxCeleb2, 2,300 h": (2300, 1_090_000)}  # hours, utterances
CORES = (1, 16, 200)
DICTIONARIES = {"FA": sizes.fa_iteration, "PPCA": sizes.ppca_iteration}
COLUMNS = (
    "corpus", "dictionary", "cores", "features", "UBM", "statistics", "dictionary training", "i-vectors",
    "total", "jobs an iteration", "accumulator traffic, GB", "stored statistics, GB",
)  # fmt: skip


def clock(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def measured(record: dict[str, Any], name: str) -> dict[str, float]:
    for result in record["results"]:
        if result["name"] == name:
            return {"cpu": result["ours"]["cpu"], **result["facts"]}
    raise EigenvoxError(f"the results lack `{name}`: run the rows front-end, ubm, stats, fa, ppca and ivectors")


def projected(record: dict[str, Any], hours: float, count: int, kind: str, cores: int, most: int) -> list[str]:
    scale, settings = record["scale"], SystemSettings()
    shape, frames = sizes.Shape(scale["gaussians"], scale["dim"]), hours * 3600 * sizes.FRAMES_A_SECOND
    front_end, ubm, stats, em, extraction = (
        measured(record, name)
        for name in (
            "default front end", "UBM EM iteration", "features to statistics", f"{kind} iteration",
            "statistics to i-vectors",
        )
    )  # fmt: skip

    def fanned_out(whole: float, start: float, utterances: int, jobs: int) -> float:
        return start + max(whole - start, 0) * utterances / scale["utterances"] / jobs

    trained = min(count, most)
    jobs = Launcher(JobSettings(nj=cores)).job_count(DICTIONARIES[kind](shape, scale["rank"], trained))
    traffic = 2 * jobs * em["accumulator_bytes"]  # each is written and read; one job's is in the measured times
    iteration = fanned_out(em["e_step"], em["start"], trained, jobs) + em["m_step"]
    iteration += traffic * (1 - 1 / jobs) / FILE_BYTES_A_SECOND
    growth = shape.gaussians * settings.ubm_init_frames * (settings.ubm_init_iters + 2)
    refinement = settings.ubm_iters * min(frames, shape.gaussians * settings.ubm_frames)
    stages = [
        hours * 3600 * front_end["cpu"] / front_end["audio_seconds"] / cores,
        (growth + refinement / cores) * ubm["cpu"] / ubm["frames"],
        frames * stats["cpu"] / stats["frames"] / cores * (1 + trained / count if trained < count else 1),
        settings.ivector_iters * iteration,
        fanned_out(extraction["cpu"], extraction["start"], count, cores),
    ]
    gigabytes = (settings.ivector_iters * traffic / 1e9, trained * shape.stats_bytes / 1e9)
    return [*map(clock, [*stages, sum(stages)]), str(jobs), *(f"{size:,.1f}" for size in gigabytes)]


def main(
    results: Annotated[Path, "the benchmark's results.json"],
    *,
    max_subspace_utts: Annotated[int, "as in run.sh"] = SystemSettings.max_subspace_utts,
) -> None:
    record = json.loads(results.read_text())
    scale = record["scale"]
    rows = [
        [corpus, kind, str(cores), *projected(record, *size, kind, cores, max_subspace_utts)]
        for corpus, size in CORPORA.items()
        for kind in DICTIONARIES
        for cores in CORES
    ]
    print(
        "**A projection, not a measurement**, of wall time from rates on one core of "
        f"{record['machine']['processor']}, at {scale['gaussians']:,} Gaussians, {scale['dim']} dimensions "
        f"and rank {scale['rank']}.\n\n{markdown(COLUMNS, rows)}\n"
        "- Every frame is taken as speech, and the paper's hours as utterances of two minutes.\n"
        f"- The dictionary trains for {SystemSettings.ivector_iters} iterations on at most "
        f"{max_subspace_utts:,} utterances. In a larger corpus, their posteriors are made again in "
        "extraction, which counts under statistics.\n"
        f"- Accumulators are written and read at {FILE_BYTES_A_SECOND / 2**20:.0f} MiB/s in all, and the "
        "launcher caps the jobs by that traffic. The M-step and the UBM's growth run on one core.\n"
        "- Left out: waiting in a queue, decoding compressed audio, a file system too slow for the audio, "
        "features and statistics, stage 0, the back end and scoring."
    )


if __name__ == "__main__":
    run(main)
