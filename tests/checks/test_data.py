import os
import shlex
import shutil

import numpy as np
import soundfile

from eigenvox.tables.archives import write_arrays
from support import needs, refusal, run


def test_sound_data_is_written_clean_whatever_the_jobs(corpus):
    corpus.write("conditions/eve", "eve t2", "eve t1")
    before = {path: path.read_bytes() for path in corpus.data.rglob("*") if path.is_file()}
    summary = corpus.check()
    assert summary["parts"]["train"] == {
        "utterances": 4,
        "hours": 0.001111,
        "speakers": 2,
        "sessions": 4,
        "lowest_rate": 8000,
        "usual_rate": 8000,
        "feature_dim": None,
        "has_sessions": False,
    }
    assert [summary[key] for key in ("trials", "targets", "conditions", "notices")] == [3, 2, ["eve"], []]
    assert corpus.read("trials") == ["eve t1 target", "fred t2 target", "eve t2 nontarget"]
    assert corpus.read("conditions/eve") == ["eve t2 nontarget", "eve t1 target"]
    assert corpus.read("train/spk2utt") == ["ann a1 a2", "bob b1 b2"]
    assert corpus.read("test/utt2genders") == ["t1 f", "t2 f m"]
    assert corpus.read("test/utt2dur") == ["t1 1.0000", "t2 1.0000"]
    written = {path: path.read_bytes() for path in corpus.out.rglob("*") if path.is_file()}
    assert corpus.check(jobs=3) == summary
    assert written == {path: path.read_bytes() for path in corpus.out.rglob("*") if path.is_file()}
    assert before == {path: path.read_bytes() for path in corpus.data.rglob("*") if path.is_file()}


def test_tables_as_people_save_them_give_the_clean_result(corpus, monkeypatch):
    corpus.add("train/wav.scp", f"żółw {corpus.audio('żółw 1')}")
    corpus.add("train/utt2spk", "żółw Åsa")
    clean = corpus.check()
    assert corpus.read("train/spk2utt")[-1] == "Åsa żółw"
    corpus.write("enroll/spk2gender", "eve Female", "fred M")
    for path in corpus.data.glob("*/*"):
        lines = [line.replace(" ", "\t ", 1) for line in reversed(path.read_text("utf-8").splitlines())]
        path.write_bytes(" \r\n\r\n".join(lines).encode("utf-8-sig"))
    monkeypatch.setenv("LC_ALL", "C")
    assert corpus.check() == clean


def test_every_fault_is_reported_at_once(corpus):
    truncated, slow = corpus.audio("cut"), corpus.audio("slow", rate=4000)
    os.truncate(truncated, 5000)
    (corpus.root / "t2.wav").write_text("not audio")
    corpus.add("train/wav.scp", "a1 other.wav", "gone gone.wav", f"cut {truncated}", "pipe exit 3 |", "bare")
    corpus.add("train/wav.scp", f"slow {slow}", f"two {corpus.audio('two', channels=2)}")
    corpus.add("train/utt2spk", "ghost ann", "slow Ann Lee")
    corpus.write("train/spk2gender", "ann x")
    corpus.add("enroll/wav.scp", f"e2 {corpus.audio('e2')}")
    corpus.add("trials", "", "zed t1 nontarget", "zed t2 nontarget", "eve t9 nontarget", "eve t1 nontarget")
    corpus.write("conditions/c", "fred t1 nontarget", "fred t2 nontarget")
    expected = {
        "train/wav.scp:5": "a1 is listed twice, first on line 1",
        "train/wav.scp:6": "gone: gone.wav: there is no such file",
        "train/wav.scp:7": "truncated",
        "train/wav.scp:8": "pipe: the command `exit 3` failed with status 3",
        "train/wav.scp:9": "bare has no value",
        "train/wav.scp:10": "slow is sampled at 4000 Hz, below the 8000 Hz",
        "train/wav.scp:11": "choose one with --channel",
        "train/utt2spk:3": "bob is not in spk2gender",
        "train/utt2spk:5": "ghost is not in wav.scp",
        "train/utt2spk:6": "expected one word after slow",
        "train/spk2gender:1": "must be m or f, not 'x'",
        "enroll/wav.scp:3": "e2 is not in utt2spk",
        "test/wav.scp:2": "t2.wav",
        "trials:1": "eve t1 is listed as both target and nontarget",
        "trials:5": "model zed is not in enroll/ (2 lines name it)",
        "trials:7": "utterance t9 is not in test/",
        "trials:8": "eve t1 is listed as both",
        "conditions/c:1": "fred t1 is not in the trial list",
        "conditions/c:2": "fred t2 has the other label",
    }
    corpus.assert_faults(expected, "--sample-rate=8000")


