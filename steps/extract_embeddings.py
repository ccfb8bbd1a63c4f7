#!/usr/bin/env python3
"""An embedding of each utterance that has speech, from a network or from your own extractor.

  extract_embeddings.py --network=NETWORK WAV_SCP WSPECIFIER
  extract_embeddings.py EXTRACTOR PROBE WAV_SCP WSPECIFIER

EXTRACTOR is the Python file that defines embed(samples, rate), and PROBE is the directory of its probe.
"""

import bootstrap

from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.audio.reading import read_utterances
from eigenvox.cli import run
from eigenvox.errors import EigenvoxError, unreadable
from eigenvox.frontend.nonspeech import muted
from eigenvox.settings import FeatureSettings, SystemSettings
from eigenvox.systems.extractor import ExtractorSystem
from eigenvox.systems.network import NetworkSystem
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.features import read_nonspeech
from eigenvox.tables.text import write_table


def main(
    *words: Annotated[str, "[EXTRACTOR PROBE] WAV_SCP WSPECIFIER"],
    network: Annotated[Path | None, "the output of import_network.py"] = None,
    segments: Annotated[Path | None, "a Kaldi `segments` file"] = None,
    channel: Annotated[int, "the audio channel, counted from 1, unless `segments` gives one"] = 0,
    write_num_frames: Annotated[Path | None, "a table of each utterance's speech frames"] = None,
    nonspeech: Annotated[Path | None, "from find_nonspeech.py: stretches to skip"] = None,
    settings: FeatureSettings,
) -> None:
    if len(words) != (2 if network else 4):
        raise EigenvoxError("expected --network=NETWORK WAV_SCP WSPECIFIER, or EXTRACTOR PROBE WAV_SCP WSPECIFIER")
    wav_scp, embeddings, system_settings = Path(words[-2]), words[-1], SystemSettings(**vars(settings))
    system = (
        NetworkSystem(system_settings, {"network": network})
        if network
        else ExtractorSystem(system_settings, {"probe": Path(words[1])}, [Path(words[0])])
    )
    rate, faults, frames = settings.sample_rate, list[str](), {}
    skipped = read_nonspeech(nonspeech)
    with write_arrays(embeddings) as write:
        for key, samples in log.progress(read_utterances(wav_scp, segments, rate, channel, faults)):
            try:
                embedding, seconds = system.hear(muted(samples, rate, skipped.get(key)))
            except EigenvoxError as error:
                raise EigenvoxError(f"{key}: {error}") from None
            frames[key] = round(1000 * seconds / settings.frame_shift)
            if seconds:
                write(key, embedding)
        if faults:
            raise unreadable(faults)
        if write_num_frames:
            write_table(write_num_frames, frames)


if __name__ == "__main__":
    run(main)
