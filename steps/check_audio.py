#!/usr/bin/env python3
"""Check one job's share of the recordings or feature matrices in a --data directory.

Faults in the data do not fail this job: check_data.py reads OUT and reports them all.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.checks.faults import Findings
from eigenvox.checks.listing import ALL_PARTS, read_listings, sources_of
from eigenvox.checks.probes import probe_source, write_probes
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.options import Range


def main(
    data: Annotated[Path, "holds train/, enroll/ and test/"],
    out: Annotated[Path, "the probe file to write"],
    *,
    job: Annotated[int, "which share to take, from 1", Range(1)] = 1,
    jobs: Annotated[int, "the number of shares", Range(1)] = 1,
    parts: Annotated[str, "the parts to look at"] = ALL_PARTS,
    use_feats: Annotated[bool, "take feats.scp even where there is a wav.scp"] = False,
    embeddings: Annotated[str, "the utterances are those of this file of embeddings, and have no audio"] = "",
) -> None:
    if job > jobs:
        raise EigenvoxError(f"--job {job} is beyond --jobs {jobs}")
    sources = sources_of(read_listings(data, parts, use_feats, Findings(), embeddings).values())
    share = log.progress(list(sources.items())[job - 1 :: jobs])
    write_probes(out, {source: probe_source(source, is_audio) for source, is_audio in share})


if __name__ == "__main__":
    run(main)
