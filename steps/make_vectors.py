#!/usr/bin/env python3
"""Test vectors or, with --spk2utt, model vectors. It writes vectors.scp.

A score is the product of a model vector and a test vector.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log, sizes
from eigenvox.options import labelled
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import OutputDirectory, Utterances, first_shape, frame_counts, only, ubm_shape
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings, SystemSettings, VectorSettings
from eigenvox.store.files import copy_file
from eigenvox.store.manifest import MODEL, SPEAKERS
from eigenvox.systems import KINDS, system_for
from eigenvox.tables.archives import open_table, provenance, write_arrays
from eigenvox.tables.text import read_groups, read_table


def main(
    observations: Annotated[Path, "holds ivector.scp, or for JFA stats.scp; or with --part ubm=DIR, feats.scp"],
    out: OutputDirectory,
    *,
    part: Annotated[
        tuple[str, ...], "ROLE=DIRECTORY of a trained part, such as backend=... or channel=...; may repeat"
    ] = (),
    utterances: Utterances = None,
    spk2utt: Annotated[Path | None, "each model's utterances"] = None,
    cohort: Annotated[Path | None, "the vectors are a cohort, and this table gives each one's speaker"] = None,
    settings: VectorSettings,
    jobs: JobSettings,
) -> Task:
    parts = labelled(part)
    scp = table_in(observations, "feats.scp" if "ubm" in parts else KINDS[settings.method].table)

    def build(work: Workspace) -> None:
        entries = only(read_table(scp), utterances)
        groups = read_groups(spk2utt) if spk2utt else {key: [key] for key in entries}
        values = sum((directory / MODEL).stat().st_size for directory in parts.values()) // 4
        split = work.split({name: len(keys) for name, keys in groups.items()}, estimate(scp, parts, values, groups))
        options = vars(settings) | {"part": part, "spk2utt": spk2utt and split.groups("spk2utt", groups)}
        if cohort:
            copy_file(cohort, out / SPEAKERS)
        loops.fill_table(work, split, "vectors", [job, options, f"scp:{split.table('input.scp', entries, groups)}"])

    reads = [scp, *(directory / MODEL for directory in parts.values()), utterances, spk2utt, cohort]
    options = vars(settings) | {"roles": list(parts), "models": bool(spk2utt)}
    return Task(out, reads, ["vectors.scp", SPEAKERS], options, build, jobs)


def estimate(scp: Path, parts: dict[str, Path], values: int, groups: dict[str, list[str]]) -> sizes.Cost:
    """`values` is the size of the parts together, from which the rank of their subspaces follows."""
    first, *rest = first_shape(scp) if scp.stat().st_size else (1,)
    if not rest:
        return sizes.backend(first, len(groups))
    shape = ubm_shape(parts["ubm"] / MODEL) if "ubm" in parts else sizes.Shape(first, rest[0] - 1)
    cost = sizes.jfa_vectors(shape, values // (shape.gaussians * shape.dim), len(groups))
    if "ubm" not in parts:
        return cost
    frames = frame_counts(scp)
    return sizes.from_features(cost, shape, [frames.get(key, 0) for keys in groups.values() for key in keys])


def job(
    observations: str,
    vectors: str,
    *,
    part: tuple[str, ...] = (),
    spk2utt: Path | None = None,
    settings: VectorSettings,
) -> None:
    """A model's utterances that are missing from the table are skipped."""
    system, table = system_for(SystemSettings(**vars(settings)), labelled(part)), open_table(observations)
    system.expect(provenance(observations), observations)
    if spk2utt:
        present = {name: [key for key in keys if key in table] for name, keys in read_groups(spk2utt).items()}
        speakers = (
            (name, (system.from_table(key, table[key]) for key in keys)) for name, keys in present.items() if keys
        )
        made = system.models(speakers)
    else:
        made = system.tests((key, system.from_table(key, table[key])) for key in table)
    with write_arrays(vectors, provenance(observations)) as write:
        for key, vector in log.progress(made):
            write(key, vector.astype(np.float32, copy=False))


if __name__ == "__main__":
    run_step(main, job)