def test_the_screen_is_bounded_and_shows_every_faulty_file(corpus):
    corpus.add("test/wav.scp", *(f"u{n} {n}.wav" for n in range(200)))
    corpus.add("trials", "zed t1 target")
    assert len(corpus.faults()) == 201
    assert len(corpus.screen.splitlines()) < 35
    assert "trials:4: the model zed" in corpus.screen


def test_a_missing_table_is_one_fault(corpus):
    corpus.remove("train/wav.scp", "trials", "enroll/utt2spk")
    corpus.write("test/wav.scp")
    expected = {"train/wav.scp": "missing", "test/wav.scp": "no entries", "enroll/utt2spk": "model"}
    corpus.write("enroll/spk2gender")
    corpus.assert_faults(expected | {"trials": "missing", "enroll/spk2gender": "no genders"})


def test_segments_stay_within_their_recordings(corpus):
    corpus.write("test/wav.scp", f"r {corpus.audio('r', seconds=4)}", "unused gone.wav")
    corpus.write("test/segments", "t1 r 1 -1", "t2 r 3.25 4.5")
    corpus.check()
    assert corpus.read("test/utt2dur") == ["t1 3.0000", "t2 0.7500"]
    corpus.add("test/segments", "u r 3 4.6", "v r 4.1 -1", "w r 2 1", "x q 0 1", "y r 0 1 B")
    faults = ["r lasts 4 s", "r lasts 4 s", "start < end", "recording q of x is not in", "needs channel 2"]
    corpus.assert_faults({f"test/segments:{line}": words for line, words in enumerate(faults, 3)})


def test_rates_may_mix_and_only_different_channels_need_a_choice(corpus):
    corpus.audio("t1", rate=44100)
    soundfile.write(corpus.root / "t2.wav", np.full((16000, 2), 0.1), 16000, "FLOAT")
    assert corpus.check()["parts"]["test"]["lowest_rate"] == 16000
    corpus.audio("t2", channels=2)
    assert "channel" in "".join(corpus.faults().values())
    assert corpus.check("--channel=2")["parts"]["test"]["utterances"] == 2


def test_shared_audio_is_found_under_any_name(corpus):
    copy = shutil.copy(corpus.root / "e1.wav", corpus.root / "copy.wav")
    samples, rate = soundfile.read(corpus.root / "t2.wav", dtype="int16")
    samples[0] += 1
    soundfile.write(near := corpus.root / "near.wav", samples, rate)
    piped = f"cat {shlex.quote(str(corpus.root / 'f1.wav'))} |"
    corpus.add("train/wav.scp", f"x {corpus.root}/t1.wav", f"y {copy}", f"z {piped}", f"near {near}")
    expected = {
        "train/wav.scp:5": "x shares its audio with t1 (test/wav.scp:1)",
        "train/wav.scp:6": "y shares its audio with e1 (enroll/wav.scp:1)",
        "train/wav.scp:7": "z shares its audio with f1 (enroll/wav.scp:2)",
    }
    corpus.assert_faults(expected)


def test_another_side_or_time_of_a_recording_is_not_shared(corpus):
    for part in ("train", "test"):
        corpus.write(f"{part}/wav.scp", f"call {corpus.audio('call', seconds=4, channels=2)}")
    corpus.write("test/segments", "t1 call 1 2 A", "t2 call 3 4 B")
    corpus.write("train/segments", "a1 call 0 1 A", "a2 call 1 2 B", "b1 call 2 4 A", "b2 call 2 3.1 B")
    corpus.assert_faults({"train/segments:4": "b2 shares its audio with t2 (test/segments:2)"})


def test_shared_speakers_and_repeated_trials_are_notices(corpus):
    corpus.write("train/utt2spk", "a1 eve")
    corpus.add("trials", "eve t1 target")
    summary = corpus.check()
    unlabelled, speakers, repeats = summary["notices"]
    assert "no speaker" in unlabelled and unlabelled.endswith("3 (a2, b1, b2).")
    assert speakers.startswith("Speakers shared") and speakers.endswith("1 (eve).")
    assert "repeat" in repeats and summary["trials"] == 4


def test_only_training_audio_must_mostly_have_the_rate(corpus):
    for key in "a1", "a2", "b1", "b2", "e1", "f1", "t1":
        corpus.audio(key, rate=16000)
    (notice,) = corpus.check("--sample-rate=16000")["notices"]
    assert "test/ that are upsampled to 16000 Hz" in notice and notice.endswith("1 (t2).")
    corpus.audio("a1", rate=8000)
    corpus.audio("a2", rate=8000)
    corpus.audio("t2", rate=4000)
    expected = {f"train/wav.scp:{line}": "--sample-rate 8000" for line in (1, 2)}
    expected |= {"test/wav.scp:2": "below the 8000 Hz"}
    corpus.assert_faults(expected, "--sample-rate=16000")


