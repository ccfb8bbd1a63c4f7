import shutil
from itertools import product

import numpy as np
import pytest

from local.prepared import contents, pass_stage_0, prepare, record, record_m4a, refusal, rows, samples_of, table
from support import needs, run

SPEAKERS = ["Ann Lee", "Ann%20Lee", "Ann_Lee", "Zoë", "o'Neil $(date)", "a-b"]
CALLS = [(f"calls/{n}, {day}.wav", side, f"{side}{n}", day) for n in range(3) for day in "12" for side in "AB"]


def sheet(header="file,channel,speaker,session", line='"{}",{},{},{}', end="\n"):
    return header + end + "".join(line.format(*call) + end for call in CALLS)


def test_a_folder_with_awkward_names(tmp_path):
    root, out = tmp_path / "my voices", tmp_path / "out"
    for speaker, session, name in product(SPEAKERS, ["day 1", "day\t2"], ["a b.wav", "a b.FLAC"]):
        record(root / speaker / session / name)
    for ignored in "Zoë/day 1/._a.wav", ".trash/x/a.wav", "Zoë/notes.txt", "loose.wav":
        (root / ignored).parent.mkdir(parents=True, exist_ok=True)
        (root / ignored).write_text("not audio")
    (root / "Zoë/loop").symlink_to(root)
    assert "loose.wav" in prepare("prepare_folder", root, out)
    pass_stage_0(out)
    train, enroll, test = (table(out / part / "wav.scp") for part in ("train", "enroll", "test"))
    assert (len(train), len(test), len(set(table(out / "train/utt2spk").values()))) == (16, 8, 4)
    assert not {p.split("/")[-3] for p in train.values()} & {p.split("/")[-3] for p in test.values()}
    sessions = {model: enroll[key].split("/")[-3:-1] for key, model in rows(out / "enroll/utt2spk")}
    trials = rows(out / "trials")
    assert len(trials) == 4 * 6
    for model, key, label in trials:
        heard = test[key].split("/")[-3:-1]
        assert heard != sessions[model]
        assert (label == "target") == (heard[0] == sessions[model][0])
    assert not (out / "notes").exists()


@needs("ffmpeg")
def test_m4a_is_read_and_unknown_sessions_are_noted(tmp_path):
    root, out = tmp_path / "it's $HOME", tmp_path / "out"
    said = {f"{speaker}/`x`.m4a": record_m4a(root / speaker / "`x`.m4a") for speaker in "abcd"}
    said |= {f"{speaker}/y.wav": record(root / speaker / "y.wav") for speaker in "abcd"}
    prepare("prepare_folder", root, out)
    pass_stage_0(out)
    heard = samples_of(out / "train") | samples_of(out / "test")
    np.testing.assert_equal(heard, {key: samples[:, 0] for key, samples in said.items()})
    assert "no session" in (out / "notes").read_text()
    assert all(model != test for model, test, _ in rows(out / "trials"))


@needs("ffmpeg")
def test_a_set_for_a_trained_model_and_what_is_passed_over(tmp_path):
    root, out = tmp_path / "in", tmp_path / "out"
    for name in "Zo\u00eb/1.wav", "Zoe\u0308/2.wav", "Bob/1.wav":
        record(root / name)
    for folder in "Cy", "Di":
        (root / folder).mkdir()
    run("ffmpeg", "-nostdin", "-i", root / "Bob/1.wav", root / "Cy/1.webm")
    for name in "Di/1.dss", "Di/2.DSS", "Bob/notes":
        (root / name).touch()
    said = prepare("prepare_folder", "--eval-share=1", root, out)
    assert "not named as audio: 3\n  2 .dss\n  1 with no suffix" in said and "only such files:\n  Di\n" in said
    assert not (out / "train").exists()
    assert list(samples_of(out / "test")) == ["Bob/1.wav", "Cy/1.webm", "Zo\u00eb/1.wav", "Zo\u00eb/2.wav"]
    assert ["Zo\u00eb/1.wav", "Zo\u00eb/2.wav", "target"] in rows(out / "trials")


@pytest.mark.parametrize(
    ("lines", "message"), [(["Ann,1", "ann,2"], "Ann and ann"), (["a,Monday", "a,monday"], "a/Monday and a/monday")]
)
def test_names_that_differ_only_in_case(tmp_path, lines, message):
    for name in "01":
        record(tmp_path / f"{name}.wav")
    (tmp_path / "l.csv").write_text("file,speaker,session\n0.wav,{}\n1.wav,{}\n".format(*lines))
    assert message in refusal("prepare_csv", tmp_path / "l.csv", tmp_path / "out")


