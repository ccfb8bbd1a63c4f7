#!/usr/bin/env python3
"""The seconds of speech of each model and each test, which calibration uses. It writes `models` and `tests`."""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox.options import Range
from eigenvox.recipe.step.inputs import OutputDirectory, frame_counts
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import FeatureSettings, JobSettings
from eigenvox.tables.text import read_groups, read_table, write_table


def main(
    spk2utt: Annotated[Path, "each model's utterances"],
    tests: Annotated[Path, "a list of the tests"],
    out: OutputDirectory,
    *,
    enroll: Annotated[tuple[Path, ...], "the directory of the models' features or embeddings; may repeat"] = (),
    test: Annotated[tuple[Path, ...], "the directory of the tests' features or embeddings; may repeat"] = (),
    frame_shift: Annotated[float, "in milliseconds", Range(1)] = FeatureSettings.frame_shift,
    jobs: JobSettings,
) -> Task:
    scps = {"models": list(map(speech_table, enroll)), "tests": list(map(speech_table, test))}

    def build(_: Workspace) -> None:
        sides = {"models": read_groups(spk2utt), "tests": {key: [key] for key in read_table(tests)}}
        for side, groups in sides.items():
            frames = {key: count for scp in scps[side] for key, count in frame_counts(scp).items()}
            totals = {name: sum(frames.get(key, 0) for key in keys) for name, keys in groups.items()}
            write_table(out / side, {name: f"{total * frame_shift / 1000:.3f}" for name, total in totals.items()})

    return Task(
        out, [spk2utt, tests, *scps["models"], *scps["tests"]], list(scps), {"frame_shift": frame_shift}, build, jobs
    )


def speech_table(directory: Path) -> Path:
    return directory / ("embeddings.scp" if (directory / "embeddings.scp").exists() else "feats.scp")


if __name__ == "__main__":
    run_step(main)