@needs("ffmpeg")
def test_gaps_in_timestamps_get_one_notice(corpus):
    for key in "a1", "t1":
        source, paused = corpus.audio(key, seconds=6), corpus.root / f"{key}.mka"
        run("ffmpeg", "-i", source, "-af", "aselect='not(between(t,2,4))'", "-c:a", "pcm_s16le", paused)
        paused.replace(source)
    (notice,) = corpus.check(jobs=2)["notices"]
    assert notice.endswith(f"silence in its place: 2 (2.0 s in {corpus.root}/a1.wav, 2.0 s in {corpus.root}/t1.wav).")


def test_a_malformed_trial_hides_no_other_fault(corpus):
    corpus.add("trials", "eve t1 targt", "eve fake spoof", "zed t1 target", "eve", "fred t9 target")
    expected = {"trials:4": "targt", "trials:6": "model zed", "trials:7": "expected", "trials:8": "utterance t9"}
    corpus.assert_faults(expected)


def test_spoofs_need_no_audio_and_are_counted(corpus):
    corpus.write("trials", "eve t1 bonafide target", "eve fake A01 spoof", "eve t2 bonafide nontarget")
    assert corpus.check()["notices"] == ["Spoof trials are set aside, and not scored: 1."]
    assert corpus.read("trials") == ["eve t1 target", "eve t2 nontarget"]


def test_unicode_forms_are_one_name_and_cases_get_a_notice(corpus):
    one, other = "Zo\u00eb", "Zoe\u0308"
    corpus.write("train/utt2spk", f"a1 {one}", f"a2 {other}", "b1 Fred", "b2 Fred")
    corpus.write("enroll/utt2spk", f"e1 {other}", "f1 fred")
    corpus.write("enroll/spk2gender", f"{other} f", "fred m")
    corpus.write("trials", f"{other} t1 target", f"{one} t2 nontarget")
    cases, shared = corpus.check()["notices"]
    assert cases.endswith("1 (Fred and fred).") and shared.endswith(f"1 ({one}).")
    assert corpus.read("train/spk2utt") == ["Fred b1 b2", f"{one} a1 a2"]
    assert {f"{one} e1", f"{other} e1"} < set(corpus.read("enroll/spk2utt"))


def test_a_model_tested_on_its_own_enrolment_gets_a_notice(corpus):
    copy = shutil.copy(corpus.root / "f1.wav", corpus.root / "copy.wav")
    corpus.write("test/wav.scp", f"e {corpus.root}/e1.wav", f"f {copy}")
    corpus.write("enroll/segments", "e1 e1 0 0.5", "f1 f1 0 -1")
    corpus.write("test/segments", "t1 e 0.4 1", "t2 f 0 -1", "t3 e 0.5 1")
    corpus.add("trials", "eve t3 target")
    (notice,) = corpus.check()["notices"]
    assert "its own enrolment audio" in notice and notice.endswith("2 (eve t1, fred t2).")
    corpus.write("trials", "eve t2 nontarget", "eve t3 target", "fred t1 nontarget")
    assert corpus.check()["notices"] == []


def test_sessions_of_different_speakers_stay_apart(corpus):
    corpus.add("train/wav.scp", f"u {corpus.audio('u')}")
    corpus.write("train/utt2session", "a1 1", "a2 monday", "b1 1", "u 1")
    train = corpus.check()["parts"]["train"]
    assert corpus.read("train/utt2session") == ["a1 ann/1", "a2 monday", "b1 bob/1", "b2 b2", "u u"]
    assert (train["utterances"], train["speakers"], train["has_sessions"]) == (5, 2, True)


def test_labels_are_optional_and_leftovers_go(corpus):
    corpus.write("conditions/old", "eve t1")
    corpus.check()
    corpus.remove("train/utt2spk", "test/utt2spk", "enroll/spk2gender", "conditions/old")
    corpus.write("trials", "fred t2")
    summary = corpus.check()
    assert (summary["targets"], summary["parts"]["train"]["speakers"]) == (None, 0)
    assert (corpus.read("enroll/tried"), corpus.read("test/utt2genders")) == (["fred"], ["t2"])
    assert corpus.read("test/utt2spk") == ["t1 t1", "t2 t2"]
    assert not (corpus.out / "conditions/old").exists() and not (corpus.out / "enroll/spk2gender").exists()
    shutil.rmtree(corpus.data / "train")
    assert list(corpus.check("--parts=enroll,test")["parts"]) == ["enroll", "test"]
    assert not (corpus.out / "train/wav.scp").exists()


