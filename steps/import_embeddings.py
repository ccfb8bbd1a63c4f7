#!/usr/bin/env python3
"""Copy embeddings that were computed elsewhere into embeddings.scp, under the keys of a data directory.

An utterance without one counts as having no speech, as when Kaldi's extraction has skipped it.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError, listing
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.embeddings import Embeddings
from eigenvox.tables.text import write_table

MOST_MISSING = 0.05
MAKES = ["embeddings.scp", "embeddings.ark", "utt2num_frames"]


def main(
    source: Annotated[Path, "a Kaldi scp or ark, an .npz by key, or an scp of .npy files"],
    data: DataDirectory,
    out: OutputDirectory,
    *,
    jobs: JobSettings,
) -> Task:
    def build(work: Workspace) -> None:
        part, table = Part(data), Embeddings(source)
        known, keys = set(table.keys), {key: key for key in part.seconds} | part.table("utt2key")
        missing = [key for key in keys.values() if key not in known]
        found = f"{source} lacks {len(missing)} of the {len(keys)} utterances"
        if len(missing) > MOST_MISSING * len(keys):
            raise EigenvoxError(f"{found}, which is more than {MOST_MISSING:.0%}:{listing(missing)}")
        if missing:
            work.notices.append(f"{found}, such as {missing[0]}. They count as having no speech.")
        present = {name: key for name, key in keys.items() if key in known}
        write_table(
            out / "utt2num_frames", {name: round(sizes.FRAMES_A_SECOND * part.seconds[name]) for name in present}
        )
        with write_arrays(f"ark,scp:{out / MAKES[1]},{out / MAKES[0]}") as write:
            for name, key in present.items():
                write(name, table.vector(key).astype("float32"))

    return Task(out, [source], MAKES, {}, build, jobs, Part(data).paths("utt2dur", "utt2key", "utt2spk"))


if __name__ == "__main__":
    run_step(main)
