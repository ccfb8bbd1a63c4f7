import shlex

import numpy as np
import pytest

from local.prepared import pass_stage_0, prepare, record, refusal, rows, samples_of, table

KEY = "tests/data/keys/NIST_SRE08_KEYS.v0.1/trial-keys/NIST_SRE08_short2-short3.trial.key"
LISTS = {
    "models/data/train/female/short2.trn": "10 taaaa.sph:A\n11 tbbbb.sph:B\n12 unused.sph:A\n",
    "models/data/train/male/short2.trn": "20 taaaa.sph:B\n",
    "tests/data/trials/short2-short3.ndx": "20 m fdddd.sph:B\n10 f fcccc.sph:A\n11 f fcccc.sph:A\n20 m fcccc.sph:B\n",
    KEY: "model_id,segment_id,channel,trial_status,c1,c2,c3,c4,c5,c6,c7,c8\n"
    "10,fcccc,a,target,Y,N,N,N,N,Y,N,N\n11,fcccc,a,nontarget,Y,N,N,N,N,Y,N,Y\n"
    "20,fdddd,b,target,N,N,N,N,N,Y,N,Y\n20,fcccc,b,nontarget,N,N,N,N,N,Y,N,N\n",
    "calls.txt": "# Switchboard\nsw 1/a.sph A 1001 f\nsw 1/a.sph 2 1002 Male call7\nsw 1/b.sph b 1001 F\n",
}
FOLDERS = {
    "models/data/train/data/short2": ["taaaa", "tbbbb"],
    "tests/data/test/data/short3": ["fcccc", "fdddd"],
    "sw 1": ["a", "b"],
}


@pytest.fixture
def said(tmp_path):
    for name, text in LISTS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    said = {n: record(tmp_path / folder / f"{n}.sph", 2) for folder, names in FOLDERS.items() for n in names}
    prepare("prepare_sphere_list", tmp_path / "calls.txt", tmp_path / "train")
    return said


def arguments(root):
    return "prepare_sre08", "--train", root / "train", root / "models", root / "tests", root / "out"


def test_sides_genders_and_conditions(said, tmp_path):
    prepare(*arguments(tmp_path))
    pass_stage_0(out := tmp_path / "out")
    expected = {
        "train": {"1001/sw%201/a.sph_A": "a0", "1002/sw%201/a.sph_B": "a1", "1001/sw%201/b.sph_B": "b1"},
        "enroll": {"10-taaaa_A": "taaaa0", "11-tbbbb_B": "tbbbb1", "20-taaaa_B": "taaaa1"},
        "test": {"fcccc_A": "fcccc0", "fcccc_B": "fcccc1", "fdddd_B": "fdddd1"},
    }
    for part, sides in expected.items():
        np.testing.assert_equal(samples_of(out / part), {k: said[s[:-1]][:, int(s[-1])] for k, s in sides.items()})
    assert table(out / "train/spk2gender") == {"1001": "f", "1002": "m"}
    assert table(out / "train/utt2session")["1002/sw%201/a.sph_B"] == "1002/call7"
    assert table(out / "enroll/spk2gender") == {"10": "f", "11": "f", "20": "m"}
    trials = rows(out / "trials")
    assert trials[1:3] == [["11", "fcccc_A", "nontarget"], ["20", "fdddd_B", "target"]]
    conditions = {path.name: rows(path) for path in (out / "conditions").iterdir()}
    assert conditions == {"C1": trials[:2], "C6": trials, "C8": trials[1:3]}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (KEY, "N,Y,N,Y\n20,fcccc", "N,Y\n20,fcccc", "trial.key:4: expected 8 Y or N"),
        (KEY, "20,fdddd,b", "20,fdddd,a", "20 fdddd_A"),
        ("models/data/train/male/short2.trn", "20 ", "21 ", "in no short2.trn:\n  20"),
        ("models/data/train/male/short2.trn", ":B", ":C", "short2.trn:1: expected"),
        ("models/data/train/male/short2.trn", "taaaa", "tzzzz", "\n  tzzzz"),
    ],
)
def test_a_damaged_corpus(said, tmp_path, name, old, new, message):
    (tmp_path / name).write_text(LISTS[name].replace(old, new))
    assert message in refusal(*arguments(tmp_path))
    assert not (tmp_path / "out").exists()


def test_only_ulaw_shorten_goes_through_sph2pipe(tmp_path):
    record(plain := tmp_path / "plain.sph", 2)
    packed = tmp_path / "it's packed.sph"
    packed.write_bytes(b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n")
    (tmp_path / "calls").write_text(f"{plain} A x m\n{packed} B y f\n")
    prepare("prepare_sphere_list", tmp_path / "calls", tmp_path / "out")
    first, second = table(tmp_path / "out/wav.scp").values()
    assert (first, shlex.split(second)) == (str(plain), ["sph2pipe", "-f", "wav", "-p", str(packed), "|"])
    assert [row[2:] for row in rows(tmp_path / "out/segments")] == [["0", "-1", "0"], ["0", "-1", "1"]]


def test_a_short_line_is_named(tmp_path):
    (tmp_path / "calls").write_text("\na.sph A 1001\n")
    assert "calls:2: expected" in refusal("prepare_sphere_list", tmp_path / "calls", tmp_path / "out")
