#!/usr/bin/env python3
"""Make the observations that train V, U, P or D: pool statistics, remove subspaces, and centre them.

V pools by speaker. U centres utterances or sessions on their speaker, and P phone classes on their session.
"""

import bootstrap

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.cli import run
from eigenvox.models.stats import Stats, batches
from eigenvox.settings import CentringSettings
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.statistics import StatsTable
from eigenvox.tables.text import read_groups


def main(
    stats: Annotated[str, "rspecifier"],
    groups: Annotated[Path, "lines of `observation key key ...`: the statistics to pool"],
    observations: Annotated[str, "wspecifier"],
    *,
    centre_on: Annotated[Path | None, "lines of `speaker observation ...`: centre these on their mean"] = None,
    remove: Annotated[tuple[Path, ...], "a subspace to remove from each observation; may repeat"] = (),
    settings: CentringSettings,
) -> None:
    table, members = StatsTable(stats), read_groups(groups)
    removed = table.subspace(remove)

    def centred(families: Iterable[list[str]]) -> Iterator[tuple[str, Array]]:
        for family in families:
            grouped = {name: members[name] for name in family if name in members}
            for _, whole in table.pooled({"": [key for keys in grouped.values() for key in keys]}):
                mean = Stats.stack([whole]).map_offsets(settings.centre_relevance)
                for name, matrix in table.pooled(grouped):
                    yield name, Stats.stack([matrix]).centred_on(mean).matrices()[0]

    pooled = centred(read_groups(centre_on).values()) if centre_on else table.pooled(members)
    with write_arrays(observations, table.origin) as write:
        for names, batch in batches(log.progress(pooled)):
            for name, matrix in zip(names, (removed.remove(batch) if removed else batch).matrices(), strict=True):
                write(name, matrix)


if __name__ == "__main__":
    run(main)
