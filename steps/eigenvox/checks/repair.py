"""Write what passed the checks as a --data directory, and list what was dropped."""

from collections.abc import Iterator
from pathlib import Path

from eigenvox.checks.data import Checked
from eigenvox.checks.faults import Findings, some
from eigenvox.checks.output import write_protocol
from eigenvox.checks.utterances import Part
from eigenvox.errors import EigenvoxError, listing
from eigenvox.tables.alignments import ctm_lines
from eigenvox.tables.datadir import Ctms, DataDir, read_ctms, read_tables, write_data_dir
from eigenvox.tables.text import write_table
from eigenvox.tables.trials import write_trials


def refuse_incurable(checked: Checked, findings: Findings) -> None:
    faults = sorted(findings.faults)
    if incurable := [fault.text for fault in faults if not fault.curable]:
        raise EigenvoxError(f"leaving things out cannot mend these:{listing(incurable)}")
    emptied = [f"{name}/" for name, part in checked.parts.items() if not part.utterances]
    if emptied or (checked.protocol and not checked.protocol.usable.any()):
        texts = [fault.text for fault in faults]
        raise EigenvoxError(f"nothing would be left of {some(emptied) or 'the trials'}:{listing(texts)}")


def write_repaired(folder: Path, out: Path, checked: Checked, findings: Findings) -> Iterator[str]:
    """Fill the empty `folder`, which will be renamed to `out`. Yield the lines of a summary for the user."""
    dropped, shown = folder / "dropped", out / "dropped"
    repaired = {name: _repaired(part, findings) for name, part in checked.parts.items()}
    if findings.faults:
        yield f"faults: {len(findings.faults)}, all in {shown / 'faults.txt'}" + findings.write(dropped / "faults.txt")
    for name, part in checked.parts.items():
        write_data_dir(folder / name, repaired[name])
        listed = part.listing.utterances.lines
        lost = sorted(listed.keys() - part.utterances.keys())
        if lost:
            write_table(dropped / name, dict.fromkeys(lost, ""))
        yield _account(f"{name} utterances", len(lost), len(listed), shown / name)
    if protocol := checked.protocol:
        written = write_protocol(folder, protocol)
        unusable = ~protocol.usable
        yield _account("trials", int(unusable.sum()), len(unusable), shown / "trials")
        for count, kind in (protocol.malformed, "malformed"), (protocol.trials.spoofs, "spoof"):
            if count:
                yield f"dropped the {kind} lines of the trial list: {count}"
        if unusable.any():
            write_trials(dropped / "trials", protocol.trials.select(unusable))
        if unusable.any() or protocol.malformed:
            yield "Results on this copy are not comparable with results on the whole trial list."
        for name in protocol.conditions:
            if folder / "conditions" / name not in written:
                yield f"dropped the condition {name}, which has no trials left"


def _account(things: str, lost: int, total: int, path: Path) -> str:
    return f"dropped {lost} of {total} {things}, listed in {path}" if lost else f"kept all {total} {things}"


def _repaired(part: Part, findings: Findings) -> DataDir:
    directory = part.listing.directory
    tables = read_tables(directory, lambda path: findings.table(path).values)
    tables["spk2gender"] = part.genders
    tables["utt2spk"] = {key: u.speaker for key, u in part.utterances.items() if u.speaker}
    if directory.name == "train":
        tables["utt2session"] = {key: u.session for key, u in part.utterances.items() if u.session}
    ctms: Ctms = read_ctms(directory) | {"speech.ctm": {}, "phones.ctm": {}}
    for name, alignments in part.alignments.items():
        ctms[name] = {key: ctm_lines(key, spans) for key, spans in alignments.items()}
    return DataDir(tables, ctms).subset(part.utterances.keys())
