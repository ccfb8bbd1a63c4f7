"""How steps read their input directories. They need only the main table, so any script can stand in for a step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from eigenvox import log
from eigenvox.arrays import Samples
from eigenvox.audio.reading import stream_utterances
from eigenvox.errors import EigenvoxError, unreadable
from eigenvox.models.gmm import Gmm
from eigenvox.settings import AudioChannel
from eigenvox.sizes import Shape
from eigenvox.store.models import load_model
from eigenvox.tables.archives import open_table, read_arrays
from eigenvox.tables.text import read_table

DataDirectory = Annotated[Path, "a Kaldi data directory, such as EXP/checked/data/train"]
FeatureDirectory = Annotated[Path, "holds feats.scp"]
UbmDirectory = Annotated[Path, "holds the UBM's final.npz"]
StatsDirectory = Annotated[Path, "holds stats.scp"]
OutputDirectory = Annotated[Path, "the directory to write"]
Utterances = Annotated[Path | None, "use only the utterances in this list"]
AudioCache = Annotated[Path | None, "keep compressed audio decoded in this directory, for other steps"]
Nonspeech = Annotated[Path | None, "the output of make_nonspeech.py: stretches to skip"]


@dataclass(frozen=True)
class AudioOptions:
    """How a job reads its wav.scp."""

    segments: Annotated[Path | None, "a Kaldi `segments` file"] = None
    channel: AudioChannel = 0
    cache: AudioCache = None

    def read(self, wav_scp: Path, rate: int) -> Iterator[tuple[str, Samples]]:
        """Those that cannot be read are named together, at the end."""
        faults: list[str] = []
        yield from log.progress(stream_utterances(wav_scp, self.segments, rate, self.channel, faults, self.cache))
        if faults:
            raise unreadable(faults)


def only[Value](table: Mapping[str, Value], utterances: Path | None) -> dict[str, Value]:
    """The listed entries, sorted. An utterance without speech may be listed and have none."""
    keys = table.keys() & read_table(utterances).keys() if utterances else table.keys()
    return {key: table[key] for key in sorted(keys)}


def frame_counts(scp: Path) -> dict[str, int]:
    """From the utt2num_frames beside the table where it covers an utterance, and otherwise from its matrix."""
    path, table = scp.with_name("utt2num_frames"), open_table(f"scp:{scp}")
    known = read_table(path) if path.exists() else {}
    return {key: int(known[key]) if known.get(key, "").isdecimal() else len(table[key]) for key in table}


def first_shape(scp: Path) -> tuple[int, ...]:
    for _, array in read_arrays(f"scp:{scp}"):
        return array.shape
    raise EigenvoxError(f"{scp} is empty")


def ubm_shape(model: Path) -> Shape:
    return Shape(*load_model(model, Gmm).model.means.shape)
