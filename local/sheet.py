"""Lists of recordings: the rows of a spreadsheet, and the utterances that they name."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from corpus import Utterance, audio_entry, key_of
from eigenvox import log
from eigenvox.audio.folders import is_audio
from eigenvox.audio.recordings import open_entry
from eigenvox.errors import EigenvoxError, listing
from eigenvox.tables.datadir import gender_of

Row = tuple[int, dict[str, str]]  # a line number, and the cells by column

SEPARATORS = ",;\t"
# What other toolkits call each column, without spaces, _ or -. Where a file has several, the earliest here is used.
HEADINGS = {
    "file": "file path filepath audiofilepath audiopath wavpath wav audio wavfile audiofile wavfilename filename",
    "speaker": "speaker speakerid spkid spk spkrid spkr speakername clientid",
    "session": "session sessionid chapterid chapter videoid",
    "gender": "gender sex",
    "channel": "channel side",
    "start": "start starttime begin offset",
    "end": "end endtime",
    "stop": "stop",
    "duration": "duration",
}
SHORTEST_SECONDS = 0.1  # A `stop` that gives less was meant as seconds.
CHANNELS = {"": None, "1": 0, "a": 0, "2": 1, "b": 1, "1.0": 0, "2.0": 1}  # pandas writes 1.0 beside gaps


def read_sheet(path: Path, required: Sequence[str]) -> Iterator[Row]:
    """The rows under the first line that names the required columns. Column names are made lower-case."""
    for separator in SEPARATORS:
        for place, (_, cells) in enumerate(_records(path, separator, strict=False), 1):
            headings = [cell.lower() for cell in cells]
            if set(required) <= set(_columns(headings)):
                return _rows(path, headings, islice(_records(path, separator, strict=True), place, None))
    raise EigenvoxError(f"{path} needs a header line that names the columns {' and '.join(required)}")


def _columns(headings: list[str]) -> list[str]:
    """The headings, with those of other toolkits changed to ours."""
    columns, bare = list(headings), [re.sub(r"[ _-]", "", heading) for heading in headings]
    for name, spellings in HEADINGS.items():
        if found := next((word for word in spellings.split() if word in bare), None):
            columns[bare.index(found)] = name
    return columns


def _records(path: Path, separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    with path.open(encoding="utf-8-sig", newline="") as stream:
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                yield reader.line_num, [cell.strip() for cell in cells]
        except UnicodeDecodeError:
            raise EigenvoxError(f"cannot read {path}: save it as CSV in UTF-8") from None
        except csv.Error as error:
            raise EigenvoxError(f"{path}:{reader.line_num}: {error}: look for a stray quotation mark") from None


def _rows(path: Path, headings: list[str], records: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    columns = _columns(headings)
    if twice := [name for name in headings if name and headings.count(name) > 1]:
        raise EigenvoxError(f"{path} has two columns named {twice[0]}: rename one")
    for number, cells in records:
        if any(cells[len(columns) :]):
            raise EigenvoxError(f"{path}:{number}: more cells than columns: quote a cell that holds a comma")
        if any(cells) and [cell.lower() for cell in cells] != headings:
            yield number, dict(zip(columns, cells + [""] * len(columns), strict=False))


def listed_utterances(source: Path, rows: Iterable[Row]) -> list[Utterance]:
    """Utterances from rows of file, speaker and perhaps the other HEADINGS. One error lists every fault."""
    utterances, faults, ignored = [], [], []
    genders: dict[str, str] = {}
    first_lines: dict[tuple[Path, int | None, float, float], int] = {}
    for number, row in rows:
        file = Path(row["file"].replace("\\", "/"))
        if row["file"] and not is_audio(file.name):
            ignored.append(f"{source}:{number}: {file}")
            continue
        try:
            path = source.parent.resolve() / file
            utterance = _utterance(path, file.parts[file.is_absolute() :], row)
            sound = path.resolve(), utterance.channel, utterance.start, utterance.end
            if (first := first_lines.setdefault(sound, number)) != number:
                raise EigenvoxError(f"{file} is already listed on line {first}")
            if utterance.gender and genders.setdefault(utterance.speaker, utterance.gender) != utterance.gender:
                raise EigenvoxError(f"{row['speaker']} has the other gender on an earlier line")
            utterances.append(utterance)
        except EigenvoxError as error:
            faults.append(f"{source}:{number}: {error}")
    if ignored:
        log.info(f"ignored, because they are hidden or not named as audio files:{listing(ignored)}")
    if faults:
        raise EigenvoxError(f"mend these lines:{listing(faults)}")
    if genders and (unknown := sorted({u.speaker for u in utterances} - set(genders))):
        log.info(f"genders are not used, because these speakers have none:{listing(unknown)}")
        genders = {}
    return [u._replace(gender=genders.get(u.speaker, "")) for u in utterances]


def _utterance(path: Path, names: Sequence[str], row: dict[str, str]) -> Utterance:
    # Kinds of white space look alike in a spreadsheet, so they must not make one speaker two.
    speaker, side, session = (" ".join(row.get(n, "").split()) for n in ("speaker", "channel", "session"))
    if not names or not speaker:
        raise EigenvoxError("a row needs both a file and a speaker")
    if side.lower() not in CHANNELS:
        raise EigenvoxError(f"the channel is 1, 2, A, B or empty, not {side!r}")
    if (gender := row.get("gender", "")) and not gender_of(gender):
        raise EigenvoxError(f"the gender is m, f or empty, not {gender!r}")
    if not path.is_file():
        raise EigenvoxError(f"there is no file {path}")
    channel = CHANNELS[side.lower()]
    whole = Utterance(
        key_of(speaker, *names) + ("" if channel is None else "_" + "AB"[channel]),
        key_of(speaker),
        audio_entry(str(path)),
        session and key_of(speaker, session),
        gender_of(gender),
        channel,
    )
    if not any(row.get(name) for name in ("start", "end", "stop")):
        return whole
    start, end = _times(row, whole.audio)
    key = f"{whole.key}_{start:09.3f}" + (f"-{end:09.3f}" if end > 0 else "")
    part = whole._replace(key=key, recording=key_of(*path.parts[1:]), start=start, end=end)
    # Two parts of one file must not make a target trial.
    return part if session else part._replace(session=whole.key, is_session_guessed=True)


def _times(row: dict[str, str], audio: str) -> tuple[float, float]:
    """The start and end in seconds. With `stop` they are written in samples, as in SpeechBrain."""
    last = next((name for name in ("end", "stop", "duration") if row.get(name)), "")
    try:
        start, value = float(row.get("start", 0)), float(row[last]) if last else math.inf
    except ValueError:
        raise EigenvoxError(f"times are numbers such as 1.25, not {row.get('start')!r} and {row.get(last)!r}") from None
    end = start + value if last == "duration" else value
    if not 0 <= start < end:
        raise EigenvoxError(f"it needs 0 <= start < end, not {start:g} and {end:g}")
    if last != "stop":
        return start, end if end < math.inf else -1
    rate = _rate_of(audio)
    if not (start.is_integer() and end.is_integer() and end - start >= SHORTEST_SECONDS * rate):
        raise EigenvoxError("`start` and `stop` count samples: if these are seconds, rename `stop` to `end`")
    return start / rate, end / rate


@cache
def _rate_of(audio: str) -> int:
    with open_entry(audio) as recording:
        return recording.rate
