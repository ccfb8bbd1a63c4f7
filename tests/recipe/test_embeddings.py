"""Embeddings from files, or from the user's extractor, as systems of the recipe."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from eigenvox import EigenvoxError, Verifier
from eigenvox.recipe.driver.arguments import configure
from eigenvox.tables.archives import write_arrays
from eigenvox.tables.text import write_table
from recipes import Tiny, assert_close, eigenvox, trial
from support import refusal

EXTRACTOR = """
from pathlib import Path
import numpy as np

with Path(__file__).with_suffix(".loads").open("a") as loads:
    loads.write("loaded\\n")

def embed(samples, rate):
    assert samples.dtype == np.float32 and np.abs(samples).max() < 4
    power = np.abs(np.fft.rfft(samples[: len(samples) // 128 * 128].reshape(-1, 128))) ** 2
    spectrum = np.log(power[power.sum(axis=1) > np.median(power.sum(axis=1))] + 1e-9).mean(axis=0)
    return np.diff(spectrum)[None, :40]
"""
PARTS = ("train", "enroll", "test")


def save(directory, form, vectors):
    if form == "x.npz":
        np.savez(directory / form, **vectors)
    elif form == "npy.scp":
        for key, vector in vectors.items():
            np.save(directory / f"{key}.npy", vector[None])
        write_table(directory / form, {key: directory / f"{key}.npy" for key in vectors})
    else:
        with write_arrays(f"ark,scp:{directory / 'x.ark'},{directory / form}") as write:
            for key, vector in vectors.items():
                write(key, vector)


@pytest.fixture
def planted(voices, tmp_path):
    """The voices' tables, with an embedding near its speaker's centre for each utterance, in three forms."""
    data = shutil.copytree(voices, tmp_path / "data", ignore=shutil.ignore_patterns("*.wav"))
    tiny, random, centres, vectors = Tiny(data, tmp_path / "exp"), np.random.default_rng(0), {}, {}
    for part in PARTS:
        keys = list(tiny.table(f"{part}/wav.scp"))
        for key in keys:
            centre = centres.setdefault(key.split("-")[0], random.standard_normal(24))
            vectors.setdefault(key, (centre + 1.2 * random.standard_normal(24)).astype(np.float32))
        for form in ("xvector.scp", "x.npz", "npy.scp"):
            save(data / part, form, {key: vectors[key] for key in keys})
    return tiny, vectors


def test_every_form_of_file_gives_the_cosine_with_no_audio_and_no_ubm(planted, tmp_path):
    tiny, vectors = planted
    for part in PARTS:
        (tiny.data / part / "wav.scp").unlink()
    lines = "method=embeddings\nsystem ivector\nsystem npz embeddings=x.npz\nsystem npy embeddings=npy.scp"
    tiny = tiny.extended(lines)
    tiny.run()
    assert tiny.text("npz") == tiny.text("npy") == tiny.text() and not (tiny.exp / "ubm").exists()
    model, test, score = tiny.text().splitlines()[0].split()
    own = [
        vectors[key] / np.linalg.norm(vectors[key])
        for key, name in tiny.table("enroll/utt2spk").items()
        if name == model
    ]
    cosine = np.dot(sum(own), vectors[test]) / np.linalg.norm(sum(own)) / np.linalg.norm(vectors[test])
    assert float(score) == pytest.approx(cosine, abs=1e-5)

    again = tiny.at(tmp_path / "again")
    again.run("--model", tiny.exp / "model")
    assert again.text() == tiny.text()
    with pytest.raises(EigenvoxError, match=r"xvector\.scp, so it cannot take audio"):
        Verifier(tiny.exp / "model")


def test_embeddings_fuse_with_ivectors_and_missing_ones_are_named(planted):
    tiny, vectors = planted
    tiny = tiny.extended("system x method=embeddings embeddings=x.npz\nfinal=ivector,x\ncalibrate=true")
    tiny.run()
    eers = {name: system["eer"] for name, system in tiny.results()["systems"].items()}
    assert eers["final"] < min(eers["x"], eers["ivector"])
    keys = list(tiny.table("train/wav.scp"))
    save(tiny.data / "train", "x.npz", {key: vectors[key] for key in keys[20:]})
    said = tiny.refusal()
    assert "x.npz lacks 20 of the 144" in said and keys[0] in said


def test_a_kinds_defaults_win_over_an_extended_conf_but_not_over_the_users_own(tmp_path):
    (conf := tmp_path / "x.conf").write_text(". conf/default.conf\nsystem x method=embeddings\n")
    systems = configure(["--config", str(conf)])[0].systems
    assert (systems["x"].score_norm, systems["x"].scorer) == ("none", "auto") and systems["linear"].score_norm != "none"
    conf.write_text(conf.read_text() + "score_norm=s\n")
    assert configure(["--config", str(conf)])[0].systems["x"].score_norm == "s"


@pytest.fixture(scope="module")
def extracted(voices, tmp_path_factory):
    directory = tmp_path_factory.mktemp("extractor")
    (directory / "mine.py").write_text(EXTRACTOR)
    lines = f"system mine method=extractor extractor={directory / 'mine.py'}\nfinal=mine,ivector\ncalibrate=true"
    tiny = Tiny(voices, directory / "exp").extended(lines)
    tiny.run("--calibration-folds", 2)
    return tiny, directory / "mine.py"


@pytest.mark.xdist_group("extractor")
def test_verify_with_an_extractor_gives_the_recipes_score(extracted, tmp_path):
    tiny, extractor = extracted
    jobs = len(list(tiny.exp.glob("embeddings/*/log/*.log")))
    assert len(extractor.with_suffix(".loads").read_text().split()) <= jobs + 2  # The export tries the model too.
    assert (tiny.exp / "embeddings/held_out/embeddings.scp").exists()
    model, (files, test, score) = tiny.exp / "model", trial(tiny, tiny.scores().argmax())
    eigenvox("enroll", "--extractor", extractor, model, tmp_path / "speaker", *files)
    done = eigenvox("verify", "--extractor", extractor, "--json", model, tmp_path / "speaker", test, check=False)
    assert json.loads(done.stdout)["score"] == pytest.approx(score, abs=2e-3)

    scored = tiny.at(tmp_path / "scored")
    assert "add --extractor" in replace(scored, config="conf/tiny.conf").refusal("--model", model)
    scored.run("--model", model, "--extractor", extractor)
    assert_close(scored.scores(), tiny.scores())


@pytest.mark.xdist_group("extractor")
def test_a_model_runs_no_code_itself_and_refuses_another_extractor(extracted, tmp_path):
    tiny, extractor = extracted
    model, (files, *_) = tiny.exp / "model", trial(tiny, 0)
    assert "mine.py" not in (model / "model.json").read_text() and not list(model.rglob("*.py"))
    with pytest.raises(EigenvoxError, match="name it with --extractor"):
        Verifier(model).enroll(files)
    for other in (lambda samples, rate: np.ones(40), lambda samples, rate: np.ones(7)):
        with pytest.raises(EigenvoxError, match="gives other vectors"):
            Verifier(model, extractor=other).enroll(files)
    soundfile.write(tmp_path / "silence.wav", np.zeros(24000), 8000)
    verifier = Verifier(model, extractor=extractor)
    assert verifier.verify(verifier.enroll(files), tmp_path / "silence.wav").score == -1000


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1", "must define the function embed"),
        ("def embed(s, r): return 1 / 0", "ZeroDivisionError"),
        ("def embed(s, r): return [[1], [2]]", "one vector"),
    ],
)
def test_a_broken_extractor_is_named(tmp_path, code, message):
    (tmp_path / "x.py").write_text(code)
    assert message in refusal("steps/make_probe.py", tmp_path / "x.py", tmp_path / "probe")


def test_constant_features_get_one_line(tmp_path):
    save(tmp_path, "feats.scp", {f"u{number}": np.full((300, 5), 1e3, np.float32) for number in range(9)})
    assert "every frame of the features is the same" in refusal(
        "steps/train_ubm.py", tmp_path / "feats.scp", tmp_path / "ubm"
    )
