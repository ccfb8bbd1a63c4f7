"""How statistics are grouped and centred, which is all that tells V, U, P and D apart."""

from collections.abc import Container
from typing import NamedTuple

from eigenvox.errors import EigenvoxError
from eigenvox.recipe.planning.partitions import Groups, Selection
from eigenvox.settings import PartSettings
from eigenvox.tables.alignments import read_class_map

COPY = ":augmented"


class Observations(NamedTuple):
    groups: Groups  # each observation, with the keys of the statistics that it pools
    families: Groups  # each speaker or session, with the observations that are centred on it
    description: str

    @property
    def freedom(self) -> int:
        """The rank that the observations can fill."""
        return len(self.groups) - len(self.families)


def observations_for(role: str, selection: Selection, settings: PartSettings, copied: Container[str]) -> Observations:
    """`copied` are the utterances that have an augmented copy, which U takes as one more session."""
    part = selection.part
    if role == "phone":
        classes = sorted(set(read_class_map(settings.phone_map).values()))
        sessions = selection.grouped(part.session_of)
        groups = {
            f"{session}:{name}": [f"{key}:{name}" for key in keys]
            for session, keys in sessions.items()
            for name in classes
        }
        families = {session: [f"{session}:{name}" for name in classes] for session in sessions}
        return Observations(groups, families, f"{len(classes)} phone classes in {len(sessions)} sessions")

    speakers = selection.grouped(part.speaker_of)
    if not speakers:
        raise EigenvoxError("JFA needs speakers in train/utt2spk. conf/ivector.conf runs without them.")
    if role != "channel":
        return Observations(speakers, {}, f"{len(speakers)} speakers")

    repeated = any(len({part.session_of[key] for key in keys}) > 1 for keys in speakers.values())
    unit = settings.channel_unit if repeated else "utterance"
    groups, families = {}, {}
    for speaker, keys in speakers.items():
        units: Groups = {}
        for key in keys:
            units.setdefault(part.session_of[key] if unit == "session" else key, []).append(key)
        units |= {key + COPY: [key + COPY] for key in keys if key in copied}
        if len(units) > 1:  # one alone is its speaker's mean, and says nothing of the channel
            groups |= units
            families[speaker] = list(units)
    if not groups:
        raise EigenvoxError(
            f"the channel subspace needs a training speaker with two {unit}s or more. "
            "Cut long recordings with a `segments` file, or use conf/ivector.conf, which then scores by cosine."
        )
    return Observations(groups, families, f"{len(groups)} {unit}s of {len(families)} speakers")


def capped_rank(symbol: str, asked: int, most: int, of_what: str) -> tuple[int, list[str]]:
    """The rank that the data can support, with a notice if that is less than was asked for."""
    if most < 1:
        raise EigenvoxError(f"{symbol} cannot be trained on {of_what}: it needs more")
    notices = [f"{symbol} has rank {most}, not {asked}: it is trained on {of_what}."] if most < asked else []
    return min(asked, most), notices
