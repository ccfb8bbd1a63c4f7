"""Who spoke when, and one voice at a time, on recordings spliced from generated voices."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import voices
from eigenvox import EigenvoxError, EigenvoxWarning, Verifier
from eigenvox.evaluation.diarisation import compare
from eigenvox.service import diarisation
from eigenvox.store.versions import VOICE_SETTINGS
from eigenvox.tables.rttm import Stretch, read_rttm, write_rttm
from eigenvox.tables.text import read_table, write_table
from recipes import eigenvox
from support import run

pytestmark = pytest.mark.xdist_group("default")
RATE = 8000
SEEDS = 4, 6, 1, 5  # of voices that even so small a model tells apart when it hears each alone


@pytest.fixture(scope="module")
def verifier(default):
    return Verifier(default.exp / "model")


def say(speaker, *takes, room=0):
    """Sentences of about 3 s, at one level."""
    voice = voices.new_voice(np.random.default_rng(SEEDS[speaker]), "fm"[SEEDS[speaker] % 2])
    channel = voices.new_channel(np.random.default_rng([SEEDS[speaker], room]), 30)
    lots = (np.random.default_rng([SEEDS[speaker], room, take]) for take in takes)
    samples = np.concatenate([voices.speak(rng, voice, channel, *voices.new_sentence(rng, 14)) for rng in lots])
    return samples * 0.04 / samples.std()


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    """Three people take three turns each. The file is stereo, with the meeting on its right."""
    turns = [(speaker, say(speaker, *takes)) for takes in ([0, 1], [2, 3], [4, 5]) for speaker in (0, 1, 2)]
    ends = np.cumsum([len(samples) for _, samples in turns]) / RATE
    reference = [
        Stretch(end - len(samples) / RATE, end, str(speaker))
        for (speaker, samples), end in zip(turns, ends, strict=True)
    ]
    samples, path = np.concatenate([samples for _, samples in turns]), tmp_path_factory.mktemp("meeting") / "a talk.wav"
    soundfile.write(path, np.column_stack([0 * samples, samples]), RATE)
    return path, reference


def assert_matches(reference, stretches):
    errors = compare(reference, stretches, collar=0.25).errors
    assert len({stretch.speaker for stretch in stretches}) == 3 and errors.rate < 0.05


def test_speakers_are_counted_and_found(verifier, reference, meeting):
    assert_matches(meeting[1], verifier.diarize(meeting[0]).stretches())
    assert_matches(meeting[1], Verifier(reference.exp / "model").diarize(meeting[0], speakers=3).stretches())
    assert len(verifier.diarize(meeting[0], speakers=2).speakers) == 2
    assert [speaker.name for speaker in verifier.diarize((say(0, 0, 1, 2), RATE)).speakers] == ["speaker1"]
    assert verifier.diarize((np.zeros(RATE), RATE)).turns == []
    with pytest.raises(EigenvoxError, match="whole number"):
        verifier.diarize(meeting[0], speakers=-1)


def test_a_long_recording_is_clustered_from_a_sample_and_reports_progress(verifier, meeting, monkeypatch):
    monkeypatch.setattr(diarisation, "MOST_CLUSTERED", 30)
    monkeypatch.setattr(diarisation, "BATCH_WINDOWS", 16)
    samples, shares, length = soundfile.read(meeting[0])[0][:, 1], [], meeting[1][-1].end
    found = verifier.diarize((np.tile(samples, 2), RATE), progress=shares.append, speakers=3)
    assert_matches(
        meeting[1] + [Stretch(a + length, b + length, name) for a, b, name, _ in meeting[1]], found.stretches()
    )
    assert len(shares) > 2 and shares == sorted(shares) and shares[-1] == 1


def test_names_are_escaped_once_and_given_to_another_tools_speakers(verifier, meeting, tmp_path):
    (path, reference), enrolment = meeting, tmp_path / "Ann%20Lee.enrolment"
    verifier.enroll((say(1, *range(6, 12)), RATE)).save(enrolment)
    lines = [line.split() for line in eigenvox("diarize", verifier.directory, path, enrolment).stdout.splitlines()]
    assert {(line[1], line[2]) for line in lines} == {("a%20talk", "2")}
    assert list(dict.fromkeys(line[7] for line in lines)) == ["speaker1", "Ann%20Lee", "speaker3"]
    write_rttm(tmp_path / "rttm", {"other": reference})
    found = json.loads(
        eigenvox("diarize", "--json", "--rttm", tmp_path / "rttm", verifier.directory, path, enrolment).stdout
    )
    assert [turn["name"] for turn in found["turns"]] == ["0", str(enrolment), "2"] * 3


def test_find_says_why_nobody_is_found(verifier, meeting, tmp_path):
    verifier.enroll((say(3, 0, 1, 2), RATE)).save(tmp_path / "absent")
    done = eigenvox("find", verifier.directory, meeting[0], tmp_path / "absent", check=False)
    assert (done.returncode, done.stdout) == (3, "") and done.stderr.count("against a threshold") == 3


def test_a_corpus_gets_rttm_and_a_data_directory(verifier, meeting, tmp_path):
    write_table(tmp_path / "data/wav.scp", {"free": meeting[0], "told": meeting[0]})
    write_table(tmp_path / "data/reco2num_spk", {"told": 2})
    run("steps/make_rttm.py", "--nj=2", verifier.directory, tmp_path / "data", tmp_path / "out")
    found = read_rttm(tmp_path / "out/rttm")
    assert_matches(meeting[1], found["free"])
    assert len(set(read_table(tmp_path / "out/utt2spk").values())) == 3 + 2
    times = sorted(
        (line.split()[0], *map(float, line.split()[1:3])) for line in read_table(tmp_path / "out/segments").values()
    )
    assert times == [(key, start, end) for key in found for start, end, *_ in found[key]]


def behind(speech, other):
    padded = np.pad(speech, 4 * RATE)
    return padded + 0.1 * np.resize(other, len(padded))


@pytest.mark.parametrize("mixed", [lambda speech, other: np.r_[other[: 3 * RATE], speech], behind])
def test_a_prompt_or_a_voice_behind_is_left_out_and_does_not_match(verifier, mixed):
    other = say(1, 0, 1, 2)
    with pytest.warns(EigenvoxWarning, match=r"left out .* s of another voice \(0\."):
        enrolment = verifier.enroll([(mixed(say(0, *takes), other), RATE) for takes in ([0, 1, 2], [3, 4, 5])])
    target, stranger = (verifier.verify(enrolment, (mixed(say(speaker, 6, 7), other), RATE)) for speaker in (0, 2))
    assert target.score > 0 > stranger.score and verifier.verify(enrolment, (other, RATE)).score < 0
    assert target.left_out[0][0] < 0.5 and 2.4 < target.left_out[0][1] < 4.5
    assert not verifier.verify(enrolment, (say(0, 6, 7, 8), RATE)).left_out


def test_two_people_are_refused_in_one_file_in_two_and_when_added(verifier):
    one, other = say(0, 0, 1, 2, 3), say(1, 0, 1, 2, 3)
    with pytest.raises(EigenvoxError, match="two people speak at length in recording 1"):
        verifier.enroll((np.r_[one, other], RATE))
    with pytest.raises(EigenvoxError, match=r"two people.*recording \d.*recording \d"):
        verifier.enroll([(one, RATE), (other, RATE)])
    with pytest.raises(EigenvoxError, match="nothing is added: recording 1"):
        verifier.enroll((say(1, 0), RATE), add_to=verifier.enroll((one, RATE)))


def test_a_speaker_is_enrolled_from_a_part_of_a_meeting(verifier, tmp_path):
    turns, model, path = [say(0, 0, 1, 2, 3), say(1, 0, 1, 2, 3), say(2, 0, 1)], verifier.directory, tmp_path / "a.wav"
    soundfile.write(path, np.concatenate(turns), RATE)
    start, end, _ = np.cumsum(list(map(len, turns))) / RATE
    made = json.loads(
        eigenvox("enroll", "--json", "--start", start, "--end", end + 3, model, tmp_path / "ann", path).stdout
    )
    assert made["left_out"][str(path)][0][0] == pytest.approx(end, abs=0.5)
    soundfile.write(tmp_path / "call.wav", np.r_[say(0, 6), say(1, 6, 7, 8)], RATE)
    verdict = json.loads(
        eigenvox("verify", "--json", model, tmp_path / "ann", tmp_path / "call.wav", check=False).stdout
    )
    assert verdict["score"] > 0 and verdict["left_out"] and "leaves out" in verdict["explanation"]
    assert "has nothing from 900" in eigenvox("enroll", "--start", 900, model, tmp_path / "b", path, check=False).stderr


@pytest.mark.filterwarnings("error::eigenvox.EigenvoxWarning")
@pytest.mark.parametrize(("room", "gain"), [(1, 1), (0, 0.2)])
def test_one_person_in_two_rooms_or_at_two_levels_is_enrolled_whole(verifier, room, gain):
    parts = [say(0, 0, 1, 2, 3), gain * say(0, 6, 7, 8, 9, room=room)]
    for files in ([(samples, RATE) for samples in parts], (np.concatenate(parts), RATE)):
        assert verifier.verify(verifier.enroll(files), (say(0, 4, 5, room=2), RATE)).score > 0


def test_the_rules_are_the_models_own_and_an_older_model_has_the_first_ones(verifier, tmp_path):
    manifest, call = verifier.manifest, (np.r_[say(1, 0), say(0, 6, 7)], RATE)
    enrolment, stored = verifier.enroll((say(0, 0, 1, 2), RATE)), manifest.settings

    def left_out(settings):
        shutil.copytree(verifier.directory, tmp_path, dirs_exist_ok=True)
        replace(manifest, settings=settings).write(tmp_path)
        return Verifier(tmp_path).verify(enrolment, call).left_out

    assert VOICE_SETTINGS.keys() <= stored[manifest.systems[0]].keys()
    older = {name: {key: texts[key] for key in texts.keys() - VOICE_SETTINGS.keys()} for name, texts in stored.items()}
    assert left_out(older) == left_out(stored) != ()
    assert not left_out({name: texts | {"least_voice_seconds": "60"} for name, texts in stored.items()})
