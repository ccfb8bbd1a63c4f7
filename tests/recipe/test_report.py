"""What a run's report says of the data."""

import numpy as np
import soundfile

from eigenvox.tables.text import invert


def test_a_notice_stands_once_however_many_systems_give_it(tiny, tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(16000), 8000)
    tiny.change("train/wav.scp", {min(tiny.table("train/wav.scp")): tmp_path / "silence.wav"})
    said = tiny.extended("system other num_ceps=12").run()
    assert len(list(tiny.exp.glob("features/train*"))) == 2
    assert said.count("have no speech") == tiny.notices().count("have no speech") == 1


def test_the_worst_trials_give_their_audio(reference):
    worst, text = reference.results()["errors"]["worst_targets"][0], (reference.exp / "RESULTS.md").read_text()
    enrolled = invert(reference.table("enroll/utt2spk"))[worst["model"]]
    assert worst["model_audio"] == [reference.table("enroll/wav.scp")[key] for key in enrolled]
    assert worst["test_audio"] == reference.table("test/wav.scp")[worst["test"]]
    assert worst["test_audio"] in text.replace("\\", "")
