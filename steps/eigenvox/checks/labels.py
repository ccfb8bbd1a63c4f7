"""Check the speakers, sessions and genders."""

from eigenvox.checks.faults import Findings, Table
from eigenvox.checks.utterances import Part
from eigenvox.tables.datadir import gender_of
from eigenvox.tables.names import composed


def check_labels(name: str, part: Part, findings: Findings) -> None:
    utt2spk = _by_utterance(part, "utt2spk", findings)
    part.speakers = set(utt2spk.values.values())
    if name == "enroll":
        _require_models(part, utt2spk, findings)
    if name == "train":
        unlabelled = sorted(part.utterances.keys() - utt2spk.lines.keys())
        findings.note("Training utterances with no speaker are used only for unsupervised training", unlabelled)
        utt2session = _by_utterance(part, "utt2session", findings).values
        for key, utterance in part.utterances.items():
            utterance.session = utt2session.get(key, "")
    for key, utterance in part.utterances.items():
        utterance.speaker = utt2spk.values.get(key, "")
    genderless = _check_genders(part, utt2spk, findings, complete=name != "test")
    if name == "enroll":
        genderless.add("")
    if genderless:
        part.utterances = {key: u for key, u in part.utterances.items() if u.speaker not in genderless}


def _by_utterance(part: Part, name: str, findings: Findings) -> Table:
    """A table of labels, such as utt2spk. Two Unicode forms of a label are one label."""
    table = findings.table(part.listing.directory / name, one_word=True)
    listed = part.listing.utterances
    for key in table.values.keys() - listed.lines.keys() if listed.lines else ():
        findings.at(table, key, f"{key} is not in {listed.path.name}")
    return table._replace(values={key: composed(label) for key, label in table.values.items()})


def _require_models(part: Part, utt2spk: Table, findings: Findings) -> None:
    listed = part.listing.utterances
    if listed.lines and not utt2spk.lines:
        findings.fault(utt2spk.path, 0, "missing or empty: it must name each utterance's model", curable=False)
        return
    for key in listed.lines.keys() - utt2spk.lines.keys():
        findings.at(listed, key, f"{key} is not in utt2spk, which names its model")


def _check_genders(part: Part, utt2spk: Table, findings: Findings, complete: bool) -> set[str]:
    """Fill in the genders, and return the speakers who need one and lack it."""
    table = findings.table(part.listing.directory / "spk2gender")
    for speaker, word in table.values.items():
        if gender := gender_of(word):
            part.genders[speaker] = gender
        else:
            findings.at(table, speaker, f"the gender of {speaker} must be m or f, not {word!r:.90}")
    if not table.lines and table.path.exists():
        findings.fault(table.path, 0, "it gives no genders: fill it or remove it")
    if not complete or not table.lines:
        return set()
    missing = part.speakers - table.lines.keys()
    for key, speaker in utt2spk.values.items():
        if speaker in missing:
            missing.remove(speaker)
            findings.at(utt2spk, key, f"the speaker {speaker} is not in spk2gender")
    return part.speakers - part.genders.keys()


def sessions_of(part: Part) -> dict[str, str]:
    """Each utterance's session. A name that several speakers use, such as 1, gets the speaker in front."""
    utterances = part.utterances
    sessions = {key: u.session if u.speaker and u.session else key for key, u in utterances.items()}
    owners: dict[str, str] = {}
    shared = {s for key, s in sessions.items() if owners.setdefault(s, who := utterances[key].speaker) != who}
    return {key: f"{utterances[key].speaker}/{s}" if s in shared else s for key, s in sessions.items()}