def test_voxceleb_lists_keep_their_names(corpus):
    corpus.add("enroll/wav.scp", f"id1-v-01 {corpus.audio('v1')}")
    corpus.add("enroll/utt2spk", "id1-v-01 fred")
    corpus.add("test/wav.scp", f"id2-v-02 {corpus.audio('v2')}")
    corpus.write("test/speech.ctm", "id2-v-02 1 0 0.5 hello")
    corpus.write("trials", "0 id1/v/01.wav id2/v/02.wav", "1 e1 t1")
    corpus.check()
    assert corpus.read("trials") == ["id1/v/01.wav id2/v/02.wav nontarget", "e1 t1 target"]
    assert {"id1/v/01.wav id1-v-01", "e1 e1"} < set(corpus.read("enroll/spk2utt"))
    assert corpus.read("test/wav.scp")[0] == f"id2/v/02.wav {corpus.root}/v2.wav"
    assert corpus.read("test/utt2genders") == ["id2/v/02.wav m", "t1 f"]
    assert corpus.read("test/speech.ctm") == ["id2/v/02.wav 1 0.000 0.500 hello"]


def test_nist_lists_name_a_side(corpus):
    corpus.add("test/wav.scp", f"seg_B {corpus.audio('seg')}")
    corpus.write("trials", "eve f seg.sph:B")
    corpus.check()
    assert corpus.read("trials") == ["eve seg_B"]


def test_only_a_changed_file_changes_its_source_hash(corpus):
    corpus.add("train/wav.scp", f"p cat {shlex.quote(str(corpus.audio('p')))}|")
    corpus.check()
    before = set(corpus.read("train/utt2source"))
    for name in ("a2", "p"):
        os.utime(corpus.root / f"{name}.wav", (1, 1))
    corpus.check()
    assert {line.split()[0] for line in set(corpus.read("train/utt2source")) - before} == {"a2", "p"}


def with_features(corpus, **changed):
    random = np.random.default_rng(0)
    for part in ("train", "enroll", "test"):
        keys = [line.split()[0] for line in (corpus.data / part / "utt2spk").read_text().splitlines()]
        for name, shape in (("feats", (50, 3)), ("vad", 50)):
            with write_arrays(f"ark,scp:{corpus.data}/{part}/{name}.ark,{corpus.data}/{part}/{name}.scp") as write:
                for key in keys:
                    write(key, random.random(changed.get(f"{name}_{key}", shape), np.float32))


def test_features_stand_in_for_audio(corpus):
    with_features(corpus)
    assert corpus.check()["parts"]["test"]["feature_dim"] is None
    test = corpus.check("--use-feats=true")["parts"]["test"]
    assert (test["feature_dim"], test["lowest_rate"]) == (3, None)
    assert corpus.read("test/utt2dur") == ["t1 0.5000", "t2 0.5000"]
    assert (corpus.out / "test/vad.scp").exists() and not (corpus.out / "test/wav.scp").exists()
    corpus.remove("test/wav.scp")
    corpus.assert_faults({str(corpus.data): "enroll/ has audio, test/ has 3-dimensional features"})


def test_faults_in_features(corpus):
    with_features(corpus, feats_a1=(50, 4), vad_a2=49, feats_b1=50)
    os.truncate(corpus.data / "test/feats.ark", 900)
    with (corpus.data / "enroll/feats.ark").open("r+b") as stream:
        stream.seek(-4, os.SEEK_END)
        stream.write(np.float32("nan").tobytes())
    corpus.write("enroll/vad.scp", "other x")
    expected = {
        "train/feats.scp:1": "a1 has 4 dimensions, where most have 3",
        "train/vad.scp:2": "a2 has 49 speech marks for 50 frames",
        "train/feats.scp:3": "b1 is a vector",
        "enroll/feats.scp:1": "e1 is not in vad.scp",
        "enroll/feats.scp:2": "finite",
        "test/feats.scp:2": "t2: ",
    }
    corpus.assert_faults(expected, "--use-feats=true")


@needs("copy-feats")
def test_kaldis_compressed_features_with_ranges(corpus):
    with_features(corpus)
    test = corpus.data / "test"
    run("copy-feats", "--compress=true", "ark:feats.ark", "ark,scp:small.ark,small.scp", cwd=test)
    entries = [line.split() for line in (test / "small.scp").read_text().splitlines()]
    corpus.write("test/feats.scp", *(f"{key} {test}/{entry}[10:29]" for key, entry in entries))
    corpus.remove("test/vad.scp")
    corpus.check("--use-feats=true")
    assert corpus.read("test/utt2dur") == ["t1 0.2000", "t2 0.2000"]


def test_stale_probes_and_writing_into_the_data_are_refused(corpus):
    corpus.check()
    probes = corpus.root / "probes.1"
    assert "never written to" in refusal("steps/check_data.py", corpus.data, corpus.data, probes)
    corpus.add("test/wav.scp", "new new.wav")
    assert "new is in no probe file" in refusal("steps/check_data.py", corpus.data, corpus.out, probes)
