#!/usr/bin/env python3
"""Train one part of a JFA system: V (speaker), U (channel), P (phone) or D (diagonal).

group_stats.py turns the statistics into that part's observations, and then the one EM loop runs on them.
It writes final.npz, and `groups`, which lists the statistics behind each observation.
"""

import bootstrap

from pathlib import Path
from typing import Annotated, Literal

from eigenvox import sizes
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.planning.observations import COPY, Observations, capped_rank, observations_for
from eigenvox.recipe.planning.partitions import Selection
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory, UbmDirectory, Utterances, only, ubm_shape
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Split, Workspace
from eigenvox.settings import JobSettings, PartSettings
from eigenvox.store.manifest import MODEL
from eigenvox.tables.text import read_table, write_groups

SYMBOLS = {"speaker": "V", "channel": "U", "phone": "P", "diagonal": "D"}


def main(
    data: DataDirectory,
    ubm: UbmDirectory,
    stats: Annotated[Path, "holds stats.scp; for P, those of make_phone_stats.py"],
    out: OutputDirectory,
    *,
    part: Annotated[Literal["speaker", "channel", "phone", "diagonal"], "what to train"],
    utterances: Utterances = None,
    augmented: Annotated[Path | None, "statistics of augmented copies, each of which is one more session"] = None,
    remove: Annotated[tuple[Path, ...], "a subspace to take out of the statistics first; may repeat"] = (),
    settings: PartSettings,
    jobs: JobSettings,
) -> Task:
    model, scp = table_in(ubm, MODEL), table_in(stats, "stats.scp")
    copies_scp = augmented and table_in(augmented, "stats.scp")
    removed, corpus = [table_in(path, MODEL) for path in remove], Part(data)

    def build(work: Workspace) -> None:
        copies, shape = read_table(copies_scp) if copies_scp else {}, ubm_shape(model)
        observations = observations_for(
            part, Selection(corpus, list(only(corpus.seconds, utterances))), settings, copies
        )
        write_groups(out / "groups", observations.groups)
        most = min(observations.freedom, shape.gaussians * shape.dim)
        rank, work.notices = capped_rank(
            SYMBOLS[part], 1 if part == "diagonal" else settings.jfa_rank, most, observations.description
        )

        entries = read_table(scp) | {key + COPY: place for key, place in copies.items()}
        cost = sizes.factors(shape, settings.jfa_rank * len(removed), len(observations.groups), batches_held=5)
        options = {"remove": removed, "centre_relevance": settings.centre_relevance}
        split = group(work, observations, entries, options, cost)
        start = {"kind": "diagonal" if part == "diagonal" else "fa", "rank": rank, "seed": settings.seed}
        cost = sizes.fa_iteration(shape, rank, len(observations.groups))
        table = dict(sorted(split.merged("observations.scp").items()))
        loops.train_subspace(work, table, ["init_subspace.py", start, model], settings.jfa_iters, cost)
        work.kept.clear()  # The observations take as much disk as the statistics.

    phone_map = settings.phone_map if part == "phone" else None
    reads = [model, scp, copies_scp, *removed, utterances, data / "utt2spk", phone_map]
    return Task(out, reads, [MODEL, "groups"], vars(settings) | {"part": part}, build, jobs, [data / "utt2session"])


def group(
    work: Workspace, observations: Observations, entries: dict[str, str], options: dict[str, object], cost: sizes.Cost
) -> Split:
    groups, families = observations.groups, observations.families
    units = families or {name: [name] for name in groups}
    members = {unit: [key for name in names for key in groups[name]] for unit, names in units.items()}
    split = work.split({unit: len(keys) for unit, keys in members.items()}, cost)
    centring = {"centre_on": split.groups("families", families) if families else None}
    tables = [f"scp:{split.table('input.scp', entries, members)}", split.groups("groups", groups, units)]
    command = ["group_stats.py", options, centring, *tables, split.archive("observations")]
    work.run(command, split.path("observations.scp"), split, share=0, final=work / MODEL)
    return split


if __name__ == "__main__":
    run_step(main)
