#!/usr/bin/env python3
"""Check a --data directory: check_audio.py looks at the recordings in parallel, and check_data.py at the rest.

It writes the tables sorted and clean, or else names every fault.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.checks.listing import ALL_PARTS
from eigenvox.checks.utterances import Needs
from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.corpus import corpus_files
from eigenvox.recipe.step import logs
from eigenvox.recipe.step.inputs import OutputDirectory
from eigenvox.recipe.step.launcher import JOB
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings


def main(
    data: Annotated[Path, "holds train/, enroll/, test/ and trials"],
    out: OutputDirectory,
    *,
    parts: Annotated[str, "the parts to check"] = ALL_PARTS,
    phone_map: Annotated[tuple[Path, ...], "a class map that must cover every phone label; may repeat"] = (),
    needs: Needs,
    jobs: JobSettings,
) -> Task:
    files = corpus_files(data, parts.split(","), needs.embeddings)
    options = vars(needs) | {"parts": parts, "phones": bool(phone_map)}

    def build(work: Workspace) -> None:
        tables = [path.read_bytes() for path in files if path.suffix == ".scp" and path.is_file()]
        recordings, pipes = (sum(table.count(mark) for table in tables) for mark in (b"\n", b"|\n"))
        cost = sizes.checks(recordings, pipes, sum(path.stat().st_size for path in files if path.is_file()))
        split = work.split(dict.fromkeys(map(str, range(recordings)), 1), cost)
        listing = {"parts": parts, "use_feats": needs.use_feats, "embeddings": needs.embeddings}
        share, probes = {"job": JOB, "jobs": len(split.shares)}, split.path("probes")
        work.run(["check_audio.py", listing, share, data, probes], probes, split)
        checking = ["check_data.py", options, {"phone_map": phone_map}, data, out, *split.paths("probes")]
        try:
            work.run(checking, out / "summary.json", cost, share=0)
        except EigenvoxError:
            for path in split.paths("probes"):  # A pipe or a disk that failed may work next time.
                path.unlink(missing_ok=True)
            if (out / "faults.txt").exists():
                raise EigenvoxError(logs.output(out / "log/check_data.log").partition("error: ")[2]) from None
            raise

    makes = ["summary.json", "faults.txt", "trials", "train/*", "enroll/*", "test/*", "conditions/*"]
    return Task(out, phone_map, makes, options, build, jobs, may_read=files)


if __name__ == "__main__":
    run_step(main)
