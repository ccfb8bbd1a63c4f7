#!/usr/bin/env python3
"""Report every fault of a --data directory, with file and line, or else write its tables sorted and clean.

The full list of faults goes to OUT_DIR/faults.txt. OUT_DIR/summary.json is written last, on success only.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.checks.data import check_data
from eigenvox.checks.faults import Findings
from eigenvox.checks.listing import ALL_PARTS, directories, read_listings
from eigenvox.checks.output import write_checked
from eigenvox.checks.probes import read_probes
from eigenvox.checks.utterances import Needs
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError
from eigenvox.tables.datadir import refuse_overwrite


def main(
    data: Annotated[Path, "holds train/, enroll/, test/ and trials"],
    out_dir: Annotated[Path, "where the clean tables go"],
    *probe_files: Annotated[Path, "what the jobs of check_audio.py wrote"],
    parts: Annotated[str, "the parts to check"] = ALL_PARTS,
    needs: Needs,
    phones: Annotated[bool, "read the phone alignments of train/"] = True,
    phone_map: Annotated[tuple[Path, ...], "a class map that must cover every phone label; may repeat"] = (),
) -> None:
    refuse_overwrite(directories(data), directories(out_dir))
    is_ours = any((out_dir / name).exists() for name in ("summary.json", "faults.txt", "stamp.json"))
    if not is_ours and (taken := [path for path in [*directories(out_dir)[1:], out_dir / "trials"] if path.exists()]):
        raise EigenvoxError(f"{taken[0]} exists and was not made by this step: name a new directory")
    findings = Findings()
    listings = read_listings(data, parts, needs.use_feats, findings, needs.embeddings)
    for verdict in ("summary.json", "faults.txt"):
        (out_dir / verdict).unlink(missing_ok=True)
    checked = check_data(data, listings, read_probes(probe_files), needs, findings, phones, phone_map)
    if findings.faults:
        shown = findings.write(out_dir / "faults.txt")
        raise EigenvoxError(
            f"faults in {data}: {len(findings.faults)}{shown}\nThe full list is in {out_dir / 'faults.txt'}. "
            "Mend them, or let steps/fix_data.py write a copy without what cannot be used."
        )
    write_checked(out_dir, checked, findings.notices)
    for notice in findings.notices:
        log.info(notice)


if __name__ == "__main__":
    run(main)
