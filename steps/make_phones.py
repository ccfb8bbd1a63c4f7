#!/usr/bin/env python3
"""phones.ctm for a data directory: a copy of its own, or else what decode_phones.py finds in its audio."""

import bootstrap

from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.options import Range, flags
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step.inputs import DataDirectory, OutputDirectory
from eigenvox.recipe.step.task import Task, run_step
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import JobSettings
from eigenvox.store.files import atomic, copy_file

PHONES = "phones.ctm"


def main(
    data: DataDirectory,
    out: OutputDirectory,
    *,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one", Range(0)] = 0,
    sample_rate: Annotated[int, "the rate to read the audio at", Range(4000)] = 16000,
    jobs: JobSettings,
) -> Task:
    part, options = Part(data), {"sample_rate": sample_rate, "channel": channel}
    if part.has(PHONES):
        return Task(out, [data / PHONES], [PHONES], {}, lambda _: copy_file(data / PHONES, out / PHONES))
    if not part.has("wav.scp"):
        raise EigenvoxError("the phone subspace needs train/phones.ctm, or audio for the phone loop")

    def build(work: Workspace) -> None:
        work.launcher.set_up("phones")
        split = work.split(
            part.weights(part.by_recording), sizes.phones(sum(part.seconds.values()), part.longest_recording)
        )
        work.run(
            ["decode_phones.py", *flags(options), *split.audio(part), split.path(PHONES)], split.path(PHONES), split
        )
        with atomic(out / PHONES) as stream:
            stream.writelines(piece.read_bytes() for piece in split.paths(PHONES))
        work.notices.append("Phones are model-labelled, by PocketSphinx's English phone loop.")

    return Task(out, [data / "wav.scp"], [PHONES], options, build, jobs, may_read=[data / "segments"])


if __name__ == "__main__":
    run_step(main)
