#!/usr/bin/env python3
"""Copy a --data directory, leaving out the utterances and trials that cannot be used.

OUT/dropped/ lists the faults, and the utterances and trials that were dropped.
"""

import bootstrap

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.checks.data import check_data
from eigenvox.checks.faults import Findings
from eigenvox.checks.listing import ALL_PARTS, directories, read_listings, sources_of
from eigenvox.checks.probes import probe_source
from eigenvox.checks.repair import refuse_incurable, write_repaired
from eigenvox.checks.utterances import Needs
from eigenvox.cli import run
from eigenvox.options import Range
from eigenvox.store.directories import new_directory
from eigenvox.tables.datadir import refuse_overwrite


def main(
    data: Annotated[Path, "holds train/, enroll/, test/ and trials"],
    out: Annotated[Path, "a new directory for the repaired copy"],
    *,
    parts: Annotated[str, "which of train, enroll and test to repair"] = ALL_PARTS,
    needs: Needs,
    nj: Annotated[int, "how many recordings to open at a time", Range(1, 256)] = 4,
) -> None:
    refuse_overwrite(directories(data), directories(out))
    with new_directory(out, [data]) as folder:
        findings = Findings()
        listings = read_listings(data, parts, needs.use_feats, findings, needs.embeddings)
        sources = sources_of(listings.values())
        with ThreadPoolExecutor(nj) as pool:
            probes = dict(zip(sources, log.progress(pool.map(probe_source, sources, sources.values())), strict=True))
        checked = check_data(data, listings, probes, needs, findings)
        refuse_incurable(checked, findings)
        summary = list(write_repaired(folder, out, checked, findings))
    log.info("\n".join(summary))


if __name__ == "__main__":
    run(main)
