"""Both papers' experiments, as the demo runs them."""

import re

import numpy as np

from eigenvox.tables.text import read_table
from recipes import Tiny

IVECTOR_SYSTEMS = {"fa_ln_lda_wccn", "ppca_lda_wccn", "hybrid", "hybrid_lda_wccn", "hybrid_ln_lda_wccn"}
IVECTOR_SYSTEMS |= {"hybrid_map_ln_lda_wccn", "fa_from_ppca_ln_lda_wccn"}
SMALL = [
    "--num-gauss",
    8,
    "--ivector-dim",
    8,
    "--jfa-rank",
    4,
    "--ivector-iters",
    2,
    "--jfa-iters",
    2,
    "--ubm-iters",
    1,
]


def test_the_demo_runs_every_system(voices, tmp_path):
    demo = Tiny(voices, tmp_path / "exp", "conf/demo.conf")
    assert "synthetic" in demo.run(*SMALL)
    names = demo.names("scores")
    jfa = {name for name in names if re.fullmatch(r"jfa_keep-[a-z+]+_remove-[a-z+]+_d-(none|ubm|jfa)", name)}
    assert len(jfa) == 24 and names == jfa | IVECTOR_SYSTEMS | {"eigenchannel", "final"}
    assert len({demo.text(name) for name in names}) == len(names)
    assert demo.names("ubm") == {"f", "m", "pooled"}
    assert len(list(demo.exp.glob("vectors/tests-jfa*"))) == 4  # with the first, one for each that is removed

    record = demo.results()["run"]
    assert {curve["kind"] for curve in record["training"]} == {
        "ubm",
        "fa",
        "ppca",
        "speaker",
        "channel",
        "phone",
        "diagonal",
    }
    assert all((np.diff(curve["objective"]) > -1e-4).all() for curve in record["training"])
    assert set(record["analyses"]) == {"f", "m"} and set(record["angles"]["pooled"]) == {"V-U", "V-P", "U-P", "chance"}
    assert all(f"Table {number}" in (demo.exp / "RESULTS.md").read_text() for number in range(1, 8))


def test_a_gender_has_its_own_models(tiny):
    tiny.run("--gender-dependent", "true")
    gender_of, speaker_of = tiny.table("train/spk2gender"), tiny.table("train/utt2spk")
    for gender in "fm":
        trained_on = read_table(tiny.exp / f"ubm/{gender}/sample.scp")
        assert {gender_of[speaker_of[key]] for key in trained_on} == {gender}
        models = read_table(tiny.exp / f"vectors/models_{gender}/vectors.scp")
        assert set(models) == {model for model, own in tiny.table("enroll/spk2gender").items() if own == gender}
    assert set(tiny.results()["systems"]["final"]["conditions"]) >= {"female", "male", "clean", "noisy"}
    assert tiny.scores().min() > -1000


def test_without_genders_the_system_is(reference, tiny):
    (tiny.data / "enroll/spk2gender").unlink()
    tiny.run("--gender-dependent", "true")
    assert "Genders are pooled" in tiny.notices()
    assert tiny.text() == reference.text()


def test_each_variant_of_the_future_work_changes_the_scores(voices, tmp_path):
    variants = Tiny(voices, tmp_path / "exp", "conf/phone_jfa_variants.conf")
    variants.run(*SMALL, "--stop-stage", 6)
    names = variants.names("scores") - {"final"}
    assert len({variants.text(name) for name in names}) == len(names) >= 7
