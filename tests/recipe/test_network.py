"""A pretrained network as a system of the recipe."""

import os
import re
import shutil
from dataclasses import replace

import pytest
import soundfile

from eigenvox import Verifier
from eigenvox.recipe.driver.arguments import configure
from eigenvox.tables.text import read_table
from mock_hub import ADDRESS, mock_hub
from recipes import Tiny, assert_close, snapshot, verified_and_scored
from support import refusal
from tiny_network import tiny_network

pytestmark = pytest.mark.xdist_group("network")


def with_network(voices, directory, source, lines=""):
    conf = directory / "network.conf"
    conf.write_text(f"sample_rate=0\nsystem net method=network network={source}\n{lines}\n")
    return Tiny(voices, directory / "exp", conf)


def minutes_embedded(exp, names):
    """From the audio of the utterances that each output holds."""
    seconds = 0
    for name in names:
        data = exp / "copies" / name if (exp / "copies" / name).exists() else exp / "checked/data" / name
        files, keys = read_table(data / "wav.scp"), read_table(exp / "embeddings" / name / "utt2num_frames")
        durations = read_table(data / "utt2dur")
        seconds += sum(
            float(durations[key]) if key in durations else soundfile.info(files[key]).duration for key in keys
        )
    return seconds / 60


@pytest.fixture(scope="module")
def trained(voices, tmp_path_factory):
    directory = tmp_path_factory.mktemp("network")
    network = tiny_network(directory / "secret_name.onnx")
    lines = "calibrate=true\ncalibration_folds=2\nchannel_draws=12\nkeep_temporary=true\nscore_norm=s"
    tiny = with_network(voices, directory, network, lines)
    said = tiny.run()
    network.unlink()
    return tiny, said


def test_the_model_holds_the_network_and_gives_the_recipes_scores(trained, tmp_path):
    tiny, _ = trained
    model = shutil.copytree(tiny.exp / "model", tmp_path / "model")
    assert tiny.results()["systems"]["net"]["eer"] < 25 and not (tiny.exp / "ubm").exists()
    assert not any(b"secret_name" in path.read_bytes() for path in model.rglob("*.*"))
    verified, scored = verified_and_scored(tiny, Verifier(model), tiny.scores().argmax())
    assert verified == pytest.approx(scored, abs=2e-3)
    again = replace(tiny, exp=tmp_path / "again", config="conf/tiny.conf")
    again.run("--model", model)
    assert_close(again.scores(), tiny.scores())


def test_the_user_is_told_beforehand_how_much_audio_is_embedded(trained):
    tiny, said = trained
    total, calibration = map(float, re.search(r"pass (\S+) minutes .*, (\S+) of them for calibration", said).groups())
    corpus = {"train", "enroll"}  # test/ holds the same audio as enroll/, and shares its embeddings.
    copies = tiny.names("embeddings") - corpus - {"network", "test"}
    assert copies == {"held_out", "channel_enroll", "channel_test", "channel_examples"}
    assert calibration == pytest.approx(minutes_embedded(tiny.exp, copies), abs=0.1)
    assert total == pytest.approx(minutes_embedded(tiny.exp, corpus | copies), abs=0.1)


def test_a_hub_file_is_fetched_once_and_only_what_is_used_is_embedded(voices, tmp_path):
    tiny = with_network(voices, tmp_path, ADDRESS, f"backend_list={tmp_path / 'list'}")
    wanted = sorted(tiny.table("train/wav.scp"))[:40]
    (tmp_path / "list").write_text("\n".join(wanted))
    with mock_hub(tiny_network(tmp_path / "tiny.onnx").read_bytes(), tmp_path) as (env, requests):
        tiny.run(env=env)
        assert list(read_table(tiny.exp / "embeddings/train/embeddings.scp")) == wanted
        before, asked = snapshot(tiny.exp / "embeddings"), len(requests)
        shutil.rmtree(env["HF_HOME"])
        assert "done in" not in tiny.run(env=env)
        assert snapshot(tiny.exp / "embeddings") == before and len(requests) == asked > 0


def test_a_network_keeps_its_rate_beside_systems_that_follow_the_corpus(tmp_path):
    (conf := tmp_path / "x.conf").write_text("sample_rate=8000\nsystem ivector\nsystem net method=network network=a")
    systems = configure(["--config", str(conf)])[0].systems
    assert (systems["ivector"].sample_rate, systems["net"].sample_rate) == (8000, 16000)


def test_a_typed_network_starts_where_the_caller_is(tmp_path, monkeypatch):
    monkeypatch.setitem(os.environ, "EIGENVOX_CALLER", str(tmp_path))
    for typed, meant in {"a.onnx": str(tmp_path / "a.onnx"), ADDRESS: ADDRESS}.items():
        assert configure(["--method", "network", "--network", typed])[0].base.network == meant


def test_a_missing_network_is_named(voices, tmp_path):
    assert "needs network=FILE.onnx" in with_network(voices, tmp_path, "").refusal()
    assert "absent.onnx, which does not exist" in with_network(voices, tmp_path, "absent.onnx").refusal()
    assert "--network=NETWORK DATA OUT" in refusal("steps/make_embeddings.py", voices / "test", tmp_path / "out")
