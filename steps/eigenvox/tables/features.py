"""What the front end writes: speech frames, the index of those frames, and their count."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from eigenvox import log
from eigenvox.arrays import Array
from eigenvox.errors import unreadable
from eigenvox.frontend.pipeline import Features
from eigenvox.settings import Bits
from eigenvox.store.files import write_text
from eigenvox.store.models import Origin
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.text import read_groups, write_table

NONSPEECH = "nonspeech"


@dataclass(frozen=True)
class FeatureOutputs:
    write_vad: Annotated[str, "wspecifier of a vector of 0 and 1 that says which frames were kept"] = ""
    write_num_frames: Annotated[Path | None, "each utterance's speech frames; one with 0 has no features"] = None
    bits: Bits = "32"
    write_faults: Annotated[Path | None, "list unreadable utterances here, rather than fail"] = None


def write_nonspeech(path: Path, spans: Mapping[str, Array]) -> None:
    write_table(path, {key: " ".join(map(str, times.ravel().tolist())) for key, times in spans.items() if len(times)})


def read_nonspeech(path: Path | None) -> dict[str, Array]:
    return {key: np.array(times, float).reshape(-1, 2) for key, times in (read_groups(path) if path else {}).items()}


def write_features(
    utterances: Iterable[tuple[str, Features]], faults: list[str], feats: str, outputs: FeatureOutputs, origin: Origin
) -> None:
    """`faults` fills while the utterances are read."""
    counts = {}
    with ExitStack() as stack:
        write = stack.enter_context(write_arrays(feats, origin, int(outputs.bits)))
        write_vad = stack.enter_context(write_arrays(outputs.write_vad)) if outputs.write_vad else None
        for key, (frames, is_speech) in log.progress(utterances):
            counts[key] = len(frames)
            if not len(frames):
                log.info(f"{key} has no speech")
                continue
            write(key, frames)
            if write_vad:
                write_vad(key, is_speech.astype(np.float32))
        if faults and not outputs.write_faults:
            raise unreadable(faults)
    if outputs.write_num_frames:
        write_table(outputs.write_num_frames, counts)
    if outputs.write_faults:
        write_text(outputs.write_faults, "".join(" ".join(fault.split()) + "\n" for fault in faults))