def test_too_few_speakers_leave_nothing(tmp_path):
    for speaker in "abc":
        record(tmp_path / "in" / speaker / "1.wav")
    assert "found 3 speakers, and at least 4" in refusal("prepare_folder", tmp_path / "in", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    root = tmp_path_factory.mktemp("calls")
    said = {file: record(root / file, channels=2) for file, *_ in CALLS}
    (root / "clean.csv").write_text(sheet())
    prepare("prepare_csv", root / "clean.csv", root / "clean")
    return root, said


def test_each_speaker_gets_their_side_of_the_call(calls):
    root, said = calls
    pass_stage_0(root / "clean")
    heard = samples_of(root / "clean/train") | samples_of(root / "clean/test")
    expected = {
        f"{speaker}/{file.replace(' ', '%20')}_{side}": said[file][:, "AB".index(side)]
        for file, side, speaker, _ in CALLS
    }
    np.testing.assert_equal(heard, expected)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + sheet("Session;SPEAKER;File;Channel", "{3};{2};{0};{1}", "\r\n") + ";;;\r\n",
        "My calls\n\n" + sheet("file\tchannel\tspeaker\tsession\troom", "{}\t{} \t {}\t{}"),
        sheet().replace(",A,", ",1,").replace(",B,", ",2.0,").replace("calls/", ".\\calls\\"),
        sheet("wav,side,spk_id,session_id"),
        sheet("File Name,channel,Speaker ID,session"),
        sheet("filename,path,channel,speaker,session", 'x.wav,"{}",{},{},{}'),
        sheet() + "calls/._0.wav,A,A0,1\ncalls/notes.txt,,A0,1",
    ],
    ids=["spreadsheet", "title and tabs", "other spellings", "spk_id", "words", "two file columns", "not audio"],
)
def test_a_csv_as_people_save_it(calls, tmp_path, text):
    root, _ = calls
    (root / "saved.csv").write_bytes(text.encode())
    prepare("prepare_csv", root / "saved.csv", tmp_path)
    assert contents(tmp_path) == contents(root / "clean")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("ID,duration,wav,start,stop,spk_id", "x,0.5,{file},{first},{last},{speaker}"),
        ("audio_filepath,offset,duration,speaker", "{file},{start},0.125,{speaker}"),
        ("file,speaker,start,end,duration", "{file},{speaker},{start},{end},9"),
    ],
)
def test_parts_of_files_become_segments(tmp_path, header, line):
    lines, expected = [header], {}
    for pair, day in product(["ab", "cd"], "12"):
        samples = record(tmp_path / (file := f"{pair}{day}.wav"))[:, 0]
        for place, speaker in enumerate(pair * 2):
            first, last, start, end = 1000 * place, 1000 * place + 1000, place / 8, (place + 1) / 8
            lines.append(line.format(file=file, speaker=speaker, first=first, last=last, start=start, end=end))
            expected[f"{speaker}/{file}_{start:09.3f}-{end:09.3f}"] = samples[first:last]
    (tmp_path / "l.csv").write_text("\n".join(lines))
    prepare("prepare_csv", tmp_path / "l.csv", out := tmp_path / "out")
    pass_stage_0(out)
    np.testing.assert_equal(samples_of(out / "train") | samples_of(out / "test"), expected)
    assert not [model for model, key, label in rows(out / "trials") if label == "target" and key.startswith(model)]
    assert "have no session" in (out / "notes").read_text()


def test_faulty_times_are_named(tmp_path):
    record(tmp_path / "a.wav")
    times = ["0,0.2,", "0,0.20,", "2,1,", "0:01,0:02,", "0,,3", "0.5,,4000", "nan,1,", ",1,"]
    (tmp_path / "l.csv").write_text("\n".join(["file,speaker,start,end,stop", *(f"a.wav,x,{t}" for t in times)]))
    faults = refusal("prepare_csv", tmp_path / "l.csv", tmp_path / "out").splitlines()[1:]
    causes = ["on line 2", "start < end", "not '0:01'", "count samples", "count samples", "start < end", "not ''"]
    for number, (fault, cause) in enumerate(zip(faults, causes, strict=True), 3):
        assert f"l.csv:{number}: " in fault and cause in fault


def test_a_gender_is_needed_once_for_each_speaker(calls, tmp_path):
    root, _ = calls
    text = sheet("file,channel,speaker,session,gender")
    for n in range(3):
        text = text.replace(f"A{n},1", f"A{n},1,Female").replace(f"B{n},2", f"B{n},2,M")
    (root / "genders.csv").write_text(text)
    prepare("prepare_csv", root / "genders.csv", tmp_path)
    for part in "train", "enroll", "test":
        genders = table(tmp_path / part / "spk2gender")
        assert genders == {name: "f" if name[0] == "A" else "m" for name in genders}


def test_every_faulty_row_is_named(calls, tmp_path):
    shutil.copy(calls[0] / CALLS[0][0], tmp_path / "a.wav")
    lines = ["a.wav,1,x,f", "gone.wav,1,x", "a.wav,0,x", "./a.wav,A,y", "a.wav,2,x,m", "a.wav,,", "a.wav,,z,?"]
    (tmp_path / "l.csv").write_text("\n".join(["file,channel,speaker,gender", *lines]))
    faults = refusal("prepare_csv", tmp_path / "l.csv", tmp_path / "out").splitlines()[1:]
    causes = ["no file", "channel is 1, 2", "on line 2", "other gender", "a speaker", "gender is m, f"]
    for number, (fault, cause) in enumerate(zip(faults, causes, strict=True), 3):
        assert f"l.csv:{number}: " in fault and cause in fault


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.wav,x\n", "needs a header line"),
        ("file,speaker\n".encode("utf-16"), "save it as CSV in UTF-8"),
        (b"file,speaker\na.wav,Lee, Ann\n", "l.csv:2: more cells than columns"),
        (b"file,speaker,Speaker\n", "two columns named speaker"),
        (b'file,speaker\na.wav,"Ann\nb.wav,Bob\n', "stray quotation mark"),
    ],
)
def test_an_unreadable_csv(tmp_path, content, message):
    (tmp_path / "l.csv").write_bytes(content)
    assert message in refusal("prepare_csv", tmp_path / "l.csv", tmp_path / "out")
