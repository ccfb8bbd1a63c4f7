#!/usr/bin/env python3
"""Embeddings of a data directory's audio from a network or your own extractor.

It writes embeddings.scp, and utt2num_frames with each utterance's speech frames.

  make_embeddings.py --network=NETWORK DATA OUT
  make_embeddings.py EXTRACTOR PROBE DATA OUT

EXTRACTOR is the Python file that defines embed(samples, rate), and PROBE is the output of make_probe.py.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import sizes
from eigenvox.errors import EigenvoxError
from eigenvox.frontend.nonspeech import muted
from eigenvox.recipe.planning.corpus import Part
from eigenvox.recipe.step import loops
from eigenvox.recipe.step.inputs import AudioOptions, Nonspeech, Utterances, only
from eigenvox.recipe.step.task import Task, run_step, table_in
from eigenvox.recipe.step.workspace import Workspace
from eigenvox.settings import AudioChannel, FeatureSettings, JobSettings, SystemSettings
from eigenvox.store.manifest import MODEL
from eigenvox.systems.extractor import ExtractorSystem
from eigenvox.systems.network import NetworkSystem
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.features import NONSPEECH, read_nonspeech
from eigenvox.tables.text import write_table


def main(
    *paths: Annotated[Path, "[EXTRACTOR PROBE] DATA OUT"],
    network: Annotated[Path | None, "the output of import_network.py"] = None,
    utterances: Utterances = None,
    channel: AudioChannel = 0,
    nonspeech: Nonspeech = None,
    settings: FeatureSettings,
    jobs: JobSettings,
) -> Task:
    if len(paths) != (2 if network else 4):
        raise EigenvoxError("expected --network=NETWORK DATA OUT, or EXTRACTOR PROBE DATA OUT")
    extractor, embedder = (None, network) if network else (paths[0], paths[1])
    data, out = paths[-2:]
    part, options = Part(data), vars(settings) | {"channel": channel}
    skipped = nonspeech and table_in(nonspeech, NONSPEECH)

    def build(work: Workspace) -> None:
        wanted = only(part.seconds, utterances)
        cost = sizes.embeddings(part.audio(wanted), by_network=bool(network))
        split = work.split(part.weights(key for key in part.by_recording if key in wanted), cost)
        files = {
            "part": embedder,
            "extractor": extractor,
            "nonspeech": skipped,
            "write_num_frames": split.path("utt2num_frames"),
        }
        loops.fill_table(work, split, "embeddings", [job, options, files, *split.audio(part)])
        write_table(out / "utt2num_frames", split.merged("utt2num_frames"))

    reads = [extractor, embedder / MODEL, data / "wav.scp", utterances, skipped]
    return Task(out, reads, ["embeddings.scp", "utt2num_frames"], options, build, jobs, [data / "segments"])


def job(
    wav_scp: Path,
    embeddings: str,
    *,
    audio: AudioOptions,
    part: Path,
    extractor: Path | None = None,
    write_num_frames: Path,
    nonspeech: Path | None = None,
    settings: FeatureSettings,
) -> None:
    """`part` is the directory of the extractor's probe, or without an extractor, of the network."""
    front_end, rate = SystemSettings(**vars(settings)), settings.sample_rate
    system = (
        ExtractorSystem(front_end, {"probe": part}, [extractor])
        if extractor
        else NetworkSystem(front_end, {"network": part})
    )
    skipped, frames = read_nonspeech(nonspeech), {}
    with write_arrays(embeddings) as write:
        for key, utterance in audio.read(wav_scp, rate):
            try:
                embedding, seconds = system.hear(muted(utterance[:], rate, skipped.get(key)))
            except EigenvoxError as error:
                raise EigenvoxError(f"{key}: {error}") from None
            frames[key] = round(1000 * seconds / settings.frame_shift)
            if seconds:
                write(key, embedding)
        write_table(write_num_frames, frames)


if __name__ == "__main__":
    run_step(main, job)
