"""What a run's report says of the data."""

import json

import numpy as np
import soundfile

from eigenvox.tables.text import invert
from support import needs, run


def test_a_notice_stands_once_however_many_systems_give_it(tiny, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 8000)
    tiny.change("train/wav.scp", {min(tiny.table("train/wav.scp")): tmp_path / "silence.wav"})
    said = tiny.extended("system other num_ceps=12").run()
    assert len(list(tiny.exp.glob("features/train*"))) == 2
    assert said.count("have no speech") == tiny.notices().count("have no speech") == 1


@needs("ffmpeg")
def test_a_gap_in_a_recording_is_told_once(tiny, tmp_path):
    key, source = min(tiny.table("test/wav.scp").items())
    run("ffmpeg", "-i", source, "-af", "asetpts=PTS+gte(T\\,1)*2/TB", "-c:a", "pcm_s16le", tmp_path / "paused.mka")
    tiny.change("test/wav.scp", {key: tmp_path / "paused.mka"})
    assert tiny.run().count("paused.mka") == 1
    assert tiny.notices().count(f"2.0 s in {tmp_path}/paused.mka") == 1


def test_the_worst_trials_give_their_audio(reference):
    worst, text = reference.results()["errors"]["worst_targets"][0], (reference.exp / "RESULTS.md").read_text()
    enrolled = invert(reference.table("enroll/utt2spk"))[worst["model"]]
    assert worst["model_audio"] == [reference.table("enroll/wav.scp")[key] for key in enrolled]
    assert worst["test_audio"] == reference.table("test/wav.scp")[worst["test"]]
    assert worst["test_audio"] in text.replace("\\", "")


def test_a_data_directory_without_spk2utt_locates_the_audio(tiny, tmp_path):
    (tiny.data / "enroll/spk2utt").unlink()
    run("steps/evaluate_scores.py", "--audio", tiny.data, tiny.data / "trials", tiny.exp / "scores/final", tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["errors"] == tiny.results()["errors"]
