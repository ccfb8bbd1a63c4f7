#!/usr/bin/env python3
"""Who spoke when in each recording of a data directory's wav.scp, by diarize.py in parallel.

It writes `rttm`, and the turns as a data directory: wav.scp, segments and utt2spk. A `reco2num_spk` in the data gives
the number of speakers where it is known. The data's own `segments` are not read.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log, sizes
from eigenvox.errors import listing
from eigenvox.options import Range
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.store.manifest import MANIFEST
from eigenvox.tables.rttm import read_rttm, write_rttm
from eigenvox.tables.segments import Segment, format_segment
from eigenvox.tables.text import read_table, write_table


def main(
    model: Annotated[Path, "model directory, such as exp/default/model"],
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: Annotated[int, "the audio channel, counted from 1", Range(0)] = 0,
    extractor: Annotated[tuple[Path, ...], "the Python file of an extractor that the model was trained with"] = (),
    jobs: JobSettings,
) -> Task:
    reads, counts = [table_in(model, MANIFEST), table_in(data, "wav.scp"), *extractor], data / "reco2num_spk"

    def build(work: Workspace) -> None:
        sources = read_table(data / "wav.scp")
        split = work.split(dict.fromkeys(sources, 1), sizes.diarisation(len(sources)))
        words = [f"--channel={channel}", *(f"--extractor={path}" for path in extractor)]
        words += [f"--reco2num-spk={counts}"] if counts.exists() else []
        rttm = split.path("rttm")
        work.run(["diarize.py", *words, model, split.table("wav.scp", sources), rttm], rttm, split)
        found = {key: stretches for path in split.paths("rttm") for key, stretches in read_rttm(path).items()}
        if silent := [key for key in sources if key not in found]:
            log.info(f"no speech was found in these:{listing(silent)}")
        segments, speaker_of = {}, {}
        for recording, stretches in found.items():
            for start, end, speaker, side in stretches:
                key = f"{recording}-{side}-{speaker}-{round(100 * start):07d}"
                segments[key] = format_segment(Segment(key, recording, start, end, side * bool(channel)))
                speaker_of[key] = key.rpartition("-")[0]
        write_table(out / "wav.scp", {key: sources[key] for key in found})
        write_table(out / "segments", segments)
        write_table(out / "utt2spk", speaker_of)
        write_rttm(out / "rttm", found)

    return Task(out, reads, ["rttm", "segments", "utt2spk", "wav.scp"], {"channel": channel}, build, jobs, [counts])


if __name__ == "__main__":
    run_step(main)
